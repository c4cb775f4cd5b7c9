package zab

import (
	"slices"

	"github.com/zabra/zabra/internal/era"
	"github.com/zabra/zabra/internal/lineage"
	"github.com/zabra/zabra/wire"
)

// This file says whose vote counts, when members may have lost what they acknowledged.

// elects reports whether this member and the peers who agree may choose a leader.
// They must be a quorum, and those of them who kept their data must be in every
// other quorum: then they hold all that was ever committed or promised. With an
// odd number of equal voters those are a quorum by themselves, but of two voters one is enough.
func (n *Node) elects(agrees func(*peer) bool) bool {
	return n.quorumWith(agrees) && n.meetsEveryQuorum(func(p *peer) bool { return agrees(p) && !p.repairing && !n.cannotRank(p) })
}

// cannotRank reports whether this member has been a seat, and the peer has not.
// A plain import ranks below any seat, however much more of ZooKeeper's history it holds.
func (n *Node) cannotRank(p *peer) bool {
	return n.state.Ensemble == lineage.Inherited && p.ensemble == 0
}

func (n *Node) meetsEveryQuorum(agrees func(*peer) bool) bool {
	return !slices.ContainsFunc(n.members.active(), func(m Membership) bool {
		return m.Voters.IsQuorum(func(id wire.ServerID) bool {
			p := n.peer(id)
			return id != n.id && (p == nil || !agrees(p))
		})
	})
}

// needsRepairOf reports whether a candidate must repair a voter to have a quorum,
// and may. The voter may have forgotten a promise to a newer leader, so members
// that are in every quorum must have followed this one since the voter came.
func (l *leader) needsRepairOf(voter *peer) bool {
	intact := func(p *peer) bool { return p.learner != nil && !p.repairing }
	return !l.quorumWith(intact) && l.meetsEveryQuorum(func(p *peer) bool {
		return intact(p) && p.learner.counted && p.learner.round >= voter.learner.afterRound
	})
}

// inDoubt reports whether a voter whose log had a torn end still leaves the
// choice to all voters, one of whom may hold what was torn off.
func (n *Node) inDoubt() bool {
	return n.state.Doubtful && n.condition != repairing && n.members.isVoter(n.id) && n.now.Sub(n.started) < n.config.InitTimeout
}

func (n *Node) missesVoter() bool {
	return slices.ContainsFunc(n.otherVoters(), func(id wire.ServerID) bool {
		p := n.peer(id)
		return p == nil || p.role == unknown
	})
}

// missesHistory also counts a voter that has lost its data, and may hold more in quarantine.
func (n *Node) missesHistory() bool {
	return n.missesVoter() || slices.ContainsFunc(n.peers, func(p *peer) bool { return p.repairing && n.members.isVoter(p.id) })
}

func (n *Node) withholdsVote() bool { return n.inDoubt() && n.missesHistory() }

// doubtForbids reports whether the member may not yet help a candidate of this rank.
func (n *Node) doubtForbids(candidate rank) bool {
	return n.withholdsVote() || n.inDoubt() && slices.ContainsFunc(n.peers, func(p *peer) bool {
		return p.mayLead && n.members.isVoter(p.id) && p.rank.ahead(candidate)
	})
}

// overridesLoss reports whether the member votes by force in an ensemble that has had a history.
func (n *Node) overridesLoss() bool {
	return n.condition == forced && (n.state.Repairing || slices.ContainsFunc(n.peers, func(p *peer) bool { return p.founded }))
}

// forcedToBlank reports whether the member would lead such an ensemble to an empty tree.
func (n *Node) forcedToBlank() bool { return n.last == 0 && n.overridesLoss() }

// castVote is called when the member stands, or follows a candidate. The lost
// members may have used epochs that nobody here remembers, so a forced vote asks
// for one in the next era, at a random place in case there was another like it.
// A vote in doubt does too, so that whoever holds what it gives up keeps that.
func (n *Node) castVote() {
	n.votedInDoubt = n.state.Doubtful && n.condition != repairing && n.members.isVoter(n.id) && n.missesHistory()
	if n.epochFloor == 0 && (n.overridesLoss() || n.votedInDoubt) {
		n.epochFloor = era.Next(n.highestEpoch()) + wire.Epoch(n.config.Seed>>32)%(era.Length/2)
	}
}

func (n *Node) highestEpoch() wire.Epoch {
	highest := max(n.state.AcceptedEpoch, n.epochFloor)
	for _, p := range n.peers {
		highest = max(highest, p.accepted)
	}
	return highest
}
