package main

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/control"
)

// window is how many requests a walk keeps in flight.
const window = 1000

type treeNode struct {
	Path     string      `json:"path"`
	Children []*treeNode `json:"children,omitempty"`
	stat     client.Stat
	denied   error // its children may not be listed
}

type treeOptions struct {
	depth    int // 0 is no limit
	progress func(found int)
}

func unlistable(err error) bool {
	return errors.Is(err, client.ErrNoNode) || errors.Is(err, client.ErrNoAuth)
}

// pipeline sends a request for each item, a window at a time, and passes on the results in order.
func pipeline[T any](ctx context.Context, c *client.Client, items []T, op func(T) client.Op, done func(T, client.Result) error) error {
	for len(items) > 0 {
		var pending []*client.Pending
		for _, item := range items[:min(len(items), window)] {
			pending = append(pending, c.Go(ctx, op(item)))
			if c.State() == client.StateDisconnected { // Or else each of the rest would wait for a server in turn.
				break
			}
		}
		for i, p := range pending {
			result, _ := p.Wait(ctx)
			if err := done(items[i], result); err != nil {
				return err
			}
		}
		items = items[len(pending):]
	}
	return nil
}

// readTree lists a subtree a level at a time. A node that vanishes meanwhile is a leaf.
func readTree(ctx context.Context, c *client.Client, top string, options treeOptions) (*treeNode, error) {
	root, found := &treeNode{Path: top}, 1
	level := []*treeNode{root}
	for depth := 1; len(level) > 0 && (options.depth == 0 || depth <= options.depth); depth++ {
		var next []*treeNode
		list := func(n *treeNode) client.Op { return client.ChildrenOp{Path: n.Path} }
		err := pipeline(ctx, c, level, list, func(n *treeNode, r client.Result) error {
			if errors.Is(r.Err, client.ErrNoAuth) {
				if n.Path != control.NodePath { // It has no children, so nothing is left out.
					n.denied = r.Err
				}
			} else if r.Err != nil && (n == root || !unlistable(r.Err)) {
				return r.Err
			}
			slices.Sort(r.Children)
			for _, name := range r.Children {
				n.Children = append(n.Children, &treeNode{Path: path.Join(n.Path, name)})
			}
			n.stat, next, found = r.Stat, append(next, n.Children...), found+len(n.Children)
			if options.progress != nil {
				options.progress(found)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		level = next
	}
	return root, nil
}

// walk visits parents before their children.
func (n *treeNode) walk(visit func(*treeNode)) {
	visit(n)
	for _, child := range n.Children {
		child.walk(visit)
	}
}

func (n *treeNode) paths() (paths []string) {
	n.walk(func(n *treeNode) { paths = append(paths, n.Path) })
	return paths
}

// firstDenial returns an error if the listing is incomplete.
func (n *treeNode) firstDenial() (err error) {
	n.walk(func(n *treeNode) {
		if err == nil {
			err = n.denied
		}
	})
	return err
}

func (n *treeNode) draw(b *strings.Builder, indent string) {
	for i, child := range n.Children {
		branch, below := "├── ", "│   "
		if i == len(n.Children)-1 {
			branch, below = "└── ", "    "
		}
		b.WriteString(indent + branch + path.Base(child.Path) + "\n")
		child.draw(b, indent+below)
	}
}

func (a *app) treeCommand() *cobra.Command {
	var depth uint16
	cmd := a.sessionCommand("tree [-L depth] [path]", "Draw a subtree", 0, 1,
		func(ctx context.Context, c *client.Client, args []string) error {
			root, err := readTree(ctx, c, append(args, "/")[0], treeOptions{depth: int(depth)})
			if err != nil {
				return err
			}
			var drawing strings.Builder
			root.draw(&drawing, "")
			a.print(root, root.Path+"\n"+drawing.String())
			return root.firstDenial()
		})
	cmd.Flags().Uint16VarP(&depth, "depth", "L", 0, "go at most this many `levels` down")
	return cmd
}
