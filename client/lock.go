package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// Lock is a lock that this session holds, a place in a semaphore, or a leadership.
// It is safe for concurrent use.
type Lock struct {
	claim    *claim
	released sync.Once
	gone     chan struct{} // closed when the release has finished
	goneErr  error

	mu       sync.Mutex // guards the rest
	held     context.Context
	drop     context.CancelCauseFunc
	unlocked bool
}

// Token is the fencing token: it is greater than that of every earlier holder
// that this one excludes. A store that refuses tokens below the highest it has
// seen is safe even from a holder that was paused, and has yet to learn of its loss.
func (l *Lock) Token() Zxid { return l.claim.token }

// Path returns the ephemeral node that stands for this holder. A [CheckOp] on
// it makes a multi succeed only while the lock is held.
func (l *Lock) Path() string { return l.claim.node }

// Context ends as soon as the lock is in doubt: the connection is lost, the
// session ends, the node is deleted or Unlock is called. [context.Cause] says
// which. With [Options.RideOutReconnections], a lost connection alone does not end it.
//
// At the latest, it ends two thirds of the session timeout after the last
// answered request was sent. Zabra cannot time the session out before that. A
// ZooKeeper ensemble can, if the client's server is cut off from its leader.
func (l *Lock) Context() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.held
}

// Confirm waits for a server and asks whether the lock is still held. If so,
// nobody else has held it meanwhile, and Context returns a fresh context.
func (l *Lock) Confirm(ctx context.Context) error {
	return l.claim.client.retry(ctx, func() error {
		if err := l.claim.client.Sync(ctx); err != nil {
			return err
		}
		return l.hold(ctx)
	})
}

// hold ties the lock's context to its node, and to the client's tenure.
func (l *Lock) hold(ctx context.Context) error {
	c := l.claim.client
	cn, err := c.connection(ctx)
	if err != nil {
		return err
	}
	if cn.readOnly { // Such a server cannot keep the session alive, nor know who holds the lock.
		return fmt.Errorf("%s: %w", l.claim.node, ErrReadOnly)
	}
	w, err := l.watchNode(ctx)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	tenure, err := c.tenure.context(c.trust)
	if l.unlocked {
		err = ErrClosed
	} else if l.claim.term.Err() != nil { // The tenure may be the next session's, and the node not yet deleted.
		err = l.claim.lost()
	}
	if err != nil || l.held != nil && l.held.Err() == nil {
		w.Close()
		return err
	}
	held, drop := context.WithCancelCause(tenure)
	l.held, l.drop = held, drop
	c.spawn(func() { drop(l.awaitLoss(held, w)) })
	return nil
}

func (l *Lock) watchNode(ctx context.Context) (*Watch, error) {
	_, _, w, err := l.claim.client.GetWatch(ctx, l.claim.node)
	if errors.Is(err, ErrNoNode) {
		return nil, l.claim.lost()
	}
	return w, err
}

func (l *Lock) awaitLoss(held context.Context, w *Watch) error {
	c, every := l.claim.client, holderPace
	if c.options.RideOutReconnections {
		every = ridingPace
	}
	for {
		deleted, err := c.awaitNews(held, w, l.claim.node, every)
		if deleted {
			return l.claim.lost()
		}
		if err == nil {
			err = c.retry(held, func() (err error) {
				w, err = l.watchNode(held)
				return err
			})
		}
		if err != nil {
			return err
		}
	}
}

// Unlock ends the lock's context and deletes its node. If ctx ends first, the
// client goes on trying for as long as the session lasts. It is no error to
// unlock a lock that was lost, or to unlock twice.
func (l *Lock) Unlock(ctx context.Context) error {
	l.released.Do(func() {
		l.mu.Lock()
		l.unlocked = true
		l.drop(ErrClosed)
		l.mu.Unlock()
		l.claim.client.spawn(func() {
			defer close(l.gone)
			l.goneErr = l.claim.withdraw()
		})
	})
	select {
	case <-l.gone:
		return l.goneErr
	case <-ctx.Done():
		return ctx.Err()
	}
}
