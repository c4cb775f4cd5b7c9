package zab

import (
	"fmt"

	"github.com/zabra/zabra/wire"
)

// Room returns the zxid of the next transaction, and how many may be proposed
// from there. That is none unless this member leads and means to go on.
func (n *Node) Room() (next wire.Zxid, count uint32) {
	l := n.leader
	if l == nil || l.phase != Broadcast || l.handOver != nil || !n.members.latest().Voters.Has(n.id) {
		return 0, 0
	}
	last := max(n.last, wire.NewZxid(l.epoch, 0))
	return last + 1, n.config.EpochLength - last.Counter()
}

// Propose appends a batch that fits in Room. Advance sends it.
func (n *Node) Propose(b Batch) {
	if next, count := n.Room(); b.First != next || b.Last < b.First || b.Last-b.First >= wire.Zxid(count) {
		panic(fmt.Sprintf("zab: proposed %v to %v, with room for %d from %v", b.First, b.Last, count, next))
	}
	changing := n.members.changing()
	n.append(b)
	n.leader.noteProposal()
	if changing && n.members.latest().Since == b.Last {
		panic(fmt.Sprintf("zab: %v changes the voters before the last change is committed", b.Last))
	}
}

// Serves reports whether this member leads, and a learner is up to date with it.
func (n *Node) Serves(learner wire.ServerID) bool {
	p := n.peer(learner)
	return p != nil && upToDate(p)
}

func (l *leader) tell(p *peer, m message) {
	m.attempt = p.attempt
	l.send(p, m)
}

func (l *leader) receive(p *peer, m *message) error {
	to := p.learner
	to.heard = l.now
	switch {
	case m.kind == kindAck && to.stage >= streaming && m.zxid <= to.position:
		to.acknowledge(m.zxid)
	case m.kind == kindPong && m.number <= l.rounds.started:
		to.round = m.number
	case m.kind == kindSync && to.stage == serving:
		to.syncs = l.awaitRound(to.syncs, m.number)
	case (m.kind == kindFirstPromise || m.kind == kindRepeatedPromise) && to.stage == invited:
		l.receivePromise(p, m.kind == kindFirstPromise)
	case m.kind == kindPosition && to.stage == rewinding:
		to.stage, to.position, to.fingerprint = rewound, m.zxid, Fingerprint(m.number)
	case m.kind == kindCannotTrunc && to.stage == rewinding:
		return l.overrule(p)
	case m.kind == kindAckNewLeader && to.stage == offered && to.target <= m.zxid && m.zxid <= to.position:
		to.stage = counting
		to.acknowledge(m.zxid)
	default:
		return fmt.Errorf("message of kind %d is out of place at stage %d", m.kind, to.stage)
	}
	return nil
}

func (l *leader) advance() {
	if l.phase != Broadcast {
		if cause := l.hopeless(); cause != "" {
			l.giveUp(cause)
			return
		}
	}
	if l.phase == Discovery {
		l.discover()
	}
	if l.phase == Synchronization {
		l.establish()
	}
	if l.phase == Broadcast {
		l.commitAgreed()
		l.confirmRounds()
		l.compareDisks()
	}
	for _, p := range l.peers {
		if p.learner != nil {
			l.attend(p)
		}
	}
	if l.phase != Broadcast {
		return
	}
	if !l.quorumWith(counts) {
		l.look("too few voters still follow this leader")
		return
	}
	l.considerLeaving()
}

// commitAgreed commits as far as a quorum has flushed. The leader is one voter
// among the others: it counts for what it has flushed, and is not needed.
func (l *leader) commitAgreed() {
	for again := true; again; {
		before := l.committed
		l.commitIfAgreed(l.durable)
		for _, p := range l.peers {
			if counts(p) {
				l.commitIfAgreed(p.learner.acked)
			}
		}
		// Committing a change of voters frees what follows from the old ones.
		again = before < l.members.certain && l.members.certain <= l.committed
	}
}

func (l *leader) commitIfAgreed(z wire.Zxid) {
	if z > l.committed && l.members.isQuorum(func(id wire.ServerID) bool {
		if id == l.id {
			return l.durable >= z
		}
		p := l.peer(id)
		return p != nil && counts(p) && p.learner.acked >= z
	}) {
		l.commit(z)
	}
}

// attend sends a learner whatever its stage calls for.
func (l *leader) attend(p *peer) {
	to := p.learner
	if to.stage == admitted {
		l.invite(p)
	}
	if to.stage == promised && l.phase != Discovery {
		l.synchronize(p)
	}
	if to.stage == rewound {
		l.match(p)
	}
	if to.stage < streaming || !l.feed(p) {
		return
	}
	if to.stage == streaming && to.position >= to.target {
		to.stage = offered
		l.tell(p, message{kind: kindNewLeader, zxid: to.position, number: l.state.Ensemble})
	}
	if committed := min(l.committed, to.position); committed > to.committed {
		to.committed = committed
		l.tell(p, message{kind: kindCommit, committed: committed})
	}
	if to.stage == counting && l.phase == Broadcast && to.committed >= to.target {
		to.stage = serving
		l.tell(p, message{kind: kindUpToDate})
	}
	for len(to.syncs) > 0 && to.syncs[0].round <= l.rounds.confirmed {
		l.tell(p, message{kind: kindSynced, number: to.syncs[0].ticket, zxid: to.syncs[0].committed})
		to.syncs = to.syncs[1:]
	}
}

// feed sends a learner the batches that it lacks, as far as its window allows.
// Catching up and keeping up are the same thing, so nothing falls between them.
func (l *leader) feed(p *peer) (linked bool) {
	to, limit := p.learner, l.committed
	if l.members.isVoter(p.id) {
		limit = l.last
	}
	for to.position < limit && to.window.open() {
		b, lookup := l.host.FindNext(p.id, to.position)
		if lookup == Reading {
			break
		}
		if lookup == Purged {
			l.drop(p, fmt.Errorf("the log no longer reaches back to its position %v", to.position))
			return false
		}
		to.committed = min(l.committed, b.Last)
		l.tell(p, message{kind: kindProposal, previous: to.position, first: b.First, zxid: b.Last, committed: to.committed, payload: b.Payload})
		to.position = b.Last
		to.window.add(b)
	}
	return true
}

func (l *leader) tick() {
	if l.phase == Discovery && l.now.Sub(l.began) > l.config.InitTimeout {
		l.giveUp(fmt.Sprintf("no quorum promised an epoch within %v", l.config.InitTimeout))
		return
	}
	for _, p := range l.peers {
		if p.learner == nil {
			continue
		}
		p.learner.window.tick(l.now)
		if l.now.Sub(p.learner.heard) > l.config.SyncTimeout {
			l.drop(p, fmt.Errorf("it has been stuck for %v", l.config.SyncTimeout))
		}
	}
	if l.now.Sub(l.rounds.startedAt) >= l.config.SyncTimeout/10 {
		l.startRound()
	}
}
