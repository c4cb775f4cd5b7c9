package tree

import (
	"cmp"
	"hash/maphash"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/google/btree"

	"github.com/zabra/zabra/wire"
)

// The nodes that every tree has besides the root. None can be deleted.
const (
	SystemPath = "/zookeeper"
	QuotaPath  = "/zookeeper/quota"
	ConfigPath = "/zookeeper/config"
)

// Options tune a tree. None changes what it holds, and the zero value suits a server.
type Options struct {
	// Shards is rounded up to a power of two, at most 65,536. The default is 1,024.
	Shards int
	// Seed fixes the hash function, for tests. By default it is secret and random,
	// so that clients cannot choose paths that collide.
	Seed uint64
	// PieceSize is the number of bytes after which a Copier ends a piece. The default is 512 KiB.
	PieceSize int
}

const (
	defaultShards    = 1024
	maxShards        = 1 << 16
	defaultPieceSize = 512 << 10
	cacheLine        = 64
)

// Observer is told of each change that a watch can report, in ZooKeeper's order.
type Observer interface {
	// NodeChanged runs under the apply lock and the node's shard lock, before zxid
	// is published. It must not call the tree or keep path. The ACL is that of the
	// node named: its last one, for a deletion.
	NodeChanged(zxid wire.Zxid, event wire.EventType, path string, acl []wire.ACL)
}

// Tree is the replicated state. Its methods are safe for concurrent use, except
// where they say otherwise.
type Tree struct {
	// Fixed, and so apart from the cache lines that each transaction writes.
	shards    []shard
	hasher    hasher
	pieceSize int
	freeList  *btree.FreeListG[*node]
	raised    atomic.Int32 // feature levels above the first; it changes under the apply lock, and almost never
	_         [cacheLine]byte

	applied atomic.Int64
	_       [cacheLine]byte

	applierWaited atomic.Bool // for the apply lock, since the last GiveWay

	applying   sync.Mutex // the apply lock; it guards all that follows
	observer   Observer
	lastMisfit wire.Zxid
	sessions   map[wire.SessionID]*session
	acls       aclTable
	aclBytes   int64
	parents    atomic.Int64       // nodes with children; a Loader links them side by side
	perishable map[*node]struct{} // containers and TTL nodes
	quotas     quotaIndex
	digest     uint64
	counts     Counts
	censuses   []*census // those that writes correct
	ahead      []*census // those of them that wait for a quota, oldest first
	moments    []*Moment
	scratch    scratch
}

// shard fills one cache line. Its table and nodes change only under both the
// apply lock and mu, so either is enough to read them.
type shard struct {
	mu sync.RWMutex
	table
	cloning sync.Mutex // cloning a btree writes to it, and readers do that
}

// New returns a tree of the four reserved nodes, at zxid 0.
func New(options Options) *Tree {
	t, err := NewLoader(options).Finish(0)
	if err != nil {
		panic("tree: the reserved nodes are inconsistent: " + err.Error())
	}
	return t
}

func newEmpty(options Options) *Tree {
	shards := min(max(cmp.Or(options.Shards, defaultShards), 1), maxShards)
	return &Tree{
		shards:     make([]shard, 1<<bits.Len(uint(shards-1))),
		hasher:     hasher{secret: maphash.MakeSeed(), fixed: options.Seed},
		pieceSize:  cmp.Or(options.PieceSize, defaultPieceSize),
		freeList:   btree.NewFreeListG[*node](btree.DefaultFreeListSize),
		sessions:   map[wire.SessionID]*session{},
		acls:       aclTable{},
		perishable: map[*node]struct{}{},
	}
}

func (t *Tree) shardIndex(hash uint64) int { return int(hash) & (len(t.shards) - 1) }

func (t *Tree) shard(hash uint64) *shard { return &t.shards[t.shardIndex(hash)] }

// find takes no lock.
func (t *Tree) find(path string) *node {
	return t.findHashed(t.hasher.hash(path), path)
}

// Observe replaces the observer. There is none at first.
func (t *Tree) Observe(observer Observer) {
	t.applying.Lock()
	defer t.applying.Unlock()
	t.observer = observer
}

// Applied returns the zxid of the last transaction applied. It takes no lock.
func (t *Tree) Applied() wire.Zxid { return wire.Zxid(t.applied.Load()) }

// Freeze runs f while no transaction is being applied. Of the tree's methods, f
// may call only View, Applied and the Peek methods.
func (t *Tree) Freeze(f func()) {
	t.applying.Lock()
	defer t.applying.Unlock()
	f()
}

// Digest returns a checksum of all nodes and sessions, and of the feature level. It
// is kept up to date, and is the same on every member at the same zxid.
func (t *Tree) Digest() uint64 {
	t.applying.Lock()
	defer t.applying.Unlock()
	return t.digest
}

// Counts says how much a tree holds.
type Counts struct {
	Nodes, Ephemerals, Sessions int
	ACLs                        int   // distinct lists
	Bytes                       int64 // of paths and data
}

// Counts takes constant time.
func (t *Tree) Counts() Counts {
	t.applying.Lock()
	defer t.applying.Unlock()
	counts := t.counts
	counts.Sessions, counts.ACLs = len(t.sessions), len(t.acls)
	return counts
}

// PeekPerishable calls visit for each container and TTL node, in no set order.
func (t *Tree) PeekPerishable(visit func(View)) {
	for n := range t.perishable {
		visit(View{node: n})
	}
}

// enroll adds a node to all that is derived, apart from its parent's index and
// quotas. The owner of an ephemeral must be known.
func (t *Tree) enroll(n *node) {
	t.digest += n.digest()
	t.counts.Nodes++
	t.counts.Bytes += int64(n.pathLen) + int64(n.dataSize())
	t.useACL(n.acl)
	switch n.kind {
	case Ephemeral:
		t.counts.Ephemerals++
		t.sessions[n.owner()].adopt(n)
	case Container, Expiring:
		t.perishable[n] = struct{}{}
	}
}

// withdraw undoes enroll.
func (t *Tree) withdraw(n *node) {
	t.digest -= n.digest()
	t.counts.Nodes--
	t.counts.Bytes -= int64(n.pathLen) + int64(n.dataSize())
	t.releaseACL(n.acl)
	switch n.kind {
	case Ephemeral:
		t.counts.Ephemerals--
		t.sessions[n.owner()].disown(n)
	case Container, Expiring:
		delete(t.perishable, n)
	}
}
