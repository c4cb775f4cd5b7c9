package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/tree"
)

// largeSubtree is the number of nodes from which deleteall shows its progress.
const largeSubtree = 1000

// doomedJSON is the result of a dry run.
type doomedJSON struct {
	countJSON
	Paths []string `json:"paths"`
}

func (a *app) deleteAllCommand() *cobra.Command {
	var (
		batchSize int
		dryRun    bool
	)
	cmd := a.sessionCommand("deleteall [-b batch] [--dry-run] path", "Delete a node and everything below it", 1, 1,
		func(ctx context.Context, c *client.Client, args []string) error {
			if batchSize < 1 {
				return usagef("the batch size must be at least 1")
			}
			if args[0] == "/" {
				return usagef("the root cannot be deleted; name its children one by one")
			}
			// The server would refuse only the last step, when every quota has gone.
			if whole := a.settings.serverPath(args[0]); tree.IsReserved(whole) {
				return usagef("%s belongs to the server, and cannot be deleted; delquota removes a quota", whole)
			}
			meter := progress{to: a.errOut, silent: a.settings.json}
			defer meter.end()
			root, err := readTree(ctx, c, args[0], treeOptions{progress: func(found int) { meter.show("Found %d nodes", found) }})
			if err != nil {
				return err
			}
			paths, deleted := root.paths(), 0
			if dryRun {
				meter.end()
				a.print(doomedJSON{countJSON{args[0], len(paths)}, paths}, strings.Join(paths, "\n")+"\n")
				return nil
			}
			slices.Reverse(paths)
			for batch := range slices.Chunk(paths, batchSize) {
				if err := deleteBatch(ctx, c, batch); err != nil {
					return err
				}
				deleted += len(batch)
				meter.show("Deleted %[2]d of %[1]d nodes", len(paths), deleted)
			}
			a.print(countJSON{args[0], deleted}, "")
			return nil
		})
	cmd.Flags().IntVarP(&batchSize, "batch", "b", 1000, "delete this many `nodes` in each transaction")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only list what would be deleted")
	return cmd
}

// deleteBatch uses one transaction. If that is too long, or somebody else has
// deleted one of the nodes, it goes one by one.
func deleteBatch(ctx context.Context, c *client.Client, paths []string) error {
	remove := func(path string) client.Op { return client.DeleteOp{Path: path, Version: client.AnyVersion} }
	ops := make([]client.Op, len(paths))
	for i, path := range paths {
		ops[i] = remove(path)
	}
	if _, err := c.Multi(ctx, ops...); !errors.Is(err, client.ErrNoNode) && !errors.Is(err, client.ErrBadArguments) {
		return err
	}
	return pipeline(ctx, c, paths, remove, func(_ string, r client.Result) error { return unlessMissing(r.Err) })
}

func unlessMissing(err error) error {
	if errors.Is(err, client.ErrNoNode) {
		return nil
	}
	return err
}

// progress keeps one line up to date on a terminal, and elsewhere adds a line now and then.
type progress struct {
	to      *stream
	silent  bool
	shownAt time.Time
	format  string // the latest state, if it has not been shown
	counts  []any
}

// show takes the subtree's size first.
func (p *progress) show(format string, size int, more ...any) {
	if p.silent || size < largeSubtree {
		return
	}
	p.format, p.counts = format, append([]any{size}, more...)
	if elapsed := time.Since(p.shownAt); elapsed > time.Second || p.to.terminal && elapsed > 100*time.Millisecond {
		p.flush()
	}
}

func (p *progress) flush() {
	line := fmt.Sprintf(p.format, p.counts...)
	if p.to.terminal {
		line = "\r" + line + "\x1b[K"
	} else {
		line += "\n"
	}
	_ = p.to.raw(line) // The work matters more than its meter.
	p.shownAt, p.format = time.Now(), ""
}

func (p *progress) end() {
	if p.format != "" {
		p.flush()
	}
	if p.to.terminal && !p.shownAt.IsZero() {
		_ = p.to.raw("\n")
		p.shownAt = time.Time{}
	}
}
