package watch

import (
	"cmp"
	"hash/maphash"
	"math"
	"sync"
	"sync/atomic"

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
	// used and limit are in the units of target.cost.
	used  atomic.Int64
	limit int64
	// change numbers the calls of NodeChanged, which never overlap.
	change uint64
	frame  []byte // of that change's event; empty until someone is to hear it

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

// NewTable returns an empty table that takes about this many bytes at most; 0 is no bound.
func NewTable(bytes int64) *Table {
	return &Table{limit: cmp.Or(bytes/bytesPerWatch, math.MaxInt64), seed: maphash.MakeSeed(), recursive: shard{pathLengths: make(map[int]int)}}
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
	table *Table
	zxid  wire.Zxid
	event wire.EventType
	path  string
	acl   []wire.ACL
	fired int64
}

// NodeChanged fires the watches that match one change. Calls must not overlap.
func (t *Table) NodeChanged(zxid wire.Zxid, event wire.EventType, path string, acl []wire.ACL) {
	t.change++
	t.frame = t.frame[:0]
	c := change{t, zxid, event, path, acl, 0}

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
	t := c.table
	if len(t.frame) == 0 {
		t.frame = wire.AppendEvent(t.frame, c.zxid, c.event, c.path)
	}
	for _, r := range a.members {
		w := r.watcher
		if kind.oneShot() {
			w.forget(target{path, kind})
		}
		if w.lastChange != t.change {
			w.lastChange = t.change
			c.fired++
			w.sink.Deliver(t.frame, c.acl, len(a.members))
		}
	}
	if kind.oneShot() {
		s.dismiss(path, kind)
	}
}
