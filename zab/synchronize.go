package zab

import (
	"errors"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/era"
	"github.com/zabra/zabra/internal/lineage"
	"github.com/zabra/zabra/wire"
)

// stage is how far a learner has come, as its leader sees it.
type stage int

const (
	admitted  stage = iota
	invited         // was offered the epoch
	promised        // accepted it
	rewinding       // was told to truncate, or to fetch a snapshot
	rewound         // has said where its log now ends
	streaming       // its log is a prefix of the leader's, and is being extended
	offered         // was sent NEWLEADER
	counting        // acknowledged it: from here on its acknowledgements count
	serving         // was sent UPTODATE
)

// learner is a leader's record of one follower or observer.
type learner struct {
	stage      stage
	counted    bool   // its promise counts towards discovery
	afterRound uint64 // it is not invited before this round is confirmed
	heard      time.Time

	position    wire.Zxid   // the end of its log, once it has all that was sent
	fingerprint Fingerprint // of its last batch, as it last said
	target      wire.Zxid   // the end of the history that it must adopt
	acked       wire.Zxid
	committed   wire.Zxid // the commit point that it was last told
	window      window

	round uint64 // the last that it answered
	syncs []syncWaiter
}

func counts(p *peer) bool   { return p.learner != nil && p.learner.stage >= counting }
func upToDate(p *peer) bool { return p.learner != nil && p.learner.stage == serving }

// synchronize chooses how to bring a learner to the leader's history. It waits
// until the learner is on the saved roster, which is how its wiping would show.
func (l *leader) synchronize(p *peer) {
	switch {
	case !slices.Contains(l.saved.Roster, p.id):
	case !l.sharesHistory(p):
		l.sendSnap(p)
		l.host.Joined(p.id, Snap)
	default:
		if how, decided := l.match(p); decided {
			l.host.Joined(p.id, how)
		}
	}
}

// sharesHistory reports whether a zxid in the learner's log means what it means here.
func (l *leader) sharesHistory(p *peer) bool {
	switch {
	case p.learner.position == 0:
		return true
	case p.repairing:
		return false
	}
	sameImport := !l.saved.Founded && p.learner.position == l.initial.last
	return p.ensemble == l.state.Ensemble || sameImport || lineage.Shared(p.ensemble, l.state.Ensemble)
}

// match compares the end of the learner's log with the leader's whole log. After
// a truncation the learner reports its new end, and is matched again: when
// several epochs have failed, it may not hold the place that it was cut back to.
// So a snapshot goes only to a learner that is behind all of the log, and
// cannot cost it anything that it has acknowledged.
func (l *leader) match(p *peer) (how Method, decided bool) {
	floor, lookup := l.host.FindFloor(p.id, p.learner.position)
	common, ours, theirs := floor.Zxid, floor.Fingerprint, p.learner.fingerprint
	forked := common == p.learner.position && ours != 0 && theirs != 0 && ours != theirs
	switch {
	case lookup == Reading:
		return "", false
	case lookup == Purged, forked:
		l.sendSnap(p)
		return Snap, true
	case common == p.learner.position:
		p.learner.stage, p.learner.target, p.learner.acked = streaming, l.last, common
		return Diff, true
	}
	p.learner.stage = rewinding
	l.tell(p, message{kind: kindTrunc, zxid: common, committed: l.committed})
	if common == l.last {
		return Trunc, true
	}
	return TruncDiff, true
}

func (l *leader) sendSnap(p *peer) {
	p.learner.stage = rewinding
	l.tell(p, message{kind: kindSnap})
}

// overrule handles a learner that may have committed what the leader lacks. That
// takes a later era, or a candidate that has been overtaken.
func (l *leader) overrule(p *peer) error {
	if l.phase != Broadcast && era.Same(p.learner.position.Epoch(), l.initial.epoch) {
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
	l.found()
	if !l.saved.Founded {
		return
	}
	l.phase = Broadcast
	l.commit(l.initial.last)
	l.announce()
	l.host.Established(l.id, l.epoch)
}

// found makes the ensemble id final: a quorum has it, so every later leader will.
func (n *Node) found() {
	if n.condition != founded {
		n.undergo(establishing)
		n.save()
	}
}
