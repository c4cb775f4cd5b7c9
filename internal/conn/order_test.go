package conn

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func TestRepliesKeepTheOrderOfRequests(t *testing.T) {
	m, c := newMember(t)
	c.send(get("/a"), set("/a", "1"), ping, set("/none", ""), syncRoot, get("/a"), syncRoot, ping)
	c.expect("get 0")
	m.hub.Synced(m.ticket - 1)
	m.settle()
	c.expect()
	m.commit()
	c.expect("set", "ping", wire.ErrNoNode.Error(), "sync", "get 1")
	m.hub.Synced(m.ticket)
	m.settle()
	c.expect("sync", "ping")
}

func TestReadSeesTheWriteBeforeItAndNotTheNext(t *testing.T) {
	m, c := newMember(t)
	c.send(set("/a", "1"), get("/a"), set("/a", "2"), get("/a"))
	m.applyNext()
	c.expect("set", "get 1")
	m.applyNext()
	c.expect("set", "get 2")
}

func TestListingsBetweenWritesHoldNoneUp(t *testing.T) {
	m, c := newMember(t)
	child, multiRead := create("/a/", wire.ModeSequential), call{name: "multiRead", op: wire.OpMultiRead, body: wire.AppendMultiEnd(nil)}
	c.send(child, children("/a"), multiRead, child, children("/a"))
	if m.applyNext(); len(m.submitted) == 0 {
		t.Fatal("the next write has waited")
	}
	c.expect(child.name, "1 children", "multiRead")
	m.applyNext()
	c.expect(child.name, "2 children")
}

func TestNoMoreListingsWaitThanTheOutboxHasRoomFor(t *testing.T) {
	const rounds = 200
	m, c := newMember(t)
	for range 16 {
		c.do(create("/a/"+strings.Repeat("n", 1000), wire.ModeSequential))
	}
	c.do(children("/a"))
	c.send(slices.Repeat([]call{set("/a", "1"), children("/a")}, rounds)...)
	if waiting := int64(c.conn.pending.len() / 2); waiting < 8 || waiting*16_000 > m.hub.outputLimit {
		t.Fatalf("%d listings wait", waiting)
	}
	if m.commit(); len(c.received()) != 2*rounds || c.paused {
		t.Errorf("a reply is missing; paused: %v", c.paused)
	}
}

func TestReadBehindASyncSeesWhatCameBeforeItsAnswer(t *testing.T) {
	m, c := newMember(t)
	c.send(syncRoot, get("/a"), set("/a", "2"))
	m.connect().do(set("/a", "1"))
	m.hub.Synced(m.ticket)
	m.settle()
	m.commit()
	c.expect("sync", "get 1", "set")
}

func TestEventComesAfterItsWatchAndBeforeItsChange(t *testing.T) {
	m, c := newMember(t)
	c.send(set("/a", "1"), getAndWatch("/a"), set("/a", "2"), get("/a"))
	m.commit()
	c.expect("set", "get 1", "event /a", "set", "get 2")
}

func TestEventsKeepTheirPlaceBesideAWriter(t *testing.T) {
	const rounds = 5000
	m, reader := newMember(t)
	writer := m.connect()
	reader.send(getAndWatch("/a"))
	var both sync.WaitGroup
	both.Go(func() {
		for i := range rounds {
			writer.conn.Receive(writer.encode(set("/a", fmt.Sprint(i+1))))
			m.applyNext()
		}
	})
	for m.hub.Tree().Applied() < rounds && !t.Failed() {
		reader.conn.Receive(reader.encode(getAndWatch("/a")))
	}
	both.Wait()
	m.settle()

	frames := reader.received()
	if !slices.Contains(frames, "event /a") {
		t.Fatal("the watch never fired")
	}
	watched := "" // the reply that set the watch
	for i, frame := range frames {
		switch isEvent := frame == "event /a"; {
		case isEvent && watched == "":
			t.Fatalf("frame %d is an event before the reply that set its watch", i)
		case isEvent:
			watched = ""
		case watched != "" && frame != watched:
			t.Fatalf("frame %d is %q after %q, without an event", i, frame, watched)
		default:
			watched = frame
		}
	}
}

func TestOtherRequestsWaitForAnEmptyQueue(t *testing.T) {
	root := wire.AppendString(nil, "/")
	for _, waits := range []call{
		{name: "getACL", op: wire.OpGetACL, body: root},
		{name: "addWatch", op: wire.OpAddWatch, body: wire.AppendInt32(root, int32(wire.AddPersistent))},
		{name: "getEphemerals", op: wire.OpGetEphemerals, body: root},
	} {
		t.Run(waits.op.String(), func(t *testing.T) {
			m, c := newMember(t)
			c.send(set("/a", "1"), waits, set("/a", "2"))
			c.expect()
			if m.applyNext(); len(m.submitted) > 0 {
				t.Fatal("the next write went ahead")
			}
			m.settle()
			m.commit()
			c.expect("set", waits.name, "set")
		})
	}
}

