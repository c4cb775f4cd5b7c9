package migrate

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/zabra/zabra/internal/era"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// EpochRaise is how far a restore moves the epoch on. The servers may have gone
// through many elections since the backup, and turn away a client that has
// seen a later zxid than theirs.
const EpochRaise = era.Length

// ErrZooKeeperData reports ZooKeeper's files where a restore would override them.
var ErrZooKeeperData = errors.New("there is ZooKeeper data already")

// RestoredZxid is where a restored tree's history goes on from. An epoch of 0
// raises the tree's own by EpochRaise.
func RestoredZxid(t *tree.Tree, epoch wire.Epoch) (wire.Zxid, error) {
	own := t.Applied().Epoch()
	if epoch == 0 {
		epoch = own + EpochRaise
	}
	if epoch <= own || epoch >= math.MaxInt32 {
		return 0, fmt.Errorf("epoch %d is not above the data's own, %d, and below %d", epoch, own, math.MaxInt32)
	}
	return wire.NewZxid(epoch, 0), nil
}

// Restore makes a closed store from a tree, for a standalone server or a member
// of a new ensemble. Unless replace is set, existing data gives store.ErrExists
// or ErrZooKeeperData.
func Restore(ctx context.Context, o store.Options, t *tree.Tree, zxid wire.Zxid, replace bool) error {
	state, err := restoredState(o, replace)
	if err != nil {
		return err
	}
	seed := RestoredSeed(t, zxid)
	seed.State.Provenance, seed.Replace = state.Provenance, replace
	return store.Create(ctx, o, seed)
}

// RestoredSeed makes a tree the start of a new ensemble.
func RestoredSeed(t *tree.Tree, zxid wire.Zxid) store.Seed {
	ForgetMembership(t)
	// All who restore the same data at the same zxid get the same id. Without one, members
	// with the old data would take them for having lost theirs, and overwrite them.
	return store.Seed{Tree: t, Zxid: zxid, State: store.State{Ensemble: (t.Digest()^uint64(zxid))<<1 | 1}}
}

// restoredState records that the restore overrides any ZooKeeper files beside it.
func restoredState(o store.Options, replace bool) (store.State, error) {
	dir, err := apache.List(o.DataDir, o.LogDir)
	if err != nil || dir.Empty() {
		return store.State{}, err
	}
	if !replace {
		return store.State{}, fmt.Errorf("%w in %s", ErrZooKeeperData, dir.Path())
	}
	last, err := dir.LastWrite()
	return store.State{Provenance: provenance(last)}, err
}
