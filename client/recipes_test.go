package client_test

import (
	"context"
	"fmt"
	"maps"
	"path"
	"time"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/wire"
)

func (f *fixture) lock(c *client.Client, path string) *client.Lock {
	f.Helper()
	lock, err := c.Lock(f.ctx, path)
	f.ok(err)
	return lock
}

// contend queues for a lock, and delivers it, or nil, once the wait is over.
func (f *fixture) contend(ctx context.Context, c *client.Client, path, data string) <-chan *client.Lock {
	won := make(chan *client.Lock, 1)
	go func() {
		lock, _ := c.Campaign(ctx, path, []byte(data))
		won <- lock
	}()
	return won
}

func lockQueuesInOrder(f *fixture) {
	const dir = "/deep/down/lock"
	holder := f.lock(f.direct, dir)
	f.create(f.direct, dir+"/not-a-contender", "")
	var waiting []<-chan *client.Lock
	for i := range 3 {
		waiting = append(waiting, f.contend(f.ctx, f.connect(nil), dir, ""))
		f.awaitChildren(dir, i+3)
	}
	for _, next := range waiting {
		f.equal(len(next), 0)
		f.ok(holder.Unlock(f.ctx))
		f.ok(holder.Unlock(f.ctx))
		f.ends(holder.Context(), client.ErrClosed)
		previous := holder
		holder = <-next
		f.equal(holder.Token() > previous.Token(), true)
	}
}

func lockSurvivesLostMessages(f *fixture) {
	c, tap := f.tapped()
	for _, op := range []wire.Op{wire.OpCreate2, wire.OpCreateContainer, wire.OpGetChildren2, wire.OpGetData, wire.OpDelete} {
		for _, delivered := range []bool{true, false} {
			before := tap.lost()
			dir := fmt.Sprint("/lock", before)
			if op != wire.OpCreateContainer {
				f.create(f.direct, dir, "")
			}
			tap.lose(op, delivered)
			lock, err := c.Campaign(f.ctx, dir, []byte("me"))
			f.ok(err)
			f.ok(lock.Context().Err())
			names, _, err := f.direct.Children(f.ctx, dir)
			f.ok(err)
			f.equal(names, []string{path.Base(lock.Path())})
			f.equal(lock.Path()[len(lock.Path())-10:], "0000000000") // It kept its place.
			leader, err := f.direct.Leader(f.ctx, dir, 0)
			f.equal([]any{leader, err}, []any{client.Leader{Data: []byte("me"), Token: lock.Token()}, nil})
			f.ok(lock.Unlock(f.ctx))
			f.awaitChildren(dir, 0)
			f.equal(tap.lost(), before+1)
		}
	}
}

func abandonedLockLeavesTheQueue(f *fixture) {
	f.lock(f.direct, "/lock")
	ctx, cancel := context.WithCancel(f.ctx)
	c, tap := f.tapped()
	won := f.contend(ctx, c, "/lock", "")
	f.awaitChildren("/lock", 2)
	cancel()
	f.equal(<-won == nil, true)
	f.awaitChildren("/lock", 1)

	// This time it gives up before it has learnt its node's name.
	ctx, cancel = context.WithCancel(f.ctx)
	defer cancel()
	proxy := f.proxy(f.addrs[0])
	c = f.connect(&client.Options{Dial: tap.dial}, proxy.Addr())
	tap.onLoss(func() { proxy.Refuse(); cancel() })
	tap.lose(wire.OpCreate2, true)
	f.equal(<-f.contend(ctx, c, "/lock", "") == nil, true)
	f.awaitChildren("/lock", 2)
	proxy.Heal()
	f.awaitChildren("/lock", 1)
}

func lockInDoubtIsConfirmed(f *fixture) {
	c, proxy, _ := f.proxied(client.Options{})
	lock := f.lock(c, "/lock")
	proxy.Cut()
	f.ends(lock.Context(), client.ErrConnectionLost)
	f.ok(lock.Confirm(f.ctx))
	f.ok(lock.Context().Err())
	f.ok(c.Close())
	f.ends(lock.Context(), client.ErrClosed)
}

func lockIsLostWithItsNode(f *fixture) {
	c := f.connect(nil)
	lock := f.lock(c, "/lock")
	guard := client.CheckOp{Path: lock.Path(), Version: client.AnyVersion}
	f.set(lock.Path(), "a change is not a loss")
	_, err := c.Multi(f.ctx, guard)
	f.ok(err)
	f.ok(lock.Context().Err())
	f.delete(lock.Path())
	f.ends(lock.Context(), client.ErrLockLost)
	f.is(lock.Confirm(f.ctx), client.ErrLockLost)
	_, err = c.Multi(f.ctx, guard)
	f.is(err, client.ErrNoNode)
	f.ok(lock.Unlock(f.ctx))
}

func lockIsInDoubtBeforeItMoves(f *fixture) {
	c, proxy, _ := f.proxied(client.Options{SessionTimeout: 2 * time.Second})
	first := f.lock(c, "/lock")
	proxy.Blackhole()
	second := f.lock(f.direct, "/lock")
	f.is(context.Cause(first.Context()), client.ErrConnectionLost)
	f.equal(second.Token() > first.Token(), true)
	proxy.Heal()
	f.is(first.Confirm(f.ctx), client.ErrSessionExpired)
}

