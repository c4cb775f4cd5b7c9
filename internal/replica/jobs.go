package replica

import (
	"errors"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// Job is slow work that runs outside the core lock, beside everything else.
type Job struct {
	// Step does a bounded part. It is called until it is done or fails.
	Step func() (done bool, err error)
	// Abort cleans up after a job that will take no more steps.
	Abort  func()
	finish func(error)
}

// NextJob returns a job to start, or nil.
func (c *Core) NextJob() *Job {
	if len(c.jobs) == 0 {
		return nil
	}
	job := c.jobs[0]
	c.jobs = c.jobs[1:]
	return job
}

// EndJob takes the result of a job's last step.
func (c *Core) EndJob(job *Job, err error) {
	if c.err == nil {
		job.finish(err)
	}
}

func (c *Core) startJob(work func() error, finish func(error)) {
	c.jobs = append(c.jobs, &Job{Step: func() (bool, error) { return true, work() }, Abort: func() {}, finish: finish})
}

// snapshots decides when to take one. One runs at a time.
type snapshots struct {
	// Applied since the last one began, and how much starts the next.
	txns, txnLimit   int
	bytes, byteLimit int64
	wanted           bool

	begun, ended int
	last         SnapshotInfo
	err          error // of the last to end

	purging     bool
	purgeWanted time.Time // since when; zero if it is not
	purgeBelow  wire.Zxid // the most that a purge could remove
}

// planSnapshot picks the limits at random, so that members do not start together.
func (c *Core) planSnapshot() {
	share := 0.5 + c.random.Float64()/2
	c.snapshots.txnLimit = max(1, int(share*float64(c.options.SnapCount)))
	c.snapshots.byteLimit = int64(share * float64(c.options.SnapBytes))
}

// RequestSnapshot has a snapshot begin soon. The result says whether it has ended, and how.
func (c *Core) RequestSnapshot() (result func() (info SnapshotInfo, ended bool, err error)) {
	s := &c.snapshots
	s.wanted = true
	number := s.begun + 1
	return func() (SnapshotInfo, bool, error) { return s.last, s.ended >= number, s.err }
}

func (c *Core) considerSnapshot() {
	s := &c.snapshots
	due := s.wanted || s.txns >= s.txnLimit || s.byteLimit > 0 && s.bytes >= s.byteLimit
	if !due || s.begun > s.ended || c.err != nil {
		return
	}
	s.begun, s.txns, s.bytes, s.wanted = s.begun+1, 0, 0, false
	c.planSnapshot()
	began := c.env.Now()
	// Begun under the lock, so that this tree cannot end up in a fetched history.
	snapshot, err := c.store.BeginSnapshot(c.tree)
	if err != nil {
		c.endSnapshot(nil, began, err)
		return
	}
	c.jobs = append(c.jobs, &Job{
		Step: snapshot.Step, Abort: snapshot.Abort,
		finish: func(err error) { c.endSnapshot(snapshot, began, err) },
	})
}

func (c *Core) endSnapshot(snapshot *store.Snapshot, began time.Time, err error) {
	s := &c.snapshots
	s.ended, s.err = s.ended+1, err
	if err != nil {
		// The log still holds everything, so there is no reason to stop.
		if !errors.Is(err, store.ErrSuperseded) {
			c.logger.Error("a snapshot failed; the log grows until one succeeds", "error", err)
		}
		return
	}
	now := c.env.Now()
	s.last = SnapshotInfo{Zxid: snapshot.Info().End, Finished: now, Took: now.Sub(began)}
	c.counters.Snapshots++
	c.logger.Info("took a snapshot", "zxid", s.last.Zxid, "bytes", snapshot.Info().Size, "took", s.last.Took)
	if hook := c.options.Hooks.Snapshotted; hook != nil {
		hook(s.last.Took)
	}
	c.wantPurge(snapshot.Info().Start)
}

func (c *Core) wantPurge(below wire.Zxid) {
	s := &c.snapshots
	if s.purgeBelow = below; s.purgeWanted.IsZero() {
		s.purgeWanted = c.env.Now()
	}
	c.considerPurge()
}

// considerPurge holds back, for a while, for a learner that still needs the old
// log. At full speed a few snapshots span less than a second, and any hiccup
// would otherwise cost a learner a snapshot and its clients their connections.
func (c *Core) considerPurge() {
	s := &c.snapshots
	if s.purgeWanted.IsZero() || s.purging {
		return
	}
	behind := func(l zab.Learner) bool { return l.Acked < s.purgeBelow }
	if c.env.Now().Sub(s.purgeWanted) < c.options.InitTimeout && slices.ContainsFunc(c.node.Status().Learners, behind) {
		return
	}
	s.purging, s.purgeWanted = true, time.Time{}
	log := c.log
	c.startJob(c.store.Purge, func(err error) {
		s.purging = false
		if err != nil && log == c.log {
			c.logger.Error("cannot remove old snapshots and log", "error", err)
		}
	})
}
