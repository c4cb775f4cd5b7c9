package zab

import (
	"fmt"
	"time"

	"github.com/zabra/zabra/wire"
)

// leader is the state of a candidate, and then of the leader that it becomes.
type leader struct {
	*Node
	phase   Phase
	began   time.Time
	initial rank       // its history when it stood: the epoch's initial history
	epoch   wire.Epoch // 0 until a quorum follows

	rounds   rounds
	ownSyncs []syncWaiter
	handOver *handOver
}

func (n *Node) stand() {
	n.leader = &leader{Node: n, phase: Discovery, began: n.now, initial: n.rank()}
	n.election = election{}
	n.announce()
}

func (l *leader) giveUp(cause string) {
	l.lookFor(cause, election{notBefore: l.now.Add(grace)})
}

// admit takes a peer that has begun to follow.
func (l *leader) admit(p *peer) {
	switch {
	case l.epoch != 0 && p.accepted > l.epoch:
		// It could never follow this epoch, so make a higher one.
		l.lookFor(fmt.Sprintf("server %d has promised epoch %d, above this leader's %d", p.id, p.accepted, l.epoch), election{favoured: true})
	case l.phase != Broadcast && p.rank.ahead(l.initial):
		l.giveUp(fmt.Sprintf("server %d has more history than this candidate", p.id))
	default:
		p.learner = &learner{heard: l.now, position: p.rank.last}
		if p.repairing {
			p.learner.afterRound = l.rounds.request()
		}
	}
}

// hopeless says why a candidate should give up, if it should.
func (l *leader) hopeless() (cause string) {
	if best := l.bestLeader(); best != nil && (best.role == leading && best.accepted >= l.epoch || l.phase == Discovery && best.rank.beats(l.initial)) {
		return fmt.Sprintf("server %d is a better leader", best.id)
	}
	if !l.quorumWith(l.mayYetFollow) {
		return "too few voters are left to follow this candidate"
	}
	return ""
}

func (l *leader) mayYetFollow(p *peer) bool {
	if p.learner != nil {
		return !p.repairing && (l.phase != Discovery || p.learner.stage < promised || p.learner.counted)
	}
	if p.role == unknown || !l.couldSupport(p) {
		return false
	}
	// A lesser candidate yields, and sets its followers free.
	rival := p
	if p.role == following {
		rival = l.peer(p.leader)
	}
	return p.role == looking || rival != nil && rival.role == standing && l.initial.beats(rival.rank)
}

// discover picks an epoch once a quorum follows, and adopts it once a quorum
// has promised it. No learner's log is touched before that.
func (l *leader) discover() {
	if l.epoch == 0 {
		if !l.quorumWith(func(p *peer) bool { return p.learner != nil && !p.repairing }) {
			return
		}
		highest := l.state.AcceptedEpoch
		for _, p := range l.peers {
			highest = max(highest, p.accepted)
		}
		l.epoch = highest + 1
		l.state.AcceptedEpoch = l.epoch
		if len(l.otherVoters()) == 0 {
			// A lone voter depends on nobody's data, so a former member that returns
			// blank is new. It could otherwise not help to elect its own repairer.
			l.state.Roster = nil
		}
		l.enrol(l.id)
		l.save()
	}
	if !l.quorumWith(func(p *peer) bool { return p.learner != nil && p.learner.counted }) {
		return
	}
	// The log was durable before this member stood, so the epoch may follow it.
	l.phase, l.state.CurrentEpoch = Synchronization, l.epoch
	if l.state.Ensemble == 0 {
		l.state.Ensemble = l.config.Seed | 1
	}
	l.save()
}

// invite offers the epoch to a learner. One without a vote waits for an
// established leader. One that lost its data waits, too, for a quorum to
// confirm that leader, because it may have forgotten a promise to a newer one.
func (l *leader) invite(p *peer) {
	votes := l.members.isVoter(p.id) && !p.repairing
	if l.epoch == 0 || !votes && l.phase != Broadcast || l.rounds.confirmed < p.learner.afterRound {
		return
	}
	p.learner.stage = invited
	l.tell(p, message{kind: kindNewEpoch, number: uint64(l.epoch)})
}

func (l *leader) receivePromise(p *peer, counted bool) {
	p.learner.stage, p.learner.counted = promised, counted
	if l.enrol(p.id) {
		l.save()
	}
}

// promise is the learner's side of discovery.
func (f *follower) promise(epoch wire.Epoch) error {
	if epoch < f.state.AcceptedEpoch {
		return fmt.Errorf("its epoch %d is below the promised %d", epoch, f.state.AcceptedEpoch)
	}
	answer := kindPromised
	if epoch > f.state.AcceptedEpoch {
		answer, f.state.AcceptedEpoch = kindPromise, epoch
		f.enrol(f.id)
		f.enrol(f.leader.roster...)
		f.save()
	}
	f.phase = Synchronization
	f.tell(message{kind: answer})
	return nil
}

func (l *leader) waiting() string {
	switch l.phase {
	case Discovery:
		return "a quorum to promise it a new epoch"
	case Synchronization:
		return fmt.Sprintf("a quorum to adopt its history for epoch %d", l.epoch)
	}
	return ""
}
