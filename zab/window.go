package zab

import (
	"time"

	"github.com/zabra/zabra/wire"
)

const (
	// A window bounds what is sent to a learner and not yet acknowledged, and so the
	// memory that it can cost either side. Within these limits it is what the learner
	// took in the last windowPeriod: wide on a long, fast link, and narrow on a thin one.
	leastWindow, mostWindow = 4 << 20, 32 << 20
	windowPeriod            = 250 * time.Millisecond
	// batchOverhead stands for a batch's framing and bookkeeping.
	batchOverhead = 128
)

// window lists the batches on their way to one learner's disk.
type window struct {
	batches []sentBatch
	bytes   int

	periodBegan        time.Time
	taken, takenBefore int // in this period, and in the last
}

type sentBatch struct {
	last  wire.Zxid
	bytes int
}

func (w *window) open() bool {
	return w.bytes < min(max(w.taken, w.takenBefore, leastWindow), mostWindow)
}

func (w *window) add(b Batch) {
	size := len(b.Payload) + batchOverhead
	w.batches, w.bytes = append(w.batches, sentBatch{b.Last, size}), w.bytes+size
}

func (w *window) tick(now time.Time) {
	if now.Sub(w.periodBegan) >= windowPeriod {
		w.periodBegan, w.taken, w.takenBefore = now, 0, w.taken
	}
}

func (to *learner) acknowledge(z wire.Zxid) {
	to.acked = max(to.acked, z)
	w, done := &to.window, 0
	for ; done < len(w.batches) && w.batches[done].last <= z; done++ {
		w.bytes, w.taken = w.bytes-w.batches[done].bytes, w.taken+w.batches[done].bytes
	}
	w.batches = append(w.batches[:0], w.batches[done:]...)
}
