package peer

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"github.com/zabra/zabra/internal/sockets"
)

// conn is a connection to a peer, on its way to being a lane or a stream. Its
// writes never wait.
type conn struct {
	net.Conn // the spool, or TLS over it
	spool    *sockets.Spool
	progress chan struct{} // signalled when the spool has sent something, or closed
	unwatch  func() bool

	// The handshake sets these.
	dialled                  *target // nil if the peer called
	purpose                  purpose
	theirs                   hello
	ourWelcome, theirWelcome welcome
}

func (n *Network) newConn(socket net.Conn) *conn {
	c := &conn{progress: make(chan struct{}, 1), ourWelcome: welcome{level: n.ownLevel(), nonce: rand.Uint64()}}
	c.spool = sockets.NewSpool(socket, func(err error) {
		if err != nil {
			socket.Close() // so that the reader learns of it
		}
		signal(c.progress)
	})
	c.Conn = c.spool
	c.unwatch = context.AfterFunc(n.ctx, c.interrupt)
	_ = c.SetReadDeadline(time.Now().Add(n.handshakeTimeout()))
	return c
}

func (c *conn) secure(over *tls.Conn) error {
	if err := over.Handshake(); err != nil {
		return fmt.Errorf("TLS handshake: %w", err)
	}
	c.Conn = over
	return nil
}

// interrupt makes every read and write fail. It never blocks.
func (c *conn) interrupt() {
	c.spool.Close()
	signal(c.progress)
}

// close also waits for the spool's goroutine.
func (c *conn) close() {
	c.unwatch()
	c.interrupt()
	c.spool.Wait()
}

// closeWrite sends the end of input. The spool must be empty.
func (c *conn) closeWrite() { _ = c.spool.Conn.(*net.TCPConn).CloseWrite() }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
