package lease

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/wire"
)

// Table gathers the leases whose sessions have shown life. Its lock is the innermost.
type Table struct {
	// Now reads a monotonic clock.
	Now func() time.Duration

	urgent    atomic.Bool
	mu        sync.Mutex
	lively    []*Lease // for the next Collect
	waitedFor []*Lease // for the next CollectUrgent
}

// NewTable returns a table on the real clock.
func NewTable() *Table {
	started := time.Now()
	return &Table{Now: func() time.Duration { return time.Since(started) }}
}

func (t *Table) list(l *Lease) {
	if !l.listed.Swap(true) {
		t.lively = append(t.lively, l)
	}
}

// Urgent reports whether a reply waits for CollectUrgent.
func (t *Table) Urgent() bool { return t.urgent.Load() }

// Idle reports whether a report would be empty.
func (t *Table) Idle() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.lively) == 0
}

// Tidy forgets the leases that have ended. Call it while no reports are collected.
func (t *Table) Tidy() {
	t.mu.Lock()
	defer t.mu.Unlock()
	ended := func(l *Lease) bool { return !l.inForce.Load() }
	t.lively, t.waitedFor = slices.DeleteFunc(t.lively, ended), slices.DeleteFunc(t.waitedFor, ended)
}

// Report is the sessions that had shown life by one moment. Settle it with Confirm or Retry.
type Report struct {
	table     *Table
	collected time.Duration
	leases    []*Lease
}

// Collect takes the next regular report. Send it afterwards: leases count from this call.
func (t *Table) Collect() Report {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := Report{table: t, collected: t.Now(), leases: t.lively}
	t.lively = nil
	for _, l := range r.leases {
		l.listed.Store(false)
		if l.inForce.Load() && l.holder.Silenced() {
			t.list(l)
		}
	}
	return r
}

// CollectUrgent takes a report of only the sessions whose replies wait. They are
// in the next regular one too, whose later lease then covers the next ping of
// an idle client. So few pings need a report of their own.
func (t *Table) CollectUrgent() Report {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := Report{table: t, collected: t.Now(), leases: t.waitedFor}
	t.waitedFor = nil
	t.urgent.Store(false)
	for _, l := range r.leases {
		t.list(l)
	}
	return r
}

// Sessions lists the sessions of the report.
func (r Report) Sessions() []wire.SessionID {
	ids := make([]wire.SessionID, len(r.leases))
	for i, l := range r.leases {
		ids[i] = l.session
	}
	return ids
}

// Confirm renews the leases, except those of sessions that the leader does not
// know or has given up. It reports whether any holder was told.
func (r Report) Confirm(refused []wire.SessionID) (told bool) {
	slices.Sort(refused)
	var waiting []Holder
	r.table.mu.Lock()
	for _, l := range r.leases {
		if _, isRefused := slices.BinarySearch(refused, l.session); isRefused {
			if l.hurried && l.inForce.Load() { // The leader may only be late in opening it.
				r.table.list(l)
			}
			continue
		}
		l.until.Store(max(l.until.Load(), int64(r.collected+l.term)))
		if l.waiting {
			waiting = append(waiting, l.holder)
		}
		l.waiting, l.hurried = false, false
	}
	r.table.mu.Unlock()
	for _, holder := range waiting {
		holder.Renewed()
	}
	return len(waiting) > 0
}

// Retry puts the sessions of a report that may have been lost in the next one.
func (r Report) Retry() {
	r.table.mu.Lock()
	defer r.table.mu.Unlock()
	for _, l := range r.leases {
		r.table.list(l)
	}
}
