package main

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/buildinfo"
	"github.com/zabra/zabra/internal/past"
	"github.com/zabra/zabra/wire"
)

func statFlag(cmd *cobra.Command, value *bool) {
	cmd.Flags().BoolVarP(value, "stat", "s", false, "print the node's stat too")
}

func watchFlag(cmd *cobra.Command, value *bool) {
	cmd.Flags().BoolVarP(value, "watch", "w", false, "watch for the next change; outside the shell, wait for it")
}

type dataJSON struct {
	nodeJSON
	Data   *string `json:"data"` // null if the node's is, or is not text
	Base64 []byte  `json:"dataBase64,omitempty"`
}

func (a *app) getCommand() *cobra.Command {
	var withStat, watch, asBase64, asHex bool
	show := func(path string, data []byte, stat client.Stat) {
		result, text := dataJSON{nodeJSON: newNodeJSON(path, stat)}, string(data)
		if asBase64 || !utf8.Valid(data) {
			result.Base64 = data
		} else if data != nil {
			result.Data = new(text)
		}
		switch {
		case asBase64:
			text = base64.StdEncoding.EncodeToString(data) + "\n"
		case asHex:
			text = hex.Dump(data)
		case a.settings.zkCli && data == nil:
			text = "null\n"
		case a.settings.zkCli:
			text += "\n"
		case withStat || a.out.terminal || a.shell != nil:
			text = strings.TrimSuffix(text, "\n") + "\n"
		}
		a.print(result, text+statText(stat, withStat))
	}
	cmd := a.sessionCommand("get [-s] [-w] [-b|-x] [--at moment] path", "Print a node's data", 1, 1,
		func(ctx context.Context, c *client.Client, args []string) error {
			data, stat, w, err := getData(ctx, c, args[0], watch)
			if err != nil {
				return err
			}
			show(args[0], data, stat)
			return a.follow(ctx, args[0], wire.WatcherData, w)
		})
	statFlag(cmd, &withStat)
	watchFlag(cmd, &watch)
	cmd.Flags().BoolVarP(&asBase64, "base64", "b", false, "print the data in base64")
	cmd.Flags().BoolVarP(&asHex, "hex", "x", false, "print the data as a hex dump")
	cmd.MarkFlagsMutuallyExclusive("base64", "hex")
	return a.nodeAlsoAt(cmd, noNames, func(path string, then *past.NodeThen) { show(path, then.Data, then.Stat) })
}

func getData(ctx context.Context, c *client.Client, path string, watch bool) ([]byte, client.Stat, *client.Watch, error) {
	if watch {
		return c.GetWatch(ctx, path)
	}
	data, stat, err := c.Get(ctx, path)
	return data, stat, nil, err
}

func (a *app) statCommand() *cobra.Command {
	var watch bool
	cmd := a.sessionCommand("stat [-w] [--at moment] path", "Print a node's metadata", 1, 1,
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			var (
				stat  client.Stat
				found bool
				w     *client.Watch
			)
			if watch {
				stat, found, w, err = c.ExistsWatch(ctx, args[0])
			} else {
				stat, found, err = c.Exists(ctx, args[0])
			}
			if err != nil {
				return err
			}
			missing := &client.Error{Op: wire.OpExists, Path: args[0], Err: client.ErrNoNode}
			switch {
			case found:
				a.print(newNodeJSON(args[0], stat), statText(stat, true))
			case watch:
				a.report(missing) // Its creation is the change to wait for.
			default:
				return missing
			}
			return a.follow(ctx, args[0], wire.WatcherData, w)
		})
	watchFlag(cmd, &watch)
	return a.nodeAlsoAt(cmd, noNames, func(path string, then *past.NodeThen) {
		a.print(newNodeJSON(path, then.Stat), statText(then.Stat, true))
	})
}

