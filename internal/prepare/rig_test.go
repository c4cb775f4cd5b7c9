package prepare

import (
	"fmt"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// op is a write as a client thinks of it.
type op struct {
	op      wire.Op
	path    string
	data    []byte
	acl     []wire.ACL
	mode    wire.CreateMode
	version int32
	ttl     int64
	stat    []byte
	steps   []op
	raw     []byte // if not nil, the body
}

func world(perms wire.Perm) []wire.ACL {
	return []wire.ACL{{Perms: perms, Scheme: "world", ID: "anyone"}}
}

func create(path string) op {
	return op{op: wire.OpCreate, path: path, acl: world(wire.PermAll)}
}
func remove(path string) op { return op{op: wire.OpDelete, path: path, version: -1} }
func check(path string) op  { return op{op: wire.OpCheck, path: path, version: -1} }
func multi(steps ...op) op  { return op{op: wire.OpMulti, steps: steps} }
func setData(path, data string) op {
	return op{op: wire.OpSetData, path: path, data: []byte(data), version: -1}
}
func setACL(path string, acl []wire.ACL) op {
	return op{op: wire.OpSetACL, path: path, acl: acl, version: -1}
}

var closeSession = op{op: wire.OpCloseSession}

func (o op) as(code wire.Op) op         { o.op = code; return o }
func (o op) in(mode wire.CreateMode) op { o.mode = mode; return o }
func (o op) at(version int32) op        { o.version = version; return o }
func (o op) holding(data string) op     { o.data = []byte(data); return o }
func (o op) guarded(acl []wire.ACL) op  { o.acl = acl; return o }
func (o op) living(ttl int64) op        { o.op, o.mode, o.ttl = wire.OpCreateTTL, wire.ModeTTL, ttl; return o }

func (o op) body() []byte {
	b := wire.AppendString(nil, o.path)
	switch {
	case o.raw != nil:
		return o.raw
	case isMulti(o.op):
		b = nil
		for _, s := range o.steps {
			b = append(wire.AppendMultiHeader(b, s.op, -1), s.body()...)
		}
		return wire.AppendMultiEnd(b)
	case isCreate(o.op):
		b = wire.AppendInt32(wire.AppendACLs(wire.AppendBuffer(b, o.data), o.acl), o.mode)
		if o.op == wire.OpCreateTTL {
			b = wire.AppendInt64(b, o.ttl)
		}
		return b
	case o.op == wire.OpSetData:
		b = wire.AppendBuffer(b, o.data)
	case o.op == wire.OpSetACL:
		b = wire.AppendACLs(b, o.acl)
	}
	return append(wire.AppendInt32(b, o.version), o.stat...)
}

type client struct {
	id   wire.SessionID
	conn tree.ConnID
	seq  uint32
	ids  []auth.Identity
}

func (c *client) password() [16]byte { return [16]byte{byte(c.id), 1, 2, 3} }

func (c *client) next(o op) *Request {
	c.seq = NextSeq(c.seq)
	return &Request{Session: c.id, Conn: c.conn, Seq: c.seq, Op: o.op, Identities: auth.AppendIdentities(nil, c.ids), Body: o.body()}
}

// result is what applying one transaction gave.
type result struct {
	txn    tree.Txn
	reply  []byte
	events []string
}

// rig is a leader without a log: transactions stay in flight until they are applied.
type rig struct {
	testing.TB
	*Preparer
	zxid     wire.Zxid // the last one taken
	now      int64
	conns    tree.ConnID
	inFlight [][]byte
	bodies   map[wire.Zxid][]byte // of Keeper's writes
	events   []string
}

func smallTree() tree.Options { return tree.Options{Shards: 2, Seed: 1, PieceSize: 1} }

func newRig(t testing.TB, options Options) *rig { return rigOn(t, tree.New(smallTree()), options) }

func rigOn(t testing.TB, state *tree.Tree, options Options) *rig {
	r := &rig{TB: t, Preparer: New(state, options), zxid: state.Applied(), now: 1000, bodies: map[wire.Zxid][]byte{}}
	state.Observe(r)
	return r
}

func (r *rig) NodeChanged(zxid wire.Zxid, event wire.EventType, path string, acl []wire.ACL) {
	r.events = append(r.events, describeEvent(zxid, event, path, acl))
}

func describeEvent(zxid wire.Zxid, event wire.EventType, path string, acl []wire.ACL) string {
	return fmt.Sprint(zxid, event, " ", path, acl)
}

func (r *rig) took(txn []byte, taken bool) bool {
	if taken != (len(txn) > 0) {
		r.Fatalf("taken is %v, with %d bytes", taken, len(txn))
	}
	if taken {
		r.zxid++
		r.inFlight = append(r.inFlight, txn)
	}
	return taken
}

// submit sends a request as a follower would, and then overwrites the bytes that carried it.
func (r *rig) submit(request *Request) bool {
	var decoded Request
	encoded := AppendRequest(nil, request)
	if rest, err := DecodeRequest(encoded, &decoded); err != nil || len(rest) > 0 {
		r.Fatalf("decoding a request: %v, with %d bytes left", err, len(rest))
	}
	defer clear(encoded)
	taken := r.took(r.Prepare(nil, &decoded, r.zxid+1, r.now))
	if taken && (request.Op == OpKeeperMulti || opcode.Of(request.Op).Flag != 0) {
		r.bodies[r.zxid] = request.Body
	}
	return taken
}

func (r *rig) open(ids ...auth.Identity) *client {
	r.conns++
	c := &client{id: wire.SessionID(100 + r.conns), conn: r.conns, ids: ids}
	r.submit(&Request{Session: c.id, Conn: c.conn, Op: wire.OpCreateSession, Body: OpenBody(time.Second, c.password())})
	return c
}

func (r *rig) resume(c *client, password [16]byte) *client {
	r.conns++
	r.submit(&Request{Session: c.id, Conn: r.conns, Op: OpResumeSession, Body: ResumeBody(2*time.Second, password[:])})
	return &client{id: c.id, conn: r.conns, ids: c.ids}
}

func (r *rig) send(c *client, ops ...op) {
	r.Helper()
	for _, o := range ops {
		if !r.submit(c.next(o)) {
			r.Fatalf("%v %s was dropped", o.op, o.path)
		}
	}
}

func (r *rig) reap(path string) bool { return r.took(r.Reap(nil, path, r.zxid+1, r.now)) }

func (r *rig) applyOne() (out result) {
	if rest, err := tree.DecodeTxn(r.inFlight[0], r.zxid-wire.Zxid(len(r.inFlight)-1), &out.txn); err != nil || len(rest) > 0 {
		r.Fatalf("decoding a transaction: %v, with %d bytes left", err, len(rest))
	}
	outcomes := r.tree.Apply(&out.txn)
	if body, kept := r.bodies[out.txn.Zxid]; kept {
		out.reply = AppendKeeperReply(nil, 7, body, &out.txn, outcomes)
	} else {
		out.reply = AppendReply(nil, 7, &out.txn, outcomes)
	}
	r.inFlight, out.events, r.events = r.inFlight[1:], r.events, nil
	return out
}

// drain applies all that is in flight, and returns the last result.
func (r *rig) drain() (last result) {
	for len(r.inFlight) > 0 {
		last = r.applyOne()
	}
	return last
}

func (r *rig) expect(c *client, o op, want wire.Code) result {
	r.Helper()
	r.send(c, o)
	last := r.drain()
	if last.txn.Code != want {
		r.Errorf("%v %.40q: %v, want %v", o.op, o.path, last.txn.Code, want)
	}
	return last
}

func (r *rig) must(c *client, ops ...op) (last result) {
	r.Helper()
	for _, o := range ops {
		last = r.expect(c, o, wire.OK)
	}
	return last
}
