package seat

import (
	"crypto/subtle"
	"errors"
	"math"
	"time"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/internal/zookeeper/quorum"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// requests is what this member's clients have under way on the present link.
// The leader takes a link's requests in order, and answers a write only with its transaction.
type requests struct {
	numbered uint32 // it outlasts the link, and starts at random
	sessions map[wire.SessionID]client
	sent     []*request // not yet proposed
	newest   *request   // nil once it is answered
	resumes  []*request // awaiting REVALIDATE
	syncs    []waiter   // awaiting SYNC
	due      []waiter   // awaiting the tree
}

// client is the one connection that may write for a session.
type client struct {
	conn    tree.ConnID
	timeout time.Duration
}

type request struct {
	session wire.SessionID
	conn    tree.ConnID
	seq     uint32
	op      wire.Op
	xid     wire.Xid
	sentAt  time.Time
	// withStat says for each step whether its reply has a Stat, which ZooKeeper's transaction may not tell.
	withStat []bool
	code     wire.Code  // of one that has no transaction
	refused  []*request // those that came next, and are answered here
}

type waiter struct {
	sentAt time.Time
	zxid   wire.Zxid
	then   func()
}

// nextXid is negative, to keep clear of the client's own on other servers, and of the reserved ones.
func (q *requests) nextXid() wire.Xid {
	const span = 1 << 30
	q.numbered++
	return math.MinInt32 + wire.Xid(q.numbered%span)
}

func (q *requests) overdue(before time.Time) bool {
	return len(q.sent) > 0 && q.sent[0].sentAt.Before(before) || len(q.syncs) > 0 && q.syncs[0].sentAt.Before(before)
}

// claim returns the request that a transaction answers, if it is one of ours.
func (q *requests) claim(txn *apache.Txn) *request {
	if len(q.sent) == 0 || q.sent[0].xid != txn.Xid || q.sent[0].session != txn.Session {
		return nil
	}
	r := q.sent[0]
	q.sent[0], q.sent = nil, q.sent[1:]
	return r
}

// Forward takes a client's write or handshake while the seat is serving, and keeps none of it.
func (s *Seat) Forward(from *prepare.Request) {
	q := &s.requests
	r := &request{session: from.Session, conn: from.Conn, seq: from.Seq, op: from.Op, sentAt: s.now}
	body := from.Body
	if prepare.IsHandshake(r.op) {
		timeout, admitted := s.admitClient(r, body)
		if !admitted {
			return
		}
		if body = wire.AppendInt32(nil, int32(timeout.Milliseconds())); r.op == prepare.OpResumeSession {
			q.resumes = append(q.resumes, r)
			s.links.Send(quorum.Packet{Type: quorum.Revalidate, Zxid: -1, Data: append(wire.AppendInt64(nil, r.session), body...)})
			return
		}
	} else if q.sessions[r.session].conn != r.conn {
		return // Its connection is closed, or is about to be.
	} else if r.withStat, r.code = prepare.Vet(r.op, body); r.code != wire.OK {
		s.refuse(r)
		return
	}
	r.xid = q.nextXid()
	q.sent, q.newest = append(q.sent, r), r
	s.request(r.session, r.xid, r.op, body, auth.DecodeIdentities(nil, from.Identities))
}

func (s *Seat) request(session wire.SessionID, xid wire.Xid, op wire.Op, body []byte, identities []auth.Identity) {
	data := wire.AppendInt32(wire.AppendInt32(wire.AppendInt64(make([]byte, 0, 16+len(body)), session), xid), op)
	s.links.Send(quorum.Packet{Type: quorum.Request, Zxid: -1, Data: append(data, body...), Identities: identities})
}

// admitClient checks the password, which ZooKeeper's leader does not.
func (s *Seat) admitClient(r *request, handshake []byte) (timeout time.Duration, admitted bool) {
	q, d := &s.requests, wire.NewDecoder(handshake)
	timeout = time.Duration(d.Int32()) * time.Millisecond
	if want := apache.Password(r.session); subtle.ConstantTimeCompare(want[:], d.Buffer()) != 1 {
		r.code = wire.ErrSessionExpired
		s.answer(r)
		return 0, false
	}
	if q.sessions == nil {
		q.sessions = map[wire.SessionID]client{}
	}
	// A timeout never shrinks, since an earlier connection may still be answered under it.
	stored, _ := s.history.tree.Session(r.session)
	timeout = max(timeout, stored.Timeout, q.sessions[r.session].timeout)
	q.sessions[r.session] = client{r.conn, timeout}
	return timeout, true
}

// revalidated answers only after a sync, so that no write of the session's earlier connection can still take effect.
func (s *Seat) revalidated(data []byte) error {
	q, d := &s.requests, wire.NewDecoder(data)
	session, valid := wire.SessionID(d.Int64()), d.Bool()
	if d.Err() != nil || len(q.resumes) == 0 || q.resumes[0].session != session {
		return errors.New("it revalidates a session that it was not asked about")
	}
	r := q.resumes[0]
	q.resumes = q.resumes[1:]
	s.Sync(func() {
		if _, open := s.history.tree.Session(session); !valid || !open {
			r.code = wire.ErrSessionExpired
			delete(q.sessions, session)
		}
		s.answer(r)
	})
	return nil
}

// refuse keeps the answer in its place among the connection's others.
func (s *Seat) refuse(r *request) {
	if before := s.requests.newest; before != nil {
		before.refused = append(before.refused, r)
	} else {
		s.answer(r)
	}
}

func (s *Seat) answer(r *request) {
	s.host.Answer(&tree.Txn{Zxid: s.history.applied, Session: r.session, Conn: r.conn, Seq: r.seq, Op: r.op, Code: r.code})
}

// losesSession reports an answer after which the connection can write no more.
func losesSession(txn *tree.Txn) bool {
	return txn.Code == wire.ErrSessionMoved || txn.Code == wire.ErrSessionExpired
}

// Address names the connection that waits for the transaction being applied, once the tree has it.
func (s *Seat) Address(txn *tree.Txn) {
	if s.phase == left {
		return
	}
	r := s.history.unapplied[0].request
	if r == nil {
		return
	}
	txn.Conn, txn.Seq, txn.Op = r.conn, r.seq, r.op
	for i := range min(len(r.withStat), len(txn.Effects)) {
		txn.Effects[i].WithStat = r.withStat[i]
	}
}

// conclude follows each transaction that was applied.
func (s *Seat) conclude(txn *tree.Txn, r *request) {
	q := &s.requests
	if txn.Op == wire.OpCloseSession {
		delete(q.sessions, txn.Session)
	}
	if r == nil {
		return
	}
	if losesSession(txn) && q.sessions[r.session].conn == r.conn {
		delete(q.sessions, r.session)
		// To the clients this is a resume on another member, which closes the connection.
		s.answer(&request{session: r.session, op: prepare.OpResumeSession})
	}
	if q.newest == r {
		q.newest = nil
	}
	for _, next := range r.refused {
		s.answer(next)
	}
}

// Sync calls then, unless the link ends first, once the tree holds all that the leader has proposed by now.
func (s *Seat) Sync(then func()) {
	q := &s.requests
	q.syncs = append(q.syncs, waiter{sentAt: s.now, then: then})
	s.request(0, q.nextXid(), wire.OpSync, wire.AppendString(nil, "/"), nil)
}

func (s *Seat) synced() error {
	q := &s.requests
	if len(q.syncs) == 0 {
		return errors.New("it answers a sync that it was not sent")
	}
	q.due = append(q.due, waiter{zxid: s.leader.committed, then: q.syncs[0].then})
	q.syncs = q.syncs[1:]
	return nil
}

func (q *requests) notify(applied wire.Zxid) {
	for len(q.due) > 0 && q.due[0].zxid <= applied {
		then := q.due[0].then
		q.due = q.due[1:]
		then()
	}
}

// Report tells the leader which sessions live. A sync confirms that it has heard,
// and brings the close of any that it had already proposed to expire.
func (s *Seat) Report(sessions []wire.SessionID, confirm func(refused []wire.SessionID)) {
	var refused []wire.SessionID
	data := []byte{}
	for _, id := range sessions {
		if c, known := s.requests.sessions[id]; known {
			data = wire.AppendInt32(wire.AppendInt64(data, id), int32(c.timeout.Milliseconds()))
		} else {
			refused = append(refused, id)
		}
	}
	// A packet must stay below the leader's jute.maxbuffer.
	const perPacket = 12 << 12
	for ; len(data) > 0; data = data[min(len(data), perPacket):] {
		s.links.Send(quorum.Packet{Type: quorum.Ping, Zxid: s.leader.tip, Data: data[:min(len(data), perPacket)]})
	}
	s.Sync(func() { confirm(refused) })
}