func (a *app) lsCommand() *cobra.Command {
	var withStat, watch, recursive bool
	cmd := a.sessionCommand("ls [-s] [-w] [-R] [--at moment] path", "List a node's children", 1, 1,
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			if recursive {
				return a.listRecursively(ctx, c, args[0], withStat, watch)
			}
			var (
				names []string
				stat  client.Stat
				w     *client.Watch
			)
			if watch {
				names, stat, w, err = c.ChildrenWatch(ctx, args[0])
			} else {
				names, stat, err = c.Children(ctx, args[0])
			}
			if err != nil {
				return err
			}
			slices.Sort(names)
			a.printChildren(args[0], names, stat, withStat)
			return a.follow(ctx, args[0], wire.WatcherChildren, w)
		})
	statFlag(cmd, &withStat)
	watchFlag(cmd, &watch)
	cmd.Flags().BoolVarP(&recursive, "recursive", "R", false, "print every path in the subtree")
	names := func() past.Names { return past.Names{Children: !recursive, Subtree: recursive} }
	return a.nodeAlsoAt(cmd, names, func(path string, then *past.NodeThen) {
		if recursive {
			a.printPaths(path, then.Paths, then.Stat, withStat)
		} else {
			a.printChildren(path, then.Children, then.Stat, withStat)
		}
	})
}

func (a *app) printChildren(path string, names []string, stat client.Stat, withStat bool) {
	a.print(struct {
		nodeJSON
		Children []string `json:"children"`
	}{newNodeJSON(path, stat), names}, "["+strings.Join(names, ", ")+"]\n"+statText(stat, withStat))
}

func (a *app) printPaths(path string, paths []string, stat client.Stat, withStat bool) {
	a.print(struct {
		nodeJSON
		Paths []string `json:"paths"`
	}{newNodeJSON(path, stat), paths}, lines(paths)+statText(stat, withStat))
}

func (a *app) listRecursively(ctx context.Context, c *client.Client, path string, withStat, watch bool) error {
	root, err := readTree(ctx, c, path, treeOptions{})
	if err != nil {
		return err
	}
	paths := root.paths()
	var watches []*client.Watch
	for i := 0; watch && i < len(paths); i++ {
		if _, _, w, err := c.ChildrenWatch(ctx, paths[i]); err == nil {
			watches = append(watches, w)
		} else if !unlistable(err) {
			return err
		}
	}
	a.printPaths(path, paths, root.stat, withStat)
	if err := a.follow(ctx, path, wire.WatcherChildren, watches...); err != nil {
		return err
	}
	return root.firstDenial()
}

func (a *app) getEphemeralsCommand() *cobra.Command {
	return a.sessionCommand("getEphemerals [prefix]", "List this session's ephemeral nodes", 0, 1,
		func(ctx context.Context, c *client.Client, args []string) error {
			paths, err := c.Ephemerals(ctx, append(args, "/")[0])
			if err == nil {
				slices.Sort(paths)
				a.print(map[string][]string{"paths": append([]string{}, paths...)}, "["+strings.Join(paths, ", ")+"]\n")
			}
			return err
		})
}

type countJSON struct {
	Path  string `json:"path"`
	Count int    `json:"count"`
}

func (a *app) getAllChildrenNumberCommand() *cobra.Command {
	return a.sessionCommand("getAllChildrenNumber path", "Count the nodes below a node", 1, 1,
		func(ctx context.Context, c *client.Client, args []string) error {
			n, err := c.CountDescendants(ctx, args[0])
			if err == nil {
				a.print(countJSON{args[0], n}, fmt.Sprintln(n))
			}
			return err
		})
}

func (a *app) syncCommand() *cobra.Command {
	return a.sessionCommand("sync [path]", "Wait until the server has caught up with the leader", 0, 1,
		func(ctx context.Context, c *client.Client, args []string) error {
			err := c.Sync(ctx)
			if err == nil {
				a.print(pathJSON{append(args, "/")[0]}, "Sync is OK\n")
			}
			return err
		})
}

func (a *app) versionCommand() *cobra.Command {
	return a.command("version", "Print zabractl's version", 0, 0, func(context.Context, []string) error {
		version := buildinfo.Version()
		a.print(map[string]string{"version": version}, "zabractl "+version+"\n")
		return nil
	})
}