func TestWriteAppliedOutOfOrderCloses(t *testing.T) {
	for name, test := range map[string]struct {
		pending []call
		skips   uint32
	}{
		"one is skipped":   {[]call{set("/a", "1"), set("/a", "2")}, 1},
		"none is pending":  {},
		"a sync is queued": {pending: []call{syncRoot}},
	} {
		t.Run(name, func(t *testing.T) {
			m, c := newMember(t)
			next := c.conn.seq + 1
			c.send(test.pending...)
			m.hub.Applied(&tree.Txn{Op: wire.OpSetData, Session: c.session.Session, Conn: c.conn.id, Seq: next + test.skips}, nil)
			m.settle()
			c.expectClosed()
		})
	}
}

func TestRequestsPauseWithoutALeader(t *testing.T) {
	m, c := newMember(t)
	m.hub.Serving(false)
	c.send(get("/a"), ping, set("/a", "1"))
	newcomer := m.dial(wire.Handshake{})
	m.sweepAfter(handshakePatience / 2)
	if c.expect(); len(m.submitted) > 0 {
		t.Fatal("a request was submitted")
	}
	m.hub.Serving(true)
	m.settle()
	m.commit()
	c.expect("get 0", "ping", "set")
	newcomer.expect("welcome")
}

func TestLongPauseSendsClientsAway(t *testing.T) {
	m, c := newMember(t)
	m.hub.Serving(false)
	m.sweepAfter(leaderPatience - sweepInterval)
	c.expect()
	m.sweepAfter(sweepInterval)
	c.expectClosed()
}

func TestTooManyPendingWritesPauseInput(t *testing.T) {
	for name, test := range map[string]struct {
		write        call
		sent, queued int
		contended    bool
		watchers     int
	}{
		"by count":              {write: set("/a", "1"), sent: 8 * maxPending, queued: maxPending},
		"by bytes":              {write: set("/a", large), sent: 8, queued: 5},
		"beside another writer": {write: set("/a", large[:64<<10]), sent: 20, queued: 8, contended: true},
		"two large ones beside": {write: set("/a", large), sent: 8, queued: leastPending, contended: true},
		"under watchers":        {write: set("/a", large[:1<<10]), sent: 600, queued: 126, contended: true, watchers: 49},
	} {
		t.Run(name, func(t *testing.T) {
			m, c := newMember(t)
			for range test.watchers {
				m.connect().do(watchAllBelow("/a"))
			}
			c.do(set("/a", "0"))
			for range contendedSweeps {
				m.sweepAfter(sweepInterval)
			}
			if test.contended {
				m.connect().do(set("/a", "0"))
			}
			c.send(slices.Repeat([]call{test.write}, test.sent)...)
			if queued := c.conn.pending.len(); queued != test.queued || !c.paused || !c.conn.Silenced() {
				t.Fatalf("%d are queued; paused: %v", queued, c.paused)
			}
			m.commit()
			if got := len(c.received()); got != test.sent || c.paused || m.hub.inFlight.Load() != 0 {
				t.Errorf("%d replies, with %d bytes in flight", got, m.hub.inFlight.Load())
			}
		})
	}
}

func TestUnreadRepliesStallInput(t *testing.T) {
	const reads = 8
	_, c := newMember(t)
	c.do(set("/a", large))
	c.socketFull = true
	c.send(slices.Repeat([]call{get("/a")}, reads)...)
	if len(c.input) == 0 || c.conn.Silenced() {
		t.Fatalf("%d bytes of input wait; counted as life: %v", len(c.input), c.conn.Silenced())
	}
	c.drain()
	c.expect(slices.Repeat([]string{gotLarge}, reads)...)
}

func TestMultiReadsBehindAWriteAreSlowedAndNotClosed(t *testing.T) {
	const requests = 300 // All at once, their replies would hold twice the budget.
	m, c := newMemberOnABudget(t)
	c.socketFull = true
	c.send(append([]call{set("/a", "1")}, slices.Repeat([]call{multiRead(slices.Repeat([]call{get("/a")}, 100)...)}, requests)...)...)
	if m.commit(); c.closed || !c.paused {
		t.Fatalf("closed: %v; slowed: %v", c.closed, c.paused)
	}
	c.drain()
	c.expect(append([]string{"set"}, slices.Repeat([]string{"multiRead"}, requests)...)...)
}
