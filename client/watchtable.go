package client

import (
	"path"
	"sync"

	"github.com/zabra/zabra/wire"
)

// maxRestoreBatch keeps each setWatches request well below a server's limit.
const maxRestoreBatch = 128 << 10

// watchKind names the lists of a setWatches2 request, in their order.
type watchKind int

const (
	watchData watchKind = iota
	watchAbsent
	watchChildren
	watchPersistent
	watchRecursive
	watchKinds
)

func (k watchKind) oneShot() bool { return k < watchPersistent }

func (k watchKind) firesOn(event wire.EventType) bool {
	switch k {
	case watchChildren:
		return event == EventChildrenChanged || event == EventDeleted
	case watchPersistent:
		return true
	default:
		return event != EventChildrenChanged
	}
}

func (k watchKind) request(op wire.Op, serverPath string) request {
	types := [...]wire.WatcherType{wire.WatcherData, wire.WatcherData, wire.WatcherChildren, wire.WatcherPersistent, wire.WatcherRecursive}
	return watcherRequest(op, serverPath, types[k])
}

func watcherRequest(op wire.Op, serverPath string, which wire.WatcherType) request {
	return request{op: op, path: serverPath, unrooted: true, data: wire.AppendInt32(nil, which)}
}

type watchSet map[*Watch]struct{}

// watchTable fans the server's events out to the watches. A watch is entered
// before its request is sent, so that closing another on the same path cannot
// remove it from the server, but hears nothing until the reply arms it.
type watchTable struct {
	root    chroot
	backlog int

	mu     sync.Mutex // taken before a connection's or a watch's
	byPath map[string]watchSet
	conn   *conn // the connection that holds the watches
}

func (t *watchTable) add(w *Watch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byPath[w.path] == nil {
		t.byPath[w.path] = watchSet{}
	}
	t.byPath[w.path][w] = struct{}{}
}

// arm acts on the reply to a watch's request.
func (t *watchTable) arm(w *Watch, op wire.Op, code wire.Code) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if w.armed = code == wire.OK; op == wire.OpExists && code == ErrNoNode {
		w.armed, w.kind = true, watchAbsent
	}
}

func (t *watchTable) kindOf(w *Watch) watchKind {
	t.mu.Lock()
	defer t.mu.Unlock()
	return w.kind
}

func (t *watchTable) remove(w *Watch, cause error) {
	if delete(t.byPath[w.path], w); len(t.byPath[w.path]) == 0 {
		delete(t.byPath, w.path)
	}
	w.end(cause)
}

func (t *watchTable) cancel(w *Watch, tellServer bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ok := t.byPath[w.path][w]; !ok {
		return
	}
	t.remove(w, ErrClosed)
	if r, ok := t.removal(w); ok && tellServer && t.conn != nil {
		_, _ = t.conn.sendNow(r) // A broken connection has lost its watches anyway.
	}
}

// removal returns the request that takes w off the server and harms no other watch.
func (t *watchTable) removal(w *Watch) (r request, ok bool) {
	others := t.byPath[w.path]
	if len(others) == 0 {
		return watcherRequest(wire.OpRemoveWatches, w.path, wire.WatcherAny), true
	}
	// ZooKeeper 3.8 would remove persistent watches along with a one-shot one.
	// Left alone, it costs one event.
	if w.kind.oneShot() {
		return r, false
	}
	for other := range others {
		if other.kind == w.kind {
			return r, false
		}
	}
	return w.kind.request(wire.OpRemoveWatches, w.path), true
}

// deliver takes an event with the server's path.
func (t *watchTable) deliver(event Event) {
	node := event.Path
	event.Path = t.root.strip(node)
	t.mu.Lock()
	defer t.mu.Unlock()
	for at := node; ; at = path.Dir(at) {
		for w := range t.byPath[at] {
			if !w.armed || !w.kind.firesOn(event.Type) || at != node && w.kind != watchRecursive {
				continue
			}
			if w.push(event, t.backlog); w.kind.oneShot() {
				t.remove(w, ErrClosed)
			}
		}
		if at == "/" {
			return
		}
	}
}

// moveTo marks the gap in each persistent watch, and returns the requests that
// set every watch on a new connection.
func (t *watchTable) moveTo(cn *conn, notified Zxid) []request {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.conn = cn
	limit := min(maxRestoreBatch, cn.session.client.options.MaxRequestSize/2)
	var (
		requests []request
		lists    [watchKinds][]string
		size     int
	)
	flush := func() {
		if size > 0 {
			requests = append(requests, setWatchesRequest(lists, notified))
		}
		lists, size = [watchKinds][]string{}, 0
	}
	for node, watches := range t.byPath {
		var listed [watchKinds]bool
		for w := range watches {
			if w.armed && !w.kind.oneShot() {
				w.push(Event{}, t.backlog)
			}
			if !w.armed || listed[w.kind] {
				continue
			}
			if size+4+len(node) > limit {
				flush()
			}
			listed[w.kind], lists[w.kind] = true, append(lists[w.kind], node)
			size += 4 + len(node)
		}
	}
	flush()
	return requests
}

func setWatchesRequest(lists [watchKinds][]string, notified Zxid) request {
	r, kinds := request{op: wire.OpSetWatches2, data: wire.AppendInt64(nil, notified)}, watchKinds
	if len(lists[watchPersistent])+len(lists[watchRecursive]) == 0 {
		r.op, kinds = wire.OpSetWatches, watchPersistent // ZooKeeper before 3.6 knows only this one.
	}
	for _, list := range lists[:kinds] {
		r.data = wire.AppendStrings(r.data, list)
	}
	return r
}

func (t *watchTable) endAll(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, watches := range t.byPath {
		for w := range watches {
			t.remove(w, cause)
		}
	}
}
