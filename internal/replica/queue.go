package replica

import (
	"slices"
	"sort"
	"time"

	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

type queuedBatch struct {
	zab.Batch
	appended time.Time
	own      bool // this member proposed it
}

func count(b zab.Batch) int { return int(b.Last-b.First) + 1 }

// batchQueue holds the batches that are appended and not yet applied.
type batchQueue struct {
	batches     []queuedBatch
	bytes, txns int
}

func (q *batchQueue) push(b queuedBatch) {
	q.batches = append(q.batches, b)
	q.bytes, q.txns = q.bytes+len(b.Payload), q.txns+count(b.Batch)
}

func (q *batchQueue) remove(from, to int) {
	for _, b := range q.batches[from:to] {
		q.bytes, q.txns = q.bytes-len(b.Payload), q.txns-count(b.Batch)
	}
	q.batches = slices.Delete(q.batches, from, to)
}

func (q *batchQueue) indexAfter(z wire.Zxid) int {
	return sort.Search(len(q.batches), func(i int) bool { return q.batches[i].Last > z })
}

func (q *batchQueue) after(z wire.Zxid) (zab.Batch, bool) {
	if i := q.indexAfter(z); i < len(q.batches) {
		return q.batches[i].Batch, true
	}
	return zab.Batch{}, false
}

// floor returns the end of the last batch that ends by z, or 0.
func (q *batchQueue) floor(z wire.Zxid) wire.Zxid {
	if i := q.indexAfter(z); i > 0 {
		return q.batches[i-1].Last
	}
	return 0
}

func (q *batchQueue) truncate(last wire.Zxid) { q.remove(q.indexAfter(last), len(q.batches)) }

// buffers recycles a few byte slices, so that steady writing allocates nothing.
type buffers [][]byte

const (
	maxSpareBuffers = 16
	maxSpareBytes   = 1 << 20
)

func (p *buffers) get() (b []byte) {
	if n := len(*p); n > 0 {
		b, *p = (*p)[n-1], (*p)[:n-1]
	}
	return b
}

func (p *buffers) put(b []byte) {
	if len(*p) < maxSpareBuffers && cap(b) <= maxSpareBytes {
		*p = append(*p, b[:0])
	}
}
