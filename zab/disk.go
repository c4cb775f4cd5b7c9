package zab

import (
	"slices"
	"time"

	"github.com/zabra/zabra/wire"
)

// diskWait is a piece of disk work, other than a flush, that has not ended.
type diskWait struct{ since time.Time }

// AwaitDisk counts disk work of the host's own, until done is called. Meanwhile
// the member takes no new role, and after SyncTimeout it gives up its present one.
func (n *Node) AwaitDisk() (done func()) {
	wait := &diskWait{since: n.now}
	n.diskWaits = append(n.diskWaits, wait)
	n.stale = n.stale || n.looking()
	return func() {
		n.diskWaits = slices.DeleteFunc(n.diskWaits, func(each *diskWait) bool { return each == wait })
		n.stale = n.stale || n.looking()
	}
}

// diskBusy reports whether a crash could still change what the member would advertise.
func (n *Node) diskBusy() bool { return n.durable < n.last || len(n.diskWaits) > 0 }

// DiskStalled reports whether disk work has made no progress for SyncTimeout.
func (n *Node) DiskStalled() bool {
	tooLong := func(since time.Time) bool { return n.now.Sub(since) >= n.config.SyncTimeout }
	return n.durable < n.last && tooLong(n.flushProgress) || len(n.diskWaits) > 0 && tooLong(n.diskWaits[0].since)
}

// save has the state made durable. Whatever depends on that looks at n.saved.
func (n *Node) save() {
	state, done := n.state, n.AwaitDisk()
	n.host.BeginSave(state, func() {
		done()
		n.saved, n.stale = state, true
	})
}

// advertised is the state that the member tells others of: only what it cannot
// forget, except that it disowns its data at once.
func (n *Node) advertised() State {
	s := n.saved
	s.Repairing = (s.Repairing || n.state.Repairing) && n.condition != forced
	return s
}

// blockingHost makes a Host an AsyncHost whose work is always done at once.
type blockingHost struct{ Host }

func (h blockingHost) SendExpress(to wire.ServerID, message []byte) { h.Send(to, message, nil) }

func (h blockingHost) BeginSave(s State, done func()) {
	h.Save(s)
	done()
}

func (h blockingHost) BeginTruncate(last wire.Zxid, done func()) {
	h.Truncate(last)
	done()
}

func (h blockingHost) FindFloor(_ wire.ServerID, z wire.Zxid) (BatchEnd, Lookup) {
	floor, retained := h.Floor(z)
	return lookupOf(BatchEnd{Zxid: floor}, retained)
}

func (h blockingHost) FindNext(learner wire.ServerID, after wire.Zxid) (Batch, Lookup) {
	return lookupOf(h.Next(learner, after))
}

func lookupOf[T any](value T, retained bool) (T, Lookup) {
	if !retained {
		return value, Purged
	}
	return value, Found
}
