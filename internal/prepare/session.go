package prepare

import (
	"crypto/subtle"
	"time"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// session is a session as it will be once all transactions in flight are applied.
type session struct {
	tree.Session
	closed bool
	// introduced is the identities that this term's transactions last described.
	introduced string
	// Ephemerals that the tree may not know of yet. Some may have been deleted or rolled back.
	recent queue[string]
}

// session returns nil if the id is unknown.
func (p *Preparer) session(id wire.SessionID) *session {
	s := p.sessions[id]
	if s == nil {
		if record, ok := p.tree.Session(id); ok {
			s = &session{Session: record, closed: IsEnding(record)}
			p.sessions[id] = s
		}
	}
	return s
}

func (s *session) isOpen() bool { return s != nil && !s.closed }

func (s *session) expects(r *Request) bool {
	return s.isOpen() && r.Conn == s.Owner && r.Seq == NextSeq(s.Seq)
}

// introduce has the transaction in hand describe its client, unless an earlier one has.
func (p *Preparer) introduce(s *session, r *Request) {
	if s.introduced != string(r.Identities) && p.txn.Code == wire.OK && p.level >= feature.Clients {
		s.introduced, p.txn.Client = string(r.Identities), auth.Describe(p.caller.ids())
	}
}

func (s *session) noteEphemeral(path string, zxid, applied wire.Zxid) {
	s.forgetRecent(applied)
	s.recent.push(zxid, path)
}

func (s *session) forgetRecent(applied wire.Zxid) {
	for more := true; more; {
		_, more = s.recent.popThrough(applied)
	}
}

// handshake opens or resumes a session. An id that is taken, a wrong password, and
// an unknown or closing session are all refused as expired, and change nothing.
func (p *Preparer) handshake(batch []byte, r *Request, zxid wire.Zxid, now int64) (extended []byte, taken bool) {
	s := p.session(r.Session)
	if s != nil && s.Owner == r.Conn {
		return batch, false
	}
	timeout, password := decodeHandshake(r.Body)
	if r.Op == wire.OpCreateSession && s == nil && r.Session != 0 && len(password) == wire.PasswordSize {
		s = &session{Session: tree.Session{ID: r.Session, Password: [wire.PasswordSize]byte(password)}}
		p.sessions[s.ID] = s
	} else if s.hasPassword(password) && r.Op == wire.OpCreateSession {
		return batch, false // A late repeat, of a session that has since moved.
	}
	p.begin(r.Op, zxid, now)
	p.txn.Session, p.txn.Conn = r.Session, r.Conn
	if !s.isOpen() || !s.hasPassword(password) {
		p.txn.Code = wire.ErrSessionExpired
		return p.finish(batch)
	}
	// A timeout never shrinks, since an earlier connection may still be answered under it.
	s.Timeout, s.Owner, s.Seq = max(s.Timeout, timeout), r.Conn, 0
	p.txn.Timeout, p.txn.Password = s.Timeout, s.Password
	p.emit(tree.Effect{Kind: tree.PutSession})
	return p.finish(batch)
}

func (s *session) hasPassword(password []byte) bool {
	return s != nil && subtle.ConstantTimeCompare(s.Password[:], password) == 1
}

// Expire ends a session on the leader's behalf, unless it is closed or closing.
// The transaction's Conn is 0.
func (p *Preparer) Expire(batch []byte, id wire.SessionID, zxid wire.Zxid, now int64) (extended []byte, taken bool) {
	s := p.session(id)
	if !s.isOpen() {
		return batch, false
	}
	p.begin(wire.OpCloseSession, zxid, now)
	p.txn.Session = id
	p.end(s)
	return p.finish(batch)
}

// Owner returns the connection that will own an open session, and the session's timeout.
func (p *Preparer) Owner(id wire.SessionID) (conn tree.ConnID, timeout time.Duration) {
	if s := p.session(id); s.isOpen() {
		return s.Owner, s.Timeout
	}
	return 0, 0
}
