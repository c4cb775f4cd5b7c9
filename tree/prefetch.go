package tree

// PrefetchWidth is the most paths that one Prefetch takes.
const PrefetchWidth = 16

// Prefetch loads what looking these paths up will touch into the processor's
// cache. Like Peek, it must not overlap Apply. It changes nothing.
//
// A lookup is a chain of four cache misses: shard, bucket, node, path. Taking
// each link for many paths at once lets the processor wait for them together.
func (t *Tree) Prefetch(paths []string) {
	if len(paths) < 2 {
		return
	}
	var (
		hashes  [PrefetchWidth]uint64
		buckets [PrefetchWidth]*bucket
		nodes   [PrefetchWidth]*node
	)
	for i, path := range paths {
		hashes[i] = t.hasher.hash(path)
	}
	for i, hash := range hashes[:len(paths)] {
		if s := t.shard(hash); len(s.buckets) > 0 {
			buckets[i] = &s.buckets[s.home(hash)]
		}
	}
	for i, b := range &buckets {
		if b != nil {
			nodes[i] = b.nodes[min(firstSlot(b.candidates(hashes[i])), len(b.nodes)-1)]
		}
	}
	var sum byte
	for _, n := range &nodes {
		if n != nil {
			sum += n.path()[0]
		}
	}
	t.scratch.prefetched = sum
}
