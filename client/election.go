package client

import (
	"context"
	"errors"
	"path"

	"github.com/zabra/zabra/wire"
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
	if !wire.ValidPath(path) {
		return nil, &Error{Op: wire.OpCreate, Path: path, Err: errBadPath}
	}
	cl := newClaim(c, path)
	l := &Lock{claim: cl, gone: make(chan struct{})}
	err := c.retry(ctx, func() error { return cl.enter(ctx, data) })
	if err == nil {
		err = c.retry(ctx, func() error { return cl.awaitTurn(ctx) })
	}
	if err == nil {
		err = c.retry(ctx, func() error { return l.hold(ctx) })
	}
	if err != nil {
		c.spawn(func() {
			if err := cl.withdraw(); err != nil {
				c.options.Logger.Warn("could not leave a lock's queue", "path", path, "error", err)
			}
		})
		return nil, err
	}
	return l, nil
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
	if queue := inQueueOrder(names); len(queue) > 0 {
		data, stat, err := c.Get(ctx, path.Join(dir, queue[0]))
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
