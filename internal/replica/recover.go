package replica

import (
	"errors"
	"fmt"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

func (c *Core) recover() error {
	recovered, err := c.openStore()
	if err != nil {
		return err
	}
	if c.state, err = decodeState(c.store.State()); err != nil {
		return err
	}
	if c.state.Repairing && c.standalone() && !c.options.ForceVote {
		return errors.New("this data directory lost its history, and only its ensemble can repair it")
	}
	if c.standalone() && len(c.state.Roster) > 1 {
		// Its history forks here. Under the old id, its higher epoch would win an
		// election and erase what the others had acknowledged meanwhile.
		c.logger.Warn("this data belonged to an ensemble; served standalone, it can never rejoin those members", "members", c.state.Roster)
		c.state.Ensemble = c.random.Uint64() | 1
	}
	if err := c.install(recovered); err != nil {
		return err
	}
	c.node = zab.New(zab.Config{
		ID: c.options.ID, State: c.state, Last: c.last, Committed: c.applied, Memberships: c.memberships(),
		Seed: c.random.Uint64(), ForceVote: c.options.ForceVote, EpochLength: c.env.EpochLength,
		InitTimeout: c.options.InitTimeout, SyncTimeout: c.options.SyncTimeout,
	}, (*host)(c), c.env.Now())
	if c.env.Links != nil {
		c.env.Links.SetEnsemble(foundedEnsemble(c.state))
	}
	if c.options.ForceVote {
		c.logger.Warn("this server is told to vote even if it has lost data, which can lose acknowledged writes; turn that off once there is a leader")
	}
	c.logger.Info("recovered", "zxid", c.applied, "last", c.last, "snapshot", recovered.Snapshot, "replayed", recovered.Replayed)
	return nil
}

// openStore gives up damaged data if the other voters can do without this one,
// and so can repair it.
func (c *Core) openStore() (recovered *store.Recovered, err error) {
	c.store, recovered, err = store.Open(c.options.Store)
	others := func(id wire.ServerID) bool { return id != c.options.ID }
	if !store.IsCorruption(err) || c.options.ForceVote || !c.voters(c.options.Members).IsQuorum(others) {
		return recovered, err
	}
	c.logger.Error("the data is damaged; this server will copy the leader's, and has no vote until then", "error", err)
	if err := store.Discard(c.options.Store); err != nil {
		return nil, err
	}
	c.store, recovered, err = store.Open(c.options.Store)
	return recovered, err
}

// install makes a recovered or fetched history the current one.
func (c *Core) install(recovered *store.Recovered) error {
	c.log, c.tree = c.store.Log(), recovered.Tree
	c.last, c.applied = c.log.Last(), c.tree.Applied()
	c.flusher.reset(c.last)
	c.unapplied = batchQueue{}
	c.digests = digests{}
	c.transfers.damagedBelow = 0
	c.snapshots.txns, c.snapshots.bytes = recovered.Replayed, recovered.ReplayedBytes
	c.planSnapshot()
	if err := c.loadMembers(); err != nil {
		return err
	}
	for _, b := range recovered.Tail {
		c.unapplied.push(queuedBatch{Batch: zab.Batch(b)})
		if _, err := c.noteChange(zab.Batch(b)); err != nil {
			return fmt.Errorf("the batch at zxid %v: %w", b.First, err)
		}
	}
	// The connections go, since their watches have missed changes.
	c.origin.discard()
	c.tree.Observe(c.options.Clients)
	c.options.Clients.Reset(c.tree)
	return nil
}

func foundedEnsemble(s zab.State) uint64 {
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
	into.Ensemble = foundedEnsemble(s)
	into.Replica = appendIDs(wire.AppendInt64(nil, int64(s.Ensemble)), s.Roster)
	return into
}

func decodeState(stored store.State) (zab.State, error) {
	s := zab.State{
		AcceptedEpoch: stored.AcceptedEpoch, CurrentEpoch: stored.CurrentEpoch, Repairing: stored.Repairing,
		Ensemble: stored.Ensemble, Founded: stored.Ensemble != 0,
	}
	if len(stored.Replica) == 0 {
		return s, nil
	}
	d := wire.NewDecoder(stored.Replica)
	s.Ensemble, s.Roster = uint64(d.Int64()), decodeIDs[wire.ServerID](&d)
	if d.Err() != nil {
		return s, fmt.Errorf("cannot read the state record: %w", d.Err())
	}
	return s, nil
}
