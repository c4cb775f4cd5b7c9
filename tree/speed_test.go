package tree

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/zabra/zabra/wire"
)

// leafPath is 25 bytes long.
func leafPath(i, siblings int) string {
	return fmt.Sprintf("/parent-%05d/node-%06d", i/siblings, i%siblings)
}

func filled(options Options, nodes, siblings int) *Tree {
	tree, data := New(options), make([]byte, 100)
	for i := range nodes {
		path := leafPath(i, siblings)
		if i%siblings == 0 {
			apply(tree, creating(Parent(path)))
		}
		apply(tree, Effect{Kind: Create, Path: path, Data: data, ACL: openACL})
	}
	return tree
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryIsSmallAndComesBack(t *testing.T) {
	const nodes = 1_000_000 / 32
	before := liveHeap()
	tree := filled(Options{Shards: defaultShards / 32}, nodes, 1000)
	if each := (liveHeap() - before) / nodes; each > 250 {
		t.Errorf("a node takes %d bytes", each)
	}
	for i := range nodes {
		apply(tree, deleting(leafPath(i, 1000)))
	}
	if each := (liveHeap() - before) / nodes; each > 3 {
		t.Errorf("a deleted node leaves %d bytes", each)
	}
	runtime.KeepAlive(tree)
}

func TestLoadingInParallelGivesTheSameTree(t *testing.T) {
	tree := filled(Options{PieceSize: 50_000}, 25_000, 7000)
	loaded := loadInParallel(t, piecesOf(tree))
	if loaded.Digest() != tree.Digest() || loaded.CountDescendants("/parent-00001") != 7000 {
		t.Errorf("loaded %+v, want %+v", loaded.Counts(), tree.Counts())
	}
}

func loadInParallel(t testing.TB, pieces [][]byte) *Tree {
	loader := NewLoader(Options{})
	var loading sync.WaitGroup
	for _, piece := range pieces {
		loading.Go(func() {
			if err := loader.LoadPiece(piece); err != nil {
				t.Error(err)
			}
		})
	}
	loading.Wait()
	tree, err := loader.Finish(1)
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func getData(reply []byte, tree *Tree, path string) []byte {
	v := tree.View(path)
	stat := v.Stat()
	reply = wire.AppendStat(wire.AppendBuffer(reply[:0], v.Data()), &stat)
	v.Release()
	return reply
}

func TestReadsAllocateNothing(t *testing.T) {
	tree, path, reply := filled(Options{}, 100, 100), leafPath(7, 100), make([]byte, 0, 4096)
	allocs := testing.AllocsPerRun(100, func() {
		reply = getData(reply, tree, path)
		v := tree.View(Parent(path))
		reply = wire.AppendACLs(v.AppendChildren(reply), v.ACL())
		v.Release()
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func BenchmarkGetData(b *testing.B) {
	for _, nodes := range []int{10_000, 1_000_000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			before := liveHeap()
			tree := filled(Options{}, nodes, 1000)
			each := float64(liveHeap()-before) / float64(nodes)
			paths := make([]string, nodes)
			for i, j := range rand.Perm(nodes) {
				paths[i] = leafPath(j, 1000)
			}
			var reply []byte
			for i := 0; b.Loop(); i++ {
				reply = getData(reply, tree, paths[i%nodes])
			}
			b.ReportMetric(each, "B/node")
		})
	}
}

func BenchmarkLoadAMillion(b *testing.B) {
	for _, siblings := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint(siblings, " siblings"), func(b *testing.B) {
			pieces := piecesOf(filled(Options{}, 1_000_000, siblings))
			for b.Loop() {
				b.StopTimer()
				runtime.GC()
				b.StartTimer()
				loadInParallel(b, pieces)
			}
		})
	}
}

func BenchmarkCopyAMillion(b *testing.B) {
	tree := filled(Options{}, 1_000_000, 1000)
	var piece []byte
	for b.Loop() {
		for copier, more := tree.NewCopier(), true; more; {
			piece, more = copier.Next(piece)
		}
	}
}

func BenchmarkNewAndCopySmall(b *testing.B) {
	for b.Loop() {
		piecesOf(New(Options{Shards: 2, Seed: 1}))
	}
}
