// Package watch remembers which connections watch which paths, and turns a
// change to the tree into at most one event for each of them.
//
// Locks are taken in this order: the tree's, a shard of the Table, a Watcher.
// A Sink is called with a shard held, so it must only queue the event.
package watch

import (
	"strings"
	"sync"

	"github.com/zabra/zabra/wire"
)

// Kind is what a watch waits for, and whether firing uses it up.
type Kind uint8

// The kinds of watch. One connection may hold all four on one path.
const (
	Data Kind = iota
	Child
	Persistent
	Recursive
	kinds
)

func (k Kind) oneShot() bool { return k == Data || k == Child }

// Sink receives the events of one Watcher. The frame is borrowed, acl is that
// of the node which the event names, and audience counts those who share the watch.
type Sink interface {
	Deliver(frame []byte, acl []wire.ACL, audience int)
}

// pathBytesPerWatch is how much of a path one unit of a Watcher's limit pays
// for, so that the limit bounds memory however long the paths are.
const pathBytesPerWatch = 256

// bytesPerWatch is about what one such unit takes.
const bytesPerWatch = 320

// assuredWatches is what any Watcher may hold in a full table, so that one cannot deprive the others.
const assuredWatches = 1000

// Outcome is the result of Add.
type Outcome uint8

// A watch that was set already counts as Added.
const (
	Added Outcome = iota
	WatcherFull
	TableFull
)

// Watcher is one connection's set of watches.
type Watcher struct {
	table *Table
	sink  Sink
	// lastChange is the latest change delivered. Only Table.NodeChanged uses it.
	lastChange uint64

	mu          sync.Mutex // guards the rest
	held        map[target]*registration
	used, limit int
	closed      bool
}

type target struct {
	path string
	kind Kind
}

func (t target) cost() int { return 1 + len(t.path)/pathBytesPerWatch }

// registration is a watcher's place in an audience, guarded by that audience's shard.
type registration struct {
	watcher *Watcher
	index   int
}

// NewWatcher returns an empty set that holds at most limit watches.
func (t *Table) NewWatcher(sink Sink, limit int) *Watcher {
	return &Watcher{table: t, sink: sink, limit: limit}
}

// Add sets a watch, unless it is set already. The path is copied if it is kept.
func (w *Watcher) Add(path string, kind Kind) Outcome {
	s := w.table.shardOf(path, kind)
	s.mu.Lock()
	defer s.mu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()

	wanted := target{path, kind}
	switch used := w.used + wanted.cost(); {
	case w.closed || w.held[wanted] != nil:
		return Added
	case used > w.limit:
		return WatcherFull
	case used > assuredWatches && w.table.used.Load() >= w.table.limit:
		return TableFull
	}
	a := s.audiences[kind][path]
	if a == nil {
		a = s.open(strings.Clone(path), kind)
	}
	r := &registration{watcher: w, index: len(a.members)}
	a.members = append(a.members, r)
	if w.held == nil {
		w.held = make(map[target]*registration)
	}
	w.held[target{a.path, kind}] = r
	w.charge(wanted.cost())
	return Added
}

func (w *Watcher) charge(cost int) {
	w.used += cost
	w.table.used.Add(int64(cost))
}

// Has reports whether the watch is set.
func (w *Watcher) Has(path string, kind Kind) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.held[target{path, kind}] != nil
}

// Remove ends a watch without an event, and reports whether it was set.
func (w *Watcher) Remove(path string, kind Kind) bool {
	s := w.table.shardOf(path, kind)
	s.mu.Lock()
	defer s.mu.Unlock()
	r := w.forget(target{path, kind})
	if r != nil {
		s.leave(path, kind, r)
	}
	return r != nil
}

func (w *Watcher) forget(t target) *registration {
	w.mu.Lock()
	defer w.mu.Unlock()
	r := w.held[t]
	if r != nil {
		delete(w.held, t)
		w.charge(-t.cost())
	}
	return r
}

// Len counts the watches that are set.
func (w *Watcher) Len() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.held)
}

// Watch describes one watch, for monitoring.
type Watch struct {
	Path string
	Kind Kind
}

// List returns the watches that are set, in no order.
func (w *Watcher) List() []Watch {
	w.mu.Lock()
	defer w.mu.Unlock()
	list := make([]Watch, 0, len(w.held))
	for t := range w.held {
		list = append(list, Watch{t.path, t.kind})
	}
	return list
}

// Close removes every watch, and ignores later ones.
func (w *Watcher) Close() {
	w.mu.Lock()
	held := w.held
	w.held, w.closed = nil, true
	w.charge(-w.used)
	w.mu.Unlock()
	for t, r := range held {
		s := w.table.shardOf(t.path, t.kind)
		s.mu.Lock()
		s.leave(t.path, t.kind, r)
		s.mu.Unlock()
	}
}
