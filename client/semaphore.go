package client

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/zabra/zabra/wire"
)

// Semaphore is [Client.Lock] for up to limit holders at a time, who must all
// give the same limit. It shares dir with Curator's InterProcessSemaphoreV2.
func (c *Client) Semaphore(ctx context.Context, dir string, limit int) (*Lock, error) {
	if err := checkLockPath(dir); err != nil {
		return nil, err
	}
	if limit < 1 {
		return nil, &Error{Op: wire.OpCreate, Path: dir, Err: fmt.Errorf("%w: a semaphore's limit is at least 1", ErrBadArguments)}
	}
	return c.inOneSession(ctx, dir, func(ctx, term context.Context) (*Lock, error) {
		// One contender at a time waits among the leases. Two would count each other for ever.
		turnstile := newClaim(c, term, path.Join(dir, "locks"), mutexClaim)
		defer turnstile.abandon()
		if err := turnstile.queue(ctx, nil, (*claim).awaitTurn); err != nil {
			return nil, err
		}
		lease := newClaim(c, term, path.Join(dir, "leases"), leaseClaim)
		return lease.take(ctx, nil, func(cl *claim, ctx context.Context) error { return cl.awaitRoom(ctx, limit) })
	})
}

// awaitRoom returns when there are at most limit leases, the claim's included.
// The newest holder has counted all the others, so there are never more.
func (cl *claim) awaitRoom(ctx context.Context, limit int) error {
	for {
		if room, err := cl.roomOrChange(ctx, limit); room || err != nil {
			return err
		}
	}
}

func (cl *claim) roomOrChange(ctx context.Context, limit int) (room bool, err error) {
	names, _, w, err := cl.client.ChildrenWatch(ctx, cl.dir)
	if errors.Is(err, ErrNoNode) {
		return false, cl.lost()
	}
	if err != nil {
		return false, err
	}
	defer w.Close()
	names, err = cl.dropLateNodes(ctx, names)
	switch {
	case err != nil:
		return false, err
	case !slices.Contains(names, path.Base(cl.node)):
		return false, cl.lost()
	case len(names) <= limit:
		return true, nil
	}
	return false, await(ctx, w)
}
