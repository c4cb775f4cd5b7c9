package conn

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/lease"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// testMember is a hub with a real tree, whose replica and clock move only when the test says so.
type testMember struct {
	*testing.T
	hub       *Hub
	leases    *lease.Table
	preparer  *prepare.Preparer
	clients   []*testClient
	now       time.Duration
	submitted []byte
	ticket    uint64
	wakes     int
}

func (m *testMember) Submit(requests []byte) { m.submitted = append(m.submitted, requests...) }
func (m *testMember) Sync() uint64           { m.ticket++; return m.ticket }
func (m *testMember) Wake()                  { m.wakes++ }

// newMember returns a member and its first client. The node /a holds "0". A
// session with more than one ephemeral ends in steps.
func newMember(t *testing.T) (*testMember, *testClient) {
	m := &testMember{T: t}
	m.leases = &lease.Table{Now: func() time.Duration { return m.now }}
	m.hub = servingHub(t, m, m.leases)
	m.hub.Tree().Observe(m.hub)
	m.preparer = prepare.New(m.hub.Tree(), prepare.Options{StepNodes: 1})
	m.apply(m.preparer.RaiseLevel(nil, feature.Highest, m.nextZxid(), 0))
	c := m.connect()
	c.do(create("/a", wire.ModePersistent), set("/a", "0"))
	return m, c
}

func (m *testMember) nextZxid() wire.Zxid { return m.hub.Tree().Applied() + 1 }

func (m *testMember) apply(encoded []byte, _ bool) {
	var txn tree.Txn
	if _, err := tree.DecodeTxn(encoded, m.nextZxid(), &txn); err != nil {
		m.Errorf("no transaction: %v", err)
		return
	}
	m.hub.Applied(&txn, m.hub.Tree().Apply(&txn))
	m.hub.Flush()
}

func (m *testMember) applyNext() {
	var r prepare.Request
	m.submitted, _ = prepare.DecodeRequest(m.submitted, &r)
	m.apply(m.preparer.Prepare(nil, &r, m.nextZxid(), 0))
}

// commit applies all that is submitted, and whatever input that sets free.
func (m *testMember) commit() {
	for len(m.submitted) > 0 {
		m.applyNext()
		m.settle()
	}
}

func (m *testMember) expire(c *testClient) {
	m.apply(m.preparer.Expire(nil, c.session.Session, m.nextZxid(), 0))
}

func (m *testMember) continueEnding() { m.apply(m.preparer.ContinueEnding(nil, m.nextZxid(), 0)) }

// settle does what the replica and the transport do after a call to the hub.
func (m *testMember) settle() {
	for again := true; again; {
		again = false
		m.hub.Flush()
		m.hub.jobs.Wait()
		for _, c := range m.clients {
			if c.resumed && !c.closed {
				c.resumed, c.paused, again = false, false, true
				c.offer()
			}
		}
	}
}

func (m *testMember) sweepAfter(d time.Duration) {
	m.now += d
	m.hub.sweep(m.hub.all())
	m.settle()
}

// testClient is a connection's transport, and the client at its far end.
type testClient struct {
	rig           // for the addresses
	member        *testMember
	session       wire.Handshake
	input, output []byte
	unanswered    []call
	xid           wire.Xid

	greeted, socketFull               bool
	paused, resumed, finished, closed bool
}

func (c *testClient) Write(b []byte) bool { c.output = append(c.output, b...); return !c.socketFull }
func (c *testClient) Pause()              { c.paused = true }
func (c *testClient) Resume()             { c.resumed = true }
func (c *testClient) Finish()             { c.finished = true }
func (c *testClient) Close()              { c.closed = true }

// dial sends a handshake, and leaves it unanswered.
func (m *testMember) dial(hello wire.Handshake) *testClient {
	c := &testClient{member: m, input: wire.AppendConnectRequest(nil, &hello)}
	c.conn = m.hub.Accept(c).(*Conn)
	m.clients = append(m.clients, c)
	c.offer()
	return c
}

func (m *testMember) connect() *testClient { return m.connectAs(wire.Handshake{}) }

func (m *testMember) connectAs(hello wire.Handshake) *testClient {
	m.Helper()
	c := m.dial(hello)
	m.commit()
	c.expect("welcome")
	return c
}

func (c *testClient) offer() {
	c.input = c.input[c.conn.Receive(c.input):]
	c.member.hub.jobs.Wait()
}

func (c *testClient) encode(calls ...call) (frames []byte) {
	for _, each := range calls {
		if each.xid = wire.XidPing; each.op != wire.OpPing {
			c.xid++
			each.xid = c.xid
		}
		b, start := wire.BeginRequest(frames, each.xid, each.op)
		frames, c.unanswered = wire.EndFrame(append(b, each.body...), start), append(c.unanswered, each)
	}
	return frames
}

