package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/wire"
)

// A quota on /p is a pair of nodes under /zookeeper/quota/p.
const (
	quotaRoot  = "/zookeeper/quota"
	limitsName = "zookeeper_limits"
	statsName  = "zookeeper_stats"
	noLimit    = -1
)

var limitFlags = []struct{ key, name, letter, help string }{
	{"count", "count", "n", "soft limit on nodes"},
	{"bytes", "bytes", "b", "soft limit on bytes of data"},
	{"countHardLimit", "hard-count", "N", "hard limit on nodes"},
	{"byteHardLimit", "hard-bytes", "B", "hard limit on bytes of data"},
}

// quota holds limits or usage, by the keys of limitFlags.
type quota map[string]int64

func parseQuota(data []byte) (quota, error) {
	q := quota{}
	for _, pair := range strings.FieldsFunc(string(data), func(r rune) bool { return r == ',' || r == ';' }) {
		key, text, _ := strings.Cut(pair, "=")
		value, err := strconv.ParseInt(strings.Trim(text, "= \r\n"), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("the quota %q is malformed", data)
		}
		if value != noLimit {
			q[strings.TrimSpace(key)] = value
		}
	}
	return q, nil
}

// String has a stray "=" before the hard limits, as in ZooKeeper.
func (q quota) String() string {
	value := func(key string) int64 {
		if n, ok := q[key]; ok {
			return n
		}
		return noLimit
	}
	text := fmt.Sprintf("count=%d,bytes=%d", value("count"), value("bytes"))
	if bytes, count := value("byteHardLimit"), value("countHardLimit"); bytes != noLimit || count != noLimit {
		text += fmt.Sprintf("=;byteHardLimit=%d;countHardLimit=%d", bytes, count)
	}
	return text
}

// readQuota reads one of a quota's two nodes.
func readQuota(ctx context.Context, c *client.Client, node, name string) (quota, client.Stat, error) {
	if !wire.ValidPath(node) || node == "/" || strings.HasPrefix(node+"/", "/zookeeper/") {
		return nil, client.Stat{}, usagef("%q cannot have a quota", node)
	}
	data, stat, err := c.Get(ctx, path.Join(quotaRoot, node, name))
	if errors.Is(err, client.ErrNoNode) {
		err = fmt.Errorf("quota for %s: %w", node, client.ErrNoNode)
	}
	if err != nil {
		return nil, stat, err
	}
	q, err := parseQuota(data)
	return q, stat, err
}

// editLimits changes an existing quota, unless somebody else does so meanwhile.
func editLimits(ctx context.Context, c *client.Client, node string, edit func(quota)) error {
	limits, stat, err := readQuota(ctx, c, node, limitsName)
	if err != nil {
		return err
	}
	edit(limits)
	_, err = c.Set(ctx, path.Join(quotaRoot, node, limitsName), []byte(limits.String()), stat.Version)
	return err
}

func (a *app) setQuotaCommand() *cobra.Command {
	var cmd *cobra.Command
	cmd = a.sessionCommand("setquota -n|-b|-N|-B value path", "Limit the size of a subtree", 1, 1,
		func(ctx context.Context, c *client.Client, args []string) error {
			given := quota{}
			for _, flag := range limitFlags {
				if value, _ := cmd.Flags().GetInt64(flag.name); value < 0 {
					return usagef("-%s cannot be negative", flag.letter)
				} else if cmd.Flags().Changed(flag.name) {
					given[flag.key] = value
				}
			}
			if len(given) == 0 {
				return usagef("give at least one limit")
			}
			err := editLimits(ctx, c, args[0], func(limits quota) { maps.Copy(limits, given) })
			if errors.Is(err, client.ErrNoNode) {
				err = createQuota(ctx, c, args[0], given)
			}
			if err == nil {
				a.print(pathJSON{args[0]}, "")
			}
			return err
		})
	for _, flag := range limitFlags {
		cmd.Flags().Int64P(flag.name, flag.letter, 0, flag.help)
	}
	return cmd
}

