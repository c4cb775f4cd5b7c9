package replica

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// TickInterval is how often a Core wants Tick.
const TickInterval = 50 * time.Millisecond

// ErrClosed reports the use of a member that has been closed.
var ErrClosed = errors.New("the server has stopped")

// Env is the world around a Core.
type Env struct {
	Links Links // nil for a standalone server
	Now   func() time.Time
	Seed  uint64 // random, and different at each start

	// Tests shrink these, to reach the edges sooner. Zero is the default.
	BatchBytes  int
	EpochLength uint32
	// Witness, if set, is shown each batch on its way into the log.
	Witness func(previous wire.Zxid, b zab.Batch)
}

// Core is a member without its goroutines. Submit and Sync may be called at any
// time. The other methods must not overlap: that is the core lock.
//
// After any call, call Step until it has no more to do, and start whatever
// BeginFlush, NextJob and NextFetch return.
type Core struct {
	inbox inbox

	options Options
	env     Env
	logger  *slog.Logger
	random  *rand.Rand
	err     error // once set, nothing more is sent, written or applied

	node    *zab.Node
	state   zab.State
	members membership
	linked  []wire.ServerID

	store         *store.Store
	log           *txnlog.Log
	tree          *tree.Tree
	last, applied wire.Zxid
	unapplied     batchQueue
	txns          [tree.PrefetchWidth]tree.Txn // scratch
	message       []byte                       // scratch
	parts         [2][]byte                    // scratch

	established bool
	leader      wire.ServerID // while established
	readyAt     wire.Zxid     // it serves once it has applied this
	serving     bool
	leading     *leadership // while it serves as leader

	origin     origin
	deliveries []delivery // at the leader, in order of arrival
	syncs      syncs
	flusher    flusher
	snapshots  snapshots
	transfers  transfers
	digests    digests
	jobs       []*Job
	activity   activity
	journal
	counters Counters
	output   bool // the clients have something to flush
}

// NewCore recovers a member's data, and calls Clients.Reset.
func NewCore(options Options, env Env) (*Core, error) {
	options = options.withDefaults()
	env.BatchBytes = cmp.Or(env.BatchBytes, batchBytes)
	c := &Core{
		options: options, env: env, logger: options.Logger, random: rand.New(rand.NewPCG(env.Seed, 0)),
		transfers: transfers{readers: map[wire.ServerID]*logReader{}, senders: map[wire.ServerID]*Sender{}},
		counters:  Counters{LastProposalSize: -1, MinProposalSize: -1, MaxProposalSize: -1},
	}
	if err := c.recover(); err != nil {
		if c.store != nil {
			c.store.Close()
		}
		return nil, err
	}
	c.since = env.Now()
	c.beginElection("this server started")
	return c, nil
}

// Outcome is what a Step leaves to its caller.
type Outcome struct {
	More   bool // Step again
	Output bool // call Clients.Flush
}

// Step does a bounded amount of the work that is waiting.
func (c *Core) Step() Outcome {
	if c.err != nil {
		c.inbox.take(nil)
		return Outcome{}
	}
	c.collect()
	c.forward()
	c.propose()
	c.node.Advance()
	c.apply()
	c.beginServing()
	c.answerSyncs()
	c.considerSnapshot()

	more := c.canApply() || c.canPropose() || c.canForward() || c.serving && c.syncs.sent < c.syncs.asked
	outcome := Outcome{More: more && c.err == nil, Output: c.output}
	c.output = false
	return outcome
}

// Tick does what depends on the time.
func (c *Core) Tick() {
	if c.err != nil {
		return
	}
	now := c.env.Now()
	c.node.Tick(now)
	c.markIfIdle(now)
	c.considerPurge()
	if !c.serving {
		c.logWaiting(now)
		return
	}
	c.noteContact(now)
	c.reportActivity(now)
	if c.leading != nil {
		c.expireSessions()
		c.reapNodes(now)
		c.askForDigests(now)
		c.releaseSenders()
	}
}

// LinkUp reports a new link to a peer.
func (c *Core) LinkUp(id wire.ServerID) {
	if c.err != nil {
		return
	}
	if at, found := slices.BinarySearch(c.linked, id); !found {
		c.linked = slices.Insert(c.linked, at, id)
	}
	c.shareMembers(id)
	c.node.LinkUp(id)
}

// LinkDown reports the end of a link.
func (c *Core) LinkDown(id wire.ServerID, cause error) {
	c.linked = slices.DeleteFunc(c.linked, func(each wire.ServerID) bool { return each == id })
	delete(c.digests.others, id)
	if c.err == nil {
		c.node.LinkDown(id, cause.Error())
	}
}

// Retire prepares for Close: a leader hands over, and then stops Leading.
func (c *Core) Retire() { c.node.Retire() }

// Err returns what stopped the member, if anything has.
func (c *Core) Err() error { return c.err }

// Store returns the member's data directories.
func (c *Core) Store() *store.Store { return c.store }

// Close releases the data directories. Flushes, jobs and transfers must have ended.
func (c *Core) Close() error {
	var err error
	if c.err == nil {
		err = c.log.Mark(c.node.Committed())
	}
	c.err = cmp.Or(c.err, ErrClosed)
	for _, job := range c.jobs {
		job.Abort()
	}
	c.jobs = nil
	c.closeSenders()
	return errors.Join(err, c.store.Close())
}

// fail stops the member for good. After a storage error, memory may hold what
// the disk does not, so only a restart can tell what is safe to say.
func (c *Core) fail(doing string, err error) {
	if c.err != nil {
		return
	}
	c.err = fmt.Errorf("cannot %s: %w", doing, err)
	c.logger.Error("this server stops, and acknowledges nothing more", "error", c.err)
	c.stopServing()
	for _, id := range c.linked {
		c.env.Links.Drop(id, c.err)
	}
}

func (c *Core) standalone() bool { return len(c.options.Members.Members) == 0 }

// beginServing waits for the tree to hold all that the epoch began with: only
// then can writes be prepared, and is it known which requests to send again.
func (c *Core) beginServing() {
	if c.serving || !c.established || c.applied < c.readyAt || c.err != nil {
		return
	}
	c.serving = true
	c.endElection()
	if c.leader == c.options.ID {
		c.beginLeading()
	}
	c.origin.rewind(c.options.Clients)
	c.syncs.rewind()
	c.reportMembers()
	c.options.Clients.Serving(true)
	c.output = true
}

func (c *Core) stopServing() {
	c.established, c.leading = false, nil
	if c.serving {
		c.serving, c.since = false, c.env.Now()
		c.options.Clients.Serving(false)
	}
}
