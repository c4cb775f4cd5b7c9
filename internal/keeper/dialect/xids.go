package dialect

import (
	"math"
	"sync"

	"github.com/zabra/zabra/wire"
)

// standIn takes the place of an xid that does not fit in four bytes.
const standIn wire.Xid = math.MinInt32

// widening is what a wide xid adds to a frame.
const widening = 4

// xidQueue keeps the xids that standIn has replaced, until their replies come in the same order.
type xidQueue struct {
	mu      sync.Mutex
	waiting []int64
}

func (q *xidQueue) narrow(xid int64, op wire.Op) wire.Xid {
	if narrowed := wire.Xid(xid); int64(narrowed) == xid && narrowed != standIn {
		return narrowed
	}
	if op == wire.OpPing {
		return wire.XidPing // Its reply has that xid anyway, and may come out of turn.
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, xid)
	return standIn
}

func (q *xidQueue) widen(xid wire.Xid) int64 {
	if xid != standIn {
		return int64(xid)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	wide := q.waiting[0]
	if q.waiting = q.waiting[1:]; len(q.waiting) == 0 {
		q.waiting = nil
	}
	return wide
}
