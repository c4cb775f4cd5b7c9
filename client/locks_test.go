package client_test

import (
	"context"
	"errors"
	"path"

	"github.com/zabra/zabra/client"
)

type taker func(context.Context, string) (*client.Lock, error)

func (f *fixture) take(take taker, path string) *client.Lock {
	f.Helper()
	lock, err := take(f.ctx, path)
	f.ok(err)
	return lock
}

// blocked starts to take a lock, and returns once c waits for news of the node watched.
func (f *fixture) blocked(c *client.Client, take taker, path, watched string) <-chan *client.Lock {
	f.Helper()
	won := make(chan *client.Lock, 1)
	go func() {
		lock, _ := take(f.ctx, path)
		won <- lock
	}()
	f.eventually("a watch on "+watched, func() bool { return c.IsWatching(watched) || len(won) > 0 })
	f.ok(c.Sync(f.ctx))
	f.equal(len(won), 0)
	return won
}

func semaphore(c *client.Client, limit int) taker {
	return func(ctx context.Context, dir string) (*client.Lock, error) { return c.Semaphore(ctx, dir, limit) }
}

func tryLockDoesNotWait(f *fixture) {
	holder, c := f.take(f.direct.TryLock, "/lock"), f.connect(nil)
	_, err := c.TryLock(f.ctx, "/lock")
	f.is(err, client.ErrLocked)
	names, _, err := c.Children(f.ctx, "/lock")
	f.equal([]any{names, err}, []any{[]string{path.Base(holder.Path())}, nil})
	f.ok(holder.Unlock(f.ctx))
	f.ok(f.take(c.TryLock, "/lock").Context().Err())
}

func readersShareAndWritersDoNot(f *fixture) {
	first, second := f.take(f.direct.ReadLock, "/rw"), f.take(f.direct.ReadLock, "/rw")
	w, r := f.connect(nil), f.connect(nil)
	writing := f.blocked(w, w.WriteLock, "/rw", second.Path())
	queued, err := w.Ephemerals(f.ctx, "/rw")
	f.ok(err)
	reading := f.blocked(r, r.ReadLock, "/rw", queued[0])
	f.ok(second.Unlock(f.ctx))
	f.eventually("the writer to wait for the other reader", func() bool { return w.IsWatching(first.Path()) })
	f.ok(first.Unlock(f.ctx))
	writer := <-writing
	f.equal(len(reading), 0)
	f.ok(writer.Unlock(f.ctx))
	f.equal((<-reading).Token() > writer.Token(), true)
}

func semaphoreAdmitsItsLimit(f *fixture) {
	f.take(semaphore(f.direct, 2), "/s")
	second, c := f.take(semaphore(f.direct, 2), "/s"), f.connect(nil)
	third := f.blocked(c, semaphore(c, 2), "/s", "/s/leases")
	f.ok(second.Unlock(f.ctx))
	f.ok((<-third).Context().Err())

	ctx, cancel := context.WithCancel(f.ctx)
	go func() { f.awaitChildren("/s/leases", 3); cancel() }()
	_, err := c.Semaphore(ctx, "/s", 2)
	f.is(err, context.Canceled)
	f.awaitChildren("/s/leases", 2)
	f.awaitChildren("/s/locks", 0)

	for dir, limit := range map[string]int{"/s": 0, "s": 1, "/s/": 1} {
		_, err = c.Semaphore(f.ctx, dir, limit)
		f.is(err, client.ErrBadArguments)
	}
}

func lockRidesOutACut(f *fixture) {
	c, proxy, seen := f.proxied(client.Options{RideOutReconnections: true, SessionTimeout: patientSession})
	kept, deleted := f.lock(c, "/kept"), f.lock(c, "/deleted")
	held := kept.Context()
	proxy.Refuse()
	f.awaitState(seen, client.StateDisconnected)
	f.delete(deleted.Path())
	proxy.Heal()
	f.ends(deleted.Context(), client.ErrLockLost)
	f.awaitState(seen, client.StateConnected)
	f.ok(held.Err())
	f.ok(c.Close())
	f.ends(held, client.ErrClosed)
}

func leadResumesOrStandsAgain(f *fixture) {
	type key struct{}
	c, proxy, _ := f.proxied(client.Options{})
	done := errors.New("done")
	var tokens []client.Zxid
	err := c.Lead(context.WithValue(f.ctx, key{}, "kept"), "/election", nil, func(ctx context.Context, token client.Zxid) error {
		f.equal(ctx.Value(key{}), "kept")
		switch tokens = append(tokens, token); len(tokens) {
		case 1:
			proxy.Cut()
			f.ends(ctx, client.ErrConnectionLost)
		case 2:
			f.ok(f.direct.DeleteAll(f.ctx, "/election"))
			f.ends(ctx, client.ErrLockLost)
		default:
			return done
		}
		return ctx.Err()
	})
	f.is(err, done)
	f.equal([]bool{tokens[1] == tokens[0], tokens[2] > tokens[1]}, []bool{true, true})
	f.awaitChildren("/election", 0)
}

func leadStandsAgainWhenItsPlaceIsDeleted(f *fixture) {
	rival, c := f.lock(f.direct, "/election"), f.connect(nil)
	led, result := errors.New("led"), make(chan error, 1)
	go func() {
		result <- c.Lead(f.ctx, "/election", nil, func(context.Context, client.Zxid) error { return led })
	}()
	f.eventually("Lead to wait", func() bool { return c.IsWatching(rival.Path()) })
	queued, err := c.Ephemerals(f.ctx, "/election")
	f.ok(err)
	f.delete(queued[0])
	f.ok(rival.Unlock(f.ctx))
	f.is(<-result, led)
}

func semaphoreWaiterIsLostWithTheLeases(f *fixture) {
	holder, c := f.take(semaphore(f.direct, 1), "/s"), f.connect(nil)
	result := make(chan error, 1)
	go func() {
		_, err := c.Semaphore(f.ctx, "/s", 1)
		result <- err
	}()
	f.eventually("the waiter's watch", func() bool { return c.IsWatching("/s/leases") })
	queued, err := c.Ephemerals(f.ctx, "/s/leases")
	f.ok(err)
	remove := func(node string) client.Op { return client.DeleteOp{Path: node, Version: client.AnyVersion} }
	_, err = f.direct.Multi(f.ctx, remove(queued[0]), remove(holder.Path()), remove("/s/leases"))
	f.ok(err)
	f.is(<-result, client.ErrLockLost)
}
