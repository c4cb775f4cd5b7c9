package tree

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"unsafe"
)

func nodeAt(path string) *node { return newNode(&Node{Path: path}, new(sharedACL)) }

func TestTableAgreesWithAMapAndShrinks(t *testing.T) {
	var nodes table
	h, model, random := &hasher{fixed: 1}, map[string]*node{}, rand.New(rand.NewPCG(1, 2))
	for _, percentFull := range []int{90, 50, 5, 70, 0} {
		for range 40_000 {
			path := fmt.Sprint("/", random.IntN(3000))
			hash, n := h.hash(path), model[path]
			if nodes.find(hash, path) != n {
				t.Fatalf("%s is not %v", path, n)
			}
			if keep := random.IntN(100) < percentFull; keep && n == nil {
				model[path] = nodeAt(path)
				nodes.insert(h, hash, model[path])
			} else if !keep && n != nil {
				delete(model, path)
				nodes.remove(h, hash, n)
			}
		}
		if nodes.count != len(model) || len(nodes.buckets) > max(len(model), 1) {
			t.Fatalf("%d nodes counted as %d, in %d buckets", len(model), nodes.count, len(nodes.buckets))
		}
	}
}

func TestTableSurvivesMoreCollisionsThanABucketCanCount(t *testing.T) {
	const hash, count = 42, 263 + 7
	nodes := table{buckets: make([]bucket, 64)}
	var all []*node
	for i := range count {
		all = append(all, nodeAt(fmt.Sprint("/", i)))
		nodes.insert(nil, hash, all[i])
	}
	nodes.count += len(nodes.buckets) // A resize would use the true hashes.
	for _, n := range all {
		if nodes.find(hash, n.path()) != n {
			t.Fatalf("%s is lost", n.path())
		}
		if nodes.remove(nil, hash, n); nodes.find(hash, n.path()) != nil {
			t.Fatalf("%s stays", n.path())
		}
	}
}

func TestEachTreeHasItsOwnSecretHash(t *testing.T) {
	if one, other := New(Options{}), New(Options{}); one.hasher.hash("/a") == other.hasher.hash("/a") {
		t.Error("two trees hash alike")
	}
}

func TestHotStructuresFitOneCacheLine(t *testing.T) {
	for name, size := range map[string]uintptr{"node": unsafe.Sizeof(node{}), "bucket": unsafe.Sizeof(bucket{}), "shard": unsafe.Sizeof(shard{})} {
		if size > cacheLine {
			t.Errorf("a %s takes %d bytes", name, size)
		}
	}
}
