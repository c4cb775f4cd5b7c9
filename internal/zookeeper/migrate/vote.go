package migrate

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/wire"
)

// Epochs are a member's promises, which ZooKeeper must take over with its vote.
type Epochs struct{ Accepted, Current wire.Epoch }

// SeatEpochs returns nil unless the source is a member of a ZooKeeper ensemble still.
// It refuses one whose log ends in open proposals, which a snapshot cannot hold.
func SeatEpochs(source Source, o store.Options) (*Epochs, error) {
	s, isZabra := source.(zabraSource)
	if !isZabra || s.State().Ensemble != 0 || s.State().CurrentEpoch == 0 || !apache.At(o.DataDir).Sealed() {
		return nil, nil
	}
	if committed, last := max(s.Log().Committed(), s.Log().Base()), s.Log().Last(); committed < last {
		return nil, fmt.Errorf("this seat has acknowledged up to %v, and knows only %v to be committed: start it, wait until it serves, and stop it with SIGTERM", last, committed)
	}
	return &Epochs{s.State().AcceptedEpoch, s.State().CurrentEpoch}, nil
}

func (e *Epochs) write(dir string) error {
	for name, epoch := range map[string]wire.Epoch{apache.AcceptedEpochFile: e.Accepted, apache.CurrentEpochFile: e.Current} {
		if err := WriteNew(filepath.Join(dir, name), func(w io.Writer) error { _, err := fmt.Fprintf(w, "%d", epoch); return err }); err != nil {
			return err
		}
	}
	return nil
}
