package conn

import (
	"log/slog"
	"maps"
	"net"
	"sync"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// trail is a session's latest connection. It outlives that, since the session's
// move or end comes later, and only this member knows the address to log then.
type trail struct {
	conn      tree.ConnID
	client    net.Addr
	closedFor string // if an operator had it closed
	killed    bool
}

// trails has one for each open session whose latest connection was to this member.
type trails struct {
	logger *slog.Logger

	mu        sync.Mutex // guards the rest
	bySession map[wire.SessionID]trail
	// tree is the one that the sweep last saw. Another may have skipped the end of some sessions.
	tree *tree.Tree
}

func (ts *trails) update(id wire.SessionID, change func(*trail)) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t, ok := ts.bySession[id]; ok {
		change(&t)
		ts.bySession[id] = t
	}
}

// NoteKill gives the cause of a session's coming end.
func (h *Hub) NoteKill(id wire.SessionID) { h.trails.update(id, func(t *trail) { t.killed = true }) }

func (c *Conn) logArrival(op wire.Op) {
	ts, client := &c.hub.trails, c.link.RemoteAddr()
	ts.mu.Lock()
	if ts.bySession == nil {
		ts.bySession = make(map[wire.SessionID]trail)
	}
	ts.bySession[c.session] = trail{conn: c.id, client: client}
	ts.mu.Unlock()
	message := "session opened"
	if op == prepare.OpResumeSession {
		message = "session resumed"
	}
	ts.logger.Info(message, "client", client.String(), "session", c.session, "timeout", c.timeout)
}

// logDeparture takes each handshake and each end of a session, before it closes a connection.
func (h *Hub) logDeparture(txn *tree.Txn) {
	if txn.Code != wire.OK || txn.Op == prepare.OpEndSession {
		return
	}
	ts := &h.trails
	ts.mu.Lock()
	t, ours := ts.bySession[txn.Session]
	delete(ts.bySession, txn.Session)
	ts.mu.Unlock()
	if !ours {
		return
	}
	message, cause := "session ended", t.closedFor
	connected := h.byID(t.conn) != nil
	if cause == "" && !connected {
		cause = "its connection was lost"
	}
	switch {
	case txn.Op != wire.OpCloseSession:
		if message = "session moved"; cause == "" {
			cause = "its client made another connection"
		}
	case txn.Conn != 0:
		cause = "its client closed it"
	case t.killed:
		cause = "an operator killed it"
	case cause == "":
		cause = "it expired"
	default:
		cause = "it expired: " + cause
	}
	ts.logger.Info(message, "client", t.client.String(), "session", txn.Session, "cause", cause)
}

func (h *Hub) forgetStaleTrails() {
	ts, current := &h.trails, h.Tree()
	ts.mu.Lock()
	var suspects map[wire.SessionID]trail
	if ts.tree != current {
		ts.tree, suspects = current, maps.Clone(ts.bySession)
	}
	ts.mu.Unlock()
	for id, t := range suspects {
		if s, open := current.Session(id); !open || s.Owner != t.conn {
			ts.mu.Lock()
			if ts.bySession[id].conn == t.conn {
				delete(ts.bySession, id)
			}
			ts.mu.Unlock()
		}
	}
}
