package disk

import (
	"slices"
	"sort"

	"github.com/zabra/zabra/internal/recycle"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// tail is the end of the log in memory: the batches after base.
type tail struct {
	base, applied   wire.Zxid
	baseFingerprint zab.Fingerprint
	batches         []zab.Batch
	bytes           int

	spare     recycle.Buffers
	recycling bool // only a leader has a use for spare buffers
}

func count(b zab.Batch) int { return int(b.Last-b.First) + 1 }

func (t *tail) push(b zab.Batch) {
	t.batches, t.bytes = append(t.batches, b), t.bytes+len(b.Payload)
}

func (t *tail) indexAfter(z wire.Zxid) int {
	return sort.Search(len(t.batches), func(i int) bool { return t.batches[i].Last > z })
}

func (t *tail) remove(from, to int) {
	for _, b := range t.batches[from:to] {
		t.bytes -= len(b.Payload)
	}
	t.batches = slices.Delete(t.batches, from, to)
}

// floor returns the last end of a batch that is at most z, which is at least base.
func (t *tail) floor(z wire.Zxid) zab.BatchEnd {
	if i := t.indexAfter(z); i > 0 {
		return endOf(t.batches[i-1])
	}
	return zab.BatchEnd{Zxid: t.base, Fingerprint: t.baseFingerprint}
}

func endOf(b zab.Batch) zab.BatchEnd { return zab.BatchEnd{Zxid: b.Last, Fingerprint: b.Fingerprint()} }

// Fingerprint returns that of the last batch.
func (l *Log) Fingerprint() zab.Fingerprint { return l.tail.floor(l.last).Fingerprint }

// Release lets go of the batches that are both flushed and applied.
func (l *Log) Release() {
	t := &l.tail
	n := t.indexAfter(min(t.applied, l.durable))
	if n == 0 {
		return
	}
	t.base, t.baseFingerprint = t.batches[n-1].Last, t.batches[n-1].Fingerprint()
	if t.recycling {
		for _, b := range t.batches[:n] {
			t.spare.Put(b.Payload)
		}
	}
	t.remove(0, n)
}

// After returns the batch after z, which is at least the applied zxid and below Last.
func (l *Log) After(z wire.Zxid) zab.Batch { return l.tail.batches[l.tail.indexAfter(z)] }

// Buffer returns room for the payload of a batch.
func (l *Log) Buffer() []byte {
	l.tail.recycling = true
	return l.tail.spare.Get()
}

// Backlog returns the bytes that are not yet both flushed and applied.
func (l *Log) Backlog() int { return l.tail.bytes }

// Unapplied counts the transactions that are appended and not yet applied.
func (l *Log) Unapplied() (txns int) {
	for _, b := range l.tail.batches[l.tail.indexAfter(l.tail.applied):] {
		txns += count(b)
	}
	return txns
}
