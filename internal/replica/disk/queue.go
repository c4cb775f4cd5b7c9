package disk

import (
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// idleAfter is how long the log must rest before it gets a marker.
const idleAfter = 200 * time.Millisecond

// change is one step of a Write: a batch to append, unless it has a function.
type change struct {
	batch     zab.Batch
	committed wire.Zxid

	doing   string // for an error
	run     func(*store.Store) error
	flushes bool   // what run did is not durable until the log is flushed
	done    func() // under the owner's lock; may be nil
}

// writer queues the changes. One Write runs at a time, and takes all that wait.
type writer struct {
	queued              []change
	held                int // of queued, at its end: the first of them has no room on the disk
	heldSince, warnedAt time.Time
	urgent              bool // something is queued that no flush delay may hold back
	txns                int  // in queued
	since               time.Time
	write               Write
	running             bool
	void                bool // the log is cut or replaced after the running Write

	appendedAt  time.Time
	marked      bool // the log ends in a marker, with markedPoint as its commit point
	markedPoint wire.Zxid
	marking     chore
	maintaining bool
}

func (w *writer) admitted() []change { return w.queued[:len(w.queued)-w.held] }

func (l *Log) queue(c change) {
	l.writer.urgent = true
	l.enqueue(c)
}

// Append adds a batch, and records that everything through committed is committed.
func (l *Log) Append(b zab.Batch, committed wire.Zxid) {
	l.CancelFetch()
	w := &l.writer
	w.appendedAt, w.marked = l.options.Now(), false
	if w.txns == 0 {
		w.since = w.appendedAt
	}
	w.txns += count(b)
	l.space.appended += costOf(b)
	l.enqueue(change{batch: b, committed: committed})
	l.counters.Appended += uint64(count(b))
	l.tail.push(b)
	l.last = b.Last
}

// RaiseLevel must precede the Append of anything of that level.
func (l *Log) RaiseLevel(level wire.FeatureLevel) {
	l.level = level
	l.queue(change{doing: "store the feature level", run: func(s *store.Store) error { return s.RaiseLevel(level) }})
}

// BeginSave makes the state durable.
func (l *Log) BeginSave(state zab.State, done func()) {
	files := l.files
	l.queue(change{
		doing: "store the epoch",
		run:   func(s *store.Store) error { return s.SetState(encodeState(state, files, s.State())) },
		done: func() {
			l.state = state
			done()
		},
	})
}

// BeginTruncate durably cuts the log back to the end of a batch that is not yet applied.
func (l *Log) BeginTruncate(last wire.Zxid, done func()) {
	l.options.Logger.Info("cutting off transactions that were never committed", "after", last, "through", l.last)
	l.CancelFetch()
	l.tail.remove(l.tail.indexAfter(last), len(l.tail.batches))
	l.last, l.durable = last, min(l.durable, last)
	l.writer.void, l.writer.marked = true, false
	l.queue(change{doing: "truncate the log", run: func(s *store.Store) error { return s.Log().TruncateAfter(last) }, done: func() {
		l.space.forgetAllocated()
		done()
	}})
}

// markIfIdle records how far a resting log is flushed and committed. Damage to
// its last batches can then be told from a torn write.
func (l *Log) markIfIdle(now time.Time, committed wire.Zxid) {
	w := &l.writer
	resting := !w.running && len(w.queued) == 0 && now.Sub(w.appendedAt) >= idleAfter
	upToDate := w.marked && w.markedPoint == committed
	if resting && !upToDate {
		w.marking.began = now
		l.mark(committed)
	}
}

func (l *Log) mark(committed wire.Zxid) {
	l.writer.marked, l.writer.markedPoint = true, committed
	l.queue(change{doing: "append to the log", run: func(s *store.Store) error { return s.Log().Mark(committed) }, flushes: true, done: l.writer.marking.end})
}
