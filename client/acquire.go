package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/zabra/zabra/wire"
)

// Lock waits for the lock at path, which contenders get in their order of
// arrival. Missing nodes on the way to it are made as containers. If ctx ends
// first, the client leaves the queue. The lock is not reentrant. It excludes
// Curator's InterProcessMutex on the same path.
//
// Do the guarded work under [Lock.Context], give [Lock.Token] to whatever it
// writes to, and always call [Lock.Unlock].
func (c *Client) Lock(ctx context.Context, path string) (*Lock, error) {
	return c.Campaign(ctx, path, nil)
}

// TryLock is [Client.Lock], but fails with [ErrLocked] where that would wait for another contender.
func (c *Client) TryLock(ctx context.Context, path string) (*Lock, error) {
	return c.acquire(ctx, path, mutexClaim, nil, func(cl *claim, ctx context.Context) error {
		blocker, err := cl.blocker(ctx)
		if blocker != "" {
			return fmt.Errorf("%s: %w", path, ErrLocked)
		}
		return err
	})
}

// ReadLock is [Client.Lock] for one of any number of readers. It waits for the
// writers that came before it. With [Client.WriteLock], it is Curator's
// InterProcessReadWriteLock.
func (c *Client) ReadLock(ctx context.Context, path string) (*Lock, error) {
	return c.acquire(ctx, path, readClaim, nil, (*claim).awaitTurn)
}

// WriteLock is [Client.Lock] for a path that has readers. It waits for everyone who came before it.
func (c *Client) WriteLock(ctx context.Context, path string) (*Lock, error) {
	return c.acquire(ctx, path, writeClaim, nil, (*claim).awaitTurn)
}

// admission returns once a claim may hold. It is repeated after a lost connection.
type admission func(*claim, context.Context) error

func (c *Client) acquire(ctx context.Context, path string, kind claimKind, data []byte, admit admission) (*Lock, error) {
	if err := checkLockPath(path); err != nil {
		return nil, err
	}
	return c.inOneSession(ctx, path, func(ctx, term context.Context) (*Lock, error) {
		return newClaim(c, term, path, kind).take(ctx, data, admit)
	})
}

func checkLockPath(path string) error {
	if !wire.ValidPath(path) {
		return &Error{Op: wire.OpCreate, Path: path, Err: errBadPath}
	}
	return nil
}

// queue enters and waits for admission. The caller abandons the claim after a failure.
func (cl *claim) queue(ctx context.Context, data []byte, admit admission) error {
	if err := cl.client.retry(ctx, func() error { return cl.enter(ctx, data) }); err != nil {
		return err
	}
	return cl.client.retry(ctx, func() error { return admit(cl, ctx) })
}

// take turns the claim into a lock, or abandons it.
func (cl *claim) take(ctx context.Context, data []byte, admit admission) (*Lock, error) {
	l := &Lock{claim: cl, gone: make(chan struct{})}
	err := cl.queue(ctx, data, admit)
	if err == nil {
		err = cl.client.retry(ctx, func() error { return l.hold(ctx) })
	}
	if err == nil {
		return l, nil
	}
	if gone := cl.abandon(); errors.Is(err, ErrLocked) { // The next try must not find this one in its way.
		select {
		case <-gone:
		case <-ctx.Done():
		}
	}
	return nil, err
}
