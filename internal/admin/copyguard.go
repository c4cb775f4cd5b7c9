package admin

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

var errClosedMeanwhile = errors.New("a node was closed to the caller during the copy")

// copyGuard is for a caller who may have a copy only because every node is open to them.
// A copy takes as long as its reader likes, and holds what is written meanwhile.
type copyGuard struct {
	viewer *viewer
	closed atomic.Bool
}

// copyGuards is those of the requests under way.
type copyGuards struct {
	mu  sync.Mutex // for changes
	all atomic.Pointer[[]*copyGuard]
}

func (gs *copyGuards) list() []*copyGuard {
	if all := gs.all.Load(); all != nil {
		return *all
	}
	return nil
}

// add returns a guard that lasts until ctx ends.
func (gs *copyGuards) add(ctx context.Context, v *viewer) *copyGuard {
	change := func(edit func([]*copyGuard) []*copyGuard) {
		gs.mu.Lock()
		defer gs.mu.Unlock()
		gs.all.Store(new(edit(slices.Clone(gs.list()))))
	}
	guard := &copyGuard{viewer: v}
	change(func(all []*copyGuard) []*copyGuard { return append(all, guard) })
	context.AfterFunc(ctx, func() {
		guard.closed.Store(true)
		change(func(all []*copyGuard) []*copyGuard {
			return slices.DeleteFunc(all, func(other *copyGuard) bool { return other == guard })
		})
	})
	return guard
}

func (gs *copyGuards) applied(txn *tree.Txn) {
	for _, guard := range gs.list() {
		for i := range txn.Effects {
			e := &txn.Effects[i]
			if e.Kind != tree.Create && e.Kind != tree.SetACL {
				continue
			}
			if d := wire.NewDecoder(e.ACL); !guard.viewer.mayReach(e.Path, d.ACLs(), copiesTree) {
				guard.closed.Store(true)
			}
		}
	}
}

// guardedWriter passes on a copy for as long as its guard allows.
type guardedWriter struct {
	out     io.Writer
	guard   *copyGuard
	monitor *Monitor
}

func (w guardedWriter) Write(p []byte) (int, error) {
	w.monitor.server.Replica().Status() // It waits for the applier, so the guard has seen all that p may hold.
	if w.guard.closed.Load() {
		return 0, errClosedMeanwhile
	}
	return w.out.Write(p)
}
