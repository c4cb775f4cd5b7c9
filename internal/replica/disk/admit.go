package disk

import (
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// recordOverhead covers a batch's header, its padding and the markers that may follow it.
const recordOverhead = 128

func costOf(b zab.Batch) int64 { return int64(len(b.Payload)) + recordOverhead }

// allowance is the bytes that are sure to fit: in the active segment, in the spare, and in new ones.
type allowance struct{ unused, spare, free int64 }

func newAllowance(u txnlog.Usage, room int64) allowance {
	// A quarter may go to segments that are allocated ahead.
	return allowance{unused: u.Unused, spare: u.Spare, free: room / 4 * 3}
}

func (a *allowance) take(cost int64) (fits bool) {
	switch {
	case cost <= a.unused:
		a.unused -= cost
	case cost <= a.spare:
		a.unused, a.spare = a.spare-cost, 0
	case cost <= a.free:
		// Twice, since the end of a segment is lost when a batch does not fit there.
		*a = allowance{free: a.free - 2*cost}
	default:
		return false
	}
	return true
}

// admit reports whether a change may be written.
func (s *space) admit(c *change) bool {
	if c.run != nil {
		return true
	}
	if s.known && !s.allowance.take(costOf(c.batch)) {
		return false
	}
	s.admitted += costOf(c.batch)
	return true
}

// enqueue holds back a batch that does not fit, and all that follows it.
func (l *Log) enqueue(c change) {
	w := &l.writer
	w.queued = append(w.queued, c)
	if w.held == 0 && l.space.admit(&c) {
		return
	}
	if w.held == 0 {
		w.heldSince, l.space.due = l.options.Now(), true
	}
	w.held++
}

// heldExceeds reports whether the first batch that is held back is too large for an allowance.
func (l *Log) heldExceeds(a allowance) bool {
	w := &l.writer
	return w.held > 0 && !a.take(costOf(w.queued[len(w.queued)-w.held].batch))
}

func (l *Log) admitHeld() {
	w := &l.writer
	for w.held > 0 && l.space.admit(&w.queued[len(w.queued)-w.held]) {
		w.held--
	}
	if now := l.options.Now(); w.held > 0 && l.space.full && now.Sub(w.heldSince) >= fullAfter && now.Sub(w.warnedAt) >= yieldReminder {
		w.warnedAt = now
		l.options.Logger.Error("the log has no room for the next write; this server waits for some, as for a hung disk",
			"dir", l.options.Store.LogDir, "remedy", l.retention().Remedy())
	}
}

// MayApplyAfter reports whether the batch after z has room on the disk. A tree
// that ran ahead of that could not be the snapshot which makes room.
func (l *Log) MayApplyAfter(z wire.Zxid) bool {
	w := &l.writer
	return w.held == 0 || l.After(z).First < w.queued[len(w.queued)-w.held].batch.First
}
