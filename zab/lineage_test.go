package zab

import (
	"testing"
	"time"

	"github.com/zabra/zabra/internal/lineage"
)

// A plain import ranks below every seat, but may be the only other holder of an answered write.
func TestFirstLeaderAfterZooKeeperNeedsAQuorumOfSeats(t *testing.T) {
	for theirs, want := range map[uint64]Phase{0: Election, lineage.Inherited: Discovery} {
		s := &script{}
		s.Node = New(Config{
			ID: 2, State: State{AcceptedEpoch: 1, CurrentEpoch: 1, Ensemble: lineage.Inherited}, Last: 1<<32 | 5,
			Memberships: []Membership{{Voters: majority(1, 2, 3)}}, InitTimeout: time.Minute, SyncTimeout: time.Minute,
		}, s, time.Unix(1, 0))
		s.LinkUp(1)
		other := status{role: looking, mayLead: true, ensemble: theirs, rank: rank{last: 1<<32 | 8}}
		if theirs != 0 {
			other.rank = rank{epoch: 1, last: 1<<32 | 5}
		}
		s.hear(message{kind: kindStatus, payload: other.append(nil)})
		s.Tick(time.Unix(50, 0))
		if s.Advance(); s.Status().Phase != want {
			t.Errorf("beside a member of ensemble %#x the phase is %s, want %s", theirs, s.Status().Phase, want)
		}
	}
}
