package prepare

import (
	"slices"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// ReapCandidates returns the containers and TTL nodes that are due for deletion,
// in byte order. It looks at every node of those two kinds.
func (p *Preparer) ReapCandidates(now int64) []string {
	var paths []string
	p.tree.PeekPerishable(func(v tree.View) {
		var n nodeState
		if path := n.load(v); p.due(&n, now) {
			paths = append(paths, path)
		}
	})
	slices.Sort(paths)
	if limit := p.options.MaxReaped; limit > 0 && len(paths) > limit {
		return paths[:limit]
	}
	return paths
}

// Reap deletes a candidate if it is still due, with all writes in flight counted:
// it may have been renewed, given a child, or replaced by a node of another kind.
func (p *Preparer) Reap(batch []byte, path string, zxid wire.Zxid, now int64) (extended []byte, taken bool) {
	if n := p.nodes.peek(path); !p.due(&n, now) {
		return batch, false
	}
	p.begin(wire.OpDeleteContainer, zxid, now)
	p.remove(p.nodes.node(path))
	return p.finish(batch)
}

func (p *Preparer) due(n *nodeState, now int64) bool {
	if n.children > 0 {
		return false
	}
	switch idle := now - n.mtime; n.kind {
	case tree.Container:
		return n.created > 0 || p.options.MaxNeverUsed > 0 && idle > p.options.MaxNeverUsed.Milliseconds()
	case tree.Expiring:
		return idle > n.ttl.Milliseconds()
	}
	return false
}
