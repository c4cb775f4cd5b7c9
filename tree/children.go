package tree

import (
	"iter"
	"sync/atomic"

	"github.com/google/btree"
)

const childIndexDegree = 32

// childIndex is the children of a node that has some.
type childIndex struct {
	btree.BTreeG[*node]
	listing   atomic.Pointer[listing]
	pathBytes int
}

func pathLess(a, b *node) bool { return a.path() < b.path() }

// pivot stands for a path in a search of a child index.
func pivot(path string) *node {
	n := new(node)
	n.init(path, nil)
	return n
}

func (n *node) numChildren() int {
	if n.children == nil {
		return 0
	}
	return n.children.Len()
}

// namesSize returns the bytes of the children's names as Jute strings.
func (n *node) namesSize() int {
	if n.children == nil {
		return 0
	}
	return n.children.pathBytes + n.children.Len()*(lengthSize-nameOffset(n.path()))
}

func (t *Tree) addChild(parent, child *node) {
	if parent.children == nil {
		t.parents.Add(1)
		parent.ownTraits()
		parent.children = &childIndex{BTreeG: *btree.NewWithFreeListG(childIndexDegree, pathLess, t.freeList)}
	}
	parent.children.ReplaceOrInsert(child)
	parent.children.pathBytes += int(child.pathLen)
	if l := parent.listingToChange(); l != nil {
		l.insert(child.path()[nameOffset(parent.path()):])
	}
}

func (t *Tree) removeChild(n, child *node) {
	n.children.pathBytes -= int(child.pathLen)
	if n.children.Delete(child); n.children.Len() == 0 {
		t.parents.Add(-1)
		n.children = nil
	} else if l := n.listingToChange(); l != nil {
		l.remove(child.path()[nameOffset(n.path()):])
	}
}

// eachDescendant is for those who hold the apply lock.
func (n *node) eachDescendant(visit func(*node)) {
	if n.children == nil {
		return
	}
	n.children.Ascend(func(child *node) bool {
		visit(child)
		child.eachDescendant(visit)
		return true
	})
}

// nameOffset is where the name begins in the path of each child of parent.
func nameOffset(parent string) int {
	if parent == "/" {
		return 1
	}
	return len(parent) + 1
}

// ChildSet is the names of a node's children at one moment. It needs no lock,
// and later transactions do not change it. The zero value is empty.
type ChildSet struct {
	index  *btree.BTreeG[*node]
	parent string
}

// Len returns the number of children.
func (c ChildSet) Len() int {
	if c.index == nil {
		return 0
	}
	return c.index.Len()
}

// All yields the names in byte order. A name that is kept for long should be
// cloned, since it shares its memory with the child's data.
func (c ChildSet) All() iter.Seq[string] { return c.From("") }

// From is like All, but leaves out the names that sort before first.
func (c ChildSet) From(first string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if c.index == nil {
			return
		}
		offset := nameOffset(c.parent)
		c.index.AscendGreaterOrEqual(pivot(c.parent[:offset-1]+"/"+first), func(child *node) bool { return yield(child.path()[offset:]) })
	}
}
