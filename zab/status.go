package zab

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zabra/zabra/wire"
)

// rank orders members for election: by history, then by a departing leader's
// wish, then by id.
type rank struct {
	epoch    wire.Epoch
	last     wire.Zxid
	favoured bool
	id       wire.ServerID
}

func (r rank) compareHistory(other rank) int {
	return cmp.Or(cmp.Compare(r.epoch, other.epoch), cmp.Compare(r.last, other.last))
}

func (r rank) ahead(other rank) bool { return r.compareHistory(other) > 0 }

func (r rank) beats(other rank) bool {
	if order := r.compareHistory(other); order != 0 {
		return order > 0
	}
	if r.favoured != other.favoured {
		return r.favoured
	}
	return r.id > other.id
}

func (n *Node) rank() rank {
	if n.leader != nil {
		return n.leader.initial
	}
	return rank{epoch: n.saved.rankingEpoch(), last: n.last, favoured: n.election.favoured, id: n.id}
}

func (n *Node) mayLead() bool {
	return !n.retired && n.condition != repairing && n.members.isVoter(n.id) && !n.forcedToBlank()
}

func (n *Node) status() status {
	state := n.advertised()
	s := status{
		role: looking, leader: n.election.successor, handsOver: n.election.handsOver,
		attempt: n.attempt, rank: n.rank(), fingerprint: n.fingerprint,
		flushing: n.diskBusy() || n.withholdsVote(), mayLead: n.mayLead(), retired: n.retired,
		accepted: max(state.AcceptedEpoch, n.epochFloor), ensemble: state.Ensemble, founded: state.Founded,
		repairing: state.Repairing, membership: n.members.certain, roster: state.Roster,
	}
	switch {
	case n.follower != nil:
		s.role, s.leader = following, n.follower.leader.id
	case n.leader != nil && n.leader.phase == Broadcast:
		s.role = leading
	case n.leader != nil:
		s.role = standing
	}
	return s
}

func (n *Node) announce() {
	n.stale, n.withheld = false, n.withholdsVote()
	own := n.status()
	payload := own.append(nil)
	for _, p := range n.peers {
		n.send(p, message{kind: kindStatus, payload: payload})
	}
}

func (n *Node) receiveStatus(p *peer, payload []byte) error {
	s, err := decodeStatus(p.id, payload)
	if err != nil {
		return err
	}
	if s.founded && n.state.Founded && s.ensemble != n.state.Ensemble {
		return fmt.Errorf("server %d belongs to ensemble %x, not %x", p.id, s.ensemble, n.state.Ensemble)
	}
	sameAttempt := s.role == following && p.role == following && s.attempt == p.attempt
	p.status = s
	n.compareRosters(p)
	if n.leader == nil && n.members.learn(s.membership) {
		n.stale = true
	}

	if !sameAttempt {
		n.dismiss(p)
		if n.leader != nil && s.role == following && s.leader == n.id {
			n.leader.admit(p)
		}
	}
	if n.follower != nil && n.follower.leader == p && s.role < standing {
		if s.handsOver {
			n.lookFor(fmt.Sprintf("leader %d handed over to %d", p.id, s.leader), election{favoured: s.leader == n.id})
		} else {
			n.look(fmt.Sprintf("leader %d stepped down", p.id))
		}
	}
	return nil
}

// compareRosters spreads the knowledge of who has taken part, and lets a blank
// member find out that it once did.
func (n *Node) compareRosters(p *peer) {
	remembers := (p.mayLead || n.members.isVoter(p.id)) && slices.Contains(p.roster, n.id)
	switch {
	case n.condition == forced:
		if remembers && len(n.state.Roster) == 0 && !n.state.Repairing {
			n.state.Repairing = true
			n.save()
		}
	case !n.condition.mayBeWiped():
		if n.enrol(p.roster...) {
			n.save()
		}
	case remembers:
		n.Distrust(fmt.Sprintf("server %d remembers this member, whose data is gone", p.id))
	}
}

// enrol adds to the roster, and reports whether it needs saving.
func (n *Node) enrol(ids ...wire.ServerID) (changed bool) {
	for _, id := range ids {
		if at, found := slices.BinarySearch(n.state.Roster, id); !found {
			n.state.Roster, changed = slices.Insert(slices.Clone(n.state.Roster), at, id), true
		}
	}
	return changed
}

// Status describes a Node.
type Status struct {
	State
	// Condition is blank, imported, restored, enrolled, adopted, founded, repairing or forced.
	Condition string
	Phase     Phase
	Leader    wire.ServerID // meaningless during Election
	Voter     bool
	// Waiting says, before Broadcast, what the member waits for.
	Waiting string
	// Remedy says what an operator can safely do, if waiting is not enough.
	Remedy string
	// VotedInDoubt says that a Doubtful member gave its last vote without having heard all voters.
	VotedInDoubt bool
	Learners     []Learner
}

// Learner describes a member to its leader.
type Learner struct {
	ID            wire.ServerID
	Voter, Synced bool
	Acked         wire.Zxid
}

// Status describes the member.
func (n *Node) Status() Status {
	s := Status{State: n.advertised(), Condition: string(n.condition), VotedInDoubt: n.votedInDoubt, Phase: Election, Voter: n.members.isVoter(n.id)}
	switch {
	case n.leader != nil:
		s.Phase, s.Leader, s.Waiting = n.leader.phase, n.id, n.leader.waiting()
	case n.follower != nil:
		s.Phase, s.Leader, s.Waiting = n.follower.phase, n.follower.leader.id, n.follower.waiting()
	default:
		s.Waiting, s.Remedy = n.waiting()
	}
	for _, p := range n.peers {
		if p.learner != nil {
			s.Learners = append(s.Learners, Learner{ID: p.id, Voter: n.members.isVoter(p.id), Synced: upToDate(p), Acked: p.learner.acked})
		}
	}
	return s
}
