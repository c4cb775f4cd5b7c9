package client

import (
	"cmp"
	"context"
	"errors"
)

// Leader describes the winner of an election, or the holder of a lock.
type Leader struct {
	// Data is what it gave to Campaign, such as its address.
	Data []byte
	// Token is its fencing token.
	Token Zxid
}

// Campaign stands in the election at path, and waits until this client leads.
// Others read data through [Client.Leader]. The leadership is a [Lock] in every
// way: lead while its Context lasts, and resign with Unlock.
func (c *Client) Campaign(ctx context.Context, path string, data []byte) (*Lock, error) {
	return c.acquire(ctx, path, mutexClaim, data, (*claim).awaitTurn)
}

// Lead campaigns, and calls lead for as long as this client leads. When the
// leadership is lost or in doubt, lead's context ends and it must return. Lead
// then ignores its result, and calls it again once the client leads again: with
// the same token if the leadership has lasted, and otherwise with a greater one.
//
// It resigns and returns when lead returns by itself, ctx ends or the client
// does. To outlast an expired session, it needs [Options.RenewSession].
func (c *Client) Lead(ctx context.Context, path string, data []byte, lead func(ctx context.Context, token Zxid) error) error {
	for {
		l, err := c.Campaign(ctx, path, data)
		if errors.Is(err, ErrLockLost) || refusedForNow(err) && sleep(ctx, probeInterval) {
			continue
		}
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		if finished, err := l.serve(ctx, lead); finished {
			return err
		}
	}
}

// serve calls lead until that has finished or the leadership is lost, and resigns.
func (l *Lock) serve(ctx context.Context, lead func(context.Context, Zxid) error) (finished bool, err error) {
	defer l.Unlock(ctx) //nolint:errcheck // The client goes on trying.
	for {
		held := l.Context()
		// It derives from held, so that it ends no later.
		leading, cancel := endingWithEither(valuesOf{held, ctx}, ctx)
		err := lead(leading, l.Token())
		cancel()
		if held.Err() == nil {
			return true, err
		}
		if l.Confirm(ctx) != nil {
			return false, nil
		}
	}
}

// valuesOf is a context that also has another's values.
type valuesOf struct {
	context.Context
	other context.Context
}

func (v valuesOf) Value(key any) any {
	if value := v.Context.Value(key); value != nil {
		return value
	}
	return v.other.Value(key)
}

// Leader waits until the election at path has a leader whose token is greater
// than after. Pass 0 for the present leader, and its token for the next one.
func (c *Client) Leader(ctx context.Context, path string, after Zxid) (Leader, error) {
	var leader Leader
	for leader.Token <= after {
		err := c.retry(ctx, func() (err error) {
			leader, err = c.leaderOrChange(ctx, path, after)
			return err
		})
		if err != nil {
			return Leader{}, err
		}
	}
	return leader, nil
}

// leaderOrChange returns a leader newer than after, or waits for a reason to look again.
func (c *Client) leaderOrChange(ctx context.Context, dir string, after Zxid) (Leader, error) {
	names, _, w, err := c.ChildrenWatch(ctx, dir)
	if errors.Is(err, ErrNoNode) {
		return Leader{}, c.awaitCreation(ctx, dir)
	}
	if err != nil {
		return Leader{}, err
	}
	defer w.Close()
	first, err := c.firstContender(ctx, dir, inQueueOrder(names))
	if err != nil {
		return Leader{}, err
	}
	if first != "" {
		data, stat, err := c.Get(ctx, first)
		if err != nil || stat.Czxid > after {
			return Leader{data, stat.Czxid}, ignore(err, ErrNoNode)
		}
	}
	return Leader{}, await(ctx, w)
}

func (c *Client) awaitCreation(ctx context.Context, node string) error {
	_, found, w, err := c.ExistsWatch(ctx, node)
	if err != nil {
		return err
	}
	if found {
		w.Close()
		return nil
	}
	return await(ctx, w)
}
