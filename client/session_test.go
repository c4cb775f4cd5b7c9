package client_test

import (
	"context"
	"errors"
	"time"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/wire"
)

func statesAreToldInOrder(f *fixture) {
	proxy, seen := f.proxy(f.addrs[0]), make(states)
	c := f.connect(&client.Options{OnState: func(s client.State) { seen <- s }}, proxy.Addr())
	id := c.SessionID()
	proxy.Cut()
	f.eventually("a new connection, though OnState is stuck", func() bool { return c.Sync(f.ctx) == nil })
	f.equal([]any{c.SessionID(), c.Server()}, []any{id, proxy.Addr()})
	f.ok(c.Close())
	for _, want := range []client.State{
		client.StateConnecting, client.StateConnected, client.StateDisconnected, client.StateConnected, client.StateClosed,
	} {
		f.equal(<-seen, want)
	}
}

func credentialsAreRestored(f *fixture) {
	c, proxy, seen := f.proxied(client.Options{DefaultACL: creatorOnly})
	f.ok(c.AddAuth(f.ctx, alice))
	f.create(c, "/private", "")
	w := f.watchData(c, "/private")
	proxy.Cut()
	f.awaitState(seen, client.StateConnected)
	f.ok(c.Delete(f.ctx, "/private", 0))
	f.event(w, client.EventDeleted, "/private") // It is sent only to those who may read.
}

func lostWriteIsNotRetried(f *fixture) {
	c, tap := f.tapped()
	for _, delivered := range []bool{true, false} {
		tap.lose(wire.OpCreate2, delivered)
		_, err := c.Create(f.ctx, "/n", nil, client.Sequential)
		f.is(err, client.ErrOutcomeUnknown)
		f.is(err, client.ErrConnectionLost)
		names, _, err := c.Children(f.ctx, "/")
		f.equal([]any{len(names), err}, []any{1, nil})
	}
	tap.lose(wire.OpGetData, true)
	_, _, err := c.Get(f.ctx, "/")
	f.is(err, client.ErrConnectionLost)
	f.equal(errors.Is(err, client.ErrOutcomeUnknown), false)
}

func unsentWriteIsKnownToHaveFailed(f *fixture) {
	c, proxy, seen := f.proxied(client.Options{})
	ctx, cancel := context.WithCancel(f.ctx)
	proxy.Blackhole()
	sent := c.Go(ctx, client.CreateOp{Path: "/sent"})
	cancel()
	_, err := sent.Wait(ctx)
	f.is(err, client.ErrOutcomeUnknown)
	f.is(err, context.Canceled)

	proxy.Refuse()
	f.awaitState(seen, client.StateDisconnected)
	ctx, cancel = context.WithTimeout(f.ctx, 10*time.Millisecond)
	defer cancel()
	_, err = c.Create(ctx, "/unsent", nil, client.Persistent)
	f.is(err, context.DeadlineExceeded)
	f.equal(errors.Is(err, client.ErrOutcomeUnknown), false)
	proxy.Heal()
	_, _, err = c.Get(f.ctx, "/unsent")
	f.is(err, client.ErrNoNode)
}

func silentServerIsLeft(f *fixture) {
	first, second := f.proxy(f.addrs[0]), f.proxy(f.addrs[0])
	second.Refuse()
	c := f.connect(&client.Options{SessionTimeout: 2 * time.Second}, first.Addr(), second.Addr())
	first.Blackhole()
	second.Heal()
	// On a loaded machine the session may expire first, which only the second can tell it.
	f.eventually("the other server", func() bool {
		return c.Server() == second.Addr() || c.State() == client.StateExpired
	})
}

func expiryIsFinal(f *fixture) {
	c, tap := f.tapped()
	w := f.watchData(c, "/a")
	lock, err := c.Lock(f.ctx, "/lock")
	f.ok(err)
	cache, err := c.Cache(f.ctx, "/lock")
	f.ok(err)
	f.expire(tap)
	f.nextFails(w, client.ErrSessionExpired)
	<-c.Done()
	f.is(c.Err(), client.ErrSessionExpired)
	f.is(c.Sync(f.ctx), client.ErrSessionExpired)
	f.is(cache.Err(), client.ErrSessionExpired)
	f.equal(c.State(), client.StateExpired)
	f.equal(lock.Context().Err(), context.Canceled)
	f.is(lock.Confirm(f.ctx), client.ErrSessionExpired)
	f.ok(lock.Unlock(f.ctx))
	f.ok(c.Close())
}
