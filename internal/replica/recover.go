package replica

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/replica/disk"
	"github.com/zabra/zabra/internal/replica/leader"
	"github.com/zabra/zabra/internal/replica/machine"
	"github.com/zabra/zabra/internal/replica/membership"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// NewCore recovers a member's data, and calls Clients.Reset. It waits for the disk.
func NewCore(options Options, env Env) (*Core, error) {
	options = options.withDefaults()
	env.BatchBytes = cmp.Or(env.BatchBytes, batchBytes)
	if env.Links == nil {
		env.Links = noLinks{}
	}
	random := rand.New(rand.NewPCG(env.Seed, 0))
	c := &Core{
		options: options, env: env, logger: options.Logger, proposals: leader.NewCounters(),
		peers:     peers{links: env.Links, logger: options.Logger},
		members:   membership.Tracker{ID: options.ID, File: options.Members, Reconfig: options.Reconfig, Dial: env.Links.SetMembers},
		reports:   reports{numbered: random.Uint64()}, // so that no confirmation fits a later process
		elections: elections{logger: options.Logger, standalone: len(options.Members.Members) == 0, hook: options.Hooks.Elected},
	}
	if options.Migration != nil {
		c.options.Clients = seatClients{options.Clients, c}
	}
	c.machine = machine.New(c.options.Clients, c.sessionChanged)
	c.digests = machine.Digests{ID: options.ID, Machine: c.machine, Peers: digestPeers{c}, Logger: c.logger}

	var recovered *store.Recovered
	var err error
	if c.log, recovered, err = disk.Open(c.logOptions(random), logOwner{c}); err != nil {
		return nil, err
	}
	c.startup = Startup{recovered.SnapshotTook, recovered.Replayed}
	if err := c.join(recovered, random); err != nil {
		c.log.Store().Close()
		return nil, err
	}
	return c, nil
}

func (c *Core) logOptions(random *rand.Rand) disk.Options {
	o := &c.options
	// Unless this member is a quorum by itself, others hold all that was answered.
	hasPeers := !c.members.VotersOf(o.Members).IsQuorum(func(id wire.ServerID) bool { return id == o.ID })
	o.Store.SkipMisfits = hasPeers
	return disk.Options{
		Store: o.Store, MayDiscard: hasPeers, ScrubInterval: o.ScrubInterval, SmallTreeNodes: c.env.SmallTreeNodes,
		FlushDelay: o.FlushDelay, SlowFlush: o.SlowFlush, MaxBatch: o.MaxBatch,
		SnapCount: o.SnapCount, SnapBytes: o.SnapBytes, Patience: o.InitTimeout,
		Flushed: o.Hooks.Flushed, Snapshotted: o.Hooks.Snapshotted,
		Now: c.env.Now, Random: random, Logger: c.logger,
	}
}

func (c *Core) join(recovered *store.Recovered, random *rand.Rand) error {
	o, state, now := &c.options, c.log.State(), c.env.Now()
	if state.Repairing && c.members.Standalone() && !o.ForceVote {
		return errors.New("this data directory lost its history, and only its ensemble can repair it")
	}
	if state.Repairing && c.members.Standalone() && c.log.Last() == 0 {
		return errors.New("forceVote is refused, because the tree would be empty and every write lost: run zabractl mend, or restore a backup")
	}
	if c.members.Standalone() && len(state.Roster) > 1 {
		// Its history forks here. Under the old id, its higher epoch would win an
		// election and erase what the others had acknowledged meanwhile.
		c.logger.Warn("this data belonged to an ensemble; served standalone, it can never rejoin those members", "members", state.Roster)
		state.Ensemble = random.Uint64() | 1
	}
	c.members.Recall(c.log.Files())
	if err := c.install(recovered); err != nil {
		return err
	}
	c.env.Seed = random.Uint64()
	c.startNode(state)
	if err := c.takeSeat(recovered, random); err != nil {
		return err
	}
	c.env.Links.SetEnsemble(disk.FoundedEnsemble(state))

	if o.ForceVote {
		c.logger.Warn("this server is told to vote even if it has lost data, which can lose acknowledged writes; turn that off once there is a leader")
	}
	if c.log.Level() > o.MaxLevel {
		c.logger.Warn("zabra.maxFeatureLevel comes too late: a level is never lowered", "level", c.log.Level())
	}
	c.logger.Info("recovered", "zxid", c.machine.Applied(), "last", c.log.Last(), "snapshot", recovered.Snapshot, "replayed", recovered.Replayed)
	c.reviewFile()
	c.standing.since = now
	c.standing.lag.expect(now)
	c.elections.begin(now, "this server started", c.log.Last())
	return nil
}

func (c *Core) startNode(state zab.State) {
	o := &c.options
	c.node = zab.NewAsync(zab.Config{
		ID: o.ID, State: state, Last: c.log.Last(), Fingerprint: c.log.Fingerprint(), Committed: c.machine.Applied(), Memberships: c.members.Memberships(),
		Seed: c.env.Seed, ForceVote: o.ForceVote, EpochLength: c.env.EpochLength,
		InitTimeout: o.InitTimeout, SyncTimeout: o.SyncTimeout,
	}, zabHost{c}, c.env.Now())
}

// install makes a recovered or fetched history the current one.
func (c *Core) install(recovered *store.Recovered) error {
	c.env.Links.RequireLevel(c.log.Level())
	if err := c.members.Load(recovered.Tree); err != nil {
		return err
	}
	for _, b := range recovered.Tail {
		if _, err := c.inspect(zab.Batch(b)); err != nil {
			return fmt.Errorf("the batch at zxid %v: %w", b.First, err)
		}
	}
	c.digests.Reset()
	c.forwarder.discard()
	c.machine.Reset(recovered.Tree)
	return nil
}

// inspect acts on a batch that takes effect as soon as it is appended: a change of
// the feature level, or of the voters, which it returns. Either is alone in its batch.
func (c *Core) inspect(b zab.Batch) (zab.Voters, error) {
	if b.First != b.Last || !c.members.Dynamic() && c.log.Level() == feature.Highest {
		return nil, nil
	}
	txn := &c.appended
	defer txn.Reset()
	if _, err := tree.DecodeTxn(b.Payload, b.First, txn); err != nil {
		return nil, err
	}
	if txn.Level > c.maxLevel() {
		return nil, fmt.Errorf("the ensemble goes to feature level %d, and this server announced %d", txn.Level, c.maxLevel())
	}
	if txn.Level > c.log.Level() {
		c.logger.Info("raising the feature level; earlier releases refuse this data from now on", "level", txn.Level)
		c.log.RaiseLevel(txn.Level)
		c.env.Links.RequireLevel(txn.Level)
	}
	return c.members.Appended(txn)
}

// maxLevel is the feature level that this member announces.
func (c *Core) maxLevel() wire.FeatureLevel { return max(c.options.MaxLevel, c.log.Level()) }
