package zab

import (
	"slices"
	"time"

	"github.com/zabra/zabra/wire"
)

const (
	// grace is how long a member that could stand waits for a reachable voter
	// that may be ahead of it. Nobody waits for an unreachable one, except:
	grace = 150 * time.Millisecond
	// foundingGrace, when the quorum depends on blank members. They remember
	// nothing, so a voter that is just starting may know better.
	foundingGrace = time.Second
	// importGrace, when the history was imported. Any quorum of those holds every
	// committed write, and clients' sessions run out meanwhile.
	importGrace = 20 * time.Second
)

// election is the state of one search for a leader.
type election struct {
	viable    time.Time // since when this member could stand; zero if it cannot
	notBefore time.Time // a failed candidate lets others try first
	favoured  bool      // the last leader named this member
	handsOver bool      // this member was the last leader, and named successor
	successor wire.ServerID
}

func (n *Node) look(cause string) { n.lookFor(cause, election{}) }

// lookFor ends the present role. From here until the next one nothing is
// appended, so the position that the member advertises cannot move.
func (n *Node) lookFor(cause string, e election) {
	for _, p := range n.peers {
		n.dismiss(p)
	}
	n.leader, n.follower, n.election = nil, nil, e
	n.host.Looking(cause)
	n.announce()
}

func (n *Node) elect() {
	if n.diskBusy() || n.retired {
		return
	}
	if p := n.bestLeader(); p != nil {
		n.follow(p)
		return
	}
	if !n.mayLead() || n.betterFounder() != nil || !n.elects(n.supports) || n.doubtForbids(n.rank()) {
		n.election.viable = time.Time{}
		return
	}
	if n.election.viable.IsZero() {
		n.election.viable = n.now
	}
	if n.now.Sub(n.election.viable) >= n.patience() && !n.now.Before(n.election.notBefore) {
		n.stand()
	}
}

// bestLeader returns the newest established leader or, failing that, the best
// candidate that this member could vote for.
func (n *Node) bestLeader() (best *peer) {
	for _, p := range n.peers {
		if p.role == leading && (best == nil || p.accepted > best.accepted) {
			best = p
		}
	}
	if best != nil {
		return best
	}
	for _, p := range n.peers {
		// A joiner's file calls it a voter, but it may not found the ensemble.
		joiner := !n.state.named() && p.ensemble == 0 && !n.members.isVoter(p.id)
		if p.role == standing && !joiner && !n.rank().ahead(p.rank) && !n.doubtForbids(p.rank) && (best == nil || p.rank.beats(best.rank)) {
			best = p
		}
	}
	return best
}

// supports reports whether a peer would follow this member if it stood now.
func (n *Node) supports(p *peer) bool {
	return p.role == looking && !p.flushing && n.couldSupport(p)
}

func (n *Node) couldSupport(p *peer) bool {
	return !p.retired && !p.rank.ahead(n.rank())
}

// betterFounder returns a voter whose history forbids a blank member to stand.
func (n *Node) betterFounder() *peer {
	if n.rank().epoch != 0 {
		return nil
	}
	for _, p := range n.peers {
		if n.members.isVoter(p.id) && (p.founded && (n.condition != forced || n.last == 0) || !p.repairing && p.rank.ahead(n.rank())) {
			return p
		}
	}
	return nil
}

// patience is how long a member that could stand leaves to better ones. When
// the leader has died and the others have noticed, it is zero.
func (n *Node) patience() time.Duration {
	var forAbsent, forPresent time.Duration
	for _, id := range n.otherVoters() {
		p := n.peer(id)
		if p == nil || p.role == unknown {
			forAbsent = n.patienceForAbsent()
		}
		switch {
		case p == nil, p.role != unknown && !p.mayLead:
		case p.role == looking && p.rank.beats(n.rank()):
			forPresent = 2 * grace // it may be sitting out a grace of its own
		case p.role != looking:
			forPresent = max(forPresent, grace)
		}
	}
	return forAbsent + forPresent
}

func (n *Node) patienceForAbsent() time.Duration {
	switch {
	case !n.state.named() && n.last != 0:
		return min(n.config.InitTimeout, importGrace) // the absent voter may have imported more
	case n.rank().epoch == 0, !n.quorumWith(func(p *peer) bool { return n.supports(p) && !p.repairing && p.rank.epoch != 0 }):
		return foundingGrace
	}
	return 0
}

func (n *Node) otherVoters() (ids []wire.ServerID) {
	for _, each := range n.members.active() {
		for _, voter := range each.Voters {
			if voter.ID != n.id && !slices.Contains(ids, voter.ID) {
				ids = append(ids, voter.ID)
			}
		}
	}
	return ids
}
