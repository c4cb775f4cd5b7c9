package client

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zabra/zabra/wire"
)

// These tests play the server themselves, over pipes and on a fake clock.

const scriptTimeout = 9 * time.Second

// peer is the server's end of one connection.
type peer struct {
	net.Conn
	address string
	frames  frameReader
	hello   wire.Handshake
}

func (p *peer) grant(id wire.SessionID, readOnly bool) {
	_, _ = p.Write(wire.AppendConnectResponse(nil, &wire.Handshake{
		Timeout: scriptTimeout, Session: id, Password: make([]byte, wire.PasswordSize), ReadOnly: readOnly, HasReadOnly: true,
	}))
}

// request returns the next request, or the opcode 0 at the end.
func (p *peer) request() (wire.Xid, wire.Op, wire.Decoder) {
	frame, _ := p.frames.next()
	d := wire.NewDecoder(frame)
	return wire.Xid(d.Int32()), wire.Op(d.Int32()), d
}

func (p *peer) reply(xid wire.Xid, zxid Zxid, body []byte) {
	b, start := wire.BeginReply(nil, xid, zxid, wire.OK)
	_, _ = p.Write(wire.EndFrame(append(b, body...), start))
}

// script connects a client. Each connection that it makes arrives with its handshake read.
func script(t *testing.T, servers string, options Options) (*Client, *peer, <-chan *peer) {
	peers := make(chan *peer, 100)
	options.SessionTimeout = scriptTimeout
	options.Dial = func(_ context.Context, address string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go func() {
			p := &peer{Conn: theirs, address: address, frames: newFrameReader(theirs)}
			if word, _ := p.frames.in.Peek(4); string(word) == "isro" {
				_, _ = io.WriteString(p, map[bool]string{true: "rw", false: "ro"}[address == "writable:2181"])
				return
			}
			frame, _ := p.frames.next()
			d := wire.NewDecoder(frame)
			p.hello = d.ConnectRequest()
			peers <- p
		}()
		return ours, nil
	}
	var first *peer
	var granting sync.WaitGroup
	granting.Go(func() {
		for first = <-peers; first.address == "writable:2181"; first = <-peers {
			first.Close()
		}
		first.grant(7, options.AllowReadOnly)
	})
	c, err := Connect(t.Context(), servers, &options)
	if granting.Wait(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c, first, peers
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

var emptyStat = make([]byte, wire.StatSize)

func TestPingAndFailOverTiming(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, p, peers := script(t, "a,b", Options{})
		start := time.Now()
		xid, op, _ := p.request()
		expect(t, "the first request", op, wire.OpPing)
		expect(t, "its time", time.Since(start), scriptTimeout/3)
		time.Sleep(time.Second)
		p.reply(xid, 0, nil)
		// Events prove only that the server can reach us, not that it hears us.
		for range 4 {
			time.Sleep(time.Second)
			_, _ = p.Write(wire.AppendEvent(nil, -1, EventCreated, "/x"))
		}
		next := <-peers
		expect(t, "the time of moving on", time.Since(start), scriptTimeout/3+scriptTimeout*2/3)
		expect(t, "the move to another server", next.address != p.address, true)
		expect(t, "the session", next.hello.Session, 7)
	})
}

func TestZxidsAcrossReconnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, peers := script(t, "a", Options{})
		go func() { _, _, _, _ = c.ExistsWatch(t.Context(), "/a") }()
		xid, _, _ := p.request()
		p.reply(xid, 10, emptyStat)
		_, _ = p.Write(wire.AppendEvent(nil, 12, EventCreated, "/first-of-a-multi"))
		for range 2 {
			p.Close()
			p = <-peers
			expect(t, "lastZxidSeen", p.hello.LastZxidSeen, 12)
			p.grant(7, false)
			xid, op, body := p.request()
			expect(t, "the first request", op, wire.OpSetWatches)
			expect(t, "relativeZxid", body.Int64(), 10)
			p.reply(xid, 99, nil)
		}
	})
}

func TestReadOnlyClientSeeksAWritableServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, peers := script(t, "a,b,writable", Options{AllowReadOnly: true})
		expect(t, "the state", c.State(), StateReadOnly)
		p := <-peers
		expect(t, "the next server", p.address, "writable:2181")
		expect(t, "the session asked for", p.hello.Session, 0)
		p.grant(8, false)
		synctest.Wait()
		expect(t, "the state", c.State(), StateConnected)
		expect(t, "the session", c.SessionID(), 8)
	})
}

