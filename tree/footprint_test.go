package tree

import (
	"fmt"
	"testing"

	"github.com/zabra/zabra/wire"
)

func TestFootprintFollowsTheHeap(t *testing.T) {
	for name, effects := range map[string]func(path string) []Effect{
		"empty nodes": func(path string) []Effect { return []Effect{creating(path)} },
		"data": func(path string) []Effect {
			return []Effect{{Kind: Create, Path: path, ACL: openACL, Data: make([]byte, 520)}}
		},
		"parents": func(path string) []Effect { return []Effect{creating(path), creating(path + "/child")} },
		"containers": func(path string) []Effect {
			return []Effect{{Kind: Create, Path: path, ACL: openACL, Mode: wire.ModeContainer}}
		},
		"ACLs": func(path string) []Effect {
			return []Effect{{Kind: Create, Path: path, ACL: wire.AppendACLs(nil, []wire.ACL{{Scheme: "digest", ID: path}, {Scheme: "ip", ID: "10.0.0.1"}})}}
		},
	} {
		const nodes = 20_000
		tree := New(Options{Shards: 16})
		heap, empty := int64(liveHeap()), tree.Footprint()
		for i := range nodes {
			apply(tree, effects(fmt.Sprintf("/node-%010d", i))...)
		}
		heap = int64(liveHeap()) - heap
		if estimate := tree.Footprint() - empty; estimate < heap*9/10 || estimate > heap*13/10 {
			t.Errorf("%s: each takes %d bytes, and the estimate is %d", name, heap/nodes, estimate/nodes)
		}
		for i := range nodes {
			made := effects(fmt.Sprintf("/node-%010d", i))
			for last := len(made) - 1; last >= 0; last-- {
				apply(tree, deleting(made[last].Path))
			}
		}
		if left := tree.Footprint(); left != empty {
			t.Errorf("%s: the footprint went from %d to %d", name, empty, left)
		}
	}
}
