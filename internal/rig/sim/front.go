package sim

import (
	"slices"
	"time"

	"github.com/zabra/zabra/internal/lease"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// front stands in for a server's client connections. With it, a server is a replica.Clients.
type front struct {
	tree      *tree.Tree
	leases    *lease.Table
	takesWork bool
	attached  []*client
	syncs     []pendingSync
}

type pendingSync struct {
	ticket uint64
	floor  wire.Zxid // the most that any member had applied when it was asked for
}

// connection is the server's end of one client's connection. It uses its lease as package conn does.
type connection struct {
	client    *client
	server    *server
	lease     lease.Lease
	submitted time.Duration
	outbox    []output
	stalled   []func()             // requests that wait for a leader, or behind a write
	watches   map[string]wire.Zxid // the node's mzxid when each was set
}

type output struct {
	kind      lease.Output
	delivered func() // may be nil
}

func (n *connection) Silenced() bool { return len(n.stalled) > 0 }
func (n *connection) Renewed()       {} // Flush offers every outbox.

// request runs a read or a ping in its turn.
func (n *connection) request(answer func()) {
	n.stalled = append(n.stalled, answer)
	n.lease.ShowLife()
	n.flush()
}

func (n *connection) reply(delivered func()) {
	n.outbox = append(n.outbox, output{lease.Replies, delivered})
}

func (n *connection) flush() {
	c, w := n.client, n.server.world
	for ; len(n.stalled) > 0 && n.server.takesWork && c.idle(); n.stalled = n.stalled[1:] {
		n.stalled[0]()
	}
	if len(n.outbox) == 0 {
		return
	}
	kind := lease.Output(slices.ContainsFunc(n.outbox, func(o output) bool { return o.kind == lease.Replies }))
	switch verdict := n.lease.Ask(kind); {
	case verdict == lease.Send || w.bug == answerWithoutLease:
		outbox := n.outbox
		n.outbox = nil
		c.receive(kind, outbox)
	case verdict == lease.HoldAndHurry:
		w.tally["held replies"]++
		n.server.wake(0)
	}
}

// tendClients does what clients' timers and the hub's sweep do.
func (s *server) tendClients() {
	for _, c := range s.attached {
		switch {
		case c.link.lease.Overdue():
			s.world.tally["overdue replies"]++
			c.disconnect()
		case c.greeted && !c.silent && s.world.now-c.sentAt >= c.timeout/3:
			c.ping()
		}
	}
}

func (s *server) sync() {
	ticket, _ := s.core.Sync()
	s.syncs = append(s.syncs, pendingSync{ticket: ticket, floor: s.world.check.applied})
	s.wake(0)
}

func (s *server) Flush() {
	for _, c := range s.attached {
		if c.server == s {
			c.link.flush()
		}
	}
}

func (s *server) NodeChanged(_ wire.Zxid, event wire.EventType, path string, _ []wire.ACL) {
	for _, c := range s.attached {
		if _, watched := c.link.watches[path]; watched && event != wire.EventChildrenChanged {
			delete(c.link.watches, path)
			c.link.outbox = append(c.link.outbox, output{kind: lease.OnlyEvents})
			s.world.tally["events"]++
		}
	}
}

func (s *server) Applied(txn *tree.Txn, _ []tree.Outcome) {
	s.world.check.apply(s, txn)
	for _, c := range s.attached {
		if c.conn == txn.Conn {
			c.answer(txn)
		}
		ours := c.session == txn.Session && txn.Code == wire.OK
		c.ended = c.ended || ours && (txn.Op == wire.OpCloseSession || txn.Op == prepare.OpEndSession && !c.closing)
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
	s.takesWork = serving
	if serving {
		s.world.bug.resendAsNew(s)
	}
}

func (s *server) Congested() bool { return s.congestedTo > s.world.now }

func (s *server) Dismiss() {
	s.world.tally["dismissals"]++
	s.disconnectAll()
}

func (s *server) disconnectAll() {
	for _, c := range s.attached {
		c.disconnect()
	}
}

func (s *server) Reset(t *tree.Tree) {
	s.disconnectAll()
	s.tree = t
	s.world.check.reset(s)
}

func (s *server) Unload() {
	s.disconnectAll()
	s.world.tally["trees unloaded"]++
}

func (s *server) Connected(conn tree.ConnID) bool {
	return slices.ContainsFunc(s.attached, func(c *client) bool { return c.conn == conn })
}
