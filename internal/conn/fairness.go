package conn

import (
	"sync/atomic"

	"github.com/zabra/zabra/wire"
)

// Writes are ordered as they come, so whatever one connection has pending is
// ahead of everyone's next write. While several connections write, each may so
// have only a few milliseconds of work pending. Work is measured in bytes.
const (
	// fairShare is the part of a connection's limit that it may then fill.
	fairShare = 8
	// crowdedShare is that part for multis, whose bytes are the most work, once all connections together have as much pending as one may.
	crowdedShare = 128
	// eventCost is the work of one watch event that a write causes.
	eventCost = 64
	// contendedSweeps is how long after another's write a connection counts as one of several.
	contendedSweeps = 20
	// leastPending lets one write be on its way while another is flushed.
	leastPending = 2
)

// writers follows who writes, and to how many watchers.
type writers struct {
	events    int          // since the last transaction; the replica's lock guards it
	contended atomic.Int32 // sweeps to go
}

// noteWriter is called when the next transaction is of another connection than the last.
func (w *writers) noteWriter() {
	if w.contended.Load() != contendedSweeps {
		w.contended.Store(contendedSweeps)
	}
}

func (w *writers) sweep() {
	if left := w.contended.Load(); left > 0 {
		w.contended.CompareAndSwap(left, left-1)
	}
}

// noteFanOut rises at once, and falls slowly.
func (c *Conn) noteFanOut(events int) { c.fanOut = max(events, c.fanOut*15/16) }

// hasFairShare reports whether the connection must wait before it adds a write.
func (c *Conn) hasFairShare(op wire.Op) bool {
	q, limit := &c.pending, c.hub.options.Limits.BufferedBytes.Value
	share := limit / fairShare
	if op == wire.OpMulti && c.hub.inFlight.Load() > int64(limit) {
		share = limit / crowdedShare
	}
	work := q.writeBytes + q.writes*c.fanOut*eventCost
	return work >= share && q.writes >= leastPending && c.hub.writers.contended.Load() > 0
}
