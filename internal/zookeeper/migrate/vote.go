package migrate

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/wire"
)

// Vote is what ZooKeeper takes over with a member's id. With the epochs, its own
// election finds the export that holds every acknowledged write, in any quorum.
type Vote struct {
	Accepted, Current wire.Epoch
	// Incomplete says that the member may have lost a write that it acknowledged.
	Incomplete bool
}

// VoteOf reads the vote of a source of Zabra's. It refuses a seat whose log ends
// in open proposals: ZooKeeper's live leader could not cut them from a snapshot.
func VoteOf(source Source, o store.Options) (*Vote, error) {
	s := source.(zabraSource)
	state, last := s.State(), s.Log().Last()
	isSeat := state.Ensemble == 0 && state.CurrentEpoch != 0 && apache.At(o.DataDir).Sealed()
	if committed := max(s.Log().Committed(), s.Log().Base()); isSeat && committed < last {
		return nil, fmt.Errorf("this seat has acknowledged up to %v, and knows only %v to be committed: start it, wait until it serves, and stop it with SIGTERM", last, committed)
	}
	// History is stored before its epoch, and ZooKeeper does not start on one that is ahead of it.
	current := max(state.CurrentEpoch, last.Epoch())
	return &Vote{Accepted: max(state.AcceptedEpoch, current), Current: current, Incomplete: state.Repairing || state.Doubtful}, nil
}

// Notes says when ZooKeeper may be started with this vote.
func (v *Vote) Notes() []string {
	if !v.Incomplete {
		return nil
	}
	return []string{"this member may have lost writes: in an ensemble, start ZooKeeper here only once the others serve"}
}

func (v *Vote) write(dir string) error {
	for name, epoch := range map[string]wire.Epoch{apache.AcceptedEpochFile: v.Accepted, apache.CurrentEpochFile: v.Current} {
		if err := WriteNew(filepath.Join(dir, name), func(w io.Writer) error { _, err := fmt.Fprintf(w, "%d", epoch); return err }); err != nil {
			return err
		}
	}
	return nil
}
