package tree

import (
	"cmp"
	"slices"

	"github.com/zabra/zabra/wire"
)

// View is one path, held still. Unless Exists is true, only Release may be called.
type View struct {
	node  *node
	shard *shard // nil if no lock is held
}

// View looks up path, and holds its shard's read lock until Release, whether or
// not the node exists. The empty path is the root. Outside Freeze and ViewAll, a
// goroutine may hold only one view, and must not call what takes the apply lock meanwhile.
func (t *Tree) View(path string) View {
	if path == "" {
		path = "/"
	}
	hash := t.hasher.hash(path)
	s := t.shard(hash)
	s.mu.RLock()
	return View{node: s.find(hash, path), shard: s}
}

// Peek is View without the lock. The result is valid until the next Apply, needs
// no Release, and does not offer Children.
func (t *Tree) Peek(path string) View { return View{node: t.find(cmp.Or(path, "/"))} }

// Release ends the view.
func (v View) Release() {
	if v.shard != nil {
		v.shard.mu.RUnlock()
	}
}

// Exists reports whether there is a node at the path.
func (v View) Exists() bool { return v.node != nil }

// Data returns the node's data, nil if null. It may be kept, but not changed.
func (v View) Data() []byte { return v.node.data() }

// Stat returns the node's Stat as clients see it.
func (v View) Stat() wire.Stat { return v.node.stat() }

// ACL returns the node's list. It may be kept, but not changed.
func (v View) ACL() []wire.ACL { return v.node.acl.entries }

// Node returns the stored form. Its path, data and ACL may be kept, but not changed.
func (v View) Node() Node { return v.node.stored() }

// NumChildren returns the number of children.
func (v View) NumChildren() int { return v.node.numChildren() }

// AppendChildren appends the children's names, in byte order, as a Jute vector.
func (v View) AppendChildren(b []byte) []byte {
	b = wire.AppendInt32(b, int32(v.NumChildren()))
	if l := v.node.listing(); l != nil {
		return l.appendTo(slices.Grow(b, v.node.namesSize()+wire.StatSize))
	}
	if v.node.children != nil {
		offset := nameOffset(v.node.path())
		v.node.children.Ascend(func(child *node) bool {
			b = wire.AppendString(b, child.path()[offset:])
			return true
		})
	}
	return b
}

// ChildrenSize returns the bytes that AppendChildren adds, and whether that is quick.
// If it is not, take Children, and encode those after Release.
func (v View) ChildrenSize() (bytes int, quick bool) {
	return lengthSize + v.node.namesSize(), v.node.fitsListing()
}

// Children freezes the set of children, in constant time. It outlives the view.
func (v View) Children() ChildSet {
	if v.node.children == nil {
		return ChildSet{}
	}
	v.shard.cloning.Lock()
	defer v.shard.cloning.Unlock()
	return ChildSet{index: v.node.children.Clone(), parent: v.node.path()}
}

// PeekChildren shows visit each child, in byte order, until it returns false. It is
// for those who may Peek, and its views are like Peek's.
func (v View) PeekChildren(visit func(path string, child View) (more bool)) {
	if v.node.children != nil {
		v.node.children.Ascend(func(child *node) bool { return visit(child.path(), View{node: child}) })
	}
}
