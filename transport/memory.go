package transport

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// Memory is a Listener for clients in the same process. Its connections behave
// as TCP's do, with bounded buffers and half-close, and seem to come from
// 127.0.0.1.
type Memory struct {
	Listener
	socket *memorySocket
}

// ListenMemory returns a listener that only its own Dial can reach.
func ListenMemory() *Memory {
	socket := &memorySocket{dialled: make(chan net.Conn), closed: make(chan struct{})}
	return &Memory{Listener: newNetListener(socket, Options{}), socket: socket}
}

// Dial connects to the listener, waiting for Serve if need be. The connection
// has a CloseWrite method.
func (m *Memory) Dial() (net.Conn, error) {
	addr := loopback(1 + int(m.socket.dials.Add(1)%65535))
	up, down := newPipe(), newPipe()
	select {
	case m.socket.dialled <- &memoryConn{in: up, out: down, local: m.Addr(), remote: addr}:
		return &memoryConn{in: down, out: up, local: addr, remote: m.Addr()}, nil
	case <-m.socket.closed:
		return nil, net.ErrClosed
	}
}

func loopback(port int) net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port} }

type memorySocket struct {
	dials   atomic.Uint32
	dialled chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func (s *memorySocket) Addr() net.Addr { return loopback(0) }

func (s *memorySocket) Accept() (net.Conn, error) {
	select {
	case conn := <-s.dialled:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *memorySocket) Close() error {
	s.once.Do(func() { close(s.closed) })
	return nil
}

type memoryConn struct {
	in, out       *pipe
	local, remote net.Addr
}

func (c *memoryConn) LocalAddr() net.Addr         { return c.local }
func (c *memoryConn) RemoteAddr() net.Addr        { return c.remote }
func (c *memoryConn) Read(p []byte) (int, error)  { return c.in.read(p) }
func (c *memoryConn) Write(p []byte) (int, error) { return c.out.write(p, true) }
func (c *memoryConn) CloseWrite() error           { return c.out.shut(&c.out.writer) }

func (c *memoryConn) WriteNow(p []byte) int {
	n, _ := c.out.write(p, false)
	return n
}

func (c *memoryConn) Close() error {
	_ = c.in.shut(&c.in.reader)
	return c.CloseWrite()
}

func (c *memoryConn) SetReadDeadline(t time.Time) error  { return c.in.limit(&c.in.reader, t) }
func (c *memoryConn) SetWriteDeadline(t time.Time) error { return c.out.limit(&c.out.writer, t) }

func (c *memoryConn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

// pipe carries one direction. net.Pipe will not do: it has no buffer, so a
// client could not pipeline, and no half-close.
type pipe struct {
	mu             sync.Mutex
	changed        sync.Cond
	buffer         bytes.Buffer
	reader, writer pipeEnd
}

const pipeCapacity = 256 << 10

type pipeEnd struct {
	closed   bool
	deadline time.Time
}

func (e *pipeEnd) err() error {
	switch {
	case e.closed:
		return net.ErrClosed
	case !e.deadline.IsZero() && time.Until(e.deadline) <= 0:
		return os.ErrDeadlineExceeded
	}
	return nil
}

func newPipe() *pipe {
	p := new(pipe)
	p.changed.L = &p.mu
	return p
}

func (p *pipe) read(into []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		if err := p.reader.err(); err != nil {
			return 0, err
		}
		if p.buffer.Len() > 0 || p.writer.closed {
			p.changed.Broadcast()
			return p.buffer.Read(into)
		}
		p.await(&p.reader)
	}
}

func (p *pipe) write(data []byte, wait bool) (written int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		if err := p.writer.err(); err != nil {
			return written, err
		}
		if p.reader.closed {
			return written, io.ErrClosedPipe
		}
		if n := min(len(data)-written, pipeCapacity-p.buffer.Len()); n > 0 {
			p.buffer.Write(data[written : written+n])
			written += n
			p.changed.Broadcast()
		}
		if written == len(data) || !wait {
			return written, nil
		}
		p.await(&p.writer)
	}
}

// await sleeps until the pipe changes or the end's deadline passes.
func (p *pipe) await(end *pipeEnd) {
	if !end.deadline.IsZero() {
		defer time.AfterFunc(time.Until(end.deadline), func() { _ = p.change(func() {}) }).Stop()
	}
	p.changed.Wait()
}

func (p *pipe) shut(end *pipeEnd) error { return p.change(func() { end.closed = true }) }

func (p *pipe) limit(end *pipeEnd, t time.Time) error { return p.change(func() { end.deadline = t }) }

func (p *pipe) change(apply func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	p.changed.Broadcast()
	return nil
}
