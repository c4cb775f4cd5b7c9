package client

import (
	"context"
	"errors"
	"strings"

	"github.com/zabra/zabra/wire"
)

// Create makes a node and returns its path, which for a sequential node ends in
// its number. To give it an ACL or a TTL, pass a [CreateOp] to [Client.Do].
func (c *Client) Create(ctx context.Context, path string, data []byte, mode Mode) (string, error) {
	r, err := c.do(ctx, CreateOp{Path: path, Data: data, Mode: mode}.request())
	return r.Path, err
}

// Get returns a node's data. Nil data and empty data stay distinct.
func (c *Client) Get(ctx context.Context, path string) ([]byte, Stat, error) {
	r, err := c.do(ctx, GetOp{path}.request())
	return r.Data, r.Stat, err
}

// Set replaces a node's data, if version is the node's or [AnyVersion].
func (c *Client) Set(ctx context.Context, path string, data []byte, version int32) (Stat, error) {
	r, err := c.do(ctx, SetOp{path, data, version}.request())
	return r.Stat, err
}

// Delete removes a node without children, if version is the node's or [AnyVersion].
func (c *Client) Delete(ctx context.Context, path string, version int32) error {
	_, err := c.do(ctx, DeleteOp{path, version}.request())
	return err
}

// Exists looks for a node. A missing one is not an error.
func (c *Client) Exists(ctx context.Context, path string) (stat Stat, found bool, err error) {
	r, err := c.do(ctx, StatOp{path}.request())
	if errors.Is(err, ErrNoNode) {
		return Stat{}, false, nil
	}
	return r.Stat, err == nil, err
}

// Children returns the names of a node's children, in no particular order.
func (c *Client) Children(ctx context.Context, path string) ([]string, Stat, error) {
	r, err := c.do(ctx, ChildrenOp{path}.request())
	return r.Children, r.Stat, err
}

// CountDescendants counts all the nodes below path.
func (c *Client) CountDescendants(ctx context.Context, path string) (int, error) {
	r, err := c.do(ctx, request{op: wire.OpGetAllChildrenNumber, path: path})
	return int(r.Stat.NumChildren), err
}

// Ephemerals returns the session's ephemeral nodes whose paths begin with the text prefix.
func (c *Client) Ephemerals(ctx context.Context, prefix string) ([]string, error) {
	r, err := c.do(ctx, request{op: wire.OpGetEphemerals, path: prefix})
	var paths []string
	for _, path := range r.Children {
		if rooted := c.root.strip(path); c.root.holds(path) && strings.HasPrefix(rooted, prefix) {
			paths = append(paths, rooted)
		}
	}
	return paths, err
}

// ACL returns a node's access control list.
func (c *Client) ACL(ctx context.Context, path string) ([]ACL, Stat, error) {
	r, err := c.do(ctx, ACLOp{path}.request())
	return r.ACL, r.Stat, err
}

// SetACL replaces a node's access control list, if version is the node's
// Aversion or [AnyVersion].
func (c *Client) SetACL(ctx context.Context, path string, acl []ACL, version int32) (Stat, error) {
	r, err := c.do(ctx, SetACLOp{path, acl, version}.request())
	return r.Stat, err
}

// Sync waits until the client's server has caught up with the leader, so that
// the next read sees every write that was acknowledged, to anyone, before the call.
func (c *Client) Sync(ctx context.Context) error {
	_, err := c.do(ctx, SyncOp{}.request())
	return err
}

// Multi runs all of ops or none. Each is a [CreateOp], [SetOp], [DeleteOp] or
// [CheckOp]. If one is refused, the error is that one's, and it is the first
// of the results to have an Err.
func (c *Client) Multi(ctx context.Context, ops ...Op) ([]Result, error) {
	r, err := c.do(ctx, multiRequest(wire.OpMulti, ops))
	return r.Results, err
}

// MultiRead reads from one consistent state. Each of ops is a [GetOp] or
// [ChildrenOp], and succeeds or fails alone: look at each result's Err.
func (c *Client) MultiRead(ctx context.Context, ops ...Op) ([]Result, error) {
	r, err := c.do(ctx, multiRequest(wire.OpMultiRead, ops))
	return r.Results, err
}
