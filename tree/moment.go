package tree

import "slices"

// Moment shows nodes as they were at one zxid, while transactions go on. Until End,
// each node that they change is copied first, so it must not wait for a client.
type Moment struct {
	tree   *Tree
	former map[*node]*node // the apply lock guards it
}

// FreezeMoment is Freeze, and then keeps the state that f saw.
func (t *Tree) FreezeMoment(f func()) *Moment {
	m := &Moment{tree: t, former: map[*node]*node{}}
	t.Freeze(func() {
		f()
		t.moments = append(t.moments, m)
	})
	return m
}

// End lets the copies go.
func (m *Moment) End() {
	t := m.tree
	t.Freeze(func() { t.moments = slices.DeleteFunc(t.moments, func(each *Moment) bool { return each == m }) })
}

// PeekChildren is View.PeekChildren as of the moment, from the first path that is not below
// from. It holds the apply lock. The parent is a view that f or an earlier visit had,
// which is of no other use afterwards.
func (m *Moment) PeekChildren(parent View, from string, visit func(path string, child View) (more bool)) {
	m.tree.Freeze(func() {
		if children := m.then(parent.node).children; children != nil {
			children.AscendGreaterOrEqual(pivot(from), func(child *node) bool { return visit(child.path(), View{node: m.then(child)}) })
		}
	})
}

func (m *Moment) then(n *node) *node {
	if former := m.former[n]; former != nil {
		return former
	}
	return n
}

// keepTouched precedes a transaction's effects. A node that is deleted does not change.
func (t *Tree) keepTouched(txn *Txn) {
	for i := range txn.Effects {
		switch e, hashes := &txn.Effects[i], t.scratch.hashes[i]; e.Kind {
		case Create, Delete:
			t.keep(t.findHashed(hashes.parent, Parent(e.Path)))
		case SetData, SetACL, SetCreated:
			t.keep(t.findHashed(hashes.node, e.Path))
		}
	}
}

// keep needs the node's shard locked, since cloning a btree writes to it. It ignores nil.
func (t *Tree) keep(n *node) {
	for _, m := range t.moments {
		if n != nil && m.former[n] == nil {
			m.former[n] = n.frozen()
		}
	}
}

// frozen returns a copy that later changes do not reach, in constant time.
func (n *node) frozen() *node {
	f := &node{traits: new(*n.traits), czxid: n.czxid, mzxid: n.mzxid, ctime: n.ctime, mtime: n.mtime, version: n.version}
	f.share(&n.blob)
	if n.children != nil {
		f.children = &childIndex{BTreeG: *n.children.Clone(), pathBytes: n.children.pathBytes}
	}
	return f
}
