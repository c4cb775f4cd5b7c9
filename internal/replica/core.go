package replica

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/zabra/zabra/internal/replica/disk"
	"github.com/zabra/zabra/internal/replica/leader"
	"github.com/zabra/zabra/internal/replica/machine"
	"github.com/zabra/zabra/internal/replica/membership"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/seat"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// TickInterval is how often a Core wants Tick.
const TickInterval = 50 * time.Millisecond

// batchBytes is the size at which a batch takes no more. It also bounds what
// one step prepares or applies, and so how long the core lock is held.
const batchBytes = 64 << 10

// ErrClosed reports the use of a member that has been closed.
var ErrClosed = errors.New("the server has stopped")

// Env is the world around a Core.
type Env struct {
	Links Links // nil for a standalone server
	Now   func() time.Time
	Seed  uint64 // random, and different at each start

	// Tests shrink these, to reach the edges sooner. Zero is the default.
	BatchBytes     int
	EpochLength    uint32
	SmallTreeNodes int
	// Witness, if set, is shown each batch on its way into the log.
	Witness func(previous wire.Zxid, b zab.Batch)
}

// Core is a member without its goroutines. Submit and Sync may be called at any
// time. The other methods, and those of its Log, must not overlap: that is the core lock.
//
// After any call, call Step until it has no more to do, and run the work that the Log has queued.
type Core struct {
	options Options
	env     Env
	logger  *slog.Logger
	err     error // once set, nothing more is sent, written or applied

	log     *disk.Log
	machine *machine.Machine
	leader  *leader.Leader // nil unless it leads, and is in step
	node    *zab.Node
	// seat takes the place of node until the cut-over. herald is the same, and outlasts that.
	seat, herald *seat.Seat

	peers     peers
	members   membership.Tracker
	digests   machine.Digests
	forwarder forwarder
	rounds    rounds
	reports   reports
	standing  standing
	elections elections
	reminders reminders
	shortage  shortage

	proposals      leader.Counters
	catchUps       CatchUps
	learnedCommits uint64
	startup        Startup
	comparedAt     time.Time
	away           absences
	told           toldMembers
	congestion     disk.Wait // while the clients hold up applying
	appended       tree.Txn  // scratch
	output         bool      // the clients have something to flush
}

// Outcome is what a Step leaves to its caller.
type Outcome struct {
	More   bool // Step again
	Output bool // call Clients.Flush
}

// Step does a bounded amount of the work that is waiting.
func (c *Core) Step() Outcome {
	if c.err != nil {
		c.forwarder.collect()
		c.forwarder.discard()
		return Outcome{}
	}
	if c.seat != nil {
		return c.stepSeated()
	}
	c.forward()
	c.reportUrgently()
	if c.leader != nil {
		c.leader.Propose()
	}
	c.node.Advance()
	if c.leader != nil && c.leader.EditIsReady() {
		// A new voter has just come into step, and should have its vote as it begins to serve.
		c.leader.Propose()
		c.node.Advance()
	}
	c.rounds.finish()
	c.apply()
	c.machine.Notify()
	c.comeIntoStep()
	if c.standing.lag.reach(c.machine.Applied()) {
		c.updateServing()
	}
	c.log.Release()
	c.log.ConsiderSnapshot(c.machine.Tree())
	c.log.ConsiderSurvey(c.machine.Tree())

	more := c.canApply() || c.leader != nil && c.leader.CanPropose() || c.canForward() || c.rounds.begun || c.canHurry()
	outcome := Outcome{More: more && c.err == nil, Output: c.output}
	c.output = false
	return outcome
}

func (c *Core) canApply() bool {
	applied := c.machine.Applied()
	return applied < c.committed() && !c.congestion.Waiting() && c.err == nil && !c.machine.Unloaded() && c.log.MayApplyAfter(applied)
}

func (c *Core) apply() {
	for bytes := 0; bytes < c.env.BatchBytes && c.clientsKeepUp() && c.canApply(); {
		b := c.log.After(c.machine.Applied())
		if err := c.machine.Apply(txnlog.Batch(b)); err != nil {
			c.fail("apply a batch", err)
			return
		}
		if err := c.machine.TakeMisfit(); err != nil {
			c.misfit(err)
		}
		bytes, c.output = bytes+len(b.Payload), true
		c.log.Applied(b)
		c.countApplied(b)
		if c.leader != nil {
			c.leader.Applied(b.Last)
		}
		if c.members.Applied(b.Last) {
			c.membersChanged()
		}
		c.digests.Share()
	}
	c.forwarder.settle(c.machine.Applied())
}

// misfit takes a transaction that was passed over. If this member prepared it
// against this very tree, nothing that it has prepared since can be trusted.
func (c *Core) misfit(err error) {
	if c.leader != nil || !c.options.Store.SkipMisfits {
		c.fail("apply a batch", fmt.Errorf("%w; %s", err, store.BadTxnRemedy))
		return
	}
	c.logger.Error("passing over a transaction; this server serves nobody until a quorum shows whose tree is right", "error", err)
	c.updateServing()
}

// clientsKeepUp takes congestion for a disk at work, so that a hung audit log ends the member's role too.
func (c *Core) clientsKeepUp() bool {
	congested := c.options.Clients.Congested()
	c.congestion.Set(congested, c.node)
	return !congested
}

// Tick does what depends on the time.
func (c *Core) Tick() {
	if c.err != nil {
		return
	}
	if c.herald != nil {
		c.tickSeat()
	}
	now, wasStalled := c.env.Now(), c.node.DiskStalled()
	c.node.Tick(now)
	if c.node.DiskStalled() && !wasStalled {
		c.options.Clients.Dismiss()
	}
	c.log.Tick(c.committed())
	c.reportRegularly(now)
	c.updateServing()
	if !c.standing.serving {
		c.elections.logWaiting(now, c.standing.since, func() string { return c.waiting(c.protocolStatus()) })
	}
	c.remind(now)
	c.watchMemory(now)
	if c.leader != nil {
		c.leader.Tick()
		c.compareTrees(now)
		c.log.ReleaseSenders(c.node.Serves)
	}
}

// Log returns the part whose work the caller runs. After Err it must run no more.
func (c *Core) Log() *disk.Log { return c.log }

// WriteDue reports whether a write to the disk is waiting to begin, and how long the flush delay still holds it back.
func (c *Core) WriteDue() (wait time.Duration, due bool) {
	if c.err != nil {
		return 0, false
	}
	return c.log.WriteDue(c.standing.inStep)
}

// Retire prepares for Stop: a leader hands over, and then stops Leading.
func (c *Core) Retire() {
	if c.seat != nil {
		c.seat.Retire()
	}
	c.node.Retire()
}

// Err returns what stopped the member, if anything has.
func (c *Core) Err() error { return c.err }

// Stop ends the member, once none of the Log's work is running. Call the result
// outside the core lock, to release the data directories.
func (c *Core) Stop() (release func() error) {
	healthy := c.err == nil
	c.err = cmp.Or(c.err, ErrClosed)
	return c.log.Stop(c.committed(), healthy)
}

// fail stops the member for good. After a storage error, memory may hold what
// the disk does not, so only a restart can tell what is safe to say.
func (c *Core) fail(doing string, err error) {
	if c.err != nil {
		return
	}
	c.err = fmt.Errorf("cannot %s: %w", doing, err)
	c.logger.Error("this server stops, and acknowledges nothing more", "error", c.err)
	c.loseLeader()
	c.peers.leave(c.err)
}
