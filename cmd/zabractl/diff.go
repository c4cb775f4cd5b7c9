package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/tree"
)

// comparison is one run of diff.
type comparison struct {
	*app
	sides      [2]*client.Client
	ignoreStat bool
	meter      *progress

	compared, differences int
}

// observed is one node on one side.
type observed struct {
	err      error // only ErrNoNode or ErrNoAuth
	data     []byte
	stat     client.Stat
	acl      []client.ACL
	children []string
}

func (a *app) diffCommand() *cobra.Command {
	var ignoreStat bool
	cmd := a.command("diff [--ignore-stat] {first second | --at moment} [path]",
		"Compare the trees of two running servers, or one with its past; fail if they differ", 0, 3,
		func(ctx context.Context, args []string) (err error) {
			if len(args) < 2 {
				return usagef("an argument is missing")
			}
			c := &comparison{app: a, ignoreStat: ignoreStat, meter: a.newProgress()}
			defer c.meter.end()
			for i := range c.sides {
				side := &app{settings: a.settings}
				side.settings.server = args[i]
				if c.sides[i], err = side.connect(ctx); err != nil {
					return err
				}
				defer side.disconnect()
				if err := c.sides[i].Sync(ctx); err != nil {
					return err
				}
			}
			return c.run(ctx, append(args, "/")[2])
		})
	cmd.Flags().BoolVar(&ignoreStat, "ignore-stat", false, "compare only names, data and ACLs")
	return a.alsoAt(cmd, func(ctx context.Context, s *pastServer, at string, args []string) error {
		if len(args) > 1 {
			return usagef("with --at, give only a path")
		}
		return a.diffAt(ctx, s, at, append(args, "/")[0], ignoreStat)
	})
}

func (c *comparison) run(ctx context.Context, top string) error {
	for unvisited := []string{top}; len(unvisited) > 0; {
		cut := max(0, len(unvisited)-window)
		batch := slices.Clone(unvisited[cut:])
		unvisited = unvisited[:cut]
		first, firstErr := observe(ctx, c.sides[0], batch)
		second, secondErr := observe(ctx, c.sides[1], batch)
		if err := errors.Join(firstErr, secondErr); err != nil {
			return err
		}
		for i, node := range batch {
			if node == top && first[i].missing() && second[i].missing() {
				return first[i].err
			}
			for _, name := range c.compare(node, &first[i], &second[i]) {
				unvisited = append(unvisited, path.Join(node, name))
			}
		}
		c.compared += len(batch)
		c.meter.stage("nodes compared", c.compared)
	}
	if c.differences > 0 {
		return reported(exitFailure)
	}
	return nil
}

func observe(ctx context.Context, c *client.Client, paths []string) ([]observed, error) {
	pending := make([][3]*client.Pending, len(paths))
	for i, p := range paths {
		pending[i] = [3]*client.Pending{c.Go(ctx, client.GetOp{Path: p}), c.Go(ctx, client.ACLOp{Path: p}), c.Go(ctx, client.ChildrenOp{Path: p})}
	}
	nodes := make([]observed, len(paths))
	for i := range paths {
		get, getErr := pending[i][0].Wait(ctx)
		acl, aclErr := pending[i][1].Wait(ctx)
		list, listErr := pending[i][2].Wait(ctx)
		nodes[i] = observed{data: get.Data, stat: get.Stat, acl: acl.ACL, children: list.Children}
		for _, err := range []error{listErr, aclErr, getErr} {
			if err != nil && !unlistable(err) {
				return nil, err
			} else if err != nil {
				nodes[i].err = err
			}
		}
	}
	return nodes, nil
}

func (o *observed) missing() bool { return errors.Is(o.err, client.ErrNoNode) }

type differenceJSON struct {
	Path       string `json:"path"`
	Difference string `json:"difference"`
}

// compare reports how one node differs, and returns the children to look at.
func (c *comparison) compare(node string, first, second *observed) (children []string) {
	differs := func(how string) {
		c.differences++
		c.print(differenceJSON{node, how}, fmt.Sprintf("%s: %s\n", node, how))
	}
	switch {
	// The membership and the rules describe the deployment, not its data.
	case node == tree.ConfigPath, node == control.NodePath, first.missing() && second.missing():
	case second.missing():
		differs("only in the first")
	case first.missing():
		differs("only in the second")
	case first.err != nil || second.err != nil:
		differs("not compared: insufficient permission")
	default:
		if !bytes.Equal(first.data, second.data) || (first.data == nil) != (second.data == nil) {
			differs("data")
		}
		if !slices.Equal(first.acl, second.acl) {
			differs("ACL")
		}
		if !c.ignoreStat && first.stat != second.stat {
			differs("Stat")
		}
		children = slices.Concat(first.children, second.children)
		slices.Sort(children)
	}
	return slices.Compact(children)
}
