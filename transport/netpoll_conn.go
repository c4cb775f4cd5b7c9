//go:build linux && (amd64 || arm64)

package transport

import (
	"bytes"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cloudwego/netpoll"
	"golang.org/x/sys/unix"
)

// interest is what the poller watches a descriptor for.
type interest struct{ read, write bool }

// pollConn is a connection on a poller.
//
// Others use the descriptor only under mu and before the phase is ended, and the
// poller closes it only after. So nobody writes to a number that was reused.
type pollConn struct {
	intake
	poller   *poller
	operator netpoll.FDOperator
	remote   net.Addr
	phase    atomic.Int32 // changed under mu
	blocked  atomic.Bool  // there is a backlog; changed under mu
	posted   bool         // guarded by poller.mu

	// Only the poller touches these.
	watched, ready      interest
	due, atEOF, retired bool

	mu       sync.Mutex
	backlog  *bytes.Buffer
	deadline *time.Timer
}

func newPollConn(p *poller, fd int, remote net.Addr) *pollConn {
	c := &pollConn{poller: p, remote: remote}
	c.buffers = &p.buffers
	c.operator.FD = fd
	// An operator cannot be registered from its own callback, so the work waits
	// until netpoll has dispatched the whole batch.
	c.operator.OnRead = func(netpoll.Poll) error {
		c.ready.read = true
		p.schedule(c)
		return nil
	}
	c.operator.OnWrite = func(netpoll.Poll) error {
		c.ready.write = true
		p.schedule(c)
		return nil
	}
	return c
}

func (c *pollConn) RemoteAddr() net.Addr      { return c.remote }
func (c *pollConn) TLS() *tls.ConnectionState { return nil }

func (c *pollConn) Write(p []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase.Load() != open {
		return true
	}
	if c.backlog == nil {
		if p = p[c.send(p):]; len(p) == 0 || c.phase.Load() == ended {
			return true
		}
		c.backlog = c.buffers.get()
		c.blocked.Store(true)
		c.poller.post(c)
	}
	c.backlog.Write(p)
	return false
}

// send writes what the socket takes. The caller holds mu.
func (c *pollConn) send(p []byte) int {
	n, err := transfer(unix.SYS_WRITE, c.operator.FD, p)
	if err != nil {
		c.end()
	}
	return max(n, 0)
}

func (c *pollConn) Resume() {
	c.resumed.Store(true)
	c.poller.post(c)
}

func (c *pollConn) Finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase.CompareAndSwap(open, finishing) {
		c.deadline = time.AfterFunc(finishStall, c.Close)
		c.poller.post(c)
	}
}

func (c *pollConn) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end()
}

func (c *pollConn) end() {
	if c.phase.Swap(ended) == ended {
		return
	}
	if c.deadline != nil {
		c.deadline.Stop()
	}
	c.backlog = nil
	c.poller.post(c)
}

// turn does a bounded piece of the connection's work, on the poller, and reports
// whether input may be left in the socket.
func (c *pollConn) turn() (unfinished bool) {
	ready := c.ready
	c.ready = interest{}
	if ready.write && c.flush() {
		c.handler.Drained()
	}
	if c.resumed.Load() && c.phase.Load() == open {
		c.offer(nil)
	}
	if ready.read && c.wantsInput() {
		unfinished = c.read()
	}
	if c.phase.Load() == finishing {
		c.shutIfSent()
	}
	if c.phase.Load() == lingering && c.atEOF {
		c.Close()
	}
	if c.phase.Load() == ended {
		c.retire()
	} else if c.watch(interest{read: c.wantsInput(), write: c.blocked.Load()}) != nil {
		c.Close()
	}
	return unfinished
}

func (c *pollConn) wantsInput() bool {
	now := c.phase.Load()
	return !c.atEOF && now != ended && (now != open || !c.paused)
}

func (c *pollConn) read() (filled bool) {
	buffer := c.room(c.poller.scratch[:])
	n, err := transfer(unix.SYS_READ, c.operator.FD, buffer)
	listening := c.phase.Load() == open
	switch {
	case err != nil:
		c.Close()
	case n > 0 && listening:
		c.offer(buffer[:n])
	case n == 0:
		c.atEOF = true
		if listening {
			c.handler.EndOfInput()
		}
	}
	return n == len(buffer)
}

// flush sends some of the backlog, and reports whether that was the last of it.
func (c *pollConn) flush() (drained bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	backlog := c.backlog
	if backlog == nil {
		return false
	}
	sent := len(backlog.Next(c.send(backlog.Bytes())))
	if sent > 0 && c.phase.Load() == finishing {
		c.deadline.Reset(finishStall)
	}
	if backlog.Len() > 0 {
		return false
	}
	c.buffers.put(backlog)
	c.backlog = nil
	c.blocked.Store(false)
	return true
}

// shutIfSent ends our output, once a finishing connection has no backlog.
func (c *pollConn) shutIfSent() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.backlog == nil && c.phase.CompareAndSwap(finishing, lingering) {
		_ = unix.Shutdown(c.operator.FD, unix.SHUT_WR) // read sees a failure
		c.deadline.Reset(finishLinger)
	}
}

// watch changes the registration. netpoll can add and remove writing while it
// watches for reading; any other change starts afresh.
func (c *pollConn) watch(want interest) error {
	for c.watched != want {
		var change netpoll.PollEvent
		switch have := c.watched; {
		case have.read && want.read && want.write:
			change, c.watched = netpoll.PollR2RW, want
		case have.read && want.read:
			change, c.watched = netpoll.PollRW2R, want
		case have.read || have.write:
			change, c.watched = netpoll.PollDetach, interest{}
		case want.read:
			change, c.watched = netpoll.PollReadable, interest{read: true}
		default:
			change, c.watched = netpoll.PollWritable, want
		}
		if err := c.poller.poll.Control(&c.operator, change); err != nil {
			return err
		}
	}
	return nil
}

// retire releases an ended connection and tells its handler.
func (c *pollConn) retire() {
	// Closing alone leaves it registered while a forked child shares the socket.
	_ = c.watch(interest{})
	unix.Close(c.operator.FD)
	c.retired = true
	delete(c.poller.conns, c)
	c.poller.load.Add(-1)
	c.discard()
	c.handler.Closed()
}