func electionIsObserved(f *fixture) {
	observer, tap := f.tapped()
	tap.lose(wire.OpGetChildren2, true)
	leaders := make(chan string, 2)
	go func() {
		var leader client.Leader
		for range 2 {
			leader, _ = observer.Leader(f.ctx, "/election", leader.Token)
			leaders <- string(leader.Data)
		}
	}()
	a := f.connect(nil)
	<-f.contend(f.ctx, a, "/election", "a")
	f.equal(<-leaders, "a")
	b := f.contend(f.ctx, f.direct, "/election", "b")
	f.awaitChildren("/election", 2)
	f.equal(len(leaders)+len(b), 0)
	f.ok(a.Close())
	f.equal(<-leaders, "b")
	f.ok((<-b).Context().Err())
}

// awaitCache waits, by Changed alone, until the cache is current and holds want.
func (f *fixture) awaitCache(cache *client.Cache, root string, want map[string]string) {
	f.Helper()
	for {
		changed, got := cache.Changed(), map[string]string{}
		for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
			if data, _, found := cache.Get(queue[0]); found {
				got[queue[0]] = string(data)
			}
			for _, name := range cache.Children(queue[0]) {
				queue = append(queue, path.Join(queue[0], name))
			}
		}
		if cache.Err() == nil && maps.Equal(got, want) {
			return
		}
		select {
		case <-changed:
		case <-f.ctx.Done():
			f.Fatalf("the cache holds %v (%v), want %v", got, cache.Err(), want)
		}
	}
}

func cacheFollowsTheTree(f *fixture) {
	cache, err := f.connect(&client.Options{WatchBacklog: 2}).Cache(f.ctx, "/app")
	f.ok(err)
	f.awaitCache(cache, "/app", nil)
	want := map[string]string{"/app": ""}
	burst := []client.Op{client.CreateOp{Path: "/app"}}
	for i := range 50 { // far more than the backlog
		node := fmt.Sprint("/app/", i)
		want[node], burst = node, append(burst, client.CreateOp{Path: node, Data: []byte(node)})
	}
	_, err = f.direct.Multi(f.ctx, burst...)
	f.ok(err)
	f.awaitCache(cache, "/app", want)

	f.set("/app/1", "new")
	f.delete("/app/2")
	want["/app/1"] = "new"
	delete(want, "/app/2")
	f.awaitCache(cache, "/app", want)
	cache.Close()
	f.is(cache.Err(), client.ErrClosed)
}

func cacheRecoversFromAnOutage(f *fixture) {
	f.create(f.direct, "/a", "old")
	f.create(f.direct, "/b", "")
	f.create(f.connect(&client.Options{Credentials: []client.Credential{alice}, DefaultACL: creatorOnly}), "/private", "")
	c, proxy, _ := f.proxied(client.Options{})
	cache, err := c.Cache(f.ctx, "/")
	f.ok(err)
	f.equal(cache.Children("/"), []string{"a", "b"})
	changed := cache.Changed()
	proxy.Refuse()
	<-changed
	f.is(cache.Err(), client.ErrConnectionLost)
	f.set("/a", "new")
	f.delete("/b")
	f.create(f.direct, "/a/c", "c")
	proxy.Heal()
	f.awaitCache(cache, "/", map[string]string{"/": "", "/a": "new", "/a/c": "c"})
}

func cacheSurvivesLostReplies(f *fixture) {
	f.create(f.direct, "/a", "")
	c, tap := f.tapped()
	for i, op := range []wire.Op{wire.OpAddWatch, wire.OpGetChildren2, wire.OpGetData} {
		tap.lose(op, true)
		cache, err := c.Cache(f.ctx, "/")
		f.ok(err)
		tap.lose(wire.OpGetData, true)
		f.set("/a", op.String())
		f.awaitCache(cache, "/", map[string]string{"/": "", "/a": op.String()})
		f.equal(tap.lost(), 2*i+2)
		cache.Close()
	}
}

func lockIsLostWithItsUnreadableNode(f *fixture) {
	lock := f.lock(f.connect(nil), "/lock")
	waiter := f.connect(&client.Options{SessionTimeout: 4 * time.Second, RenewSession: true}) // It rechecks once in that time.
	next := f.contend(f.ctx, waiter, "/lock", "")
	f.awaitChildren("/lock", 2)
	f.eventually("the waiter's watch", func() bool { return waiter.IsWatching(lock.Path()) })
	_, err := f.direct.SetACL(f.ctx, lock.Path(), []client.ACL{{Perms: wire.PermAdmin, Scheme: "world", ID: "anyone"}}, client.AnyVersion)
	f.ok(err)
	f.delete(lock.Path())
	f.ends(lock.Context(), client.ErrLockLost)
	f.equal(<-next != nil, true)
}

func onlyEphemeralNodesContend(f *fixture) {
	f.ok((<-f.contend(f.ctx, f.direct, "/el/shard-0000000000", "shard")).Context().Err())
	lock := <-f.contend(f.ctx, f.direct, "/el", "whole")
	f.equal(lock != nil, true)
	leader, err := f.direct.Leader(f.ctx, "/el", 0)
	f.equal([]any{leader, err}, []any{client.Leader{Data: []byte("whole"), Token: lock.Token()}, nil})
}
