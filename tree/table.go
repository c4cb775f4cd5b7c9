package tree

import (
	"math/bits"
	"runtime"
	"slices"
)

// table is one shard's hash table from path to node. A built-in map would take
// three times the memory, hold a second pointer for each node, and never shrink.
//
// A node lives in the first bucket with room, from the one that its hash names.
// Each bucket counts the nodes that passed it by, so a search stops at a count
// of zero, and a removal leaves no tombstone.
type table struct {
	buckets []bucket // a power of two of them, or none
	count   int
}

// bucket fills one cache line. Byte i of tags is 0 if nodes[i] is free, and else
// seven bits of its hash with the top bit set. The last byte counts those who
// passed by, and sticks at its maximum.
type bucket struct {
	tags  uint64
	nodes [7]*node
}

const (
	tagLowBits  = 0x0001010101010101
	tagHighBits = 0x0080808080808080
	passedShift = 56
	passedMax   = 0xff
)

// A hash is used in three parts: its low 16 bits choose the shard, the bits
// above them the bucket, and the top seven the tag.
func tagOf(hash uint64) uint64 { return hash>>57 | 0x80 }

func (t *table) home(hash uint64) int { return int(hash>>16) & (len(t.buckets) - 1) }

func (t *table) after(i int) int { return (i + 1) & (len(t.buckets) - 1) }

// candidates has a bit in the byte of each slot whose tag may equal the hash's.
func (b *bucket) candidates(hash uint64) uint64 {
	x := b.tags ^ tagOf(hash)*tagLowBits
	return (x - tagLowBits) &^ x & tagHighBits
}

func firstSlot(slots uint64) int { return bits.TrailingZeros64(slots) / 8 }

func (t *table) find(hash uint64, path string) *node {
	i := t.home(hash)
	for range t.buckets {
		b := &t.buckets[i]
		for slots := b.candidates(hash); slots != 0; slots &= slots - 1 {
			if n := b.nodes[firstSlot(slots)]; n.path() == path {
				return n
			}
		}
		if b.tags>>passedShift == 0 {
			break
		}
		i = t.after(i)
	}
	return nil
}

// insert adds a node that is not there.
func (t *table) insert(h *hasher, hash uint64, n *node) {
	t.count++
	if t.count > capacity(len(t.buckets)) {
		t.resize(h, t.count)
	}
	t.place(hash, n)
}

// capacity leaves a fifth of the slots free, which keeps searches short.
func capacity(buckets int) int { return buckets * 11 / 2 }

func (t *table) place(hash uint64, n *node) {
	for i := t.home(hash); ; i = t.after(i) {
		b := &t.buckets[i]
		if free := ^b.tags & tagHighBits; free != 0 {
			slot := firstSlot(free)
			b.tags |= tagOf(hash) << (8 * slot)
			b.nodes[slot] = n
			return
		}
		if b.tags>>passedShift < passedMax {
			b.tags += 1 << passedShift
		}
	}
}

// remove takes out a node that is there.
func (t *table) remove(h *hasher, hash uint64, n *node) {
	for i := t.home(hash); !t.buckets[i].remove(hash, n); i = t.after(i) {
		if b := &t.buckets[i]; b.tags>>passedShift < passedMax {
			b.tags -= 1 << passedShift
		}
	}
	t.count--
	if len(t.buckets) > 1 && t.count < len(t.buckets) {
		t.resize(h, 2*t.count)
	}
}

func (b *bucket) remove(hash uint64, n *node) bool {
	for slots := b.candidates(hash); slots != 0; slots &= slots - 1 {
		if slot := firstSlot(slots); b.nodes[slot] == n {
			b.tags &^= 0xff << (8 * slot)
			b.nodes[slot] = nil
			return true
		}
	}
	return false
}

// resize rehashes the whole table. Having many shards is what keeps that short.
func (t *table) resize(h *hasher, room int) {
	size := 1
	for capacity(size) < room {
		size *= 2
	}
	old := t.buckets
	t.buckets = make([]bucket, size)
	for group := range slices.Chunk(old, PrefetchWidth/2) {
		// Each path is two cache misses away. Short loops let the processor wait for many together.
		var nodes [PrefetchWidth / 2 * len(bucket{}.nodes)]*node
		var paths [len(nodes)]string
		count := 0
		for i := range group {
			for _, n := range &group[i].nodes {
				if n != nil {
					nodes[count], paths[count] = n, n.path()
					count++
				}
			}
		}
		touch(paths[:count])
		for i, path := range paths[:count] {
			t.place(h.hash(path), nodes[i])
		}
	}
}

func touch(paths []string) {
	var sum byte
	for _, path := range paths {
		sum += path[0]
	}
	runtime.KeepAlive(sum) // or the compiler would drop the loads
}
