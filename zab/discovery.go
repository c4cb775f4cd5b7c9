package zab

import (
	"fmt"
	"time"

	"github.com/zabra/zabra/internal/lineage"
	"github.com/zabra/zabra/wire"
)

// leader is the state of a candidate, and then of the leader that it becomes.
type leader struct {
	*Node
	phase   Phase
	began   time.Time
	initial rank       // its history when it stood: the epoch's initial history
	epoch   wire.Epoch // 0 until a quorum follows

	rounds    rounds
	ownSyncs  []syncWaiter
	unflushed []proposed // oldest first, one for each tick
	handOver  *handOver
}

func (n *Node) stand() {
	n.castVote()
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
		p.learner = &learner{heard: l.now, position: p.rank.last, fingerprint: p.fingerprint}
		if p.repairing {
			p.learner.afterRound = l.rounds.request()
		}
	}
}

// hopeless says why a candidate should give up, if it should.
func (l *leader) hopeless() (cause string) {
	if best := l.bestLeader(); best != nil && l.yieldsTo(best) {
		return fmt.Sprintf("server %d is a better leader", best.id)
	}
	if !l.elects(l.mayYetFollow) {
		return "too few voters are left to follow this candidate"
	}
	return ""
}

func (l *leader) yieldsTo(rival *peer) bool {
	notFencedByUs := rival.role == leading && rival.accepted >= l.epoch
	outranksUsBeforePromises := l.phase == Discovery && rival.rank.beats(l.initial)
	return notFencedByUs || outranksUsBeforePromises
}

func (l *leader) mayYetFollow(p *peer) bool {
	if p.learner != nil {
		return l.phase != Discovery || p.learner.stage < promised || p.learner.counted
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
	if l.epoch == 0 && l.elects(func(p *peer) bool { return p.learner != nil }) {
		l.pickEpoch()
	}
	if !l.epochSaved() {
		return
	}
	if l.state.CurrentEpoch < l.epoch && l.elects(func(p *peer) bool { return p.learner != nil && p.learner.counted }) {
		// The log was durable before this member stood, so the epoch may follow it.
		l.adopt(lineage.Name(l.state.Ensemble, l.config.Seed))
		l.save()
	}
	if l.saved.CurrentEpoch == l.epoch {
		l.phase = Synchronization
	}
}

func (l *leader) pickEpoch() {
	l.epoch = l.highestEpoch() + 1
	if len(l.otherVoters()) == 0 {
		// A lone voter depends on nobody's data, so a former member that returns
		// blank is new. It could otherwise not help to elect its own repairer.
		l.state.Roster = nil
	}
	l.promise(l.epoch)
}

func (l *leader) epochSaved() bool { return l.epoch != 0 && l.saved.AcceptedEpoch == l.epoch }

// promise fences every leader of an earlier epoch, once it is saved.
func (n *Node) promise(epoch wire.Epoch, roster ...wire.ServerID) {
	n.state.AcceptedEpoch = epoch
	n.enrol(n.id)
	n.enrol(roster...)
	n.undergo(promising)
	n.save()
}

// invite offers the epoch to a learner.
func (l *leader) invite(p *peer) {
	if l.epochSaved() && l.mayInvite(p) {
		p.learner.stage = invited
		l.tell(p, message{kind: kindNewEpoch, number: uint64(l.epoch)})
	}
}

func (l *leader) mayInvite(p *peer) bool {
	switch {
	case l.phase == Broadcast:
		// One that lost its data waits for a quorum to confirm this leader,
		// because it may have forgotten a promise to a newer one.
		return l.rounds.confirmed >= p.learner.afterRound
	case !l.members.isVoter(p.id):
		return false
	}
	return !p.repairing || l.needsRepairOf(p)
}

func (l *leader) receivePromise(p *peer, counted bool) {
	p.learner.stage, p.learner.counted = promised, counted
	if l.enrol(p.id) {
		l.save()
	}
}

// receiveEpoch is the learner's side of discovery.
func (f *follower) receiveEpoch(epoch wire.Epoch) error {
	if epoch < f.state.AcceptedEpoch || epoch == 0 {
		return fmt.Errorf("its epoch %d is below the promised %d", epoch, f.state.AcceptedEpoch)
	}
	f.owedPromise = kindRepeatedPromise
	if epoch > f.state.AcceptedEpoch {
		f.owedPromise = kindFirstPromise
	}
	// An import comes with an epoch, which the member has never promised.
	if f.owedPromise == kindFirstPromise || f.condition.mayBeWiped() {
		f.promise(epoch, f.leader.roster...)
	}
	f.sendPromise()
	return nil
}

func (f *follower) sendPromise() {
	if f.owedPromise != 0 && len(f.diskWaits) == 0 {
		f.tell(message{kind: f.owedPromise})
		f.phase, f.owedPromise = Synchronization, 0
	}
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