func (c *testClient) send(calls ...call) {
	c.input = append(c.input, c.encode(calls...)...)
	c.offer()
}

// do has calls answered, and ignores the answers.
func (c *testClient) do(calls ...call) {
	c.member.Helper()
	c.send(calls...)
	c.member.commit()
	if c.received(); len(c.unanswered) > 0 {
		c.member.Fatalf("%d calls are unanswered", len(c.unanswered))
	}
}

func (c *testClient) drain() {
	c.socketFull = false
	c.conn.Drained()
	c.member.settle()
}

// received describes the whole frames that have come since it was last called.
func (c *testClient) received() (frames []string) {
	c.member.Helper()
	for len(c.output) >= wire.FramePrefixSize {
		end := wire.FramePrefixSize + int(binary.BigEndian.Uint32(c.output))
		if end > len(c.output) {
			break
		}
		d := wire.NewDecoder(c.output[wire.FramePrefixSize:end])
		frames, c.output = append(frames, c.describe(&d)), c.output[end:]
	}
	return frames
}

func (c *testClient) describe(d *wire.Decoder) string {
	c.member.Helper()
	if !c.greeted {
		if c.greeted, c.session = true, d.ConnectResponse(); c.session.Session == 0 {
			return "expired"
		}
		c.session.Password = bytes.Clone(c.session.Password)
		return "welcome"
	}
	xid, _, code := wire.Xid(d.Int32()), d.Int64(), wire.Code(d.Int32())
	if xid == wire.XidEvent {
		d.Int64() // its type and state
		return "event " + d.Text()
	}
	if len(c.unanswered) == 0 || c.unanswered[0].xid != xid {
		c.member.Fatalf("reply %d is out of turn", xid)
	}
	asked := c.unanswered[0]
	switch c.unanswered = c.unanswered[1:]; {
	case code != wire.OK:
		return code.Error()
	case asked.op == wire.OpGetData:
		return fmt.Sprintf("get %.8s", d.Buffer())
	case asked.op == wire.OpGetChildren:
		return fmt.Sprint(len(d.Texts()), " children")
	}
	return asked.name
}

// expect checks all the new output. It fails if the connection is closed.
func (c *testClient) expect(want ...string) {
	c.member.Helper()
	if c.closed || len(want) == 0 && len(c.output) > 0 {
		c.member.Fatalf("closed: %v, with %d bytes of output: %q", c.closed, len(c.output), c.received())
	}
	if got := c.received(); !slices.Equal(got, want) {
		c.member.Fatalf("the client got %q, want %q", got, want)
	}
}

func (c *testClient) expectClosed() {
	c.member.Helper()
	if !c.closed || len(c.output) > 0 || c.member.hub.Connected(c.conn.id) {
		c.member.Fatalf("closed: %v, with the output %q", c.closed, c.received())
	}
}

// call is a request, and the name by which its reply is described.
type call struct {
	name string
	op   wire.Op
	body []byte
	xid  wire.Xid
}

var (
	ping         = call{name: "ping", op: wire.OpPing}
	closeSession = call{name: "close", op: wire.OpCloseSession}
	syncRoot     = call{name: "sync", op: wire.OpSync, body: wire.AppendString(nil, "/")}
)

func readOf(op wire.Op, path string, watched bool) call {
	return call{op: op, body: wire.AppendBool(wire.AppendString(nil, path), watched)}
}

func get(path string) call         { return readOf(wire.OpGetData, path, false) }
func getAndWatch(path string) call { return readOf(wire.OpGetData, path, true) }
func children(path string) call    { return readOf(wire.OpGetChildren, path, false) }

func set(path, data string) call {
	body := wire.AppendString(wire.AppendString(nil, path), data)
	return call{name: "set", op: wire.OpSetData, body: wire.AppendInt32(body, int32(wire.AnyVersion))}
}

func create(path string, mode wire.CreateMode) call {
	acl := []wire.ACL{{Perms: wire.PermAll, Scheme: "world", ID: "anyone"}}
	body := wire.AppendACLs(wire.AppendBuffer(wire.AppendString(nil, path), nil), acl)
	return call{name: "create", op: wire.OpCreate, body: wire.AppendInt32(body, mode)}
}

func ephemerals(n int) []call {
	return slices.Repeat([]call{create("/e", wire.ModeEphemeralSequential)}, n)
}

// large takes several writes to send.
var large = strings.Repeat("x", 3*writeSize)

const gotLarge = "get xxxxxxxx"
