package testbed

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/zabra/zabra/internal/rig/ports"
)

// Proxy forwards TCP connections to one target, and breaks them on demand. It is
// safe for concurrent use.
type Proxy struct {
	listener net.Listener
	target   string
	latency  time.Duration
	workers  sync.WaitGroup
	// The lanes on the way to the target, and on the way back.
	there, back course

	mu       sync.Mutex
	current  context.Context // ends when the present connections are cut
	cut      context.CancelFunc
	healed   chan struct{} // nil unless the proxy is a black hole
	refusing bool
	delay    time.Duration
}

// NewProxy listens on a free loopback port.
func NewProxy(target string) (*Proxy, error) { return newProxy(target, 0, nil, nil) }

// NewDistantProxy is NewProxy with a latency each way. Unlike Delay, it costs no bandwidth.
func NewDistantProxy(target string, latency time.Duration) (*Proxy, error) {
	return newProxy(target, latency, nil, nil)
}

func newProxy(target string, latency time.Duration, there, back course) (*Proxy, error) {
	listener, err := net.Listen("tcp", ports.Address(0))
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target, latency: latency, there: there, back: back}
	p.current, p.cut = context.WithCancel(context.Background())
	p.workers.Go(p.accept)
	return p, nil
}

// Port returns the port of Addr.
func (p *Proxy) Port() int { return p.listener.Addr().(*net.TCPAddr).Port }

// Addr returns the address to dial instead of the target.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Cut closes the present connections, and loses what they hold. New ones work.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
	p.current, p.cut = context.WithCancel(context.Background())
}

// Refuse cuts the present connections, and closes new ones until Heal.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	p.refusing = true
	p.mu.Unlock()
	p.Cut()
}

// Blackhole lets nothing through, not even a close. As with TCP over a broken
// network, what was sent arrives after Heal, unless a Cut comes first.
func (p *Proxy) Blackhole() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.healed == nil {
		p.healed = make(chan struct{})
	}
}

// Delay holds back each piece that is read, in either direction, until Heal.
func (p *Proxy) Delay(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = d
}

// Heal undoes Refuse, Blackhole and Delay.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.healed != nil {
		close(p.healed)
	}
	p.healed, p.refusing, p.delay = nil, false, 0
}

// Close ends the proxy and waits for its goroutines.
func (p *Proxy) Close() {
	p.listener.Close()
	p.Refuse()
	p.workers.Wait()
}

func (p *Proxy) accept() {
	for {
		near, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.workers.Go(func() { p.serve(near) })
	}
}

func (p *Proxy) serve(near net.Conn) {
	defer near.Close()
	p.mu.Lock()
	refusing := p.refusing
	ctx, end := context.WithCancel(p.current)
	p.mu.Unlock()
	defer end()
	if refusing || !p.pass(ctx) {
		return
	}
	far, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	defer far.Close()
	p.workers.Go(func() {
		defer end()
		p.forward(ctx, near, far, p.there)
	})
	p.workers.Go(func() {
		defer end()
		p.forward(ctx, far, near, p.back)
	})
	<-ctx.Done()
}

func (p *Proxy) forward(ctx context.Context, from, to net.Conn, lanes course) {
	if p.latency > 0 {
		line, err := newDelayLine(p.latency)
		if err != nil {
			return
		}
		defer line.close()
		to = distantConn{to, line}
	}
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if !p.pass(ctx) || err != nil {
			return
		}
		for rest := buffer[:n]; len(rest) > 0; rest = rest[n:] {
			if n, err = lanes.carry(ctx, len(rest)); err != nil {
				return
			}
			if _, err := to.Write(rest[:n]); err != nil {
				return
			}
		}
	}
}

// pass waits until traffic may flow, and reports false if it was cut instead.
func (p *Proxy) pass(ctx context.Context) bool {
	p.mu.Lock()
	healed, delay := p.healed, p.delay
	p.mu.Unlock()
	if healed != nil {
		select {
		case <-healed:
		case <-ctx.Done():
		}
	}
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
