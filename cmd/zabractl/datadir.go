package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// This file has what the commands that work on a stopped server's files share.

// fileCommand is command for long work that cannot stop halfway, but is safe to
// kill. So outside the shell it leaves an interrupt to end the program.
func (a *app) fileCommand(use, summary string, run func(context.Context) error) *cobra.Command {
	cmd := a.command(use, summary, 0, 0, func(ctx context.Context, _ []string) error { return run(ctx) })
	if a.shell == nil {
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return run(cmd.Context()) }
	}
	return cmd
}

func bindDirectories(cmd *cobra.Command, o *store.Options) {
	cmd.Flags().StringVar(&o.DataDir, "data-dir", "", "the server's dataDir")
	cmd.Flags().StringVar(&o.LogDir, "log-dir", "", "its dataLogDir, if it has one")
}

// required takes pairs of a flag and its value.
func required(flagsAndValues ...string) error {
	for i := 0; i < len(flagsAndValues); i += 2 {
		if flagsAndValues[i+1] == "" {
			return usagef("%s is required", flagsAndValues[i])
		}
	}
	return nil
}

// parseZxid insists on the 0x, since "100" could be meant either way.
func parseZxid(text string) (wire.Zxid, error) {
	digits, isHex := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), "0x")
	n, err := strconv.ParseUint(digits, 16, 63)
	if !isHex || err != nil {
		return 0, usagef("%q is not a zxid, such as 0x100000002", text)
	}
	return wire.Zxid(n), nil
}

func (a *app) newProgress() *progress { return &progress{to: a.errOut, silent: a.settings.json} }

func (p *progress) stage(name string, count int) { p.show("%[2]s: %[1]d", count, escape(name)) }

// contentsJSON describes a whole tree, and where it was put.
type contentsJSON struct {
	Path     string   `json:"path,omitempty"`
	Zxid     string   `json:"zxid"`
	Nodes    int      `json:"nodes"`
	Sessions int      `json:"sessions"`
	Notes    []string `json:"notes,omitempty"`
}

func contentsOf(t *tree.Tree, path string) contentsJSON {
	counts := t.Counts()
	return contentsJSON{Path: path, Zxid: t.Applied().String(), Nodes: counts.Nodes, Sessions: counts.Sessions}
}

func (c contentsJSON) String() string {
	return fmt.Sprintf("%d nodes and %d sessions at zxid %s", c.Nodes, c.Sessions, c.Zxid)
}

func (c contentsJSON) written() string {
	return fmt.Sprintf("Wrote %v to %s\n", c, c.Path) + lines(c.Notes)
}
