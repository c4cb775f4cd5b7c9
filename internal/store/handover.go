package store

import (
	"io"

	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
)

// Handover carries a seed's tree from Create to the Open that follows, which then
// checks the snapshot's checksums but need not build the same tree again. The seed's
// owner must not use the tree any more. The zero value is empty.
type Handover struct {
	tree    *tree.Tree
	history historyID
}

// offer keeps the tree only if it is all that the history's snapshot holds.
func (v *Handover) offer(id historyID, seed Seed) {
	if v != nil && seed.Zxid <= seed.Tree.Applied() {
		*v = Handover{seed.Tree, id}
	}
}

// take returns the tree if f is its snapshot, and lets go of it in any case.
func (v *Handover) take(id historyID, f snapshotFile) *tree.Tree {
	if v == nil || v.tree == nil {
		return nil
	}
	t := v.tree
	v.tree = nil
	if id != v.history || f != (snapshotFile{t.Applied(), t.Applied()}) {
		return nil
	}
	return t
}

// readInto starts a replay from a snapshot.
func (h *history) readInto(r *replay, f snapshotFile) error {
	t := h.dirs.Handover.take(h.id, f)
	if t == nil {
		return h.read(f, r.load)
	}
	r.Tree, r.loader = t, nil
	r.start, r.end, r.reached = f.start, f.end, f.end
	return h.read(f, func(in io.Reader, name string) (snapshot.Info, error) {
		info, err := snapshot.Verify(in, name)
		r.SnapshotBytes = info.Size
		return info, err
	})
}
