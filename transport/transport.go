// Package transport moves bytes between clients and a server.
//
// A Listener offers each connection's input to a Handler, which consumes whole
// frames and leaves the rest for the next call. Nothing here makes a caller
// wait: writes are taken at once, and both directions have back-pressure.
//
// Receive, EndOfInput and Closed never overlap for one connection, and Closed
// comes last. Drained may overlap them, even Closed. No method of Conn calls
// the Handler before it returns, so a handler may hold its own locks around
// them. Handlers must not block: one goroutine may serve many connections.
package transport

import (
	"crypto/tls"
	"net"
)

// Listener accepts connections on an address that is already bound.
type Listener interface {
	// Serve starts accepting in the background. It calls accept for each new
	// connection, and closes those for which accept returns nil.
	Serve(accept func(Conn) Handler)
	// Addr is the address that clients dial.
	Addr() net.Addr
	// Close ends every connection, and returns once each Handler has been told
	// and every goroutine has finished. It works before Serve too.
	Close() error
}

// Handler is the server's side of one connection.
type Handler interface {
	// Receive is offered all input not yet consumed, whenever more arrives and
	// after Resume, and returns how much of it to drop. The slice is valid only
	// during the call, and may be empty after Resume. Unconsumed input is kept
	// without limit: the handler bounds it with Pause or Close.
	Receive(input []byte) (consumed int)
	// EndOfInput reports, once, that the peer has finished sending and all its
	// bytes have been offered. Write, Resume and Drained still work.
	EndOfInput()
	// Drained reports that the backlog left by a Write has been sent.
	Drained()
	// Closed reports, once, that the connection has ended.
	Closed()
}

// Conn is one client's connection. Its methods never block, may be called from
// any goroutine, and do nothing once the connection has ended.
type Conn interface {
	// Write takes all of p and does not keep the slice. It reports false if a
	// backlog remains, in which case Drained follows and the caller should hold
	// further output until then. Calls must not overlap.
	Write(p []byte) (drained bool)
	// Pause stops reading from the peer until Resume. Only Receive may call it.
	// A Resume made at any time since that Receive began cancels it.
	Pause()
	// Resume offers the unconsumed input again, and then reads on if paused. So a
	// Receive that calls Pause and Resume is offered the rest of its input and no more.
	Resume()
	// Finish closes the connection after the backlog has been sent, in such a
	// way that unread input does not cost the peer the last of the output.
	Finish()
	// Close ends the connection now and drops the backlog.
	Close()
	// RemoteAddr is the peer's address.
	RemoteAddr() net.Addr
	// TLS describes the handshake, or is nil for plaintext. It is valid from the
	// first Receive on.
	TLS() *tls.ConnectionState
}
