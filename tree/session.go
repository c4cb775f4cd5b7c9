package tree

import (
	"cmp"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/wire"
)

// ConnID names one client connection in the whole ensemble. It is never 0.
type ConnID uint64

// Session is the replicated record of a session.
type Session struct {
	ID       wire.SessionID
	Timeout  time.Duration // in whole milliseconds
	Password [wire.PasswordSize]byte
	Owner    ConnID // the only connection that may write; 0 after an import
	Seq      uint32 // of the owner's last write
}

type session struct {
	Session
	ephemerals map[*node]struct{} // nil when there are none
	client     string             // see Txn.Client
}

func (s *session) adopt(n *node) {
	if s.ephemerals == nil {
		s.ephemerals = map[*node]struct{}{}
	}
	s.ephemerals[n] = struct{}{}
}

func (s *session) disown(n *node) {
	if delete(s.ephemerals, n); len(s.ephemerals) == 0 {
		s.ephemerals = nil
	}
}

// Session returns the record of an open session.
func (t *Tree) Session(id wire.SessionID) (Session, bool) {
	t.applying.Lock()
	defer t.applying.Unlock()
	if s := t.sessions[id]; s != nil {
		return s.Session, true
	}
	return Session{}, false
}

// Sessions returns all open sessions, ordered by id.
func (t *Tree) Sessions() []Session {
	t.applying.Lock()
	all := make([]Session, 0, len(t.sessions))
	for _, s := range t.sessions {
		all = append(all, s.Session)
	}
	t.applying.Unlock()
	slices.SortFunc(all, func(a, b Session) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// clients returns the last Txn.Client of each session that has had one.
func (t *Tree) clients() map[wire.SessionID]string {
	t.applying.Lock()
	defer t.applying.Unlock()
	clients := map[wire.SessionID]string{}
	for id, s := range t.sessions {
		if s.client != "" && t.FeatureLevel() >= feature.Clients {
			clients[id] = s.client
		}
	}
	return clients
}

// Ephemerals returns the paths of a session's ephemeral nodes, in byte order.
func (t *Tree) Ephemerals(id wire.SessionID) []string {
	t.applying.Lock()
	paths := t.PeekEphemerals(id)
	t.applying.Unlock()
	slices.Sort(paths)
	return paths
}

// PeekEphemerals is Ephemerals without the lock, and in no set order.
func (t *Tree) PeekEphemerals(id wire.SessionID) []string {
	s := t.sessions[id]
	if s == nil {
		return nil
	}
	paths := make([]string, 0, len(s.ephemerals))
	t.PeekEachEphemeral(id, func(path string) bool {
		paths = append(paths, path)
		return true
	})
	return paths
}

// PeekEachEphemeral visits the paths of PeekEphemerals, for as long as visit returns true.
func (t *Tree) PeekEachEphemeral(id wire.SessionID, visit func(path string) bool) {
	if s := t.sessions[id]; s != nil {
		for n := range s.ephemerals {
			if !visit(n.path()) {
				return
			}
		}
	}
}

func (t *Tree) putSession(record Session) {
	s := t.sessions[record.ID]
	if s == nil {
		s = new(session)
		t.sessions[record.ID] = s
	} else {
		t.digest -= s.digest()
	}
	s.Session = record
	t.digest += s.digest()
}

func (t *Tree) removeSession(id wire.SessionID) {
	if s := t.sessions[id]; s != nil {
		t.digest -= s.digest()
		delete(t.sessions, id)
	}
}

// advanceSession records that a client's write, refused or not, has had its turn.
func (t *Tree) advanceSession(txn *Txn) {
	if txn.Seq == 0 {
		return
	}
	if s := t.sessions[txn.Session]; s != nil {
		t.digest -= s.digest()
		s.Seq = txn.Seq
		t.digest += s.digest()
		if len(txn.Client) > 0 {
			s.client = string(txn.Client)
		}
	}
}
