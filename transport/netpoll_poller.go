//go:build linux && (amd64 || arm64)

package transport

import (
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/cloudwego/netpoll"
	"golang.org/x/sys/unix"
)

// poller is one goroutine that serves many connections. It alone calls their
// handlers, registers their descriptors and closes them. Other goroutines post
// a connection to have it looked at.
type poller struct {
	poll    *poll
	bell    netpoll.FDOperator // an eventfd that wakes the poller
	buffers buffers
	load    atomic.Int64 // connections

	// Only the poller touches these.
	conns   map[*pollConn]struct{} // also keeps alive what the kernel points to
	due     []*pollConn            // to be served in this round
	rung    bool
	scratch [readSize]byte

	mu       sync.Mutex
	posted   []*pollConn
	stopping bool
}

func newPoller() (*poller, error) {
	poll, err := newPoll()
	if err != nil {
		return nil, err
	}
	p := &poller{poll: poll, conns: map[*pollConn]struct{}{}}
	if p.bell.FD, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
		poll.release()
		return nil, os.NewSyscallError("eventfd", err)
	}
	p.bell.OnRead = func(netpoll.Poll) error {
		p.rung = true
		_, err := transfer(unix.SYS_READ, p.bell.FD, p.scratch[:8])
		return err
	}
	if err := poll.Control(&p.bell, netpoll.PollReadable); err != nil {
		p.release()
		return nil, os.NewSyscallError("epoll_ctl", err)
	}
	return p, nil
}

func (p *poller) run() {
	if err := p.poll.run(p.round); err != nil {
		panic(fmt.Sprintf("transport: the runtime cannot watch an epoll descriptor: %v", err))
	}
	for c := range p.conns {
		c.Close()
		c.retire()
	}
	p.release()
}

func (p *poller) release() {
	p.poll.release()
	unix.Close(p.bell.FD)
}

// round gives one turn to each connection that has an event or was posted.
func (p *poller) round(unfinished bool) (stop bool) {
	if p.rung {
		p.rung = false
		stop = p.collect()
	}
	for i, c := range p.due {
		p.due[i], c.due = nil, false
		unfinished = c.turn() || unfinished
	}
	p.due = p.due[:0]
	if unfinished {
		p.ring()
	}
	return stop
}

func (p *poller) collect() (stopping bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.posted {
		c.posted = false
		if !c.retired {
			p.conns[c] = struct{}{}
			p.schedule(c)
		}
	}
	clear(p.posted)
	p.posted = p.posted[:0]
	return p.stopping
}

func (p *poller) schedule(c *pollConn) {
	if !c.due {
		c.due = true
		p.due = append(p.due, c)
	}
}

// post asks for a turn for c. Any goroutine may call it.
func (p *poller) post(c *pollConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !c.posted {
		p.enqueue(c)
	}
}

// enqueue rings under the lock, so never after stop, when the bell's descriptor
// might belong to another file.
func (p *poller) enqueue(c *pollConn) {
	if p.stopping {
		return
	}
	c.posted = true
	if p.posted = append(p.posted, c); len(p.posted) == 1 {
		p.ring()
	}
}

func (p *poller) ring() {
	one := [8]byte{1}
	_, _ = transfer(unix.SYS_WRITE, p.bell.FD, one[:]) // fails only if rung 2^64 times
}

func (p *poller) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.stopping {
		p.stopping = true
		p.ring()
	}
}

// adopt takes over an accepted socket. It is not called after stop.
func (p *poller) adopt(fd int, remote net.Addr, accept func(Conn) Handler) {
	c := newPollConn(p, fd, remote)
	c.posted = true // keeps it from the poller until it has a handler
	if c.handler = accept(c); c.handler == nil {
		c.Close()
		unix.Close(fd)
		return
	}
	p.load.Add(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.enqueue(c)
}
