package tree

import (
	"runtime"
	"slices"
	"strings"
)

// censusStride is how many nodes are counted in one hold of the apply lock.
const censusStride = 2048

// CountDescendants returns the number of nodes below path, or 0 if it is missing.
// Transactions go on while it visits them, and the result is exact as of its end.
func (t *Tree) CountDescendants(path string) int {
	t.applying.Lock()
	defer t.applying.Unlock()
	if path == "" || path == "/" {
		return t.counts.Nodes - 1
	}
	c := t.beginCensus(path)
	for !c.advance(t.find(path), censusStride) {
		t.applying.Unlock()
		runtime.Gosched() // or it would take the lock back before a writer wakes
		t.applying.Lock()
	}
	t.censuses = slices.DeleteFunc(t.censuses, func(each *census) bool { return each == c })
	return c.count
}

// census counts a subtree depth first, a few nodes at a time. Apply corrects it
// for changes to the part that it has passed. The apply lock guards it.
type census struct {
	prefix  string // of every path that counts
	reached string // the last path passed, which may since have been deleted
	count   int
}

func (t *Tree) beginCensus(path string) *census {
	c := &census{prefix: path + "/", reached: path}
	t.censuses = append(t.censuses, c)
	return c
}

// advance passes up to limit more nodes below top, which is nil if it is missing.
func (c *census) advance(top *node, limit int) (done bool) {
	var visit, resume func(*node) bool
	visit = func(n *node) bool {
		c.reached, c.count, limit = n.path(), c.count+1, limit-1
		if limit > 0 && n.children != nil {
			n.children.Ascend(visit)
		}
		return limit > 0
	}
	// resume goes down through the ancestors of from, and visits what follows each.
	from := c.reached
	resume = func(n *node) bool {
		switch {
		case n.children == nil:
		case n.path() == from:
			n.children.Ascend(visit)
		default:
			_, below, _ := strings.Cut(from[n.pathLen+1:], "/")
			next := strings.TrimSuffix(from[:len(from)-len(below)], "/")
			n.children.AscendGreaterOrEqual(pivot(next), func(child *node) bool {
				if child.path() == next {
					return resume(child)
				}
				return visit(child)
			})
		}
		return limit > 0
	}
	return top == nil || resume(top)
}

func (t *Tree) correctCensuses(path string, change int) {
	for _, c := range t.censuses {
		if strings.HasPrefix(path, c.prefix) && !visitedAfter(path, c.reached) {
			c.count += change
		}
	}
}

// visitedAfter compares paths name by name, so a slash sorts before any other byte.
func visitedAfter(a, b string) bool {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return b[i] == '/' || a[i] != '/' && a[i] > b[i]
		}
	}
	return len(a) > len(b)
}
