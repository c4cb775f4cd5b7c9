package client_test

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/wire"
)

// patientSession outlasts any stall of a loaded machine.
const patientSession = time.Minute

// awaitRegistered waits, by Changed alone, until r is in place with a node newer than after.
func (f *fixture) awaitRegistered(r *client.Registration, after client.Zxid) {
	f.Helper()
	for changed := r.Changed(); r.Err() != nil || r.Created() <= after; changed = r.Changed() {
		select {
		case <-changed:
		case <-f.ctx.Done():
			f.Fatalf("the registration has not come back: %v", r.Err())
		}
	}
}

func (f *fixture) owned(c *client.Client, path, want string) {
	f.Helper()
	data, stat, err := c.Get(f.ctx, path)
	f.equal([]any{string(data), stat.EphemeralOwner, err}, []any{want, c.SessionID(), nil})
}

func registrationComesBack(f *fixture) {
	const node = "/services/web/a"
	c, tap := f.tapped()
	tap.lose(wire.OpCreate2, true)
	r, err := c.Register(f.ctx, node, []byte("here"))
	f.ok(err)
	for _, delivered := range []bool{true, false} {
		before := r.Created()
		tap.lose(wire.OpCreate2, delivered)
		f.delete(node)
		f.awaitRegistered(r, before)
		f.owned(c, node, "here")
	}
	f.equal(tap.lost(), 3)
	f.set(node, "moved")
	f.ok(c.Sync(f.ctx))
	f.eventually("the next watch", func() bool { return c.IsWatching(node) })
	before := r.Created()
	f.delete(node)
	f.awaitRegistered(r, before)
	f.owned(c, node, "moved")
	f.ok(r.Close(f.ctx))
	f.is(r.Err(), client.ErrClosed)
	f.awaitChildren("/services/web", 0)

	f.create(f.direct, "/persistent", "")
	_, err = c.Register(f.ctx, "/persistent", nil)
	f.is(err, client.ErrNodeExists)
	_, err = c.Register(f.ctx, "relative", nil)
	f.is(err, client.ErrBadArguments)
}

func registrationWaitsForAnotherSession(f *fixture) {
	earlier := f.connect(nil)
	_, err := earlier.Create(f.ctx, "/me", []byte("earlier"), client.Ephemeral)
	f.ok(err)
	c, proxy, _ := f.proxied(client.Options{})
	registered := make(chan *client.Registration, 1)
	go func() {
		r, _ := c.Register(f.ctx, "/me", []byte("later"))
		registered <- r
	}()
	f.eventually("a watch", func() bool { return c.IsWatching("/me") })
	f.owned(earlier, "/me", "earlier")
	f.ok(earlier.Close())
	r := <-registered
	f.owned(c, "/me", "later")

	changed := r.Changed()
	proxy.Refuse()
	<-changed
	f.is(r.Err(), client.ErrConnectionLost)
	f.delete("/me")
	_, err = f.direct.Create(f.ctx, "/me", []byte("rival"), client.Ephemeral)
	f.ok(err)
	proxy.Heal()
	f.ok(r.Close(f.ctx))
	f.owned(f.direct, "/me", "rival")
}

func everythingRecoversInANewSession(f *fixture) {
	seen := make(states, 1000)
	c, tap := f.tappedWith(client.Options{RenewSession: true, RideOutReconnections: true, RetryReads: true, OnState: func(s client.State) { seen <- s }})
	first, held, rival := c.SessionID(), f.lock(c, "/held"), f.lock(f.direct, "/contended")
	waiting := f.blocked(c, c.Lock, "/contended", rival.Path())
	r, err := c.Register(f.ctx, "/services/me", []byte("here"))
	f.ok(err)
	registered := r.Created()
	cache, err := c.Cache(f.ctx, "/services")
	f.ok(err)
	w := f.watchData(c, "/later")

	f.expire(tap)
	f.awaitState(seen, client.StateExpired)
	f.awaitState(seen, client.StateConnected)
	f.equal([]any{c.SessionID() != first, c.Err(), held.Context().Err()}, []any{true, nil, context.Canceled})
	f.is(held.Confirm(f.ctx), client.ErrSessionExpired)
	f.ok(held.Unlock(f.ctx))

	f.awaitRegistered(r, registered)
	f.owned(c, "/services/me", "here")
	f.create(f.direct, "/services/new", "new")
	f.awaitCache(cache, "/services", map[string]string{"/services": "", "/services/me": "here", "/services/new": "new"})
	f.create(f.direct, "/later", "")
	f.event(w, client.EventCreated, "/later")
	f.awaitChildren("/contended", 2)
	f.ok(rival.Unlock(f.ctx))
	f.owned(c, (<-waiting).Path(), "")
	f.ok(c.Close())
	f.is(r.Err(), client.ErrClosed)
}

