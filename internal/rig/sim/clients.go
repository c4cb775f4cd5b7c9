package sim

import (
	"slices"
	"time"

	"github.com/zabra/zabra/internal/lease"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// client is one session, on at most one connection at a time. It pings after a
// third of its timeout, and trusts what it receives for two thirds, as real ones do.
type client struct {
	world   *world
	session wire.SessionID
	timeout time.Duration
	opened  bool
	closing bool // it has asked for that
	ended   bool // closed or expired
	silent  bool // it sends no pings

	sentAt, trustsUntil time.Duration
	holdsLock           bool

	server     *server // nil while it has no connection
	link       *connection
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
	c.link = &connection{client: c, server: s, submitted: c.world.now, watches: map[string]wire.Zxid{}}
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
		c.link.lease.End()
		c.link.outbox, c.link.stalled = nil, nil
	}
	c.server, c.unanswered = nil, nil
}

func (c *client) idle() bool { return len(c.unanswered) == 0 }

func (c *client) submit(op wire.Op, body []byte) {
	r := prepare.Request{Session: c.session, Conn: c.conn, Seq: c.seq, Op: op, Body: body}
	c.seq, c.sentAt, c.closing = c.seq+1, c.world.now, c.closing || op == wire.OpCloseSession
	c.unanswered = append(c.unanswered, r)
	c.link.lease.ShowLife()
	c.server.core.Submit(prepare.AppendRequest(nil, &r))
	c.server.wake(0)
}

// ask sends a request that needs no leader. A paused server takes it when it resumes.
func (c *client) ask(answer func(*connection)) {
	link := c.link
	c.sentAt = c.world.now
	c.server.later(0, func() {
		if c.link == link && c.server != nil {
			link.request(func() {
				answer(link)
				link.reply(nil)
			})
		}
	})
}

func (c *client) ping() { c.ask(func(*connection) { c.world.tally["answered pings"]++ }) }

// watch reads a node, and leaves a watch on it.
func (c *client) watch(path string) {
	c.ask(func(link *connection) {
		var mzxid wire.Zxid
		if node := link.server.tree.Peek(path); node.Exists() {
			mzxid = node.Stat().Mzxid
		}
		if seen, watched := link.watches[path]; watched && seen != mzxid {
			c.world.failf("invariant 6: session %v reads a change of %s before its event", c.session, path)
		}
		link.watches[path] = mzxid
	})
}

// answer queues the reply to the oldest write.
func (c *client) answer(txn *tree.Txn) {
	if c.idle() || c.unanswered[0].Seq != txn.Seq {
		c.world.failf("invariant 6: connection %d got an answer to write %d out of turn, at %v", c.conn, txn.Seq, txn.Zxid)
	}
	c.unanswered, c.lastCode = c.unanswered[1:], txn.Code
	c.world.tally["answered writes"]++
	if txn.Seq == 0 {
		c.greeted, c.opened, c.ended = true, true, txn.Code != wire.OK
		c.beginLease()
	}
	var delivered func()
	for _, e := range txn.Effects {
		if e.Kind == tree.Create && e.Mode.IsEphemeral() {
			c.link.lease.NoteEphemeral()
		}
		if e.Kind == tree.Create && e.Path == lockPath {
			delivered = func() { c.holdsLock = true; c.world.tally["locks taken"]++ }
		}
	}
	c.link.reply(delivered)
}

func (c *client) beginLease() {
	s := c.server
	if len(s.tree.PeekEphemerals(c.session)) > 0 {
		c.link.lease.NoteEphemeral()
	}
	c.link.lease.Begin(s.leases, c.link, c.session, c.timeout, c.link.submitted)
	c.link.lease.ShowLife()
}

// receive is the client's end of a flush.
func (c *client) receive(kind lease.Output, outbox []output) {
	for _, each := range outbox {
		if each.delivered != nil {
			each.delivered()
		}
	}
	if kind == lease.Replies || c.holdsLock {
		c.trustsUntil = c.world.now + 2*c.timeout/3
		c.world.check.trust(c)
	}
}

func (c *client) trusting() bool { return !c.closing && c.world.now < c.trustsUntil }
