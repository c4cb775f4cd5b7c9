package disk

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// A tree below these sizes stays in memory while the leader's is built. A larger one goes first.
const smallTreeNodes, smallTreeBytes = 20_000, 8 << 20

// Fetch is a copy of one leader's tree, in one epoch. It outlasts the link to
// that leader, so that a stall does not restart it. It is still the right copy
// if that leader asks again, because the member's log has not changed meanwhile.
type Fetch struct {
	Leader    wire.ServerID
	epoch     wire.Epoch
	store     *store.Store
	load      store.When
	cancelled chan struct{}

	begun     bool
	staged    *store.Staged
	suspended time.Time // since when the member has not followed that leader; zero while it does
}

// Cancelled is closed when the snapshot is no longer wanted.
func (f *Fetch) Cancelled() <-chan struct{} { return f.cancelled }

// Stage stores what the leader's Sender writes. Call it outside the owner's lock.
func (f *Fetch) Stage(in io.Reader) (*store.Staged, error) { return f.store.Stage(in, f.load) }

// Fetch asks for the snapshot of the leader whose epoch the member has promised.
func (l *Log) Fetch(leader wire.ServerID, own tree.Counts) {
	if f := l.fetch; f != nil && f.Leader == leader && f.epoch == l.state.AcceptedEpoch {
		f.suspended = time.Time{}
		l.adoptIfReady()
		return
	}
	l.CancelFetch()
	l.options.Logger.Info("copying the leader's snapshot", "leader", leader, "zxid", l.last)
	l.fetch = &Fetch{Leader: leader, epoch: l.state.AcceptedEpoch, store: l.store, cancelled: make(chan struct{}), load: store.LoadOnAdopt}
	if own.Nodes < cmp.Or(l.options.SmallTreeNodes, smallTreeNodes) && own.Bytes < smallTreeBytes {
		l.fetch.load = store.LoadAtOnce
	}
}

// SuspendFetch says that the member has lost its leader.
func (l *Log) SuspendFetch() {
	if f := l.fetch; f != nil && f.suspended.IsZero() {
		f.suspended = l.options.Now()
	}
}

func (l *Log) expireFetch(now time.Time) {
	if f := l.fetch; f != nil && !f.suspended.IsZero() && now.Sub(f.suspended) > l.options.Patience {
		l.CancelFetch()
	}
}

// CancelFetch gives up the copy, if there is one.
func (l *Log) CancelFetch() {
	f := l.fetch
	if f == nil {
		return
	}
	l.fetch = nil
	close(f.cancelled)
	if f.staged != nil {
		l.cleanUp(f.staged.Abort)
	}
}

// NextFetch returns a fetch to start, or nil.
func (l *Log) NextFetch() *Fetch {
	f := l.fetch
	if f == nil || f.begun {
		return nil
	}
	f.begun = true
	return f
}

// EndFetch takes the result of Stage.
func (l *Log) EndFetch(f *Fetch, staged *store.Staged, err error) {
	if f != l.fetch {
		if staged != nil {
			l.cleanUp(staged.Abort)
		}
		return
	}
	f.staged = staged
	if err == nil && staged.Last().Epoch() > f.epoch {
		err = errors.New("it has moved on to a later epoch")
	}
	if err == nil {
		l.adoptIfReady()
		return
	}
	l.CancelFetch()
	if f.suspended.IsZero() {
		l.owner.FetchFailed(f.Leader, err)
	}
}

func (l *Log) adoptIfReady() {
	f := l.fetch
	if f.staged == nil || !f.suspended.IsZero() {
		return
	}
	l.fetch = nil
	done := l.owner.AwaitDisk()
	if !f.staged.Loaded() {
		l.owner.Unload()
	}
	l.adopt(f.staged, func(old store.State) store.State { return old }, func(recovered *store.Recovered) {
		defer done()
		l.options.Logger.Info("adopted the leader's snapshot", "leader", f.Leader, "zxid", l.last)
		l.owner.Replaced(recovered)
	})
}
