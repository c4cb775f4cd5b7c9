package replica

import (
	"time"

	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// idleAfter is how long the log must rest before it gets a marker.
const idleAfter = 200 * time.Millisecond

// flusher decides when the log is flushed. One flush runs at a time.
type flusher struct {
	durable wire.Zxid
	flush   Flush
	running bool
	void    bool // the log was cut or replaced under the running flush

	waiting      int // transactions that no flush has begun to cover
	waitingSince time.Time
	appendedAt   time.Time

	marked      bool // the log ends in a marker, with markedPoint as its commit point
	markedPoint wire.Zxid
	markWaiting bool
	maintaining bool
}

func (f *flusher) appended(now time.Time, txns int) {
	if f.waiting == 0 {
		f.waitingSince = now
	}
	f.waiting, f.appendedAt, f.marked = f.waiting+txns, now, false
}

func (f *flusher) reset(last wire.Zxid) {
	f.durable, f.void, f.waiting, f.marked = last, f.running, 0, false
}

// Flush is one flush of the log, between BeginFlush and EndFlush.
type Flush struct {
	log     *txnlog.Log
	now     func() time.Time
	durable wire.Zxid
	took    time.Duration
	err     error
}

// Run waits for the disk. Call it outside the core lock.
func (f *Flush) Run() {
	began := f.now()
	f.durable, f.err = f.log.Sync()
	f.took = f.now().Sub(began)
}

// FlushDue reports whether a flush is waiting to begin, and how long the flush
// delay still holds it back.
func (c *Core) FlushDue() (wait time.Duration, due bool) {
	f := &c.flusher
	if f.running || c.err != nil || f.waiting == 0 && !f.markWaiting {
		return 0, false
	}
	if c.options.FlushDelay > 0 && c.serving && 0 < f.waiting && f.waiting < c.options.MaxBatch {
		wait = max(0, c.options.FlushDelay-c.env.Now().Sub(f.waitingSince))
	}
	return wait, true
}

// BeginFlush returns the flush that is due now, or nil.
func (c *Core) BeginFlush() *Flush {
	if wait, due := c.FlushDue(); !due || wait > 0 {
		return nil
	}
	f := &c.flusher
	f.running, f.void, f.waiting, f.markWaiting = true, false, 0, false
	f.flush = Flush{log: c.log, now: c.env.Now}
	return &f.flush
}

// EndFlush takes the result of the flush that has run.
func (c *Core) EndFlush() {
	f := &c.flusher
	f.running = false
	if f.flush.err != nil && f.flush.log == c.log {
		c.fail("flush the log", f.flush.err)
	}
	if f.void || c.err != nil {
		return
	}
	f.durable = max(f.durable, f.flush.durable)
	c.node.Flushed(f.durable)

	c.counters.Flushes++
	if hook := c.options.Hooks.Flushed; hook != nil {
		hook(f.flush.took)
	}
	if f.flush.took > c.options.SlowFlush {
		c.counters.SlowFlushes++
		c.logger.Warn("flushing the log was slow, and writes waited for it; check the disk", "took", f.flush.took)
	}
	c.maintainLog()
}

// maintainLog has the next segment allocated before a write needs it.
func (c *Core) maintainLog() {
	if c.flusher.maintaining || !c.log.NeedsMaintenance() {
		return
	}
	c.flusher.maintaining = true
	log := c.log
	c.startJob(log.Maintain, func(err error) {
		c.flusher.maintaining = false
		if err != nil && log == c.log {
			c.fail("prepare the next log segment", err)
		}
	})
}

// markIfIdle records how far a resting log is flushed and committed. Damage to
// its last batches can then be told from a torn write.
func (c *Core) markIfIdle(now time.Time) {
	f, committed := &c.flusher, c.node.Committed()
	if f.running || f.durable < c.last || now.Sub(f.appendedAt) < idleAfter || f.marked && f.markedPoint == committed {
		return
	}
	if err := c.log.Mark(committed); err != nil {
		c.fail("append to the log", err)
		return
	}
	f.marked, f.markedPoint, f.markWaiting = true, committed, true
}
