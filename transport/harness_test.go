package transport

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type client interface {
	net.Conn
	CloseWrite() error
}

// rig is a listener of one kind, and the way to reach it.
type rig struct {
	Listener
	tb      testing.TB
	connect func() (net.Conn, error)
}

func newRig(tb testing.TB, kind string) *rig {
	r := &rig{tb: tb}
	var err error
	switch kind {
	case "memory":
		memory := ListenMemory()
		r.Listener, r.connect = memory, memory.Dial
	case "tls":
		server, client := tlsConfigs()
		r.Listener, err = Listen("", "127.0.0.1:0", Options{TLS: server})
		r.connect = func() (net.Conn, error) { return tls.Dial("tcp", r.Addr().String(), client) }
	default:
		r.Listener, err = Listen(Kind(kind), "127.0.0.1:0", Options{Backlog: 1024, KeepAlive: true})
		r.connect = func() (net.Conn, error) { return net.Dial("tcp", r.Addr().String()) }
	}
	check(tb, err)
	tb.Cleanup(func() { r.Close() })
	return r
}

func tlsConfigs() (server, client *tls.Config) {
	ca := tlstest.NewAuthority("ca")
	return &tls.Config{Certificates: ca.Issue("server", "127.0.0.1").TLS(), ClientCAs: ca.Pool(), ClientAuth: tls.RequireAndVerifyClientCert},
		&tls.Config{Certificates: ca.Issue("alice").TLS(), RootCAs: ca.Pool()}
}

func tcpKinds() []string {
	if defaultKind == Netpoll {
		return []string{"netpoll", "net"}
	}
	return []string{"net"}
}

func onEveryKind(t *testing.T, test func(*testing.T, *rig)) {
	for _, kind := range append(tcpKinds(), "tls", "memory") {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, kind))
		})
	}
}

func (r *rig) dial() client {
	conn, err := r.connect()
	check(r.tb, err)
	check(r.tb, conn.SetDeadline(time.Now().Add(patience)))
	r.tb.Cleanup(func() { conn.Close() })
	return conn.(client)
}

// serve gives each connection a probe that runs receive, and returns the probes.
func (r *rig) serve(receive func(p *probe, input []byte) int) <-chan *probe {
	probes := make(chan *probe, 4096)
	r.Serve(func(c Conn) Handler {
		p := &probe{Conn: c, tb: r.tb, receive: receive,
			eof: make(chan struct{}), closed: make(chan struct{}), drained: make(chan struct{}, 1)}
		probes <- p
		return p
	})
	return probes
}

// probe is a handler that checks the order of its calls.
type probe struct {
	Conn
	tb                   testing.TB
	receive              func(*probe, []byte) int
	eof, closed, drained chan struct{} // closing one twice panics
	calling              sync.Mutex
	bytes                atomic.Int64 // for receive's use
}

func (p *probe) enter() func() {
	if !p.calling.TryLock() {
		p.tb.Error("calls of the handler overlap")
		p.calling.Lock()
	}
	select {
	case <-p.closed:
		p.tb.Error("the handler was called after Closed")
	default:
	}
	return p.calling.Unlock
}

func (p *probe) Receive(input []byte) int { defer p.enter()(); return p.receive(p, input) }
func (p *probe) EndOfInput()              { defer p.enter()(); close(p.eof) }
func (p *probe) Closed()                  { defer p.enter()(); close(p.closed) }

func (p *probe) Drained() {
	select {
	case p.drained <- struct{}{}:
	default:
	}
}

func echo(p *probe, input []byte) int {
	p.Write(input)
	return len(input)
}

func ignore(_ *probe, input []byte) int { return len(input) }

func await[T any](tb testing.TB, c <-chan T, what string) T {
	tb.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(patience):
		tb.Fatalf("still waiting for %s", what)
		panic("unreachable")
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func send(tb testing.TB, c net.Conn, text string) {
	tb.Helper()
	_, err := io.WriteString(c, text)
	check(tb, err)
}

func expect(tb testing.TB, c net.Conn, want string) {
	tb.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(c, got)
	check(tb, err)
	if string(got) != want {
		tb.Fatalf("read %.40q, want %.40q", got, want)
	}
}

func expectEnd(tb testing.TB, c net.Conn) {
	tb.Helper()
	n, err := c.Read(make([]byte, 1))
	if failure, ok := err.(net.Error); n > 0 || err == nil || ok && failure.Timeout() { //nolint:errorlint // never wrapped
		tb.Fatalf("read %d bytes and %v, want the end of the connection", n, err)
	}
}
