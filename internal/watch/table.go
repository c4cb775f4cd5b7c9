package watch

import (
	"hash/maphash"
	"sync"

	"github.com/zabra/zabra/internal/latency"
	"github.com/zabra/zabra/wire"
)

const shardCount = 64

// Table holds the watches of all connections.
type Table struct {
	seed   maphash.Seed
	shards [shardCount]shard
	// Recursive watches share one shard, since every change consults them all.
	recursive shard
	// change numbers the calls of NodeChanged, which never overlap.
	change uint64

	firedMu sync.Mutex
	fired   [wire.EventChildrenChanged + 1]latency.Tally
}

type shard struct {
	mu        sync.Mutex
	audiences [kinds]map[string]*audience
	// pathLengths counts recursive audiences by the length of their path. A change
	// then looks up only those ancestors that could match, not each of a deep path.
	pathLengths map[int]int
	_           [16]byte // fills the cache line
}

// audience is everyone with one kind of watch on one path.
type audience struct {
	path    string
	members []*registration
}

// NewTable returns an empty table.
func NewTable() *Table {
	return &Table{seed: maphash.MakeSeed(), recursive: shard{pathLengths: make(map[int]int)}}
}

func (t *Table) shardOf(path string, kind Kind) *shard {
	if kind == Recursive {
		return &t.recursive
	}
	return &t.shards[maphash.String(t.seed, path)%shardCount]
}

func (s *shard) open(path string, kind Kind) *audience {
	if s.audiences[kind] == nil {
		s.audiences[kind] = make(map[string]*audience)
	}
	a := &audience{path: path}
	s.audiences[kind][path] = a
	if kind == Recursive {
		s.pathLengths[len(path)]++
	}
	return a
}

// leave takes r out of its audience, unless the watch has fired meanwhile.
func (s *shard) leave(path string, kind Kind, r *registration) {
	a := s.audiences[kind][path]
	if a == nil || r.index >= len(a.members) || a.members[r.index] != r {
		return
	}
	last := len(a.members) - 1
	a.members[r.index] = a.members[last]
	a.members[r.index].index = r.index
	a.members[last] = nil
	if a.members = a.members[:last]; last == 0 {
		s.dismiss(path, kind)
	}
}

func (s *shard) dismiss(path string, kind Kind) {
	if delete(s.audiences[kind], path); len(s.audiences[kind]) == 0 {
		s.audiences[kind] = nil // A map never gives its memory back.
	}
	if kind == Recursive {
		if s.pathLengths[len(path)]--; s.pathLengths[len(path)] == 0 {
			delete(s.pathLengths, len(path))
		}
	}
}

type change struct {
	number uint64
	zxid   wire.Zxid
	event  wire.EventType
	path   string
	acl    []wire.ACL
	fired  int64
}

// NodeChanged fires the watches that match one change. Calls must not overlap.
func (t *Table) NodeChanged(zxid wire.Zxid, event wire.EventType, path string, acl []wire.ACL) {
	t.change++
	c := change{t.change, zxid, event, path, acl, 0}

	s := t.shardOf(path, Data)
	s.mu.Lock()
	if event != wire.EventChildrenChanged {
		s.fire(path, Data, &c)
	}
	if event == wire.EventChildrenChanged || event == wire.EventDeleted {
		s.fire(path, Child, &c)
	}
	s.fire(path, Persistent, &c)
	s.mu.Unlock()

	if event != wire.EventChildrenChanged {
		t.fireRecursive(&c)
	}
	if c.fired > 0 {
		t.firedMu.Lock()
		t.fired[event].Add(c.fired)
		t.firedMu.Unlock()
	}
}

// Fired tallies the watchers of each change of a node that had any.
func (t *Table) Fired(event wire.EventType) latency.Tally {
	t.firedMu.Lock()
	defer t.firedMu.Unlock()
	return t.fired[event]
}

func (t *Table) fireRecursive(c *change) {
	s := &t.recursive
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pathLengths) == 0 {
		return
	}
	for end := 1; end <= len(c.path); end++ {
		isAncestorOrSelf := end == 1 || end == len(c.path) || c.path[end] == '/'
		if isAncestorOrSelf && s.pathLengths[end] > 0 {
			s.fire(c.path[:end], Recursive, c)
		}
	}
}

func (s *shard) fire(path string, kind Kind, c *change) {
	a := s.audiences[kind][path]
	if a == nil {
		return
	}
	for _, r := range a.members {
		w := r.watcher
		if kind.oneShot() {
			w.forget(target{path, kind})
		}
		if w.lastChange != c.number {
			w.lastChange = c.number
			c.fired++
			w.sink.Deliver(c.zxid, c.event, c.path, c.acl)
		}
	}
	if kind.oneShot() {
		s.dismiss(path, kind)
	}
}