func TestReadOnlyServerGrantsNoLockAndDelaysItsRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, _ := script(t, "a", Options{AllowReadOnly: true})
		l := &Lock{claim: &claim{client: c, node: "/lock/mine"}}
		expect(t, "the refusal", errors.Is(l.hold(t.Context()), ErrReadOnly), true)
		go func() { _ = l.claim.withdraw() }()
		for range 2 {
			xid, op, _ := p.request()
			expect(t, "the request", op, wire.OpDelete)
			_, _ = p.Write(wire.EndFrame(wire.BeginReply(nil, xid, 0, ErrReadOnly)))
		}
	})
}

func TestNoServerBacksOffAndSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dials := 0
		_, err := Connect(t.Context(), "a,b", &Options{Dial: func(context.Context, string) (net.Conn, error) {
			dials++
			return nil, errors.New("refused")
		}})
		expect(t, "the error", err.Error(), "connect to a,b: no server is available: a:2181: refused; b:2181: refused")
		expect(t, "a modest number of dials", dials > 10 && dials < 60, true)
	})
}

func TestSendersWaitForAServerThatDoesNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, _ := script(t, "a", Options{})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		sent := 0
		for ; ctx.Err() == nil && sent < 100; sent++ {
			c.Go(ctx, SetOp{Path: "/a", Data: make([]byte, maxUnsent/10)})
		}
		expect(t, "a bound on what is queued", sent < 25, true)
	})
}

func TestMalformedRepliesAreErrors(t *testing.T) {
	reply := func(xid wire.Xid, body ...byte) []byte {
		b, start := wire.BeginReply(nil, xid, 1, wire.OK)
		return wire.EndFrame(append(b, body...), start)
	}
	for name, answer := range map[string][]byte{
		"negative length": {0xff, 0xff, 0xff, 0xff},
		"text":            []byte("HTTP/1.1 400 Bad Request"),
		"no header":       {0, 0, 0, 1, 0},
		"wrong xid":       reply(2),
		"no body":         reply(1),
		"huge count":      reply(1, 0x7f, 0xff, 0xff, 0xff),
		"bad event":       wire.AppendEvent(nil, 1, EventCreated, "relative"),
	} {
		synctest.Test(t, func(t *testing.T) {
			c, p, peers := script(t, "a", Options{})
			pending := c.Go(t.Context(), ChildrenOp{"/"})
			p.request()
			_, _ = p.Write(answer)
			if _, err := pending.Wait(t.Context()); !errors.Is(err, ErrMalformedReply) {
				t.Errorf("%s: %v", name, err)
			}
			expect(t, "the session resumed after "+name, (<-peers).hello.Session, 7)
		})
	}
}

func FuzzReplies(f *testing.F) {
	requests := []request{
		GetOp{"/a"}.request(), ChildrenOp{"/a"}.request(), ACLOp{"/a"}.request(), CreateOp{Path: "/a"}.request(),
		MultiOp{CreateOp{Path: "/a"}, SetOp{Path: "/a"}}.request(), multiRequest(wire.OpMultiRead, []Op{GetOp{"/a"}, ChildrenOp{"/a"}}),
		{op: wire.OpWhoAmI}, {op: wire.OpGetEphemerals}, {op: wire.OpSASL}, {op: wire.OpGetAllChildrenNumber, path: "/"},
	}
	for i := range requests {
		for _, body := range [][]byte{
			append(wire.AppendString(nil, "/root/a"), emptyStat...),
			append(wire.AppendStrings(nil, []string{"x", ""}), emptyStat...),
			wire.AppendMultiEnd(wire.AppendMultiError(wire.AppendMultiError(nil, wire.OK), ErrNoNode)),
		} {
			b, start := wire.BeginReply(wire.AppendEvent(nil, 1, EventDeleted, "/root/a"), 1, 1, wire.OK)
			f.Add(uint8(i), wire.EndFrame(append(b, body...), start))
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, stream []byte) {
		synctest.Test(t, func(t *testing.T) {
			c, p, _ := script(t, "a/root", Options{})
			go func() {
				p.request()
				_, _ = p.Write(stream)
				p.Close()
			}()
			r := requests[int(which)%len(requests)]
			result, err := c.do(t.Context(), r)
			if _, named := errors.AsType[*Error](err); err != nil && !named {
				t.Errorf("%v is not an *Error", err)
			}
			if err == nil && len(result.Results) != len(r.parts) {
				t.Errorf("%d results for %d parts", len(result.Results), len(r.parts))
			}
		})
	})
}

