package disk

import (
	"fmt"

	"github.com/zabra/zabra/internal/jute"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// FoundedEnsemble returns the ensemble id if it is final, or else 0.
func FoundedEnsemble(s zab.State) uint64 {
	if s.Founded {
		return s.Ensemble
	}
	return 0
}

// encodeState puts what the store has no field for in its opaque bytes:
//
//	long ensemble id, final or not | vec<long> roster
func encodeState(s zab.State, into store.State) store.State {
	into.AcceptedEpoch, into.CurrentEpoch, into.Repairing = s.AcceptedEpoch, s.CurrentEpoch, s.Repairing
	into.Ensemble, into.Doubtful = FoundedEnsemble(s), s.Doubtful
	into.Replica = jute.AppendLongs(wire.AppendInt64(nil, int64(s.Ensemble)), s.Roster)
	return into
}

func decodeState(stored store.State) (zab.State, error) {
	s := zab.State{
		AcceptedEpoch: stored.AcceptedEpoch, CurrentEpoch: stored.CurrentEpoch, Repairing: stored.Repairing,
		Ensemble: stored.Ensemble, Founded: stored.Ensemble != 0, Doubtful: stored.Doubtful,
	}
	if len(stored.Replica) == 0 {
		return s, nil
	}
	d := wire.NewDecoder(stored.Replica)
	s.Ensemble, s.Roster = uint64(d.Int64()), jute.Longs[wire.ServerID](&d)
	if d.Err() != nil {
		return s, fmt.Errorf("cannot read the state record: %w", d.Err())
	}
	return s, nil
}
