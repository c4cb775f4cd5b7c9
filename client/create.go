package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/zabra/zabra/wire"
)

// CreateAll is [Client.Do] for a create that first makes the missing nodes above
// it. Those are persistent and empty, have the client's DefaultACL, and stay if
// the create fails.
func (c *Client) CreateAll(ctx context.Context, op CreateOp) (Result, error) {
	return c.createWithParents(ctx, op, Persistent)
}

// createWithParents makes no missing chroot.
func (c *Client) createWithParents(ctx context.Context, op CreateOp, parentMode Mode) (Result, error) {
	for {
		r, err := c.Do(ctx, op)
		if !errors.Is(err, ErrNoNode) {
			return r, err
		}
		parent := CreateOp{Path: path.Dir(op.Path), Mode: parentMode}
		if parent.Path == "/" {
			err = &Error{Op: wire.OpCreate, Path: parent.Path, Err: fmt.Errorf("chroot %s: %w", c.root, ErrNoNode)}
		} else {
			_, err = c.createWithParents(ctx, parent, parentMode)
		}
		if ignore(err, ErrNodeExists) != nil {
			return Result{Err: err}, err
		}
	}
}

// CreateOnce is [Client.Do] for a create that outlasts lost connections. When a
// reply is lost, it looks for the node before it tries again, until ctx ends.
//
// A sequential node is found by a random prefix, which is put before its name:
// "/jobs/job-" gives "/jobs/_c_<random>-job-0000000007". If it is ephemeral and
// the call fails, the client goes on to find and delete it.
//
// Any other node is taken for this call's if it was not there before the call,
// has the same data, has never been set and, if ephemeral, is this session's. So
// give data that no rival would. A node that is deleted before it is found is
// created again.
func (c *Client) CreateOnce(ctx context.Context, op CreateOp) (r Result, err error) {
	if original := op.request(); original.check() != nil {
		return c.do(ctx, original)
	}
	var earlier Zxid
	if op.Mode.IsSequential() {
		dir, name := path.Split(op.Path)
		op.Path = dir + uniquePrefix() + name
	} else if earlier, err = c.createdAt(ctx, op.Path); err != nil {
		return Result{Err: err}, err
	}
	unsure := false
	err = c.retry(ctx, func() (err error) {
		if unsure {
			if r, err = c.findCreated(ctx, op, earlier); !errors.Is(err, ErrNoNode) {
				return err
			}
		}
		r, err = c.Do(ctx, op)
		unsure = unsure || errors.Is(err, ErrOutcomeUnknown)
		return err
	})
	if err == nil {
		return r, nil
	}
	if unsure && op.Mode == EphemeralSequential { // Only this call knows its name, and it may block a queue.
		(&claim{client: c, dir: path.Dir(op.Path), prefix: path.Base(op.Path), unsure: true}).abandon()
	}
	if unsure && !errors.Is(err, ErrOutcomeUnknown) {
		err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return Result{Err: err}, err
}

// createdAt returns a node's Czxid, or 0 if it is missing or may not be read.
func (c *Client) createdAt(ctx context.Context, node string) (created Zxid, err error) {
	err = c.retry(ctx, func() error {
		stat, _, err := c.Exists(ctx, node)
		created = stat.Czxid
		return ignore(err, ErrNoAuth)
	})
	return created, err
}

// findCreated fails with ErrNoNode unless an unanswered op has made its node, after earlier.
func (c *Client) findCreated(ctx context.Context, op CreateOp, earlier Zxid) (Result, error) {
	node := op.Path
	if op.Mode.IsSequential() {
		nodes, err := c.findByPrefix(ctx, path.Dir(node), path.Base(node))
		if len(nodes) == 0 {
			return Result{}, cmp.Or[error](err, ErrNoNode)
		}
		node = nodes[len(nodes)-1] // An earlier one is that of an expired session.
	} else if err := c.Sync(ctx); err != nil {
		return Result{}, err
	}
	data, stat, err := c.Get(ctx, node)
	if err != nil {
		return Result{}, err
	}
	var owner wire.SessionID
	if op.Mode == Ephemeral || op.Mode == EphemeralSequential {
		owner = c.SessionID()
	}
	asCreated := stat.Version == 0 && bytes.Equal(data, op.Data)
	if stat.Czxid <= earlier || stat.EphemeralOwner != owner || !asCreated && !op.Mode.IsSequential() {
		return Result{}, ErrNoNode
	}
	return Result{Path: node, Stat: stat}, nil
}
