package sim

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// front stands in for a server's client connections. With it, a server is a replica.Clients.
type front struct {
	tree     *tree.Tree
	attached []*client
	syncs    []pendingSync
}

type pendingSync struct {
	ticket uint64
	floor  wire.Zxid // the most that any member had applied when it was asked for
}

// client is one session, on at most one connection at a time.
type client struct {
	world   *world
	session wire.SessionID
	timeout time.Duration
	opened  bool
	ended   bool // closed or expired
	silent  bool // it shows no life

	server     *server // nil while it has no connection
	conn       tree.ConnID
	seq        uint32
	unanswered []prepare.Request
	greeted    bool
	lastCode   wire.Code
}

func (w *world) newClient(timeout time.Duration) *client {
	c := &client{world: w, session: wire.SessionID(w.name()), timeout: timeout}
	w.clients = append(w.clients, c)
	return c
}

func (c *client) connect(s *server) {
	c.disconnect()
	c.server, c.conn, c.seq, c.greeted = s, tree.ConnID(c.world.name()), 0, false
	s.attached = append(s.attached, c)
	var password [wire.PasswordSize]byte
	if c.opened {
		c.submit(prepare.OpResumeSession, prepare.ResumeBody(c.timeout, password[:]))
	} else {
		c.session = wire.SessionID(c.world.name())
		c.submit(wire.OpCreateSession, prepare.OpenBody(c.timeout, password))
	}
}

func (c *client) disconnect() {
	if s := c.server; s != nil {
		s.attached = slices.DeleteFunc(slices.Clone(s.attached), func(each *client) bool { return each == c })
	}
	c.server, c.unanswered = nil, nil
}

func (c *client) idle() bool { return len(c.unanswered) == 0 }

func (c *client) submit(op wire.Op, body []byte) {
	r := prepare.Request{Session: c.session, Conn: c.conn, Seq: c.seq, Op: op, Body: body}
	c.seq++
	c.unanswered = append(c.unanswered, r)
	c.server.core.Submit(prepare.AppendRequest(nil, &r))
	c.server.wake(0)
}

// token is data that no other write carries, so that a repeat shows.
func (c *client) token() []byte { return binary.BigEndian.AppendUint64(nil, c.world.name()) }

func (c *client) create(op wire.Op, path string, data []byte, mode wire.CreateMode) {
	body := wire.AppendBuffer(wire.AppendString(nil, path), data)
	body = wire.AppendACLs(body, []wire.ACL{{Perms: wire.PermAll, Scheme: "world", ID: "anyone"}})
	c.submit(op, wire.AppendInt32(body, mode))
}

func (c *client) set(path string, data []byte) {
	c.submit(wire.OpSetData, wire.AppendInt32(wire.AppendBuffer(wire.AppendString(nil, path), data), int32(-1)))
}

func (c *client) reconfigure(joining, leaving string) {
	body := wire.AppendString(wire.AppendString(nil, joining), leaving)
	c.submit(wire.OpReconfig, wire.AppendInt64(wire.AppendBuffer(body, nil), int64(-1)))
}

// writeAnything works on a few paths, so that writes collide and some are refused.
func (c *client) writeAnything() {
	const persistent, ephemeral, container = 0, 1, 4
	w := c.world
	path := pick(w, "/a", "/a", "/b", "/c", "/a/x", "/a/y", "/b/x", "/c/x")
	switch n := w.random.IntN(20); {
	case n < 6:
		c.create(wire.OpCreate, path, c.token(), persistent)
	case n < 9:
		c.create(wire.OpCreate, fmt.Sprint(path, w.random.IntN(3)), c.token(), ephemeral)
	case n < 10:
		c.create(wire.OpCreateContainer, "/c", c.token(), container)
	case n < 13:
		c.submit(wire.OpDelete, wire.AppendInt32(wire.AppendString(nil, path), int32(-1)))
	default:
		c.set(pick(w, path, "/"), c.token())
	}
}

func (c *client) answer(txn *tree.Txn) {
	if c.idle() || c.unanswered[0].Seq != txn.Seq {
		c.world.failf("invariant 6: connection %d got an answer to write %d out of turn, at %v", c.conn, txn.Seq, txn.Zxid)
	}
	c.unanswered, c.lastCode = c.unanswered[1:], txn.Code
	c.world.tally["answered writes"]++
	if txn.Seq == 0 {
		c.greeted, c.opened, c.ended = true, true, txn.Code != wire.OK
	}
}

func (s *server) sync() {
	ticket, _ := s.core.Sync()
	s.syncs = append(s.syncs, pendingSync{ticket: ticket, floor: s.world.check.applied})
	s.wake(0)
}

func (s *server) disconnectAll() {
	for _, c := range s.attached {
		c.disconnect()
	}
}

func (s *server) NodeChanged(wire.Zxid, wire.EventType, string, []wire.ACL) {}
func (s *server) Flush()                                                    {}

func (s *server) Applied(txn *tree.Txn, _ []tree.Outcome) {
	s.world.check.apply(s, txn)
	for _, c := range s.attached {
		if c.conn == txn.Conn {
			c.answer(txn)
		}
		ours := c.session == txn.Session && txn.Code == wire.OK
		c.ended = c.ended || ours && txn.Op == wire.OpCloseSession
		if c.ended || ours && c.greeted && txn.Op == prepare.OpResumeSession && txn.Conn != c.conn {
			c.disconnect()
		}
	}
}

func (s *server) Synced(ticket uint64) {
	for ; len(s.syncs) > 0 && s.syncs[0].ticket <= ticket; s.syncs = s.syncs[1:] {
		s.world.tally["answered syncs"]++
		if applied := s.tree.Applied(); applied < s.syncs[0].floor {
			s.world.failf("invariant 6: server %d answered a sync at %v, though %v was visible before it", s.id, applied, s.syncs[0].floor)
		}
	}
}

func (s *server) Serving(serving bool) {
	if serving {
		s.world.bug.resendAsNew(s)
	}
}

func (s *server) Reset(t *tree.Tree) {
	s.disconnectAll()
	s.tree = t
	s.world.check.reset(s)
}

func (s *server) Active(into []wire.SessionID) []wire.SessionID {
	for _, c := range s.attached {
		if !c.silent {
			into = append(into, c.session)
		}
	}
	return into
}

func (s *server) Connected(conn tree.ConnID) bool {
	return slices.ContainsFunc(s.attached, func(c *client) bool { return c.conn == conn })
}