func cacheSaysWhatChanged(f *fixture) {
	for _, node := range []string{"/a", "/a/gone", "/a/gone/too", "/a/replaced", "/a/same", "/a/set"} {
		f.create(f.direct, node, "old")
	}
	c, proxy, seen := f.proxied(client.Options{})
	cache, err := c.Cache(f.ctx, "/a")
	f.ok(err)
	next, stop := iter.Pull2(cache.Changes(f.ctx))
	defer stop()
	expect := func(lines ...string) {
		f.Helper()
		for _, want := range lines {
			change, err, _ := next()
			f.ok(err)
			f.equal(fmt.Sprintf("%v %s %s>%s", change.Type, change.Path, change.OldData, change.Data), want)
		}
	}
	expect("NodeCreated /a >old", "NodeCreated /a/gone >old", "NodeCreated /a/gone/too >old",
		"NodeCreated /a/replaced >old", "NodeCreated /a/same >old", "NodeCreated /a/set >old")

	// The reader is slow, so these merge.
	f.create(f.direct, "/a/brief", "")
	f.set("/a/set", "brief")
	f.eventually("the cache", func() bool { data, _, _ := cache.Get("/a/set"); return string(data) == "brief" })
	f.delete("/a/brief")
	f.set("/a/set", "new")
	f.eventually("the cache", func() bool { data, _, _ := cache.Get("/a/set"); return string(data) == "new" })
	expect("NodeDataChanged /a/set old>new")

	proxy.Refuse()
	f.awaitState(seen, client.StateDisconnected)
	f.ok(f.direct.DeleteAll(f.ctx, "/a/gone"))
	f.delete("/a/replaced")
	f.create(f.direct, "/a/replaced", "new")
	f.set("/a/set", "newer")
	proxy.Heal()
	expect("NodeDeleted /a/replaced old>", "NodeDeleted /a/gone/too old>", "NodeDeleted /a/gone old>",
		"NodeCreated /a/replaced >new", "NodeDataChanged /a/set new>newer")
	cache.Close()
	_, err, _ = next()
	f.is(err, client.ErrClosed)
}

func parentsAreCreated(f *fixture) {
	r, err := f.direct.CreateAll(f.ctx, client.CreateOp{Path: "/a/b/", Data: []byte("x"), Mode: client.EphemeralSequential})
	f.equal([]any{r.Path, err}, []any{"/a/b/0000000000", nil})
	data, stat, err := f.direct.Get(f.ctx, "/a/b")
	f.equal([]any{len(data), stat.EphemeralOwner, err}, []any{0, wire.SessionID(0), nil})
	_, err = f.direct.CreateAll(f.ctx, client.CreateOp{Path: "/a/b"})
	f.is(err, client.ErrNodeExists)
	_, err = f.direct.CreateAll(f.ctx, client.CreateOp{Path: r.Path + "/c/d"})
	f.is(err, wire.ErrNoChildrenForEphemerals)

	f.root += "/missing"
	_, err = f.connect(nil).CreateAll(f.ctx, client.CreateOp{Path: "/a/b"})
	f.is(err, client.ErrNoNode)
}

func createOnceSurvivesLostMessages(f *fixture) {
	c, tap := f.tapped()
	for _, mode := range []client.Mode{client.Persistent, client.Ephemeral, client.Sequential, client.EphemeralSequential} {
		for _, delivered := range []bool{true, false} {
			dir := fmt.Sprint("/", tap.lost())
			f.create(f.direct, dir, "")
			tap.lose(wire.OpCreate2, delivered)
			r, err := c.CreateOnce(f.ctx, client.CreateOp{Path: dir + "/n", Data: []byte("mine"), Mode: mode})
			f.ok(err)
			names, stat, err := c.Children(f.ctx, dir)
			f.equal([]any{names, stat.Pzxid, err}, []any{[]string{strings.TrimPrefix(r.Path, dir+"/")}, r.Stat.Czxid, nil})
		}
	}
	f.equal(tap.lost(), 8)

	f.create(f.direct, "/persistent", "theirs")
	_, err := f.direct.Create(f.ctx, "/ephemeral", []byte("mine"), client.Ephemeral)
	f.ok(err)
	for node, mode := range map[string]client.Mode{"/persistent": client.Persistent, "/ephemeral": client.Ephemeral} {
		tap.lose(wire.OpCreate2, true)
		_, err = c.CreateOnce(f.ctx, client.CreateOp{Path: node, Data: []byte("mine"), Mode: mode})
		f.is(err, client.ErrNodeExists)
	}
}

