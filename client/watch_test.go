package client_test

import (
	"fmt"
	"strings"

	"github.com/zabra/zabra/client"
)

func (f *fixture) watchData(c *client.Client, path string) *client.Watch {
	f.Helper()
	_, _, w, err := c.ExistsWatch(f.ctx, path)
	f.ok(err)
	return w
}

func (f *fixture) watchChildren(c *client.Client, path string) *client.Watch {
	f.Helper()
	_, _, w, err := c.ChildrenWatch(f.ctx, path)
	f.ok(err)
	return w
}

func oneShotWatches(f *fixture) {
	c := f.connect(nil)
	_, _, _, err := c.GetWatch(f.ctx, "/a")
	f.is(err, client.ErrNoNode)
	absent, parent := f.watchData(c, "/a"), f.watchChildren(c, "/")
	f.create(f.direct, "/a", "")
	f.event(absent, client.EventCreated, "/a")
	f.event(parent, client.EventChildrenChanged, "/")

	data, children := f.watchData(c, "/a"), f.watchChildren(c, "/a")
	f.set("/a", "x")
	f.event(data, client.EventDataChanged, "/a")
	f.quiet(c, children)

	again := f.watchData(c, "/a")
	f.delete("/a")
	f.event(again, client.EventDeleted, "/a") // The server sends one event for both.
	f.event(children, client.EventDeleted, "/a")
	for _, spent := range []*client.Watch{absent, parent, data, children} {
		f.nextFails(spent, client.ErrClosed)
	}
}

func persistentWatches(f *fixture) {
	c := f.connect(nil)
	node, err := c.Watch(f.ctx, "/a")
	f.ok(err)
	tree, err := c.WatchTree(f.ctx, "/")
	f.ok(err)
	f.create(f.direct, "/a", "")
	f.create(f.direct, "/a/b", "")
	f.set("/a/b", "x")
	f.set("/a", "x")

	f.event(node, client.EventCreated, "/a")
	f.event(node, client.EventChildrenChanged, "/a")
	f.event(node, client.EventDataChanged, "/a")
	f.event(tree, client.EventCreated, "/a")
	f.event(tree, client.EventCreated, "/a/b")
	f.event(tree, client.EventDataChanged, "/a/b")
	f.event(tree, client.EventDataChanged, "/a")
	f.quiet(c, node)
	f.quiet(c, tree)
}

func closingAWatchSparesOthers(f *fixture) {
	c := f.direct
	closed, kept := f.watchData(c, "/a"), f.watchData(c, "/a")
	closed.Close()
	f.ok(c.Sync(f.ctx))
	f.create(c, "/a", "")
	f.event(kept, client.EventCreated, "/a")
	f.nextFails(closed, client.ErrClosed)

	last := f.watchData(c, "/a")
	active, err := last.Active(f.ctx)
	f.equal([]any{active, err}, []any{true, nil})
	last.Close()
	active, err = last.Active(f.ctx)
	f.equal([]any{active, err}, []any{false, nil})
}

func slowWatcherIsToldOfTheGap(f *fixture) {
	c := f.connect(&client.Options{WatchBacklog: 3})
	w, err := c.WatchTree(f.ctx, "/")
	f.ok(err)
	for i := range 10 {
		f.create(c, fmt.Sprint("/", i), "")
	}
	for i := range 3 {
		f.event(w, client.EventCreated, fmt.Sprint("/", i))
	}
	f.nextFails(w, client.ErrEventsMissed)
	f.delete("/9")
	f.event(w, client.EventDeleted, "/9")
}

func watchesSurviveAnOutage(f *fixture) {
	for _, path := range []string{"/set", "/deleted", "/parent", "/still", "/tree"} {
		f.create(f.direct, path, "")
	}
	c, proxy, seen := f.proxied(client.Options{})
	set, deleted, created := f.watchData(c, "/set"), f.watchData(c, "/deleted"), f.watchData(c, "/new")
	parent, still, absent := f.watchChildren(c, "/parent"), f.watchData(c, "/still"), f.watchData(c, "/absent")
	tree, err := c.WatchTree(f.ctx, "/tree")
	f.ok(err)

	proxy.Refuse()
	f.awaitState(seen, client.StateDisconnected)
	f.set("/set", "x")
	f.delete("/deleted")
	f.create(f.direct, "/new", "")
	f.create(f.direct, "/parent/child", "")
	proxy.Heal()

	f.event(set, client.EventDataChanged, "/set")
	f.event(deleted, client.EventDeleted, "/deleted")
	f.event(created, client.EventCreated, "/new")
	f.event(parent, client.EventChildrenChanged, "/parent")
	f.nextFails(tree, client.ErrEventsMissed)
	f.quiet(c, still)
	f.quiet(c, absent)
	f.set("/still", "x")
	f.set("/tree", "x")
	f.event(still, client.EventDataChanged, "/still")
	f.event(tree, client.EventDataChanged, "/tree")
}

func manyWatchesAreRestored(f *fixture) {
	c, proxy, seen := f.proxied(client.Options{})
	watches := map[string]*client.Watch{}
	for i := range 30 { // Together they exceed the largest request.
		path := fmt.Sprint("/", i, strings.Repeat("x", 40_000))
		watches[path] = f.watchData(c, path)
	}
	proxy.Cut()
	f.awaitState(seen, client.StateConnected)
	for path, w := range watches {
		f.create(f.direct, path, "")
		f.event(w, client.EventCreated, path)
	}
}
