package tree

import "runtime"

// PrefetchWidth is the most paths that one Prefetch takes.
const PrefetchWidth = 16

// Prefetch loads what looking these paths up will touch into the processor's
// cache. It changes nothing and never waits. Any goroutine may call it.
// Paths beyond PrefetchWidth are ignored.
func (t *Tree) Prefetch(paths []string) { t.prefetch(paths, true) }

// PrefetchForPeek is Prefetch without locks. Like Peek, it must not overlap Apply.
func (t *Tree) PrefetchForPeek(paths []string) { t.prefetch(paths, false) }

// PrefetchTxns is PrefetchForPeek for the nodes that these transactions change.
func (t *Tree) PrefetchTxns(txns []Txn) {
	const most = 8 * PrefetchWidth // More would push the first out of the cache again.
	paths, taken := make([]string, 0, PrefetchWidth), 0
	for i := range txns {
		for j := 0; j < len(txns[i].Effects) && taken < most; j, taken = j+1, taken+1 {
			if paths = append(paths, txns[i].Effects[j].Path); len(paths) == PrefetchWidth {
				t.prefetch(paths, false)
				paths = paths[:0]
			}
		}
	}
	t.prefetch(paths, false)
}

// A lookup is a chain of four cache misses: shard, bucket, node, path. Taking
// each link for many paths at once lets the processor wait for them together.
func (t *Tree) prefetch(paths []string, lock bool) {
	if paths = paths[:min(len(paths), PrefetchWidth)]; len(paths) < 2 {
		return
	}
	var (
		hashes  [PrefetchWidth]uint64
		held    [PrefetchWidth]*shard
		buckets [PrefetchWidth]*bucket
		nodes   [PrefetchWidth]*node
	)
	for i, path := range paths {
		hashes[i] = t.hasher.hash(path)
	}
	for i, hash := range hashes[:len(paths)] {
		s := t.shard(hash)
		if lock {
			// Waiting for a second shard could deadlock with Apply.
			if !s.mu.TryRLock() {
				continue
			}
			held[i] = s
		}
		if len(s.buckets) > 0 {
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
	runtime.KeepAlive(sum) // or the compiler would drop the loads
	for _, s := range &held {
		if s != nil {
			s.mu.RUnlock()
		}
	}
}
