package conn

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/wire"
)

const smallBudget = 4 << 20

func newMemberOnABudget(t *testing.T) (*testMember, *testClient) {
	m, c := newMember(t)
	m.hub.budget.limit = smallBudget
	t.Cleanup(func() {
		for _, c := range m.clients {
			c.conn.Closed()
		}
		if held := m.hub.budget.held.Load(); held != 0 {
			t.Errorf("%d bytes stay charged", held)
		}
	})
	return m, c
}

func (m *testMember) wantNothingHeld() {
	m.Helper()
	if held := m.hub.budget.held.Load(); held != 0 {
		m.Errorf("%d bytes are charged while all is sent", held)
	}
}

func watchAllBelow(path string) call {
	return call{name: "addWatch", op: wire.OpAddWatch, body: wire.AppendInt32(wire.AppendString(nil, path), wire.AddRecursive)}
}

func multiRead(parts ...call) call {
	var body []byte
	for _, part := range parts {
		body = append(wire.AppendMultiHeader(body, part.op, -1), part.body...)
	}
	return call{name: "multiRead", op: wire.OpMultiRead, body: wire.AppendMultiEnd(body)}
}

// restoreMissing is a setWatches whose every path gives an event.
func restoreMissing(paths int) call {
	body := wire.AppendStrings(wire.AppendInt64(nil, int64(0)), slices.Repeat([]string{"/b"}, paths))
	return call{name: "setWatches", op: wire.OpSetWatches, body: wire.AppendStrings(wire.AppendStrings(body, nil), nil)}
}

func TestBudgetClosesWhoeverHoldsTheMost(t *testing.T) {
	m, writer := newMemberOnABudget(t)
	path := "/" + strings.Repeat("p", 10_000)
	writer.do(create(path, wire.ModePersistent))
	deaf, late, reading := m.connect(), m.connect(), m.connect()
	for _, c := range []*testClient{deaf, late, reading} {
		c.do(watchAllBelow("/"))
	}
	writes := 0
	for deaf.socketFull = true; !deaf.closed; writes++ {
		late.socketFull = writes >= 100
		writer.do(set(path, ""))
		if held := m.hub.budget.held.Load(); held > smallBudget {
			t.Fatalf("%d bytes are held", held)
		}
	}
	late.drain()
	for _, c := range []*testClient{late, reading} {
		if got := len(c.received()); c.closed || got != writes {
			t.Errorf("another watcher got %d of %d events; closed: %v", got, writes, c.closed)
		}
	}
	m.wantNothingHeld()
}

func TestTightBudgetSlowsThoseWhoDoNotRead(t *testing.T) {
	const reads = 500
	m, c := newMemberOnABudget(t)
	c.do(set("/a", large[:1000]))
	m.hub.charge(smallBudget/2 + 1)
	c.socketFull = true
	c.send(slices.Repeat([]call{get("/a")}, reads)...)
	if queued := len(c.output) + int(c.conn.out.size.Load()); queued > 2*tightOutputLimit {
		t.Errorf("%d bytes were queued", queued)
	}
	c.drain()
	c.expect(slices.Repeat([]string{gotLarge}, reads)...)
	m.hub.charge(-smallBudget/2 - 1)
	m.wantNothingHeld()
}

func TestValuesOfTheTreeCountOnceTheirClientIsStuck(t *testing.T) {
	const reads = 2 * smallBudget / (3 * writeSize)
	m, stuck := newMemberOnABudget(t)
	reading := m.connect()
	for _, c := range m.clients {
		c.socketFull = true
		c.send(append([]call{set("/a", large)}, slices.Repeat([]call{get("/a")}, reads)...)...)
	}
	m.commit()
	m.sweepAfter(stuckAfter / 2)
	if reading.conn.Drained(); stuck.closed {
		t.Fatal("a client is closed before it could read")
	}
	if m.sweepAfter(stuckAfter / 2); !stuck.closed {
		t.Error("a stuck client keeps more than the budget alive")
	}
	reading.drain()
	reading.expect(append([]string{"set"}, slices.Repeat([]string{gotLarge}, reads)...)...)
	m.wantNothingHeld()
}

func TestLongMultiReadIsEncodedAsItIsTaken(t *testing.T) {
	m, c := newMemberOnABudget(t)
	c.do(set("/a", large))
	for i := range 300 {
		c.do(create(fmt.Sprintf("/a/%01000d", i), wire.ModePersistent))
	}
	parts := slices.Repeat([]call{get("/a"), children("/a"), get("/none")}, 20)
	c.socketFull = true
	c.send(multiRead(parts...))
	if held := m.hub.budget.held.Load(); held > smallBudget/2 || c.closed {
		t.Fatalf("%d bytes are held; closed: %v", held, c.closed)
	}
	c.drain()
	d := wire.NewDecoder(c.output[wire.FramePrefixSize+wire.ReplyHeaderSize:])
	for i := range len(parts) / 3 {
		_, data, _ := d.MultiHeader(), d.Buffer(), d.Stat()
		_, names := d.MultiHeader(), d.Texts()
		_, code := d.MultiHeader(), wire.Code(d.Int32())
		if string(data) != large || len(names) != 300 || !slices.IsSorted(names) || code != wire.ErrNoNode {
			t.Fatalf("part %d has %d bytes, %d names and %v", 3*i, len(data), len(names), code)
		}
	}
	if !d.MultiHeader().Done || d.Err() != nil {
		t.Error("the reply does not end after its parts")
	}
	c.expect("multiRead")
	m.wantNothingHeld()
}

