package zab

import (
	"fmt"

	"github.com/zabra/zabra/wire"
)

// condition says where a member's history comes from, and so how far it is trusted.
type condition string

const (
	blank     condition = "blank"     // no history and no promise: it is new, or was wiped
	imported  condition = "imported"  // as blank, with a history that no leader here has seen
	restored  condition = "restored"  // has a backup under a new ensemble id, and has promised nothing
	enrolled  condition = "enrolled"  // has promised an epoch, and adopted no history yet
	adopted   condition = "adopted"   // has adopted a history whose ensemble id is not final
	founded   condition = "founded"   // has adopted the history of an established leader
	repairing condition = "repairing" // may have lost what it acknowledged, so has no vote
	forced    condition = "forced"    // has no history to vouch for, and votes on an operator's word
)

// event is what changes a condition.
type event int

const (
	promising    event = iota // it promises an epoch
	adopting                  // it takes a leader's history, or its own as a candidate, for that epoch's
	establishing              // it learns that a quorum has adopted that history
	distrusting               // a peer remembers it although it is blank, or its data is wrong
)

// transitions holds every change that can happen.
var transitions = map[condition]map[event]condition{
	blank:     {promising: enrolled, distrusting: repairing},
	imported:  {promising: enrolled, distrusting: repairing},
	restored:  {promising: founded, adopting: adopted, distrusting: repairing},
	enrolled:  {promising: enrolled, adopting: adopted, distrusting: repairing},
	adopted:   {promising: adopted, adopting: adopted, establishing: founded, distrusting: repairing},
	founded:   {promising: founded, adopting: adopted, establishing: founded, distrusting: repairing},
	repairing: {promising: repairing, adopting: adopted, distrusting: repairing},
	forced:    {promising: forced, adopting: adopted, distrusting: repairing},
}

// conditionAtStart reads the condition off what a member has stored.
func conditionAtStart(s State, last wire.Zxid, forceVote bool) condition {
	hasPromised := len(s.Roster) > 0 // a member enrols itself with its first promise
	switch {
	case forceVote && (s.Repairing || s.rankingEpoch() == 0):
		return forced
	case s.Repairing:
		return repairing
	case s.Founded && hasPromised:
		return founded
	case s.Founded:
		return restored
	case s.named():
		return adopted
	case hasPromised:
		return enrolled
	case last != 0:
		return imported
	}
	return blank
}

// undergo moves the member to its next condition. The caller saves the state.
func (n *Node) undergo(e event) {
	next, possible := transitions[n.condition][e]
	if !possible {
		panic(fmt.Sprintf("zab: event %d cannot happen to a member that is %s: %+v", e, n.condition, n.state))
	}
	// A forced member stays marked, so that the force lasts for one start only.
	n.condition, n.state.Repairing = next, next == repairing || next == forced && n.state.Repairing
	n.state.Founded = n.state.Founded && e != adopting || e == establishing
}

// adopt takes the history in the log for that of the promised epoch.
func (n *Node) adopt(ensemble uint64) {
	wasEstablished := n.state.Founded && n.state.Ensemble == ensemble
	n.state.CurrentEpoch, n.state.Ensemble, n.state.Doubtful = n.state.AcceptedEpoch, ensemble, false
	n.undergo(adopting)
	if wasEstablished {
		n.undergo(establishing)
	}
}

// mayBeWiped reports whether only a peer could tell that the member once took part.
func (c condition) mayBeWiped() bool { return c == blank || c == imported || c == restored }

// named reports whether a leader or a restore has given the history an ensemble id.
func (s *State) named() bool { return s.Ensemble != 0 }

// rankingEpoch ranks imported histories by zxid alone, below any that a leader here has adopted.
func (s *State) rankingEpoch() wire.Epoch {
	if !s.named() {
		return 0
	}
	return s.CurrentEpoch
}
