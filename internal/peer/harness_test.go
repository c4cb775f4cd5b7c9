package peer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// reserve returns a free port. A connection left in TIME_WAIT keeps the system
// from handing it to anyone else, while a listener can still bind it.
func reserve(tb testing.TB) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(tb, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	check(tb, err)
	defer client.Close()
	server, err := listener.Accept()
	check(tb, err)
	server.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func at(id wire.ServerID, host string, port int) member.Member {
	return member.Member{ID: id, Peers: []member.Peer{{Host: host, QuorumPort: port}}}
}

func config(members ...member.Member) member.Config { return member.Config{Members: members} }

func voters(tb testing.TB, count int) (c member.Config) {
	for id := range wire.ServerID(count) {
		c.Members = append(c.Members, at(id+1, "127.0.0.1", reserve(tb)))
	}
	return c
}

func portOf(m member.Member) int { return m.Peers[0].QuorumPort }

// node is a Network with a handler that records its calls and checks their order.
type node struct {
	*Network
	tb        testing.TB
	onMessage func(id wire.ServerID, message []byte) // replaces the inbox
	onUp      func()                                 // runs within LinkUp
	inbox     chan string
	streams   chan io.ReadWriteCloser

	mu    sync.Mutex
	up    map[wire.ServerID]bool
	calls map[wire.ServerID]int // under way
	downs []error
	log   strings.Builder
}

func listen(tb testing.TB, options Options) *node {
	n := &node{
		tb: tb, inbox: make(chan string, 1<<16), streams: make(chan io.ReadWriteCloser, 1),
		up: map[wire.ServerID]bool{}, calls: map[wire.ServerID]int{},
	}
	options.Logger = slog.New(slog.NewTextHandler(n, nil))
	if options.Resolver == nil {
		options.Resolver = new(names)
	}
	var err error
	n.Network, err = Listen(options)
	check(tb, err)
	tb.Cleanup(func() { n.Close() })
	return n
}

func start(tb testing.TB, options Options) *node {
	n := listen(tb, options)
	n.Start(n)
	return n
}

// pair returns servers 1 and 2, linked.
func pair(tb testing.TB, options Options, prepare ...func(a, b *node)) (a, b *node) {
	options.Members = voters(tb, 2)
	options.ID = 1
	a = listen(tb, options)
	options.ID = 2
	b = listen(tb, options)
	for _, f := range prepare {
		f(a, b)
	}
	a.Start(a)
	b.Start(b)
	linked(a, b)
	return a, b
}

func (n *node) enter(id wire.ServerID, before, after bool) (leave func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	mayOverlap := 0
	if isMessage := before && after; isMessage && n.Level(id) >= feature.Leases {
		mayOverlap = 1
	}
	if n.calls[id] > mayOverlap || n.up[id] != before {
		n.tb.Errorf("server %d: a call about %d overlaps %d or is out of order (up: %v)", n.options.ID, id, n.calls[id], n.up[id])
	}
	n.calls[id]++
	n.up[id] = after
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.calls[id]--
	}
}

func (n *node) LinkUp(id wire.ServerID) {
	if n.onUp != nil {
		n.onUp()
	}
	n.enter(id, false, true)()
}

func (n *node) LinkDown(id wire.ServerID, cause error) {
	n.enter(id, true, false)()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.downs = append(n.downs, cause)
}

func (n *node) Received(id wire.ServerID, message []byte) {
	defer n.enter(id, true, true)()
	if n.onMessage != nil {
		n.onMessage(id, message)
	} else {
		n.inbox <- string(message)
	}
}

func (n *node) Stream(_ wire.ServerID, s io.ReadWriteCloser) { n.streams <- s }

func (n *node) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.Write(line)
}

func (n *node) state() (up map[wire.ServerID]bool, downs []error, log string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	up = map[wire.ServerID]bool{}
	for id, is := range n.up {
		if is {
			up[id] = true
		}
	}
	return up, n.downs, n.log.String()
}

func (n *node) until(what string, holds func(up map[wire.ServerID]bool, downs []error, log string) bool) {
	n.tb.Helper()
	for deadline := time.Now().Add(patience); !holds(n.state()); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			up, downs, log := n.state()
			n.tb.Fatalf("server %d still waits for %s\nup: %v, downs: %v\n%s", n.options.ID, what, up, downs, log)
		}
	}
}

