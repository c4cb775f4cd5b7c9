package tree

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zabra/zabra/wire"
)

// Loader builds a tree, in three phases: LoadPiece, PutNode and PutSession, in
// any order and from any goroutines; then Replay, in zxid order; then Finish.
// Reserved nodes that were not given get their initial state.
type Loader struct {
	mu   sync.Mutex // guards tree and runs during the first phase
	tree *Tree
	// runs hold every node made, siblings mostly side by side. Single nodes join
	// the first. One that has been deleted or replaced has nil traits.
	runs    [][]*node
	indexed bool // the first phase is over, and the nodes are in the tables
}

// NewLoader returns an empty Loader.
func NewLoader(options Options) *Loader {
	return &Loader{tree: newEmpty(options), runs: make([][]*node, 1)}
}

// LoadPiece adds a piece that a Copier made. It does not keep the slice.
func (l *Loader) LoadPiece(piece []byte) error {
	var nodes []*node
	var acls []*sharedACL
	for d := (decoder{wire.NewDecoder(piece)}); len(d.Rest()) > 0; {
		offset := len(piece) - len(d.Rest())
		switch d.byte() {
		case nodeRecord:
			nodes = append(nodes, d.node(acls))
		case aclRecord:
			if encoded := d.acl(); d.Err() == nil {
				acls = append(acls, l.intern(encoded))
			}
		case sessionRecord:
			if s := d.session(); d.Err() == nil {
				l.PutSession(s)
			}
		case clientRecord:
			l.putClient(d.client())
		case levelRecord:
			l.putLevel(d.level())
		default:
			d.Fail()
		}
		if d.Err() != nil {
			return fmt.Errorf("malformed record at byte %d of a piece of the tree", offset)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs = append(l.runs, nodes)
	return nil
}

func (l *Loader) intern(encoded []byte) *sharedACL {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tree.acls.intern(encoded)
}

// PutNode adds a copy of a node, in place of any that PutNode was given for the
// same path. The empty path is the root.
func (l *Loader) PutNode(stored Node) error {
	if stored.Path = cmp.Or(stored.Path, "/"); !stored.valid() {
		return fmt.Errorf("node %q has an invalid path, kind or TTL", stored.Path)
	}
	n := newNode(&stored, l.intern(wire.AppendACLs(make([]byte, 0, 128), stored.ACL)))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs[0] = append(l.runs[0], n)
	return nil
}

// PutSession adds or replaces a session.
func (l *Loader) PutSession(s Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tree.putSession(s)
}

func (l *Loader) putClient(id wire.SessionID, client []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.tree.sessions[id]; s != nil {
		s.client = string(client)
	}
}

func (l *Loader) putLevel(level wire.FeatureLevel) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tree.setLevel(level)
}

// Replay assigns a transaction's effects blindly. The pieces may already include
// them, or later ones, so a node or session that is missing is skipped. Each
// field ends with the last value assigned to it, which is the right one.
func (l *Loader) Replay(txn *Txn) {
	l.index()
	l.tree.advanceSession(txn)
	for i := range txn.Effects {
		l.replayEffect(txn, &txn.Effects[i])
	}
}

func (l *Loader) replayEffect(txn *Txn, e *Effect) {
	t := l.tree
	switch e.Kind {
	case Create:
		l.add(e.newNode(txn, t.acls))
	case Delete:
		l.discard(t.hasher.hash(e.Path), e.Path)
	case SetData:
		if n := t.find(e.Path); n != nil {
			e.assignData(txn, n)
		}
	case SetACL:
		if n := t.find(e.Path); n != nil {
			e.assignACL(n, t.acls)
		}
	case SetCreated:
		if n := t.find(e.Path); n != nil {
			e.assignCreated(n)
		}
	case PutSession:
		t.putSession(txn.sessionRecord())
	case CloseSession:
		t.removeSession(txn.Session)
	case SetFeatureLevel:
		t.setLevel(txn.Level)
	}
	if e.Kind == Create || e.Kind == Delete {
		if parent := t.find(Parent(e.Path)); parent != nil {
			e.assignParent(txn, parent)
		}
	}
}

func (l *Loader) add(n *node) {
	l.runs[0] = append(l.runs[0], n)
	l.put(n)
}

func (l *Loader) put(n *node) {
	hash := l.tree.hasher.hash(n.path())
	s := l.tree.shard(hash)
	s.mu.Lock()
	defer s.mu.Unlock()
	l.discard(hash, n.path())
	s.insert(&l.tree.hasher, hash, n)
}

// putGroup waits for the cache misses of several nodes together: they are most of a put.
func (l *Loader) putGroup(group []*node) {
	var paths [PrefetchWidth]string
	for i, n := range group {
		paths[i] = n.path()
	}
	l.tree.Prefetch(paths[:len(group)])
	for _, n := range group {
		l.put(n)
	}
}

func (l *Loader) discard(hash uint64, path string) {
	s := l.tree.shard(hash)
	if n := s.find(hash, path); n != nil {
		s.remove(&l.tree.hasher, hash, n)
		n.traits = nil
	}
}

// index fills the tables. It waits until all nodes are known, so as to size them once.
func (l *Loader) index() {
	if l.indexed {
		return
	}
	l.indexed = true
	t := l.tree
	if share := l.total() / len(t.shards); share > 0 {
		for i := range t.shards {
			t.shards[i].resize(&t.hasher, share+share/8)
		}
	}
	l.eachRun(func(i int) {
		for group := range slices.Chunk(l.runs[i], PrefetchWidth) {
			l.putGroup(group)
		}
	})
	for _, stored := range reservedNodes() {
		if t.find(stored.Path) == nil {
			l.add(newNode(&stored, t.acls.intern(wire.AppendACLs(make([]byte, 0, 32), stored.ACL))))
		}
	}
}

func (l *Loader) total() (nodes int) {
	for _, run := range l.runs {
		nodes += len(run)
	}
	return nodes
}

// eachRun shares the runs among the cores, if they are worth it.
func (l *Loader) eachRun(do func(run int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < len(l.runs); i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	var helpers sync.WaitGroup
	const nodesPerHelper = 10_000
	for range min(runtime.GOMAXPROCS(0)-1, l.total()/nodesPerHelper) {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}

// Finish rebuilds what is derived, and returns the tree with applied as its zxid.
// It fails if a node lacks its parent or an ephemeral its session. The Loader
// cannot be used again.
func (l *Loader) Finish(applied wire.Zxid) (*Tree, error) {
	l.index()
	t := l.tree
	if err := l.enrollAll(); err != nil {
		return nil, err
	}
	// An import is all single nodes, and one run would keep one core busy.
	const nodesPerRun = 4096
	l.runs = slices.AppendSeq(l.runs[1:], slices.Chunk(l.runs[0], nodesPerRun))
	failures := make([]error, len(l.runs))
	l.eachRun(func(i int) { failures[i] = t.link(l.runs[i]) })
	if err := cmp.Or(failures...); err != nil {
		return nil, err
	}
	t.find(QuotaPath).eachDescendant(t.startQuota)
	t.scratch.isHeld = make([]bool, len(t.shards))
	t.applied.Store(int64(applied))
	l.tree, l.runs = nil, nil
	return t, nil
}

var errInconsistent = errors.New("the tree is inconsistent")

func (l *Loader) enrollAll() error {
	t := l.tree
	for i, run := range l.runs {
		l.runs[i] = slices.DeleteFunc(run, func(n *node) bool { return n.traits == nil })
		for _, n := range l.runs[i] {
			if n.kind == Ephemeral && t.sessions[n.owner()] == nil {
				return fmt.Errorf("%w: ephemeral %q belongs to the unknown session %v", errInconsistent, n.path(), n.owner())
			}
			t.enroll(n)
		}
	}
	for encoded, acl := range t.acls {
		if acl.users == 0 {
			delete(t.acls, encoded)
		}
	}
	return nil
}

// link enters each node of a run in its parent's index.
func (t *Tree) link(run []*node) error {
	for len(run) > 0 {
		parentPath, siblings := Parent(run[0].path()), 1
		for siblings < len(run) && Parent(run[siblings].path()) == parentPath {
			siblings++
		}
		if err := t.linkSiblings(parentPath, run[:siblings]); err != nil {
			return err
		}
		run = run[siblings:]
	}
	return nil
}

func (t *Tree) linkSiblings(parentPath string, siblings []*node) error {
	hash := t.hasher.hash(parentPath)
	s := t.shard(hash)
	s.mu.Lock()
	defer s.mu.Unlock()
	parent := s.find(hash, parentPath)
	if parent == nil || parent.kind == Ephemeral {
		return fmt.Errorf("%w: the parent of %q is missing or ephemeral", errInconsistent, siblings[0].path())
	}
	for _, child := range siblings {
		if child != parent { // the root is its own Parent
			t.addChild(parent, child)
		}
	}
	return nil
}
