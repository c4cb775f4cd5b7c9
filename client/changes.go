package client

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"path"
	"slices"

	"github.com/zabra/zabra/wire"
)

// Change is what has happened to one node of a [Cache]. Its data must not be modified.
type Change struct {
	// Type is EventCreated, EventDataChanged or EventDeleted.
	Type wire.EventType
	Path string
	// Data and Stat are the node's new ones, and empty after a deletion.
	Data []byte
	Stat Stat
	// OldData is what the last change of this node gave, and nil for a creation.
	OldData []byte
}

// backlog holds the nodes that one reader of Changes has yet to be told of, as
// it last knew them. A node that it did not know is the zero cachedNode.
type backlog map[string]cachedNode

// Changes gives a creation for each node that the cache holds, and then each
// change to it, so that applying them gives a copy of the cache. After a
// reconnection, it gives what differs.
//
// A slow reader holds up nothing and misses no outcome: a node's changes merge.
// A node that was replaced is deleted and then created. The last element is an
// error: that of ctx, or the cache's final one.
func (c *Cache) Changes(ctx context.Context) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		untold := backlog{}
		c.mu.Lock()
		for node := range c.nodes.all() {
			untold[node] = cachedNode{}
		}
		c.readers[&untold] = struct{}{}
		c.mu.Unlock()
		defer func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.readers, &untold)
		}()
		for {
			changed, ended := c.Changed(), cmp.Or(ctx.Err(), context.Cause(c.life))
			for _, change := range c.drain(&untold) {
				if !yield(change, nil) {
					return
				}
			}
			if ended != nil {
				yield(Change{}, ended)
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
}

// drain gives deletions with children first, and then the rest with parents first.
func (c *Cache) drain(untold *backlog) []Change {
	c.mu.Lock()
	defer c.mu.Unlock()
	var deletions, others []Change
	for _, node := range slices.Sorted(maps.Keys(*untold)) {
		before, now := (*untold)[node], c.nodes.at(node)
		if before.exists && now.exists && before.stat.Czxid == now.stat.Czxid {
			others = append(others, Change{EventDataChanged, node, now.data, now.stat, before.data})
			continue
		}
		if before.exists {
			deletions = append(deletions, Change{Type: EventDeleted, Path: node, OldData: before.data})
		}
		if now.exists {
			others = append(others, Change{Type: EventCreated, Path: node, Data: now.data, Stat: now.stat})
		}
	}
	*untold = backlog{}
	slices.Reverse(deletions)
	return append(deletions, others...)
}

// note adds a change to each backlog. One that is undone leaves nothing there. The caller holds mu.
func (c *Cache) note(node string, before, now cachedNode) {
	for untold := range c.readers {
		known, listed := (*untold)[node]
		if !listed {
			known = before
		}
		if known.sameAs(now) {
			delete(*untold, node)
		} else {
			(*untold)[node] = known
		}
	}
}

// noteAll is note for contents that are about to be replaced.
func (c *Cache) noteAll(fresh subtree) {
	if len(c.readers) == 0 {
		return
	}
	for node := range c.nodes.all() {
		c.note(node, c.nodes.at(node), fresh.at(node))
	}
	for node := range fresh.all() {
		c.note(node, c.nodes.at(node), fresh.at(node))
	}
}

func (n cachedNode) sameAs(other cachedNode) bool {
	return n.exists == other.exists && n.stat.Czxid == other.stat.Czxid && n.stat.Mzxid == other.stat.Mzxid
}

func (s subtree) all() iter.Seq[string] {
	return func(yield func(string) bool) {
		for parent, children := range s {
			for name := range children {
				if !yield(path.Join("/", parent, name)) {
					return
				}
			}
		}
	}
}
