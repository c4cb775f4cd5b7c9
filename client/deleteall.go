package client

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/zabra/zabra/wire"
)

const (
	// pipelineWindow is how many requests a walk of a subtree has in flight.
	pipelineWindow = 1024
	// maxSweeps bounds DeleteAll's race with those who go on creating nodes.
	maxSweeps = 10
)

// DeleteAll deletes a node and all below it. A missing node is no error. It is
// not atomic: it carries on after a lost connection until ctx ends, and after a
// failure part of the subtree may be gone. It refuses the root, and the server's
// own /zookeeper with all that is below that.
func (c *Client) DeleteAll(ctx context.Context, path string) (err error) {
	switch {
	case !wire.ValidPath(path):
		return &Error{Op: wire.OpDelete, Path: path, Err: errBadPath}
	case path == "/", strings.HasPrefix(c.root.add(path)+"/", "/zookeeper/"):
		return &Error{Op: wire.OpDelete, Path: path, Err: fmt.Errorf("%w: it is the root, or belongs to the server", ErrBadArguments)}
	}
	for range maxSweeps {
		if err = c.retry(ctx, func() error { return c.sweep(ctx, path) }); !errors.Is(err, ErrNotEmpty) {
			break
		}
	}
	return err
}

// sweep lists a subtree, and deletes it from the leaves up.
func (c *Client) sweep(ctx context.Context, top string) error {
	if err := c.Sync(ctx); err != nil {
		return err
	}
	nodes := []string{top}
	for listed := 0; listed < len(nodes); {
		window := nodes[listed:min(len(nodes), listed+pipelineWindow)]
		listed += len(window)
		// A leaf can be deleted without the right to read it.
		results, err := c.pipeline(ctx, window, func(node string) Op { return ChildrenOp{node} }, ErrNoNode, ErrNoAuth)
		if err != nil {
			return err
		}
		for i, r := range results {
			for _, name := range r.Children {
				nodes = append(nodes, path.Join(window[i], name))
			}
		}
	}
	slices.Reverse(nodes)
	for window := range slices.Chunk(nodes, pipelineWindow) {
		if _, err := c.pipeline(ctx, window, func(node string) Op { return DeleteOp{node, AnyVersion} }, ErrNoNode); err != nil {
			return err
		}
	}
	return nil
}
