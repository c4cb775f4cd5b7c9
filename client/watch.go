package client

import (
	"context"
	"errors"
	"sync"

	"github.com/zabra/zabra/wire"
)

// Event is a change to a node.
type Event struct {
	Type wire.EventType
	Path string
	// Zxid is that of the change. It is zero for a change made while the client
	// was disconnected, and from ZooKeeper before 3.9.
	Zxid Zxid
}

// Watch is a queue of events. It follows the session from server to server,
// and lasts until it is closed, the session ends or, if it is a one-shot watch,
// it fires. It is safe for concurrent use, and has no goroutine.
type Watch struct {
	client *Client
	path   string // the server's, with the chroot

	// The watch table's lock guards these.
	kind  watchKind
	armed bool // the server has confirmed it

	mu     sync.Mutex // guards the rest
	events []Event    // the zero Event marks a gap
	ended  error
	ready  chan struct{} // made by a reader that waits, closed when there is news
}

// GetWatch is [Client.Get] with a one-shot watch for the node's next change or deletion.
func (c *Client) GetWatch(ctx context.Context, path string) ([]byte, Stat, *Watch, error) {
	r, w, err := c.doWatched(ctx, GetOp{path}.request(), watchData)
	return r.Data, r.Stat, w, err
}

// ExistsWatch is [Client.Exists] with a one-shot watch for the node's creation,
// next change or deletion.
func (c *Client) ExistsWatch(ctx context.Context, path string) (stat Stat, found bool, w *Watch, err error) {
	r, w, err := c.doWatched(ctx, StatOp{path}.request(), watchData)
	return r.Stat, r.Err == nil, w, err
}

// ChildrenWatch is [Client.Children] with a one-shot watch for the next child
// to come or go, or the node's deletion.
func (c *Client) ChildrenWatch(ctx context.Context, path string) ([]string, Stat, *Watch, error) {
	r, w, err := c.doWatched(ctx, ChildrenOp{path}.request(), watchChildren)
	return r.Children, r.Stat, w, err
}

// Watch sets a persistent watch on a node, which need not exist: its creation,
// changes and deletion, and changes to its list of children.
func (c *Client) Watch(ctx context.Context, path string) (*Watch, error) {
	return c.addWatch(ctx, path, wire.AddPersistent, watchPersistent)
}

// WatchTree sets a persistent watch for the creation, change and deletion of a
// node, which need not exist, and of every node below it.
func (c *Client) WatchTree(ctx context.Context, path string) (*Watch, error) {
	return c.addWatch(ctx, path, wire.AddRecursive, watchRecursive)
}

func (c *Client) addWatch(ctx context.Context, path string, mode wire.AddWatchMode, kind watchKind) (*Watch, error) {
	_, w, err := c.doWatched(ctx, request{op: wire.OpAddWatch, path: path, data: wire.AppendInt32(nil, mode)}, kind)
	return w, err
}

func (c *Client) doWatched(ctx context.Context, r request, kind watchKind) (Result, *Watch, error) {
	w := &Watch{client: c, path: c.serverPath(&r), kind: kind}
	r.watch = w
	c.watches.add(w)
	result, err := c.do(ctx, r)
	if err != nil && (r.op != wire.OpExists || !errors.Is(err, ErrNoNode)) {
		// Only a request that was given up on can still set its watch.
		c.watches.cancel(w, ctx.Err() != nil)
		return result, nil, err
	}
	return result, w, nil
}

// Next waits for the next event. Events come in the order of the changes.
//
// A persistent watch returns [ErrEventsMissed] where there may be a gap: after
// a reconnection, since servers do not replay changes to such watches, and when
// its backlog was full. Read the nodes afresh, and go on calling Next.
//
// After the last event it returns why the watch ended: [ErrClosed] if it was
// closed or was one-shot, and otherwise the client's Err.
func (w *Watch) Next(ctx context.Context) (Event, error) {
	for {
		event, ready, err := w.poll()
		if ready == nil {
			return event, err
		}
		select {
		case <-ready:
		case <-ctx.Done():
			return Event{}, ctx.Err()
		}
	}
}

// poll returns what Next would, or else a channel to wait on.
func (w *Watch) poll() (event Event, ready <-chan struct{}, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case len(w.events) > 0:
		if event, w.events = w.events[0], w.events[1:]; event == (Event{}) {
			err = ErrEventsMissed
		}
		return event, nil, err
	case w.ended != nil:
		return event, nil, w.ended
	case w.ready == nil:
		w.ready = make(chan struct{})
	}
	return event, w.ready, nil
}

// Close cancels the watch, here and on the server. Events that have already
// arrived can still be read. It does not wait.
func (w *Watch) Close() { w.client.watches.cancel(w, true) }

// Active asks the server whether it still holds a watch of this kind on this
// path. A server drops a one-shot watch without a word if the client may not
// read the node when it fires.
func (w *Watch) Active(ctx context.Context) (bool, error) {
	r := w.client.watches.kindOf(w).request(wire.OpCheckWatches, w.path)
	_, err := w.client.do(ctx, r)
	if errors.Is(err, wire.ErrNoWatcher) {
		return false, nil
	}
	return err == nil, err
}

// push queues an event or, past the backlog, a gap. Gaps in a row become one.
func (w *Watch) push(event Event, backlog int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := len(w.events)
	if n >= backlog {
		event = Event{}
	}
	if event != (Event{}) || n == 0 || w.events[n-1] != (Event{}) {
		w.events = append(w.events, event)
	}
	w.wakeReaders()
}

func (w *Watch) end(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ended = cause
	w.wakeReaders()
}

func (w *Watch) wakeReaders() {
	if w.ready != nil {
		close(w.ready)
		w.ready = nil
	}
}

func (w *Watch) discard() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = nil
}
