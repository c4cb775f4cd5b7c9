package disk

import (
	"errors"
	"fmt"

	"github.com/zabra/zabra/internal/jute"
	"github.com/zabra/zabra/internal/replica/membership"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/member"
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

// SaveFiles queues a write of what is remembered of the config files, if that has changed.
func (l *Log) SaveFiles(files membership.Files) {
	if files.Given.Text() == l.files.Given.Text() && files.Rewritten.Text() == l.files.Rewritten.Text() {
		return
	}
	l.files = files
	l.queue(change{doing: "store the server lines", run: func(s *store.Store) error {
		state, _, err := decodeState(s.State()) // l.state lacks any save that is queued before this.
		if err != nil {
			return err
		}
		return s.SetState(encodeState(state, files, s.State()))
	}})
}

// Files returns what was last given to SaveFiles, by this process or an earlier one.
func (l *Log) Files() membership.Files { return l.files }

// encodeState puts what the store has no field for in its opaque bytes:
//
//	long ensemble id, final or not | vec<long> roster | string given | string rewritten
//
// The strings are memberships as in /zookeeper/config, and may both be absent.
// The first release ignores them, and drops them when it next writes.
func encodeState(s zab.State, files membership.Files, into store.State) store.State {
	into.AcceptedEpoch, into.CurrentEpoch, into.Repairing = s.AcceptedEpoch, s.CurrentEpoch, s.Repairing
	into.Ensemble, into.Doubtful = FoundedEnsemble(s), s.Doubtful
	into.Replica = jute.AppendLongs(wire.AppendInt64(nil, int64(s.Ensemble)), s.Roster)
	if given := files.Given.Text(); given != "" {
		into.Replica = wire.AppendString(wire.AppendString(into.Replica, given), files.Rewritten.Text())
	}
	return into
}

func decodeState(stored store.State) (s zab.State, files membership.Files, err error) {
	s = zab.State{
		AcceptedEpoch: stored.AcceptedEpoch, CurrentEpoch: stored.CurrentEpoch, Repairing: stored.Repairing,
		Ensemble: stored.Ensemble, Founded: stored.Ensemble != 0, Doubtful: stored.Doubtful,
	}
	if len(stored.Replica) == 0 {
		return s, files, nil
	}
	d := wire.NewDecoder(stored.Replica)
	s.Ensemble, s.Roster = uint64(d.Int64()), jute.Longs[wire.ServerID](&d)
	var givenErr, rewrittenErr error
	if len(d.Rest()) > 0 {
		files.Given, givenErr = member.ParseText(d.Text())
		files.Rewritten, rewrittenErr = member.ParseText(d.Text())
	}
	if err := errors.Join(d.Err(), givenErr, rewrittenErr); err != nil {
		return s, files, fmt.Errorf("cannot read the state record: %w", err)
	}
	return s, files, nil
}