func TestConnectStrings(t *testing.T) {
	servers, root, err := parseConnectString(" a, b:1 ,[::1],[::1]:2,/x/y\r\n")
	want := []endpoint{{host: "a", port: "2181"}, {host: "b", port: "1"}, {host: "::1", port: "2181"}, {host: "::1", port: "2"}}
	if err != nil || root != "/x/y" || !slices.Equal(servers, want) {
		t.Errorf("got %v, %q, %v", servers, root, err)
	}
	for _, bad := range []string{"", "/x", "a:", "a:0", "a:65536", "a:b", ":1", "::1", "a/x/", "a//", "zk://a"} {
		if _, _, err := parseConnectString(bad); !errors.Is(err, ErrBadArguments) {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func TestRingResolvesOnEveryLap(t *testing.T) {
	addresses := []string{"1", "2"}
	r := newRing([]endpoint{{host: "a"}}, func(context.Context, string) ([]string, error) { return addresses, nil })
	for _, next := range [][]string{{"3"}, nil} {
		var lap []string
		for len(lap) == 0 || !r.lapped() {
			server, _ := r.next(t.Context())
			lap = append(lap, server.ip)
		}
		if slices.Sort(lap); !slices.Equal(lap, addresses) {
			t.Errorf("the lap was %v, want %v", lap, addresses)
		}
		addresses = next
	}
}

func TestClosingAWatchDuringRestorationLosesNoOthersEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, peers := script(t, "a", Options{MaxRequestSize: 64}) // One watch to a request.
		watches := make(chan *Watch, 2)
		for _, node := range []string{"/the-first-of-two-nodes", "/the-second-of-two-nodes"} {
			go func() { _, _, w, _ := c.ExistsWatch(t.Context(), node); watches <- w }()
			xid, _, _ := p.request()
			p.reply(xid, 10, emptyStat)
		}
		p.Close()
		p = <-peers
		p.grant(7, false)
		restoration, _, _ := p.request()
		(<-watches).Close()
		removal, _, _ := p.request()
		p.reply(restoration, 99, nil)
		p.reply(removal, 99, nil)
		p.Close()

		p = <-peers
		p.grant(7, false)
		_, _, body := p.request()
		expect(t, "relativeZxid", body.Int64(), 10)
	})
}

func TestLockRefusesANumberThatDoesNotOrderIt(t *testing.T) {
	for _, number := range []string{"2147483647", "-2147483648", "-000000001"} {
		synctest.Test(t, func(t *testing.T) {
			c, p, _ := script(t, "a", Options{})
			go func() {
				xid, _, _ := p.request()
				p.reply(xid, 1, append(wire.AppendString(nil, "/lock/mine-"+number), emptyStat...))
				xid, _, _ = p.request()
				p.reply(xid, 1, append(wire.AppendStrings(nil, []string{"theirs-2147483647", "mine-" + number}), emptyStat...))
			}()
			cl := &claim{client: c, dir: "/lock", prefix: "mine-"}
			expect(t, "the error of entering", cl.enter(t.Context(), nil), nil)
			expect(t, "the refusal of "+number, errors.Is(cl.awaitTurn(t.Context()), ErrBadArguments), true)
		})
	}
}

func TestLockDeletesItsLateNodeWhereverItStands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, _ := script(t, "a", Options{})
		cl := &claim{client: c, dir: "/lock", prefix: "mine-", node: "/lock/mine-0000000003"}
		go func() { _ = cl.awaitTurn(t.Context()) }()
		xid, _, _ := p.request()
		p.reply(xid, 1, append(wire.AppendStrings(nil, []string{"mine-0000000001", "theirs-0000000002", "mine-0000000003"}), emptyStat...))
		_, op, body := p.request()
		expect(t, "the next request", op, wire.OpDelete)
		expect(t, "its path", body.Text(), "/lock/mine-0000000001")
	})
}

func TestClosingRegistrationDeletesNothingInALaterSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, peers := script(t, "a", Options{RenewSession: true})
		r := &Registration{client: c, path: "/service"}
		removed := make(chan error, 1)
		go func() { removed <- r.remove() }()
		xid, _, _ := p.request()
		p.reply(xid, 1, wire.AppendString(nil, "/"))
		xid, _, _ = p.request()
		for range 4 { // These keep the delete from leaving on this connection.
			go c.Go(t.Context(), SetOp{Path: "/other", Data: make([]byte, 600_000)})
			synctest.Wait()
		}
		p.reply(xid, 1, wire.AppendStat(nil, &wire.Stat{EphemeralOwner: 7}))
		synctest.Wait()
		p.Close()
		_, _ = (<-peers).Write(wire.AppendConnectResponse(nil, &wire.Handshake{Password: make([]byte, wire.PasswordSize)}))
		p = <-peers
		p.grant(8, false)
		for _, op, _ := p.request(); op != wire.OpPing; _, op, _ = p.request() {
			expect(t, "a request of the next session", op, wire.OpSetData)
		}
		expect(t, "the result", <-removed, nil)
	})
}
