package conn

import (
	"sort"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// This file is what the replica calls. All of it runs under its lock.

// NodeChanged queues the events of one change.
func (h *Hub) NodeChanged(zxid wire.Zxid, event wire.EventType, path string, acl []wire.ACL) {
	h.watches.NodeChanged(zxid, event, path, acl)
}

// Applied answers the request behind a transaction, if its client is connected here.
func (h *Hub) Applied(txn *tree.Txn, outcomes []tree.Outcome) {
	events := h.writers.events
	h.writers.events = 0
	switch txn.Op {
	case wire.OpCreateSession, prepare.OpResumeSession:
		h.fence(txn)
		if c := h.byID(txn.Conn); c != nil {
			c.sessionDecided(txn)
		}
		return
	case wire.OpCloseSession, prepare.OpEndSession:
		h.fence(txn)
	}
	if h.lastWriter == nil || h.lastWriter.id != txn.Conn {
		h.lastWriter = h.byID(txn.Conn)
		h.writers.noteWriter()
	}
	answered := h.lastWriter != nil && h.lastWriter.applied(txn, outcomes, events)
	if !answered && h.options.Audit != nil {
		h.auditUnanswered(txn)
	}
}

// fence closes the connection of a session that has ended, or gone on with another.
func (h *Hub) fence(txn *tree.Txn) {
	h.logDeparture(txn)
	c := h.bySession(txn.Session)
	if c == nil || c.id == txn.Conn || txn.Code != wire.OK {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if txn.Op == prepare.OpEndSession && c.phase == closing {
		return // It asked for this, and the last step answers it.
	}
	c.closeLocked()
}

// Synced answers every sync up to this ticket.
func (h *Hub) Synced(ticket uint64) {
	h.syncMu.Lock()
	n := sort.Search(len(h.syncs), func(i int) bool { return h.syncs[i].ticket > ticket })
	done := h.syncs[:n]
	h.syncs = h.syncs[n:]
	h.syncMu.Unlock()
	for _, s := range done {
		s.conn.synced(ticket)
	}
	clear(done)
}

// Serving pauses every connection while there is no leader, and resumes them after.
func (h *Hub) Serving(serving bool) {
	if !serving {
		if h.serving.Load() {
			h.leaderlessFrom.Store(int64(h.now()))
			h.serving.Store(false)
		}
		return
	}
	h.serving.Store(true)
	for _, c := range h.all() {
		if c.listed.Load() && c.readOnly {
			c.close()
		} else if c.heldByServer.Load() {
			c.link.Resume()
		}
	}
}

// Reset switches to another tree. Watches have missed its changes, so every session must reconnect.
func (h *Hub) Reset(t *tree.Tree) {
	h.tree.Store(t)
	h.Dismiss()
	h.unloaded.Store(false)
}

// Unload lets go of the tree, and serves not even read-only clients until the next Reset.
func (h *Hub) Unload() {
	h.unloaded.Store(true)
	h.tree.Store(tree.New(tree.Options{Shards: 1}))
	h.Dismiss()
	h.lastWriter = nil
}

// Dismiss closes the connection of every session, so that its client tries another member.
func (h *Hub) Dismiss() {
	for _, c := range h.all() {
		c.mu.Lock()
		if c.phase != greeting {
			c.closeLocked()
		}
		c.mu.Unlock()
	}
	h.syncMu.Lock()
	defer h.syncMu.Unlock()
	h.syncs = nil
}

// Congested reports whether the audit log has fallen so far behind that no more
// should be applied: slower writes are better than unrecorded ones.
func (h *Hub) Congested() bool { return h.options.Audit != nil && h.options.Audit.Full() }

// Connected reports whether a connection is still open.
func (h *Hub) Connected(id tree.ConnID) bool {
	c := h.byID(id)
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.phase != closed
}
