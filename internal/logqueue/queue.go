package logqueue

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	maxWait   = 50 * time.Millisecond
	maxQueued = 4096
)

// entry is a record on its way to a handler.
type entry struct {
	ctx     context.Context
	handler slog.Handler
	record  slog.Record
	written chan error // nil if nobody waits

	droppedAfter int // records lost between this one and the next; under queue.mu
}

func (e *entry) write() error { return e.handler.Handle(e.ctx, e.record) }

type queue struct {
	warnings slog.Handler
	writer   sync.WaitGroup

	mu      sync.Mutex // never held during a write
	changed sync.Cond  // wakes the writer
	entries []*entry   // the first may be being written
	// stuck is set when a caller gives up, until the writer has caught up. A
	// writer that is merely busy is waited for, or concurrent lines would be late.
	stuck  bool
	closed bool // takes no more, or busy callers could keep Close waiting for ever
}

func startQueue(warnings slog.Handler) *queue {
	q := &queue{warnings: warnings}
	q.changed.L = &q.mu
	q.writer.Go(q.writeAll)
	return q
}

func (q *queue) submit(e *entry) error {
	q.mu.Lock()
	switch {
	case q.closed:
		q.mu.Unlock()
		return e.write()
	case len(q.entries) == maxQueued:
		q.entries[maxQueued-1].droppedAfter++
	default:
		if !q.stuck {
			e.written = make(chan error, 1)
		}
		q.entries = append(q.entries, e)
		q.changed.Signal()
	}
	q.mu.Unlock()
	if e.written == nil {
		return nil
	}
	return q.await(e)
}

func (q *queue) await(e *entry) error {
	select {
	case err := <-e.written:
		return err
	case <-time.After(maxWait):
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	select {
	case err := <-e.written: // just in time, and the writer may be idle already
		return err
	default:
		q.stuck = true
		return nil
	}
}

func (q *queue) writeAll() {
	for e := q.oldest(); e != nil; e = q.oldest() {
		err := e.write()
		if dropped := q.retire(e, err); dropped > 0 {
			q.warn(dropped)
		}
	}
}

// oldest waits for an entry. It returns nil when a closed queue is empty.
func (q *queue) oldest() *entry {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.entries) == 0 {
		if q.closed {
			return nil
		}
		q.changed.Wait()
	}
	return q.entries[0]
}

// retire removes the oldest entry, and returns how many were dropped after it.
func (q *queue) retire(e *entry, result error) (dropped int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.entries[0] = nil
	q.entries = q.entries[1:]
	if len(q.entries) == 0 {
		q.stuck = false
	}
	if e.written != nil {
		e.written <- result
	}
	return e.droppedAfter
}

func (q *queue) warn(dropped int) {
	if ctx := context.Background(); q.warnings.Enabled(ctx, slog.LevelWarn) {
		record := slog.NewRecord(time.Now(), slog.LevelWarn, "dropped log lines while the log could not be written", 0)
		record.AddAttrs(slog.Int("count", dropped))
		_ = q.warnings.Handle(ctx, record) // there is nowhere left to report it
	}
}

func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.changed.Signal()
	q.mu.Unlock()
	q.writer.Wait()
}