func createQuota(ctx context.Context, c *client.Client, node string, limits quota) error {
	if _, err := c.Do(ctx, client.StatOp{Path: node}); err != nil {
		return err
	}
	existing, err := readTree(ctx, c, quotaRoot, treeOptions{})
	if err != nil {
		return err
	}
	paths, dir := existing.paths(), quotaRoot+node
	for _, p := range paths {
		// A write is charged to its nearest quota alone, so nested ones would mislead.
		other, name := path.Split(p)
		if name == limitsName && (strings.HasPrefix(dir+"/", other) || strings.HasPrefix(other, dir+"/")) {
			return fmt.Errorf("quotas cannot be nested, and %s has one", path.Clean(strings.TrimPrefix(other, quotaRoot)))
		}
	}
	var ops []client.Op
	for missing := dir; !slices.Contains(paths, missing); missing = path.Dir(missing) {
		ops = append(ops, client.CreateOp{Path: missing})
	}
	slices.Reverse(ops)
	_, err = c.Multi(ctx, append(ops,
		client.CreateOp{Path: path.Join(dir, limitsName), Data: []byte(limits.String())},
		client.CreateOp{Path: path.Join(dir, statsName), Data: []byte("count=0,bytes=0")})...)
	return err
}

func (a *app) listQuotaCommand() *cobra.Command {
	return a.sessionCommand("listquota path", "Print a subtree's limits and usage", 1, 1,
		func(ctx context.Context, c *client.Client, args []string) error {
			node := args[0]
			limits, _, err := readQuota(ctx, c, node, limitsName)
			if err != nil {
				return err
			}
			usage, _, err := readQuota(ctx, c, node, statsName)
			if err == nil {
				a.print(map[string]any{"path": node, "limits": limits, "usage": usage},
					fmt.Sprintf("absolute path is %s\nOutput quota for %s %v\nOutput stat for %[2]s %[4]v\n",
						path.Join(quotaRoot, node, limitsName), node, limits, usage))
			}
			return err
		})
}

func (a *app) delQuotaCommand() *cobra.Command {
	var cmd *cobra.Command
	cmd = a.sessionCommand("delquota [-n|-b|-N|-B] path", "Remove one limit, or the whole quota", 1, 1,
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			var keys []string
			for _, flag := range limitFlags {
				if chosen, _ := cmd.Flags().GetBool(flag.name); chosen {
					keys = append(keys, flag.key)
				}
			}
			if len(keys) == 0 {
				err = deleteQuota(ctx, c, args[0])
			} else {
				err = editLimits(ctx, c, args[0], func(limits quota) {
					maps.DeleteFunc(limits, func(key string, _ int64) bool { return slices.Contains(keys, key) })
				})
			}
			if err == nil {
				a.print(pathJSON{args[0]}, "")
			}
			return err
		})
	for _, flag := range limitFlags {
		cmd.Flags().BoolP(flag.name, flag.letter, false, "remove only the "+flag.help)
	}
	return cmd
}

func deleteQuota(ctx context.Context, c *client.Client, node string) error {
	// A quota that does not parse can still be deleted, but not one that cannot be read.
	if _, stat, err := readQuota(ctx, c, node, limitsName); err != nil && stat.Czxid == 0 {
		return err
	}
	dir := quotaRoot + node
	if err := deleteBatch(ctx, c, []string{path.Join(dir, limitsName), path.Join(dir, statsName)}); err != nil {
		return err
	}
	for ; dir != quotaRoot; dir = path.Dir(dir) {
		if err := c.Delete(ctx, dir, client.AnyVersion); errors.Is(err, client.ErrNotEmpty) {
			return nil // It leads to another quota.
		} else if unlessMissing(err) != nil {
			return err
		}
	}
	return nil
}
