package sim

import (
	"slices"

	"github.com/zabra/zabra/internal/zookeeper/member"
)

// bug is a classic mistake, planted to prove that the checker finds it. Each is
// made at the edge of a member, so the product holds no switch for it.
type bug int

const (
	noBug              bug = iota
	ackBeforeFlush         // the log says that it has flushed, and has not
	epochBeforeHistory     // a learner stores the epoch as soon as it begins to synchronize
	countObservers         // the members are told that the observers vote
	resendUnchecked        // after an election, unanswered writes go out as if they were new
	answerWithoutLease     // a member answers whether or not the leader has confirmed the session
)

func (b bug) disguise(file member.Config) member.Config {
	if b == countObservers {
		file.Members = slices.Clone(file.Members)
		for i := range file.Members {
			file.Members[i].Observer, file.Members[i].Weight = false, 1
		}
	}
	return file
}

func (b bug) storeEpochEarly(s *server) {
	if b != epochBeforeHistory {
		return
	}
	state := s.core.Log().Store().State()
	if _, chosen := s.world.check.initial[state.AcceptedEpoch]; chosen && state.CurrentEpoch < state.AcceptedEpoch {
		state.CurrentEpoch = state.AcceptedEpoch
		_ = s.core.Log().Store().SetState(state) // a planned disk fault only postpones the bug
	}
}

func (b bug) resendAsNew(s *server) {
	if b != resendUnchecked {
		return
	}
	for _, c := range s.attached {
		for _, r := range c.unanswered {
			if r.Seq != 0 {
				c.submit(r.Op, r.Body)
			}
		}
	}
}
