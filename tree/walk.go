package tree

import "iter"

// Walk yields every node, each parent before its children, and siblings in byte
// order. It holds no lock while the caller runs. If transactions are applied
// meanwhile, it yields once each node that exists throughout, and perhaps others.
func (t *Tree) Walk() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for w := newWalker(t); ; {
			if stored, acl := w.next(); acl == nil || !yield(stored) {
				return
			}
		}
	}
}

// walker goes through the tree depth first, and can be left between any two
// nodes. Going by the child indexes rather than by the shards makes a snapshot
// independent of the hash seed, lets it compress well, and puts siblings side by
// side for the Loader.
type walker struct {
	tree  *Tree
	stack []cursor
}

// cursor is a position among the children of one parent.
type cursor struct {
	parent *node
	batch  []*node // in order
	taken  int     // of the batch
	end    *node   // the last child when the cursor was made, lest a growing queue be chased for ever
}

const walkBatch = 256

func newWalker(t *Tree) *walker {
	root := t.View("/")
	defer root.Release()
	return &walker{tree: t, stack: []cursor{{batch: []*node{root.node}, end: root.node}}}
}

// next returns a nil ACL when no node is left. A node that was deleted after it
// joined a batch is returned as it last was.
func (w *walker) next() (Node, *sharedACL) {
	for len(w.stack) > 0 {
		c := &w.stack[len(w.stack)-1]
		if c.taken == len(c.batch) && !w.refill(c) {
			w.stack = w.stack[:len(w.stack)-1]
			continue
		}
		c.taken++
		return w.visit(c.batch[c.taken-1])
	}
	return Node{}, nil
}

func (w *walker) readLock(n *node) *shard {
	s := w.tree.shard(w.tree.hasher.hash(n.path()))
	s.mu.RLock()
	return s
}

func (w *walker) visit(n *node) (Node, *sharedACL) {
	defer w.readLock(n).mu.RUnlock()
	if n.children != nil {
		first, _ := n.children.Min()
		end, _ := n.children.Max()
		w.stack = append(w.stack, cursor{parent: n, batch: []*node{first}, end: end})
	}
	return n.stored(), n.acl
}

func (w *walker) refill(c *cursor) bool {
	last := c.batch[len(c.batch)-1]
	if !pathLess(last, c.end) {
		return false
	}
	defer w.readLock(c.parent).mu.RUnlock()
	c.batch, c.taken = c.batch[:0], 0
	if c.parent.children != nil {
		c.parent.children.AscendGreaterOrEqual(last, func(child *node) bool {
			if len(c.batch) > 0 || pathLess(last, child) {
				c.batch = append(c.batch, child)
			}
			return len(c.batch) < walkBatch
		})
	}
	return len(c.batch) > 0
}
