package tree

import (
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	// censusStride is how many nodes are counted in one hold of the apply lock.
	censusStride = 2048
	// MaxCountedAhead bounds the counts that wait for their quota, since each write corrects them.
	MaxCountedAhead = 4
)

// CountDescendants returns the number of nodes below path, or 0 if it is missing.
// Transactions go on while it visits them, and the result is exact as of its end.
func (t *Tree) CountDescendants(path string) int {
	t.applying.Lock()
	defer t.applying.Unlock()
	if path == "" || path == "/" {
		return t.counts.Nodes - 1
	}
	c := t.beginCensus(path)
	t.takeCensus(c)
	t.endCensus(c)
	return c.count
}

// CountAhead counts a subtree while transactions go on, and keeps the count up to
// date, so that a quota which is set on it soon after is applied in constant time.
// It changes no result, and returns how many nodes lie below the subject.
func (t *Tree) CountAhead(subject string) (descendants int) {
	t.applying.Lock()
	defer t.applying.Unlock()
	c := t.countedAhead(subject)
	if c == nil {
		if len(t.ahead) == MaxCountedAhead {
			t.endCensus(t.ahead[0])
		}
		c = t.beginCensus(subject)
		t.ahead = append(t.ahead, c)
	}
	t.takeCensus(c)
	return c.count
}

func (t *Tree) countedAhead(subject string) *census {
	if i := slices.IndexFunc(t.ahead, func(c *census) bool { return c.top == subject }); i >= 0 {
		return t.ahead[i]
	}
	return nil
}

// takeCensus lets go of the apply lock between strides.
func (t *Tree) takeCensus(c *census) {
	for !c.done && !c.advance(t.find(c.top), censusStride) {
		t.applying.Unlock()
		t.GiveWay()
		t.applying.Lock()
	}
}

// GiveWay belongs between the slices of a long job that takes the apply lock for
// each. Without it, one transaction would get through for each slice.
func (t *Tree) GiveWay() {
	if t.applierWaited.Swap(false) {
		time.Sleep(time.Millisecond)
	} else {
		runtime.Gosched()
	}
}

// census counts a subtree depth first, a few nodes at a time. Apply corrects it
// for changes to the part that it has passed. The apply lock guards it.
type census struct {
	top     string
	prefix  string // of every path that counts
	reached string // the last path passed, which may since have been deleted
	done    bool
	count   int
	bytes   int64 // of data
}

func (t *Tree) beginCensus(top string) *census {
	c := &census{top: top, prefix: top + "/", reached: top}
	t.censuses = append(t.censuses, c)
	return c
}

func (t *Tree) endCensus(c *census) {
	c.done = true // Whoever is still taking it stops.
	is := func(each *census) bool { return each == c }
	t.censuses, t.ahead = slices.DeleteFunc(t.censuses, is), slices.DeleteFunc(t.ahead, is)
}

// advance passes up to limit more nodes below top, which is nil if it is missing.
func (c *census) advance(top *node, limit int) (done bool) {
	var visit, resume func(*node) bool
	visit = func(n *node) bool {
		c.reached, limit = n.path(), limit-1
		c.count, c.bytes = c.count+1, c.bytes+int64(n.dataSize())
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
	c.done = top == nil || resume(top)
	return c.done
}

// charge tells the quotas and censuses above path of a change.
func (t *Tree) charge(path string, count int, bytes int64) {
	t.quotas.charge(path, int64(count), bytes)
	for _, c := range t.censuses {
		if strings.HasPrefix(path, c.prefix) && (c.done || !visitedAfter(path, c.reached)) {
			c.count, c.bytes = c.count+count, c.bytes+bytes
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
