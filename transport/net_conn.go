package transport

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/internal/sockets"
)

// netConn serves a net.Conn. One goroutine reads and calls the handler; the
// spool starts another only while there is a backlog.
type netConn struct {
	intake
	listener *netListener
	spool    *sockets.Spool
	accepted chan struct{} // closed once handler is set
	nudged   chan struct{} // wakes the reader when it is not reading
	phase    atomic.Int32  // changed under mu
	tls      atomic.Pointer[tls.ConnectionState]

	mu       sync.Mutex
	stream   net.Conn // the spool or TLS over it; nil until negotiated
	early    []byte   // written before that
	owed     bool     // a Write has promised Drained
	notified bool     // TLS has announced the end of our output
	deadline *time.Timer
}

func newNetConn(socket net.Conn, listener *netListener) *netConn {
	c := &netConn{listener: listener, accepted: make(chan struct{}), nudged: make(chan struct{}, 1)}
	c.buffers = &listener.buffers
	c.spool = sockets.NewSpool(socket, c.progress)
	if listener.options.TLS == nil {
		c.stream = c.spool
	}
	return c
}

func (c *netConn) RemoteAddr() net.Addr      { return c.spool.RemoteAddr() }
func (c *netConn) TLS() *tls.ConnectionState { return c.tls.Load() }

func (c *netConn) Write(p []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase.Load() != open {
		return true
	}
	if c.stream == nil {
		c.early = append(c.early, p...)
	} else if _, err := c.stream.Write(p); err != nil {
		c.end()
		return true
	} else if c.spool.Queued() == 0 {
		return true
	}
	c.owed = true
	return false
}

func (c *netConn) Resume() {
	c.resumed.Store(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stream != nil {
		// A deadline in the past interrupts Read, and does TLS no harm.
		_ = c.spool.SetReadDeadline(time.Unix(1, 0))
		c.nudge()
	}
}

func (c *netConn) Finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase.CompareAndSwap(open, finishing) {
		c.deadline = time.AfterFunc(finishStall, c.Close)
		c.shutIfSent()
		c.nudge()
	}
}

func (c *netConn) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end()
}

func (c *netConn) end() {
	if c.phase.Swap(ended) == ended {
		return
	}
	if c.deadline != nil {
		c.deadline.Stop()
	}
	c.spool.Close()
	c.nudge()
}

func (c *netConn) nudge() {
	select {
	case c.nudged <- struct{}{}:
	default:
	}
}

// progress follows each attempt to send some of the backlog.
func (c *netConn) progress(err error) {
	<-c.accepted
	c.mu.Lock()
	if err != nil {
		c.end()
	}
	drained := c.owed && c.stream != nil && c.spool.Queued() == 0 && c.phase.Load() != ended
	c.owed = c.owed && !drained
	if c.phase.Load() == finishing {
		c.deadline.Reset(finishStall)
		c.shutIfSent()
	}
	c.mu.Unlock()
	if drained && c.handler != nil {
		c.handler.Drained()
	}
}

// shutIfSent ends our output, once a finishing connection has no backlog.
func (c *netConn) shutIfSent() {
	if c.stream == nil || c.spool.Queued() > 0 {
		return
	}
	if secure, ok := c.stream.(*tls.Conn); ok && !c.notified {
		c.notified = true
		_ = secure.CloseWrite()
		_ = c.spool.SetWriteDeadline(time.Time{}) // CloseWrite leaves it expired
		if c.spool.Queued() > 0 {
			return
		}
	}
	_ = c.spool.Conn.(interface{ CloseWrite() error }).CloseWrite() // the reader sees a failure
	c.phase.Store(lingering)
	c.deadline.Reset(finishLinger)
	c.nudge()
}

func (c *netConn) serve() {
	if err := c.negotiate(); err == nil {
		c.read()
	} else if !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
		host, _, _ := net.SplitHostPort(c.RemoteAddr().String())
		c.listener.complaints.Warn(host, "TLS handshake failed", "client", c.RemoteAddr().String(), "error", err)
	}
	c.Close()
	c.spool.Wait()
	c.discard()
	c.handler.Closed()
}

// negotiate settles whether the connection speaks TLS, and shakes hands if so.
func (c *netConn) negotiate() (err error) {
	options := &c.listener.options
	if options.TLS == nil {
		return nil
	}
	_ = c.spool.SetReadDeadline(time.Now().Add(options.HandshakeTimeout))
	stream, isTLS := net.Conn(c.spool), true
	if options.AllowPlaintext {
		if stream, isTLS, err = sockets.Sniff(stream); err != nil {
			return err
		}
	}
	if isTLS {
		secure := tls.Server(stream, options.TLS)
		if err := secure.Handshake(); err != nil {
			return err
		}
		c.tls.Store(new(secure.ConnectionState()))
		stream = secure
	}
	_ = c.spool.SetReadDeadline(time.Time{})

	c.mu.Lock()
	_, err = stream.Write(c.early)
	c.stream, c.early = stream, nil
	c.mu.Unlock()
	c.progress(err)
	return nil
}

// read runs until the connection should be closed.
func (c *netConn) read() {
	buffer := make([]byte, 4<<10) // grows only for a client that fills it
	atEOF := false
	for {
		switch now := c.phase.Load(); {
		case now == ended, now == lingering && atEOF:
			return
		case now == open && c.resumed.Load():
			c.offer(nil)
			continue
		case atEOF, now == open && c.paused:
			<-c.nudged
			continue
		}
		n, err := c.stream.Read(buffer)
		if n > 0 && c.phase.Load() == open {
			c.offer(buffer[:n])
		}
		if n == len(buffer) && n < readSize {
			buffer = make([]byte, 4*n)
		}
		switch {
		case err == nil:
		case errors.Is(err, os.ErrDeadlineExceeded):
			_ = c.spool.SetReadDeadline(time.Time{})
		case errors.Is(err, io.EOF):
			atEOF = true
			if c.phase.Load() == open {
				c.handler.EndOfInput()
			}
		default:
			return
		}
	}
}
