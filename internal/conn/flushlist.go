package conn

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// smallAudience is how many watchers of one change the applier tells itself.
	// That saves a lock's next holder a hand-off between goroutines.
	smallAudience = 16
	// longestRest bounds what a steady flow of broadcasts adds to their delay.
	longestRest = 20 * time.Millisecond
)

// flushList holds outboxes that the applier has added to.
type flushList struct {
	mu             sync.Mutex
	outboxes, idle []*outbox
}

// unflushed keeps events for a large audience apart, so that nobody else waits
// while hundreds of watchers are told.
type unflushed struct {
	prompt, broadcast flushList
	broadcasting      atomic.Bool
}

// Flush writes what the applier has queued.
func (h *Hub) Flush() {
	u := &h.unflushed
	u.prompt.flush(runtime.GOMAXPROCS(0))
	if u.beginBroadcasting() {
		h.background(u.broadcastAll)
	}
}

func (u *unflushed) beginBroadcasting() bool {
	return !u.broadcasting.Load() && u.broadcast.len() > 0 && u.broadcasting.CompareAndSwap(false, true)
}

// broadcastAll goes round the watchers until none has more. A single change may
// use every core. A steady flow gets half of them for a third of the time, and
// loses no throughput by that, since each write then carries more events.
func (u *unflushed) broadcastAll() {
	for cores := runtime.GOMAXPROCS(0); ; cores = halfTheCores() {
		began := time.Now()
		u.broadcast.flush(cores)
		if u.broadcasting.Store(false); !u.beginBroadcasting() {
			return
		}
		time.Sleep(min(2*time.Since(began), longestRest))
	}
}

func halfTheCores() int { return max(1, runtime.GOMAXPROCS(0)/2) }

func (l *flushList) add(o *outbox) {
	l.mu.Lock()
	l.outboxes = append(l.outboxes, o)
	l.mu.Unlock()
}

func (l *flushList) len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.outboxes)
}

func (l *flushList) flush(cores int) {
	l.mu.Lock()
	taken := l.outboxes
	if len(taken) == 0 {
		l.mu.Unlock()
		return
	}
	l.outboxes, l.idle = l.idle, nil
	l.mu.Unlock()

	flushAll(taken, cores)

	clear(taken)
	l.mu.Lock()
	l.idle = taken[:0]
	l.mu.Unlock()
}

// flushAll spreads many outboxes over the cores, since each socket costs a system call.
func flushAll(outboxes []*outbox, cores int) {
	const leastPerCore = 256
	if cores == 1 || len(outboxes) < 2*leastPerCore {
		flushEach(outboxes)
		return
	}
	var flushing sync.WaitGroup
	for share := range slices.Chunk(outboxes, max(leastPerCore, len(outboxes)/cores+1)) {
		flushing.Go(func() { flushEach(share) })
	}
	flushing.Wait()
}

func flushEach(outboxes []*outbox) {
	for _, o := range outboxes {
		o.flush()
	}
}