func TestSetWatchesWaitsForItsClientToRead(t *testing.T) {
	const paths = 170_000 // Their events are more than the budget.
	m, c := newMemberOnABudget(t)
	c.socketFull = true
	c.send(restoreMissing(paths), ping)
	if m.settle(); c.closed || c.conn.Silenced() {
		t.Fatalf("closed: %v; counted as life: %v", c.closed, c.conn.Silenced())
	}
	c.drain()
	c.expect(append(slices.Repeat([]string{"event /b"}, paths), "setWatches", "ping")...)
	m.wantNothingHeld()
}

func TestLargeRequestsTakeTurnsWhileTheBudgetIsTight(t *testing.T) {
	m, first := newMemberOnABudget(t)
	m.hub.options.Limits.Frame.Value = 1000
	second := m.connect()
	var rests [][]byte
	for _, c := range m.clients {
		frame := c.encode(restoreMissing(100_000))
		c.input, rests = frame[:len(frame)-1], append(rests, frame[len(frame)-1:])
		c.offer()
	}
	if second.offer(); first.paused || !second.paused {
		t.Fatalf("paused: the first %v, the second %v", first.paused, second.paused)
	}
	for i, c := range m.clients {
		c.input = append(c.input, rests[i]...)
	}
	first.offer()
	m.settle()
	m.sweepAfter(sweepInterval)
	for _, c := range m.clients {
		if got := c.received(); c.closed || got[len(got)-1] != "setWatches" {
			t.Errorf("closed: %v, after %d frames", c.closed, len(got))
		}
	}
	m.wantNothingHeld()
}

func TestIncompleteRequestsCount(t *testing.T) {
	m, _ := newMemberOnABudget(t)
	for range 10 {
		c := m.connect()
		c.input = c.encode(set("/a", large))[:len(large)]
		c.offer()
	}
	if held := m.hub.budget.held.Load(); held > smallBudget || m.hub.incidents.shed.Load() < 5 {
		t.Errorf("%d bytes are held after closing %d", held, m.hub.incidents.shed.Load())
	}
}

func TestLargeMultiReadsTakeTurns(t *testing.T) {
	m, c := newMember(t)
	m.hub.largeRead.Lock()
	c.send(multiRead(slices.Repeat([]call{get("/a")}, 1000)...))
	m.settle()
	c.expect("multiRead")

	c.conn.Receive(c.encode(multiRead(slices.Repeat([]call{get("/a")}, 5000)...)))
	done := make(chan struct{})
	go func() { m.hub.jobs.Wait(); close(done) }()
	select {
	case <-done:
		t.Fatal("it did not wait for the one before it")
	case <-time.After(200 * time.Millisecond):
	}
	m.hub.largeRead.Unlock()
	<-done
	c.expect("multiRead")
}

func TestManyConnectionsKeepFewMultisPending(t *testing.T) {
	const connections, depth = 30, 60
	var steps []byte
	for range 20 {
		steps = append(wire.AppendMultiHeader(steps, wire.OpSetData, -1), set("/a", "").body...)
	}
	multi := call{name: "multi", op: wire.OpMulti, body: wire.AppendMultiEnd(steps)}
	m, _ := newMember(t)
	const limit = 256 << 10
	m.hub.options.Limits.BufferedBytes.Value = limit
	for range connections - 1 {
		m.connect()
	}
	for _, c := range m.clients {
		c.send(slices.Repeat([]call{multi}, depth)...)
	}
	if pending := m.hub.inFlight.Load(); pending > limit*3/2 {
		t.Errorf("a bystander's write would wait for %d bytes of multis", pending)
	}
	m.commit()
	for _, c := range m.clients {
		c.expect(slices.Repeat([]string{"multi"}, depth)...)
	}
}

func TestLargeMultisTakeTurns(t *testing.T) {
	const connections = 12
	step := append(wire.AppendMultiHeader(nil, wire.OpSetData, -1), set("/a", large).body...)
	multi := call{name: "multi", op: wire.OpMulti, body: wire.AppendMultiEnd(step)}
	m, bystander := newMember(t)
	for range connections {
		m.connect()
	}
	senders := m.clients[1:]
	for _, c := range senders {
		c.send(multi, multi, multi)
	}
	bystander.send(set("/a", "1"))
	if ahead := len(m.submitted); ahead > 4*len(large) || bystander.conn.pending.len() != 1 {
		t.Errorf("%d bytes are ahead of a small write", ahead)
	}

	// One that is waiting goes, and another never takes its turn.
	gone, stuck := senders[3], senders[4]
	gone.conn.close()
	stuck.input = nil
	for range 3 * connections {
		m.commit()
		m.sweepAfter(sweepInterval)
	}
	for _, c := range senders {
		if c != gone && c != stuck {
			c.expect("multi", "multi", "multi")
		}
	}
	if l := &m.hub.largeMultis; l.pending != 0 || len(l.waiting) != 0 {
		t.Errorf("%d bytes stay counted, and %d connections wait", l.pending, len(l.waiting))
	}
}
