package prepare

import "hash/maphash"

// pathTable finds pending nodes by path. Each write adds one and removes one. A
// built-in map would hash the path three times for that, and never shrink.
type pathTable struct {
	seed   maphash.Seed
	chains []*pendingNode // a power of two of them
	count  int
}

const leastChains = 256

func newPathTable() pathTable {
	return pathTable{seed: maphash.MakeSeed(), chains: make([]*pendingNode, leastChains)}
}

func (t *pathTable) chain(hash uint64) **pendingNode {
	return &t.chains[hash&uint64(len(t.chains)-1)]
}

// find also returns the hash that a new node of this path needs.
func (t *pathTable) find(path string) (n *pendingNode, hash uint64) {
	hash = maphash.String(t.seed, path)
	for n = *t.chain(hash); n != nil && (n.hash != hash || n.path != path); {
		n = n.next
	}
	return n, hash
}

func (t *pathTable) insert(n *pendingNode) {
	if t.count++; 2*t.count > len(t.chains) {
		t.grow()
	}
	t.link(n)
}

func (t *pathTable) link(n *pendingNode) {
	head := t.chain(n.hash)
	n.next, *head = *head, n
}

func (t *pathTable) grow() {
	old := t.chains
	t.chains = make([]*pendingNode, 2*len(old))
	for _, n := range old {
		for n != nil {
			next := n.next
			t.link(n)
			n = next
		}
	}
}

func (t *pathTable) remove(n *pendingNode) {
	link := t.chain(n.hash)
	for *link != n {
		link = &(*link).next
	}
	*link = n.next
	if t.count--; t.count == 0 && len(t.chains) > 2*keptRoom {
		t.chains = make([]*pendingNode, leastChains)
	}
}
