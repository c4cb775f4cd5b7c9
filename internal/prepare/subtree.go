package prepare

import (
	"slices"
	"strings"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// The recursive removes of one request together stay within these, which are about
// the work of the largest multi. Beyond them the answer is NotEmpty, as beyond the
// client's own limit, and ClickHouse then deletes node by node.
const (
	maxRemovedNodes     = 1 << 15
	maxRemovedPathBytes = 8 << 20
)

// removalBudget is what the request in hand may still look at.
type removalBudget struct{ nodes, pathBytes int }

func (b *removalBudget) spend(path string) (enough bool) {
	b.nodes, b.pathBytes = b.nodes-1, b.pathBytes-len(path)
	return !b.spent()
}

func (b *removalBudget) spent() bool { return b.nodes < 0 || b.pathBytes < 0 }

// removeRecursive lists each deletion, children first, and then a Check that ends the step.
func (p *Preparer) removeRecursive(s *step) wire.Code {
	top, code := p.deletable(s)
	if code == wire.ErrNoNode {
		return p.pass()
	}
	if code != wire.OK {
		return code
	}
	subtree, whole := p.subtree(top, int64(s.limit))
	if !whole {
		return wire.ErrNotEmpty
	}
	if slices.ContainsFunc(subtree, func(n *pendingNode) bool { return !p.caller.may(wire.PermDelete, n.acl) }) {
		return wire.ErrNoAuth
	}
	p.txn.Effects = slices.Grow(p.txn.Effects, len(subtree)+1)
	for _, n := range slices.Backward(subtree) {
		p.remove(n)
	}
	return p.pass()
}

// subtree returns top and all below it, breadth first, unless they are too many.
func (p *Preparer) subtree(top *pendingNode, limit int64) (nodes []*pendingNode, whole bool) {
	p.removals.spend(top.path)
	nodes = append(nodes, top)
	for i := 0; i < len(nodes); i++ {
		children := int(nodes[i].children)
		if int64(len(nodes)+children) > limit || children > p.removals.nodes || p.removals.spent() {
			return nil, false
		}
		nodes = p.appendChildren(nodes, nodes[i])
	}
	return nodes, !p.removals.spent()
}

// appendChildren appends them in byte order, and stops short if the budget runs out.
func (p *Preparer) appendChildren(nodes []*pendingNode, parent *pendingNode) []*pendingNode {
	first, end := len(nodes), len(nodes)+int(parent.children)
	add := func(path string) (more bool) {
		if child := p.nodes.node(path); child.exists {
			nodes = append(nodes, child)
		}
		return p.removals.spend(path) && len(nodes) < end
	}
	more := first < end
	if stored := p.tree.Peek(parent.path); more && stored.Exists() {
		stored.PeekChildren(func(path string, _ tree.View) bool {
			more = add(path)
			return more
		})
	}
	for child := parent.newestChild; more && child != nil; child = child.older {
		if !p.tree.Peek(child.path).Exists() {
			more = add(child.path)
		}
	}
	slices.SortFunc(nodes[first:], func(a, b *pendingNode) int { return strings.Compare(a.path, b.path) })
	return nodes
}
