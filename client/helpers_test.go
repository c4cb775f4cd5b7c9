package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func startCluster(t testing.TB, options testbed.Options) *testbed.Cluster {
	t.Helper()
	cluster, err := testbed.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cluster.Close() })
	return cluster
}

// fixture gives one test a subtree of its own on a shared cluster.
type fixture struct {
	*testing.T
	ctx   context.Context
	kind  testbed.Kind
	addrs []string
	root  string
	// direct reaches the subtree with nothing in between.
	direct *client.Client
}

var subtrees atomic.Int64

func newFixture(t *testing.T, kind testbed.Kind, addrs ...string) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	t.Cleanup(cancel)
	f := &fixture{T: t, ctx: ctx, kind: kind, addrs: addrs}
	root := fmt.Sprint("/test", subtrees.Add(1))
	f.create(f.connect(nil), root, "")
	f.root = root
	f.direct = f.connect(nil)
	f.ok(f.direct.Sync(ctx))
	return f
}

func (f *fixture) connect(options *client.Options, addrs ...string) *client.Client {
	f.Helper()
	if len(addrs) == 0 {
		addrs = f.addrs
	}
	for {
		c, err := client.Connect(f.ctx, strings.Join(addrs, ",")+f.root, options)
		if errors.Is(err, client.ErrNoServer) && f.ctx.Err() == nil {
			continue // A short session timeout is too short for a loaded machine.
		}
		f.ok(err)
		f.Cleanup(func() { c.Close() })
		return c
	}
}

func (f *fixture) proxy(addr string) *testbed.Proxy {
	proxy, err := testbed.NewProxy(addr)
	f.ok(err)
	f.Cleanup(proxy.Close)
	return proxy
}

// proxied returns a client that reaches the first server through a proxy.
func (f *fixture) proxied(options client.Options) (*client.Client, *testbed.Proxy, states) {
	proxy, seen := f.proxy(f.addrs[0]), make(states, 1000)
	options.OnState = func(s client.State) { seen <- s }
	c := f.connect(&options, proxy.Addr())
	f.awaitState(seen, client.StateConnected)
	return c, proxy, seen
}

type states chan client.State

func (f *fixture) awaitState(seen states, want client.State) {
	f.Helper()
	for {
		select {
		case got := <-seen:
			if got == want {
				return
			}
		case <-f.ctx.Done():
			f.Fatalf("the state never became %v", want)
		}
	}
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) is(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got error %v, want %v", err, want)
	}
}

func (f *fixture) equal(got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Fatalf("got %#v, want %#v", got, want)
	}
}

func (f *fixture) eventually(what string, condition func() bool) {
	f.Helper()
	f.ok(testbed.Await(f.ctx, func() error {
		if condition() {
			return nil
		}
		return errors.New("still waiting for " + what)
	}))
}

func (f *fixture) ends(ctx context.Context, cause error) {
	f.Helper()
	select {
	case <-ctx.Done():
		f.is(context.Cause(ctx), cause)
	case <-f.ctx.Done():
		f.Fatalf("the context never ended with %v", cause)
	}
}

func (f *fixture) create(c *client.Client, path, data string) {
	f.Helper()
	_, err := c.Create(f.ctx, path, []byte(data), client.Persistent)
	f.ok(err)
}

func (f *fixture) set(path, data string) {
	f.Helper()
	_, err := f.direct.Set(f.ctx, path, []byte(data), client.AnyVersion)
	f.ok(err)
}

func (f *fixture) delete(path string) {
	f.Helper()
	f.ok(f.direct.Delete(f.ctx, path, client.AnyVersion))
}

func (f *fixture) awaitChildren(path string, n int) {
	f.Helper()
	f.eventually(fmt.Sprint(n, " children of ", path), func() bool {
		names, _, err := f.direct.Children(f.ctx, path)
		return len(names) == n && (err == nil || errors.Is(err, client.ErrNoNode))
	})
}

func (f *fixture) event(w *client.Watch, kind wire.EventType, path string) {
	f.Helper()
	event, err := w.Next(f.ctx)
	f.ok(err)
	event.Zxid = 0
	f.equal(event, client.Event{Type: kind, Path: path})
}

func (f *fixture) nextFails(w *client.Watch, want error) {
	f.Helper()
	_, err := w.Next(f.ctx)
	f.is(err, want)
}

// quiet checks that no event is on its way to w.
func (f *fixture) quiet(c *client.Client, w *client.Watch) {
	f.Helper()
	f.ok(c.Sync(f.ctx))
	over, cancel := context.WithDeadline(f.ctx, time.Time{})
	defer cancel()
	if event, err := w.Next(over); !errors.Is(err, context.DeadlineExceeded) {
		f.Fatalf("got %v, %v from a watch that should be quiet", event, err)
	}
}

// tap stands between a client and its sockets. It learns the session's
// password, and can lose one chosen request or its reply.
type tap struct {
	mu      sync.Mutex
	granted wire.Handshake
	victim  wire.Op
	deliver bool
	losses  int
	hook    func()
}

func (f *fixture) tapped() (*client.Client, *tap) { return f.tappedWith(client.Options{}) }

func (f *fixture) tappedWith(options client.Options) (*client.Client, *tap) {
	t := new(tap)
	options.Dial = t.dial
	return f.connect(&options), t
}

// lose breaks the connection at the next request with this opcode: after the
// server has answered it if deliver is set, and otherwise before it is sent.
func (t *tap) lose(op wire.Op, deliver bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.victim, t.deliver = op, deliver
}

// onLoss runs hook when a reply is lost, before the client finds out.
func (t *tap) onLoss(hook func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hook = hook
}

func (t *tap) lost() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.losses
}

func (t *tap) dial(ctx context.Context, addr string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return &tappedConn{Conn: socket, tap: t, in: testbed.NewConn(socket)}, nil
}

// expire ends the tapped session behind its client's back.
func (f *fixture) expire(t *tap) {
	t.mu.Lock()
	hello := t.granted
	t.mu.Unlock()
	f.eventually("the session to end", func() bool { // The client keeps taking its session back.
		thief, err := testbed.DialWith(f.addrs[0], hello)
		if err == nil {
			defer thief.Close()
			_, _ = thief.Do(testbed.Request{Op: wire.OpCloseSession})
		}
		return errors.Is(err, wire.ErrSessionExpired)
	})
}

type tappedConn struct {
	net.Conn
	*tap
	in      *testbed.Conn
	unread  []byte
	greeted bool
	doomed  wire.Xid
}

func (c *tappedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for frames := wire.NewDecoder(p); c.greeted && len(frames.Rest()) > 0; {
		d := wire.NewDecoder(frames.Buffer())
		if xid, op := wire.Xid(d.Int32()), wire.Op(d.Int32()); op == c.victim {
			c.victim, c.doomed = 0, xid
			if c.losses++; !c.deliver {
				return 0, errors.Join(io.ErrClosedPipe, c.Close())
			}
		}
	}
	return c.Conn.Write(p)
}

func (c *tappedConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		frame, err := c.in.ReadFrame()
		if err != nil {
			return 0, err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if d := wire.NewDecoder(bytes.Clone(frame)); !c.greeted {
			c.granted, c.greeted = d.ConnectResponse(), true
		} else if wire.Xid(d.Int32()) == c.doomed {
			if c.hook != nil {
				c.hook()
			}
			return 0, io.ErrUnexpectedEOF
		}
		c.unread = wire.AppendBuffer(nil, frame)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