func subtreeIsDeleted(f *fixture) {
	ops := []client.Op{client.CreateOp{Path: "/a"}, client.CreateOp{Path: "/a/b"}, client.CreateOp{Path: "/ab"}}
	for i := range 1100 { // more than one window
		ops = append(ops, client.CreateOp{Path: fmt.Sprint("/a/b/", i)})
	}
	_, err := f.direct.Multi(f.ctx, ops...)
	f.ok(err)
	c, tap := f.tapped()
	tap.lose(wire.OpDelete, true)
	f.ok(c.DeleteAll(f.ctx, "/a"))
	f.ok(c.DeleteAll(f.ctx, "/a"))
	f.is(c.DeleteAll(f.ctx, "/"), client.ErrBadArguments)
	names, _, err := c.Children(f.ctx, "/")
	f.equal([]any{names, tap.lost(), err}, []any{[]string{"ab"}, 1, nil})

	for root, node := range map[string]string{"": "/zookeeper", "/zookeeper": "/quota"} {
		f.root = root
		err := f.connect(nil).DeleteAll(f.ctx, node)
		f.equal(strings.Contains(fmt.Sprint(err), "belongs to the server"), true)
	}
}

func readsAreRetried(f *fixture) {
	c, tap := f.tappedWith(client.Options{RetryReads: true})
	tap.lose(wire.OpGetData, true)
	_, _, w, err := c.GetWatch(f.ctx, "/")
	f.equal([]any{tap.lost(), err}, []any{1, nil})
	tap.lose(wire.OpSetData, true)
	_, err = c.Set(f.ctx, "/", nil, client.AnyVersion)
	f.is(err, client.ErrOutcomeUnknown)
	f.event(w, client.EventDataChanged, "/")
	stat, _, err := c.Exists(f.ctx, "/")
	f.equal([]any{stat.Version, err}, []any{int32(1), nil})
}

func createOnceClaimsNoEarlierNode(f *fixture) {
	c, tap := f.tapped()
	for _, mode := range []client.Mode{client.Persistent, client.Ephemeral} {
		op := client.CreateOp{Path: fmt.Sprint("/", tap.lost()), Data: []byte("alike"), Mode: mode}
		_, err := c.CreateOnce(f.ctx, op)
		f.ok(err)
		tap.lose(wire.OpCreate2, true)
		_, err = c.CreateOnce(f.ctx, op)
		f.is(err, client.ErrNodeExists)
	}
}

func abandonedCreateOnceLeavesNoContender(f *fixture) {
	f.create(f.direct, "/queue", "")
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	c, tap := f.tappedWith(client.Options{SessionTimeout: patientSession})
	tap.onLoss(cancel)
	tap.lose(wire.OpCreate2, true)
	_, err := c.CreateOnce(ctx, client.CreateOp{Path: "/queue/n-", Mode: client.EphemeralSequential})
	f.is(err, client.ErrOutcomeUnknown)
	f.awaitChildren("/queue", 0)
}

func registrationReplacesItsSessionsData(f *fixture) {
	_, err := f.direct.Create(f.ctx, "/me", []byte("old"), client.Ephemeral)
	f.ok(err)
	_, err = f.direct.Register(f.ctx, "/me", []byte("new"))
	f.ok(err)
	f.owned(f.direct, "/me", "new")
}

func registrationOutlastsItsChroot(f *fixture) {
	f.create(f.direct, "/app", "")
	f.root += "/app"
	c := f.connect(nil)
	r, err := c.Register(f.ctx, "/me", []byte("here"))
	f.ok(err)
	before := r.Created()
	_, err = f.direct.Multi(f.ctx, client.DeleteOp{Path: "/app/me", Version: client.AnyVersion}, client.DeleteOp{Path: "/app", Version: client.AnyVersion})
	f.ok(err)
	f.eventually("the loss", func() bool { return r.Err() != nil })
	_, err = c.Register(f.ctx, "/other", nil) // Meanwhile r has tried too.
	f.is(err, client.ErrNoNode)
	f.ok(c.Sync(f.ctx))
	f.create(f.direct, "/app", "")
	f.awaitRegistered(r, before)
	f.owned(c, "/me", "here")
}
