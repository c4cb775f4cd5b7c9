package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"sync"
)

// Cache is a local copy of a subtree that keeps itself up to date. It trails
// the server a little, may skip short-lived values, and may show part of a
// multi. Nodes that the client may not read are left out. It is safe for
// concurrent use.
type Cache struct {
	client *Client
	root   string
	watch  *Watch
	// life ends with Close, with the session, or with an error that no retry can cure.
	life    context.Context
	end     context.CancelCauseFunc
	stopped chan struct{}
	changed signal
	// stopAlarm keeps the end of trust from raising changed. The goroutine that loads owns it.
	stopAlarm func() bool

	mu      sync.RWMutex // guards the rest
	nodes   subtree
	trust   context.Context // that of the connection which keeps nodes current
	readers map[*backlog]struct{}
}

type cachedNode struct {
	data   []byte
	stat   Stat
	exists bool
}

// subtree holds nodes by their parent's path, and then by name.
type subtree map[string]map[string]cachedNode

// split gives the root a parent of its own, so that it is not its own child.
func split(node string) (parent, name string) {
	if node == "/" {
		return "", ""
	}
	return path.Dir(node), path.Base(node)
}

// record takes the answer to a GetOp.
func (s subtree) record(node string, r Result) {
	parent, name := split(node)
	if r.Err != nil {
		if delete(s[parent], name); len(s[parent]) == 0 {
			delete(s, parent)
		}
		return
	}
	if s[parent] == nil {
		s[parent] = map[string]cachedNode{}
	}
	s[parent][name] = cachedNode{r.Data, r.Stat, true}
}

func (s subtree) at(node string) cachedNode {
	parent, name := split(node)
	return s[parent][name]
}

// Cache copies the subtree at path, which need not exist yet, and returns once
// the copy is complete. After that ctx has no effect on it.
func (c *Client) Cache(ctx context.Context, path string) (*Cache, error) {
	cache := &Cache{client: c, root: path, stopped: make(chan struct{}), readers: map[*backlog]struct{}{}, stopAlarm: func() bool { return false }}
	err := c.retry(ctx, func() (err error) {
		cache.watch, err = c.WatchTree(ctx, path)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := c.retry(ctx, func() error { return cache.load(ctx) }); err != nil {
		cache.watch.Close()
		return nil, err
	}
	cache.life, cache.end = context.WithCancelCause(c.life)
	c.spawn(cache.run)
	return cache, nil
}

// Get returns a node's data, which must not be modified, and its Stat as it was
// when the data was read.
func (c *Cache) Get(path string) (data []byte, stat Stat, found bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	node := c.nodes.at(path)
	return node.data, node.stat, node.exists
}

// Children returns the sorted names of a node's children.
func (c *Cache) Children(path string) []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Sorted(maps.Keys(c.nodes[path]))
}

// Changed returns a channel that is closed at the next change to the contents
// or to Err. Take it before reading, and no change is overlooked.
func (c *Cache) Changed() <-chan struct{} { return c.changed.next() }

// Err is nil while the cache follows the server. It matches [ErrConnectionLost]
// while the contents are in doubt, until they have been read afresh. Any other
// error is final. The last contents stay readable either way.
func (c *Cache) Err() error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return cmp.Or(context.Cause(c.life), context.Cause(c.trust))
}

// Close stops the updates.
func (c *Cache) Close() {
	c.end(ErrClosed)
	<-c.stopped
}

func (c *Cache) run() {
	defer close(c.stopped)
	var err error
	for err == nil {
		if err = c.follow(); transient(err) || errors.Is(err, ErrEventsMissed) {
			err = c.client.retry(c.life, func() error { return c.load(c.life) })
			if err == nil {
				c.client.options.Logger.Info("the cache has been read afresh", "path", c.root)
			}
		}
	}
	c.watch.Close()
	c.stopAlarm()
	c.update(func() { c.end(err) })
}

func (c *Cache) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.changed.raise()
}

// load reads the whole subtree, and replaces the contents in one step.
func (c *Cache) load(ctx context.Context) error {
	cn, err := c.client.connection(ctx)
	if err != nil {
		return err
	}
	c.watch.discard() // The reads below see all that these events tell.
	nodes := subtree{}
	for queue := []string{c.root}; len(queue) > 0; {
		window := queue[:min(len(queue), pipelineWindow)]
		queue = queue[len(window):]
		results, err := c.read(ctx, window, func(node string) Op { return GetOp{node} })
		if err != nil {
			return err
		}
		var parents []string
		for i, r := range results {
			if nodes.record(window[i], r); r.Stat.NumChildren > 0 {
				parents = append(parents, window[i])
			}
		}
		if results, err = c.read(ctx, parents, func(node string) Op { return ChildrenOp{node} }); err != nil {
			return err
		}
		for i, r := range results {
			for _, name := range r.Children {
				queue = append(queue, path.Join(parents[i], name))
			}
		}
	}
	c.update(func() {
		c.noteAll(nodes)
		c.nodes, c.trust = nodes, cn.trust
	})
	// The cache's own goroutine may be waiting for a server when that ends.
	c.stopAlarm()
	c.stopAlarm = context.AfterFunc(cn.trust, c.changed.raise)
	return nil
}

// follow reads each node that an event names, until it cannot go on.
func (c *Cache) follow() error {
	for {
		nodes, err := c.nextChanges()
		if err != nil {
			return err
		}
		results, err := c.read(c.life, nodes, func(node string) Op { return GetOp{node} })
		if err != nil {
			return err
		}
		c.update(func() {
			for i, r := range results {
				before := c.nodes.at(nodes[i])
				c.nodes.record(nodes[i], r)
				c.note(nodes[i], before, c.nodes.at(nodes[i]))
			}
		})
	}
}

func (c *Cache) nextChanges() (nodes []string, err error) {
	for len(nodes) < pipelineWindow {
		event, ready, err := c.watch.poll()
		switch {
		case err != nil:
			return nil, err
		case ready == nil:
			nodes = append(nodes, event.Path)
		case len(nodes) > 0:
			return slices.Compact(nodes), nil
		default:
			select {
			case <-ready:
			case <-c.life.Done():
				return nil, context.Cause(c.life)
			case <-c.trust.Done():
				return nil, context.Cause(c.trust)
			}
		}
	}
	return slices.Compact(nodes), nil
}

// read pipelines one request for each node. Missing and forbidden nodes do not fail it.
func (c *Cache) read(ctx context.Context, nodes []string, op func(node string) Op) ([]Result, error) {
	return c.client.pipeline(ctx, nodes, op, ErrNoNode, ErrNoAuth)
}
