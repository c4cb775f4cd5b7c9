package disk

import (
	"errors"
	"syscall"
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// Write is the changes that were queued at one moment, and one flush for them all.
type Write struct {
	store *store.Store
	now   func() time.Time
	steps []change
	taken int // of steps
	txns  int

	needsFlush, flushed bool
	durable             wire.Zxid
	took                time.Duration
	needsMaintenance    bool
	doing               string
	err                 error
}

// Run waits for the disk. Call it outside the owner's lock.
func (w *Write) Run() {
	for !w.Step() {
	}
}

// Step is Run one change at a time.
func (w *Write) Step() (done bool) {
	if w.taken == len(w.steps) {
		w.flush()
		return true
	}
	c := &w.steps[w.taken]
	w.taken++
	if c.run == nil {
		w.doing, w.err, w.needsFlush = "append to the log", w.store.Log().Append(txnlog.Batch(c.batch), c.committed), true
	} else {
		w.doing, w.err, w.needsFlush = c.doing, c.run(w.store), w.needsFlush || c.flushes
	}
	return w.err != nil
}

func (w *Write) flush() {
	if !w.needsFlush {
		return
	}
	log, began := w.store.Log(), w.now()
	w.durable, w.err = log.Sync()
	w.doing, w.flushed, w.took = "flush the log", true, w.now().Sub(began)
	w.needsMaintenance = log.NeedsMaintenance()
}

// WriteDue reports whether a Write is waiting to begin and, if the flush delay
// may be used, how long that still holds it back.
func (l *Log) WriteDue(mayDelay bool) (wait time.Duration, due bool) {
	w, o := &l.writer, &l.options
	if w.running || len(w.queued) == w.held {
		return 0, false
	}
	if mayDelay && o.FlushDelay > 0 && !w.urgent && w.txns < o.MaxBatch {
		wait = max(0, o.FlushDelay-o.Now().Sub(w.since))
	}
	return wait, true
}

// BeginWrite returns the Write that is due.
func (l *Log) BeginWrite() *Write {
	w := &l.writer
	steps := w.admitted()
	held := append(w.write.steps[:0], w.queued[len(steps):]...)
	clear(w.queued[len(steps):])
	w.write = Write{store: l.store, now: l.options.Now, steps: steps, txns: w.txns}
	// What voids a flush may be among the changes that are held.
	w.queued, w.urgent, w.txns, w.running, w.void = held, w.urgent && w.held > 0, 0, true, w.void && w.held > 0
	return &w.write
}

// EndWrite takes the result of the Write that has run.
func (l *Log) EndWrite() {
	w := &l.writer.write
	l.writer.running = false
	defer clear(w.steps) // They would keep their batches alive.
	if w.err != nil {
		l.owner.Failed(w.doing, w.err)
		return
	}
	for i := range w.steps {
		if c := &w.steps[i]; c.run == nil {
			l.space.noteWritten(costOf(c.batch))
		} else if c.done != nil {
			c.done()
		}
	}
	if w.flushed && !l.writer.void {
		l.noteFlush(w)
	}
}

func (l *Log) noteFlush(w *Write) {
	l.durable = w.durable
	l.owner.Flushed(l.durable)

	l.counters.Flushes++
	if w.txns > 0 {
		l.counters.TxnsPerFlush.Add(int64(w.txns))
	}
	if hook := l.options.Flushed; hook != nil {
		hook(w.took)
	}
	if w.took > l.options.SlowFlush {
		l.counters.SlowFlushes++
		l.options.Logger.Warn("flushing the log was slow, and writes waited for it; check the disk", "took", w.took)
	}
	if w.needsMaintenance {
		l.maintain()
	}
}

// maintain has the next segment allocated before a write needs it.
func (l *Log) maintain() {
	if l.writer.maintaining {
		return
	}
	l.writer.maintaining = true
	log := l.store.Log()
	l.StartJob(log.Maintain, func(err error) {
		l.writer.maintaining = false
		if errors.Is(err, syscall.ENOSPC) { // Another program has taken the room.
			l.space.allowance.free, l.space.due = 0, true
		} else if err != nil && l.isCurrent(log) {
			l.owner.Failed("prepare the next log segment", err)
		}
	})
}

// isCurrent reports whether a log is neither replaced nor about to be.
func (l *Log) isCurrent(log *txnlog.Log) bool { return log == l.store.Log() && !l.replacing }
