package tree

import (
	"errors"
	"fmt"
)

// shape is what decides whether an effect fits a path.
type shape struct {
	exists, ephemeral bool
	ownEphemeral      bool // of the transaction's session
	children          int
}

// fitting checks a transaction's effects, each in the light of those before it.
type fitting struct {
	tree *Tree
	txn  *Txn
	// changed holds what earlier effects have done. The last effect need not add to it.
	changed map[string]shape
	// What they have done to the transaction's session.
	opened, closed  bool
	addedEphemerals int
}

// checkFit changes nothing, so that a transaction takes effect whole or not at all.
func (t *Tree) checkFit(txn *Txn) error {
	f := fitting{tree: t, txn: txn, changed: t.scratch.changed}
	var err error
	for i := 0; i < len(txn.Effects) && err == nil; i++ {
		err = f.check(&txn.Effects[i], t.scratch.hashes[i], i == len(txn.Effects)-1)
	}
	const keptRoom = 64 // Clearing a map costs as much as it has ever held.
	switch {
	case len(f.changed) > keptRoom:
		t.scratch.changed = nil
	case len(f.changed) > 0:
		clear(f.changed)
		t.scratch.changed = f.changed
	}
	if err != nil {
		return fmt.Errorf("transaction %v (%v, session %v) does not fit: %w", txn.Zxid, txn.Op, txn.Session, err)
	}
	return nil
}

func (f *fitting) shapeOf(hash uint64, path string) shape {
	if s, ok := f.changed[path]; ok {
		return s
	}
	n := f.tree.findHashed(hash, path)
	if n == nil {
		return shape{}
	}
	ephemeral := n.kind == Ephemeral
	return shape{exists: true, ephemeral: ephemeral, ownEphemeral: ephemeral && n.owner() == f.txn.Session, children: n.numChildren()}
}

func (f *fitting) sessionOpen() bool {
	return !f.closed && (f.opened || f.tree.sessions[f.txn.Session] != nil)
}

func (f *fitting) check(e *Effect, hashes effectHashes, last bool) error {
	switch e.Kind {
	case Create, Delete:
		return f.checkChild(e, hashes, last)
	case SetData, SetACL, SetCreated:
		if !f.shapeOf(hashes.node, e.Path).exists {
			return fmt.Errorf("%q is missing", e.Path)
		}
	case PutSession:
		f.opened, f.closed = true, false
	case CloseSession:
		f.closed = true
		left := f.addedEphemerals
		if s := f.tree.sessions[f.txn.Session]; s != nil {
			left += len(s.ephemerals)
		}
		if left > 0 {
			return errors.New("its session still has ephemerals")
		}
	}
	return nil
}

func (f *fitting) checkChild(e *Effect, hashes effectHashes, last bool) error {
	node, parent := f.shapeOf(hashes.node, e.Path), f.shapeOf(hashes.parent, Parent(e.Path))
	creates, ephemeral := e.Kind == Create, e.Mode.IsEphemeral()
	switch {
	case !parent.exists:
		return fmt.Errorf("%q is missing", Parent(e.Path))
	case parent.ephemeral:
		return fmt.Errorf("the parent of %q is ephemeral", e.Path)
	case creates && node.exists:
		return fmt.Errorf("%q exists", e.Path)
	case creates && ephemeral && !f.sessionOpen():
		return fmt.Errorf("the owner of %q is unknown", e.Path)
	case !creates && !node.exists:
		return fmt.Errorf("%q is missing", e.Path)
	case !creates && node.children > 0:
		return fmt.Errorf("%q has children", e.Path)
	case last:
		return nil
	}
	change, after := -1, shape{}
	if creates {
		change, after = 1, shape{exists: true, ephemeral: ephemeral, ownEphemeral: ephemeral}
	}
	if node.ownEphemeral || after.ownEphemeral {
		f.addedEphemerals += change
	}
	if f.changed == nil {
		f.changed = map[string]shape{}
	}
	parent.children += change
	f.changed[e.Path], f.changed[Parent(e.Path)] = after, parent
	return nil
}
