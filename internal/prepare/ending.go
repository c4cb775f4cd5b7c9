package prepare

import (
	"slices"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// A session with many ephemerals ends in steps, so that other writes come in
// between. The first step marks it in the tree, where the next leader finds it
// too: having lost some of its nodes, it must never be resumed.

const (
	// OpEndSession is each step but the last, which is a wire.OpCloseSession. It is Zabra's own.
	OpEndSession wire.Op = -13

	// endingTimeout is the mark. Whoever does not know it sees a session that is overdue.
	endingTimeout = -time.Millisecond

	stepNodes     = 2048
	stepPathBytes = 1 << 20
)

// ending is a session that is marked and not yet closed.
type ending struct {
	id wire.SessionID
	// The request that the close answers, if a client asked for it under this leader.
	conn tree.ConnID
	seq  uint32
}

// EndsSession reports whether a transaction of this kind ends its session, or is a step towards that.
func EndsSession(op wire.Op) bool { return op == wire.OpCloseSession || op == OpEndSession }

// IsEnding reports whether a session has begun to end.
func IsEnding(s tree.Session) bool { return s.Timeout < 0 }

// end closes a session with the transaction in hand, or marks it if that would be too large.
func (p *Preparer) end(s *session) {
	s.closed = true
	paths, all := p.ephemeralsOf(s)
	if all {
		p.closeSession(s, paths)
		return
	}
	p.endings, p.lastEndingStep = append(p.endings, ending{id: s.ID, conn: p.txn.Conn, seq: p.txn.Seq}), p.txn.Zxid
	p.txn.Op, p.txn.Conn, p.txn.Seq = OpEndSession, 0, 0
	p.txn.Timeout, p.txn.Password = endingTimeout, s.Password
	p.emit(tree.Effect{Kind: tree.PutSession})
}

// TakeOverEnding has ContinueEnding finish what an earlier leader began.
func (p *Preparer) TakeOverEnding(id wire.SessionID) { p.endings = append(p.endings, ending{id: id}) }

// CanContinueEnding reports whether a step is due. Only one is in flight at a time.
func (p *Preparer) CanContinueEnding() bool {
	return len(p.endings) > 0 && p.tree.Applied() >= p.lastEndingStep
}

// ContinueEnding takes the step that is due.
func (p *Preparer) ContinueEnding(batch []byte, zxid wire.Zxid, now int64) (extended []byte, taken bool) {
	e := p.endings[0]
	s := p.session(e.id)
	p.begin(OpEndSession, zxid, now)
	p.txn.Session, p.lastEndingStep = e.id, zxid
	if paths, all := p.ephemeralsOf(s); all {
		p.txn.Op, p.txn.Conn, p.txn.Seq = wire.OpCloseSession, e.conn, e.seq
		p.closeSession(s, paths)
		p.endings = p.endings[1:]
	} else {
		p.removeOwned(s, paths)
	}
	return p.finish(batch)
}

// ephemeralsOf returns, in order, as many paths as one transaction may delete.
// The session may no longer own some of them.
func (p *Preparer) ephemeralsOf(s *session) (paths []string, all bool) {
	all = true
	bytes, inSteps := 0, p.level >= feature.SteppedClose
	add := func(path string) bool {
		if inSteps && (len(paths) == stepNodes || bytes >= stepPathBytes) {
			all = false
			return false
		}
		paths, bytes = append(paths, path), bytes+len(path)
		return true
	}
	p.tree.PeekEachEphemeral(s.ID, add)
	s.forgetRecent(p.tree.Applied())
	for _, recent := range s.recent.live() {
		if !add(recent.value) {
			break
		}
	}
	slices.Sort(paths)
	if limit := p.options.StepNodes; inSteps && 0 < limit && limit < len(paths) {
		return paths[:limit], false
	}
	return paths, all
}

// closeSession lists each deletion, since replay over a fuzzy snapshot could not work them out.
func (p *Preparer) closeSession(s *session, paths []string) {
	p.removeOwned(s, paths)
	p.emit(tree.Effect{Kind: tree.CloseSession})
	p.closing.push(p.txn.Zxid, s.ID)
}

func (p *Preparer) removeOwned(s *session, paths []string) {
	p.txn.Effects = slices.Grow(p.txn.Effects, len(paths)+1)
	for _, path := range paths {
		if n := p.nodes.node(path); n.owner == s.ID {
			p.remove(n)
		}
	}
}
