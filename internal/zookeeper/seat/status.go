package seat

import (
	"fmt"

	"github.com/zabra/zabra/internal/zookeeper/quorum"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// Status is what a seat tells its operator.
type Status struct {
	Phase  zab.Phase
	Leader wire.ServerID // meaningless during an election
	// Armed says that seats are a quorum, so that the loss of ZooKeeper's leader is the cut-over.
	Armed bool
	// Waiting is what the seat needs in order to serve, and NextStep what the operator can safely do.
	Waiting, NextStep string
	// Mismatches counts the transactions after which the tree newly differed from ZooKeeper's digest.
	Mismatches uint64
	// Seats and ZooKeepers are the voters that are known to be with this seat's leader, by what they run.
	Seats, ZooKeepers []wire.ServerID
}

// Status describes the seat.
func (s *Seat) Status() Status {
	status := Status{Phase: zab.Synchronization, Leader: s.leader.id, Armed: s.seatsWith(quorum.MayVote), Waiting: s.waiting(), Mismatches: s.mismatches}
	switch {
	case !s.linked():
		status.Phase = zab.Election
	case s.phase <= promising:
		status.Phase = zab.Discovery
	case s.phase == upToDate:
		status.Phase = zab.Broadcast
	}
	status.NextStep = s.nextStep(status)
	status.Seats, status.ZooKeepers = s.votersByKind()
	return status
}

func (s *Seat) votersByKind() (seats, zooKeepers []wire.ServerID) {
	for _, v := range s.voters {
		switch p := s.election.peers[v.ID]; {
		case v.ID == s.config.ID:
			seats = append(seats, v.ID)
		case !s.linked():
		case v.ID == s.leader.id:
			zooKeepers = append(zooKeepers, v.ID)
		case p == nil || !p.follows(s.leader.id):
		case p.isSeat():
			seats = append(seats, v.ID)
		default:
			zooKeepers = append(zooKeepers, v.ID)
		}
	}
	return seats, zooKeepers
}

func (s *Seat) waiting() string {
	best, stands := s.bestCandidate()
	switch {
	case s.leader.serving:
		return ""
	case s.linked():
		return fmt.Sprintf("synchronization with ZooKeeper's leader %d", s.leader.id)
	case s.phase >= leaving || !s.settled():
		return "its own disk"
	case s.estranged != nil:
		return "a restart: " + s.estranged.Error()
	case s.isVoter() && !s.intact():
		return "a ZooKeeper leader that a quorum of the other voters follows: this server may lack what its id has acknowledged, and has no vote"
	case s.isVoter() && stands && compareHistories(best, s.ownVote()) < 0:
		return fmt.Sprintf("a ZooKeeper server with as much history as this seat, which server %d lacks: start the last leader again, or replace server %[1]d with Zabra", best.Leader)
	case s.lastLoss != "":
		return "a ZooKeeper leader, or a quorum of seats; it " + s.lastLoss
	}
	return "a ZooKeeper leader, or a quorum of seats"
}

func (s *Seat) nextStep(status Status) string {
	switch {
	case status.Waiting != "":
		return fmt.Sprintf("stop nothing: server %d waits for %s", s.config.ID, status.Waiting)
	case s.mismatches > 0:
		return fmt.Sprintf("stop nothing: the tree of server %d has differed from ZooKeeper's; compare them with zabractl diff", s.config.ID)
	}
	var followers []wire.ServerID
	for _, v := range s.voters {
		switch p := s.election.peers[v.ID]; {
		case v.ID == s.config.ID || v.ID == s.leader.id:
		case p == nil || !p.follows(s.leader.id):
			return fmt.Sprintf("stop nothing until server %d is up and follows", v.ID)
		case p.isZooKeeper():
			followers = append(followers, v.ID)
		}
	}
	if len(followers) > 0 {
		return fmt.Sprintf("replace the follower %d; keep the leader %d for last", followers[0], s.leader.id)
	}
	if !status.Armed {
		return fmt.Sprintf("replace the leader %d; seats are no quorum without it, so writes wait until it has imported", s.leader.id)
	}
	return fmt.Sprintf("replace any ZooKeeper observers, move clients off trial observers, and then stop the leader %d: that is the cut-over", s.leader.id)
}
