package conn

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zabra/zabra/wire"
)

const term = sessionTimeout / 3

// lapse ends every lease, and leaves no earlier sign of life to report.
func (m *testMember) lapse() {
	m.leases.Collect()
	m.now += term
}

// confirmHeld answers the urgent report that a held reply must have asked for.
func (m *testMember) confirmHeld() {
	m.Helper()
	if m.wakes == 0 || !m.leases.CollectUrgent().Confirm(nil) {
		m.Fatalf("no reply waits; the replica was woken %d times", m.wakes)
	}
	m.settle()
}

func TestRepliesWaitForTheLease(t *testing.T) {
	const many = 17_000 // which are encoded in the background
	for name, test := range map[string]struct {
		before []call
		held   call
		want   string
	}{
		"ping":           {nil, ping, "ping"},
		"read":           {nil, get("/a"), "get 0"},
		"write":          {nil, set("/a", "1"), "set"},
		"large data":     {[]call{set("/a", large)}, get("/a"), gotLarge},
		"background job": {nil, call{name: "job", op: wire.OpGetEphemerals, body: syncRoot.body}, "job"},
		"deferred reply": {slices.Repeat([]call{create("/a/", wire.ModeSequential)}, many), children("/a"), fmt.Sprint(many, " children")},
	} {
		t.Run(name, func(t *testing.T) {
			m, c := newMember(t)
			c.do(test.before...)
			m.lapse()
			c.send(test.held)
			m.commit()
			c.expect()
			m.confirmHeld()
			c.expect(test.want)
		})
	}
}

func TestSlowHandshakeWaitsForTheLease(t *testing.T) {
	m, _ := newMember(t)
	c := m.dial(wire.Handshake{})
	m.lapse()
	m.commit()
	c.expect()
	m.confirmHeld()
	c.expect("welcome")
}

func TestDrainedSocketWaitsForTheLease(t *testing.T) {
	m, c := newMember(t)
	c.socketFull = true
	c.send(ping)
	c.send(get("/a"))
	c.expect("ping")
	m.lapse()
	c.drain()
	c.expect()
	m.confirmHeld()
	c.expect("get 0")
}

func TestOnlyAnOwnersEventsWaitForTheLease(t *testing.T) {
	for name, becomeOwner := range map[string]func(*testMember, *testClient) *testClient{
		"by creating": func(_ *testMember, c *testClient) *testClient { return c },
		"by resuming": func(m *testMember, c *testClient) *testClient { return m.connectAs(c.session) },
	} {
		t.Run(name, func(t *testing.T) {
			m, owner := newMember(t)
			owner.do(ephemerals(1)...)
			owner = becomeOwner(m, owner)
			owner.do(getAndWatch("/a"))
			watcher := m.connect()
			watcher.do(getAndWatch("/a"))
			m.lapse()
			writer := m.connect()
			writer.do(set("/a", "1"))
			watcher.expect("event /a")
			owner.expect()

			if alive := m.leases.Collect().Sessions(); m.leases.Urgent() || !slices.Equal(alive, []wire.SessionID{writer.session.Session}) {
				t.Errorf("an event counts as life: %v", alive)
			}
			m.sweepAfter(term)
			owner.send(ping)
			m.confirmHeld()
			owner.expect("event /a", "ping")
		})
	}
}

func TestOverdueReplyCloses(t *testing.T) {
	m, c := newMember(t)
	m.lapse()
	c.send(ping)
	m.leases.CollectUrgent().Confirm([]wire.SessionID{c.session.Session})
	m.sweepAfter(term - 1)
	c.expect()
	m.sweepAfter(1)
	c.expectClosed()
}

func TestReplyToCloseNeedsNoLease(t *testing.T) {
	m, c := newMember(t)
	m.lapse()
	c.send(ping, closeSession)
	c.expect()
	m.commit()
	if c.expect("ping", "close"); !c.finished {
		t.Error("the connection stays open")
	}
}

func TestClientThatTheServerSilencesIsReported(t *testing.T) {
	m, c := newMember(t)
	c.send(set("/a", "1"), call{name: "getACL", op: wire.OpGetACL, body: syncRoot.body})
	for range 3 {
		if !slices.Contains(m.leases.Collect().Sessions(), c.session.Session) {
			t.Fatal("its session is left to expire")
		}
	}
	m.commit()
	if m.leases.Collect(); !m.leases.Idle() {
		t.Error("it is still reported after its answer")
	}
}