func (n *node) awaitLog(text string) {
	n.tb.Helper()
	n.until("the log to say "+text, func(_ map[wire.ServerID]bool, _ []error, log string) bool { return strings.Contains(log, text) })
}

// awaitDown returns the cause of the count-th LinkDown.
func (n *node) awaitDown(count int) error {
	n.tb.Helper()
	n.until("LinkDown", func(_ map[wire.ServerID]bool, downs []error, _ string) bool { return len(downs) >= count })
	_, downs, _ := n.state()
	return downs[count-1]
}

func (n *node) expectLinks(count int) {
	n.tb.Helper()
	if up, downs, _ := n.state(); len(up) != count || len(downs) > 0 {
		n.tb.Errorf("server %d has links %v and has lost %v, want %d and none", n.options.ID, up, downs, count)
	}
}

func (n *node) tell(other *node, message string) {
	n.Send(other.options.ID, []byte(message))
	n.Flush()
}

func (n *node) expect(want string) {
	n.tb.Helper()
	if got := await(n.tb, n.inbox, "a message"); got != want {
		n.tb.Fatalf("server %d received %.40q, want %.40q", n.options.ID, got, want)
	}
}

// linked waits until the two know of each other.
func linked(a, b *node) {
	a.tb.Helper()
	for _, ends := range [][2]*node{{a, b}, {b, a}} {
		id := ends[1].options.ID
		ends[0].until(fmt.Sprint("a link to ", id), func(up map[wire.ServerID]bool, _ []error, _ string) bool { return up[id] })
	}
}

func converse(a, b *node) {
	a.tb.Helper()
	linked(a, b)
	a.tell(b, "question")
	b.expect("question")
	b.tell(a, "answer")
	a.expect("answer")
}

// outlast returns once so many silent links, one after another, have timed out.
func outlast(tb testing.TB, options Options, timeouts int) {
	witness := start(tb, Options{ID: 1, Members: voters(tb, 2), Heartbeat: options.Heartbeat, Timeout: options.Timeout})
	for round := range timeouts {
		impersonate(witness, 2)
		_ = witness.awaitDown(round + 1)
	}
}

// names is a resolver that knows only what it is told.
type names struct{ sync.Map }

func (n *names) LookupHost(_ context.Context, host string) ([]string, error) {
	if addr, ok := n.Load(host); ok {
		return []string{addr.(string)}, nil
	}
	return nil, errors.New("no such host")
}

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

// raw dials n's port as no Network would.
func raw(n *node) net.Conn {
	self, _ := n.options.Members.Find(n.options.ID)
	c, err := net.Dial("tcp", self.Peers[0].QuorumAddr())
	check(n.tb, err)
	check(n.tb, c.SetDeadline(time.Now().Add(patience)))
	n.tb.Cleanup(func() { c.Close() })
	return c
}

// impersonate opens a link to n by hand, as server id.
func impersonate(n *node, id wire.ServerID) net.Conn {
	c := raw(n)
	greeting := hello{version: protocolVersion, from: id, to: n.options.ID, incarnation: 7}.append(nil)
	_, err := c.Write(appendFrame(greeting, []byte{saysWelcome}))
	check(n.tb, err)
	return c
}

// greet calls n by hand, and returns once n has answered the hello.
func greet(n *node, greeting hello) net.Conn {
	c := raw(n)
	greeting.version, greeting.to = protocolVersion, n.options.ID
	_, err := c.Write(greeting.append(nil))
	check(n.tb, err)
	_, err = readHello(c)
	check(n.tb, err)
	return c
}

func writeFrame(tb testing.TB, c net.Conn, body string) {
	tb.Helper()
	_, err := c.Write(appendFrame(nil, []byte(body)))
	check(tb, err)
}

// rest returns what c is sent until the other side ends it.
func rest(tb testing.TB, c net.Conn) string {
	tb.Helper()
	data, err := io.ReadAll(c)
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		tb.Fatal("the connection was not closed")
	}
	return string(data)
}
