package zab

import (
	"time"

	"github.com/zabra/zabra/wire"
)

// rounds numbers the leader's pings. When a quorum answers one, no newer leader
// had been established at the time it was sent.
type rounds struct {
	wanted, started, confirmed uint64
	startedAt                  time.Time
}

// request asks for a round that begins from now on, and returns its number.
func (r *rounds) request() uint64 {
	r.wanted = r.started + 1
	return r.wanted
}

// syncWaiter is a sync that waits for its round.
type syncWaiter struct {
	ticket, round uint64
	committed     wire.Zxid
}

// Sync asks the leader for its commit point, and for proof that it still leads.
// Tickets must rise. Confirmed answers for a ticket and all below it. A
// ticket is forgotten outside Broadcast, and when Host.Looking comes first.
func (n *Node) Sync(ticket uint64) {
	switch {
	case n.leader != nil && n.leader.phase == Broadcast:
		n.leader.ownSyncs = n.leader.awaitRound(n.leader.ownSyncs, ticket)
	case n.follower != nil && n.follower.phase == Broadcast:
		n.follower.tell(message{kind: kindSync, number: ticket})
	}
}

func (l *leader) awaitRound(waiters []syncWaiter, ticket uint64) []syncWaiter {
	w := syncWaiter{ticket: ticket, round: l.rounds.request(), committed: l.committed}
	if n := len(waiters); n > 0 && waiters[n-1].round == w.round {
		waiters = waiters[:n-1]
	}
	return append(waiters, w)
}

func (l *leader) startRound() {
	l.rounds.started++
	l.rounds.startedAt = l.now
	for _, p := range l.peers {
		if p.learner != nil {
			l.tell(p, message{kind: kindPing, number: l.rounds.started})
		}
	}
}

// confirmRounds keeps one round in flight at a time, shared by all who waited for it.
func (l *leader) confirmRounds() {
	r := &l.rounds
	l.countPongs()
	if r.wanted > r.started && (r.confirmed == r.started || l.now.After(r.startedAt)) {
		l.startRound()
		l.countPongs() // a lone voter is its own quorum
	}
	for len(l.ownSyncs) > 0 && l.ownSyncs[0].round <= r.confirmed {
		l.host.Confirmed(l.ownSyncs[0].ticket, l.ownSyncs[0].committed)
		l.ownSyncs = l.ownSyncs[1:]
	}
}

func (l *leader) countPongs() {
	l.confirmIfAnswered(l.rounds.started)
	for _, p := range l.peers {
		if counts(p) {
			l.confirmIfAnswered(p.learner.round)
		}
	}
}

func (l *leader) confirmIfAnswered(round uint64) {
	if round > l.rounds.confirmed && l.quorumWith(func(p *peer) bool { return counts(p) && p.learner.round >= round }) {
		l.rounds.confirmed = round
	}
}
