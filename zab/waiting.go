package zab

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zabra/zabra/wire"
)

// Each remedy is safe for every cause that leads to it.
const (
	remedyDisk  = "check the disk and its volume"
	remedyStart = "start the unreachable servers, or mend the network to them"
	remedyMend  = "stop the members and run zabractl mend on their data directories"
	remedyForce = remedyMend + "; only if their data is gone for good, start them once with zabra.forceVote=true, which gives up the writes that no running member holds"
	remedyBlank = "start a member that kept its data, or " + remedyMend + ", or restore a backup"
)

// waiting tells an operator why a looking member has no leader, and what to do if waiting is not enough.
func (n *Node) waiting() (goal, remedy string) {
	switch {
	case n.missesVoter() && n.tooManyLost():
		remedy = remedyStart + ", since they may hold the most; then " + remedyForce
	case n.missesVoter():
		remedy = remedyStart
	case n.tooManyLost():
		remedy = remedyForce
	}
	switch founder := n.betterFounder(); {
	case n.retired:
		return "its shutdown", ""
	case n.diskBusy():
		return "its own disk", remedyDisk
	case n.condition == repairing:
		goal = "the others to elect a leader that can repair it: it lost its data, and has no vote"
	case !n.members.isVoter(n.id):
		goal = "the voters to elect a leader"
	case founder != nil && !founder.repairing && founder.rank.last != 0:
		goal = fmt.Sprintf("server %d, which has more history, to find a quorum", founder.id)
	case n.forcedToBlank():
		goal, remedy = "a member with a history: forceVote is refused, because the tree would be empty and every write lost", remedyBlank
	case founder != nil:
		goal = fmt.Sprintf("a member of the ensemble of server %d that has its history", founder.id)
	case n.withholdsVote():
		goal = fmt.Sprintf("all voters, for up to %v, because its log had a torn end that may have been acknowledged", n.config.InitTimeout)
	case n.elects(n.supports):
		goal = fmt.Sprintf("voters that may have more history, for up to %v", n.patience())
	default:
		goal = "a quorum of voters"
	}
	var others []string
	for _, id := range n.otherVoters() {
		others = append(others, fmt.Sprintf("server %d %s", id, n.describe(n.peer(id))))
	}
	return fmt.Sprintf("%s (%s)", goal, strings.Join(others, ", ")), remedy
}

// tooManyLost reports whether a quorum is known to have lost its data, so that waiting cannot help.
func (n *Node) tooManyLost() bool {
	return slices.ContainsFunc(n.members.active(), func(m Membership) bool {
		return m.Voters.IsQuorum(func(id wire.ServerID) bool {
			p := n.peer(id)
			return id == n.id && n.condition == repairing || p != nil && p.repairing
		})
	})
}

func (n *Node) describe(p *peer) string {
	switch {
	case p == nil:
		return "is unreachable"
	case p.role == unknown:
		return "has not spoken"
	case p.retired:
		return "is stopping"
	case p.repairing:
		return "lost its data and has no vote"
	case n.cannotRank(p):
		return "has no vote until it is started with zabra.migration.follow=true"
	case p.role == following:
		return fmt.Sprintf("follows %d", p.leader)
	case p.role != looking:
		return "is a candidate"
	case p.flushing:
		return "waits for its disk, or for all voters"
	case p.rank.ahead(n.rank()):
		return "has more history"
	}
	return "is ready"
}
