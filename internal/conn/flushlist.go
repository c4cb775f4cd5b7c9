package conn

import (
	"runtime"
	"slices"
	"sync"
)

// flushList holds the outboxes that the applier has added to.
type flushList struct {
	mu             sync.Mutex
	outboxes, idle []*outbox
}

func (l *flushList) add(o *outbox) {
	l.mu.Lock()
	l.outboxes = append(l.outboxes, o)
	l.mu.Unlock()
}

// flushAll spreads a wide fan-out over the cores, since each socket costs a system call.
func flushAll(outboxes []*outbox) {
	const leastPerCore = 256
	if len(outboxes) < 2*leastPerCore {
		flushEach(outboxes)
		return
	}
	var flushing sync.WaitGroup
	for share := range slices.Chunk(outboxes, max(leastPerCore, len(outboxes)/runtime.GOMAXPROCS(0)+1)) {
		flushing.Go(func() { flushEach(share) })
	}
	flushing.Wait()
}

func flushEach(outboxes []*outbox) {
	for _, o := range outboxes {
		o.flush()
	}
}

func (l *flushList) flush() {
	l.mu.Lock()
	taken := l.outboxes
	if len(taken) == 0 {
		l.mu.Unlock()
		return
	}
	l.outboxes, l.idle = l.idle, nil
	l.mu.Unlock()

	flushAll(taken)

	clear(taken)
	l.mu.Lock()
	l.idle = taken[:0]
	l.mu.Unlock()
}
