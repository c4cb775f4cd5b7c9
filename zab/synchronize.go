package zab

import (
	"errors"
	"fmt"
	"time"

	"github.com/zabra/zabra/wire"
)

// stage is how far a learner has come, as its leader sees it.
type stage int

const (
	admitted  stage = iota
	invited         // was offered the epoch
	promised        // accepted it
	rewinding       // was told to truncate, or to fetch a snapshot
	streaming       // its log is a prefix of the leader's, and is being extended
	offered         // was sent NEWLEADER
	adopted         // acknowledged it: from here on its acknowledgements count
	serving         // was sent UPTODATE
)

// learner is a leader's record of one follower or observer.
type learner struct {
	stage      stage
	counted    bool   // its promise counts towards discovery
	afterRound uint64 // it is not invited before this round is confirmed
	heard      time.Time

	position  wire.Zxid // the end of its log, once it has all that was sent
	target    wire.Zxid // the end of the history that it must adopt
	acked     wire.Zxid
	committed wire.Zxid // the commit point that it was last told
	window    window

	round uint64 // the last that it answered
	syncs []syncWaiter
}

func counts(p *peer) bool   { return p.learner != nil && p.learner.stage >= adopted }
func upToDate(p *peer) bool { return p.learner != nil && p.learner.stage == serving }

// synchronize chooses how to bring a learner to the leader's history.
func (l *leader) synchronize(p *peer) {
	how := Snap
	if l.sharesHistory(p) {
		how = l.match(p)
	} else {
		l.sendSnap(p)
	}
	l.host.Joined(p.id, how)
}

// sharesHistory reports whether a zxid in the learner's log means what it means here.
func (l *leader) sharesHistory(p *peer) bool {
	switch {
	case p.learner.position == 0:
		return true
	case p.repairing:
		return false
	}
	sameImport := !l.state.Founded && p.learner.position == l.initial.last
	return p.ensemble == l.state.Ensemble || sameImport
}

// match compares the end of the learner's log with the leader's whole log. After
// a truncation the learner reports its new end, and is matched again: when
// several epochs have failed, it may not hold the place that it was cut back to.
// So a snapshot goes only to a learner that is behind all of the log, and
// cannot cost it anything that it has acknowledged.
func (l *leader) match(p *peer) Method {
	common, retained := l.host.Floor(p.learner.position)
	switch {
	case !retained:
		l.sendSnap(p)
		return Snap
	case common == p.learner.position:
		p.learner.stage, p.learner.target, p.learner.acked = streaming, l.last, common
		return Diff
	}
	p.learner.stage = rewinding
	l.tell(p, message{kind: kindTrunc, zxid: common})
	if common == l.last {
		return Trunc
	}
	return TruncDiff
}

func (l *leader) sendSnap(p *peer) {
	p.learner.stage = rewinding
	l.tell(p, message{kind: kindSnap})
}

// overrule handles a learner that has committed what the leader lacks. That
// takes an operator who forced a vote, or a candidate that has been overtaken.
func (l *leader) overrule(p *peer) error {
	if l.phase != Broadcast {
		return errors.New("it has committed more than this candidate holds")
	}
	l.sendSnap(p)
	l.host.Joined(p.id, Snap)
	return nil
}

// establish commits the initial history, once a quorum has adopted it.
func (l *leader) establish() {
	if !l.quorumWith(counts) {
		return
	}
	l.phase = Broadcast
	l.commit(l.initial.last)
	l.found()
	l.announce()
	l.host.Established(l.id, l.epoch)
}

// found makes the ensemble id final: a quorum has it, so every later leader will.
func (n *Node) found() {
	if !n.state.Founded {
		n.state.Founded = true
		n.save()
	}
}

func (f *follower) truncate(common wire.Zxid) {
	last, retained := f.host.Floor(common)
	if !retained || last < f.committed {
		f.tell(message{kind: kindCannotTrunc})
		return
	}
	f.host.Truncate(last)
	f.members.truncate(last)
	f.reposition(last)
}

// Restored says that the snapshot asked for by Host.Fetch has durably replaced
// the log, and gives the membership that it holds.
func (n *Node) Restored(last wire.Zxid, m Membership) {
	if n.follower == nil || !n.follower.fetching {
		panic(fmt.Sprintf("zab: restored to %v without a fetch", last))
	}
	n.follower.fetching = false
	n.committed = last
	n.members = memberships{list: []Membership{m}, certain: m.Since}
	n.follower.reposition(last)
}

func (f *follower) reposition(last wire.Zxid) {
	f.last, f.durable, f.acked = last, last, last
	f.tell(message{kind: kindPosition, zxid: last})
}

// adopt answers NEWLEADER once the history is durable. The order is the
// protocol's: history, epoch, acknowledgement. With the epoch first, a crash
// would leave a short log that outranks complete ones.
func (f *follower) adopt() {
	if f.offer == nil || f.durable < f.offer.history {
		return
	}
	next := f.state
	next.CurrentEpoch, next.Repairing = f.state.AcceptedEpoch, false
	next.Ensemble, next.Founded = f.offer.ensemble, f.state.Founded && f.state.Ensemble == f.offer.ensemble
	if next.CurrentEpoch != f.state.CurrentEpoch || next.Ensemble != f.state.Ensemble || f.state.Repairing {
		f.state = next
		f.save()
	}
	f.offer, f.adopted, f.acked = nil, true, f.durable
	f.tell(message{kind: kindAckNewLeader, zxid: f.durable})
}
