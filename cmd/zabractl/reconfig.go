package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/textfile"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

type configJSON struct {
	Config  string   `json:"config"`
	Version string   `json:"version"`
	Connect string   `json:"connectString"`
	Stat    statJSON `json:"stat"`
}

func newConfigJSON(text string, stat client.Stat) (configJSON, error) {
	result := configJSON{Config: text, Version: "0", Stat: newStatJSON(stat)}
	if text == "" {
		return result, nil
	}
	config, err := member.ParseText(text)
	var addrs []string
	for _, m := range config.Members {
		if member.IsWildcard(m.ClientHost) {
			m.ClientHost = m.Peers[0].Host
		}
		if m.ClientPort != 0 {
			addrs = append(addrs, net.JoinHostPort(m.ClientHost, strconv.Itoa(m.ClientPort)))
		}
	}
	result.Version, result.Connect = strconv.FormatInt(int64(config.Version), 16), strings.Join(addrs, ",")
	return result, err
}

func (a *app) configCommand() *cobra.Command {
	var brief, watch, withStat bool
	cmd := a.sessionCommand("config [-c] [-w] [-s]", "Print the ensemble's membership", 0, 0,
		func(ctx context.Context, c *client.Client, _ []string) (err error) {
			var (
				text string
				stat client.Stat
				w    *client.Watch
			)
			if watch {
				text, stat, w, err = c.ConfigWatch(ctx)
			} else {
				text, stat, err = c.Config(ctx)
			}
			if err != nil {
				return err
			}
			result, err := newConfigJSON(text, stat)
			if err != nil && (brief || a.settings.json) {
				return err
			}
			if brief {
				text = result.Version + " " + result.Connect
			}
			a.print(result, text+"\n"+statText(stat, withStat))
			return a.follow(ctx, "/zookeeper/config", wire.WatcherData, w)
		})
	cmd.Flags().BoolVarP(&brief, "connect-string", "c", false, "print only the version and the connect string")
	watchFlag(cmd, &watch)
	statFlag(cmd, &withStat)
	return cmd
}

type reconfigFlags struct {
	file, version        string
	members, add, remove []string
	withStat             bool
}

func (f *reconfigFlags) parse() (change client.MembershipChange, version client.Zxid, err error) {
	change = client.MembershipChange{Members: f.members, Joining: f.add}
	for _, text := range f.remove {
		id, err := member.ParseID(strings.TrimSpace(text))
		if err != nil {
			return change, 0, usageError{err}
		}
		change.Leaving = append(change.Leaving, id)
	}
	if f.file != "" {
		file, err := textfile.ReadProperties(f.file, properties.UTF8)
		if err != nil {
			return change, 0, err
		}
		file.Delete("version")
		for _, key := range file.Keys() {
			change.Members = append(change.Members, key+"="+strings.TrimSpace(file.GetString(key, "")))
		}
	}
	if len(change.Members)+len(change.Joining)+len(change.Leaving) == 0 {
		return change, 0, usagef("name at least one server, with -file, -members, -add or -remove")
	}
	number, err := strconv.ParseInt(strings.TrimPrefix(f.version, "0x"), 16, 64)
	if err != nil {
		return change, 0, usagef("the version %q is not hexadecimal", f.version)
	}
	return change, client.Zxid(number), nil
}

func (a *app) reconfigCommand() *cobra.Command {
	var f reconfigFlags
	cmd := a.sessionCommand("reconfig [-s] [-v version] (-file path | -members lines | [-add lines] [-remove ids])",
		"Change the ensemble's membership", 0, 0,
		func(ctx context.Context, c *client.Client, _ []string) error {
			change, version, err := f.parse()
			if err != nil {
				return err
			}
			text, stat, err := c.Reconfig(ctx, change, version)
			if errors.Is(err, wire.ErrUnimplemented) {
				return fmt.Errorf("%w: a standalone server has no membership", err)
			}
			if err == nil {
				result, _ := newConfigJSON(text, stat) // It has happened, whether or not we can parse it.
				a.print(result, "Committed new configuration:\n"+text+"\n"+statText(stat, f.withStat))
			}
			return err
		})
	statFlag(cmd, &f.withStat)
	cmd.Flags().StringVarP(&f.version, "version", "v", "-1", "act only if the membership has this `hex` version")
	cmd.Flags().StringVar(&f.file, "file", "", "take the whole membership from this `file`")
	cmd.Flags().StringSliceVar(&f.members, "members", nil, "the whole membership, as server `lines`")
	cmd.Flags().StringSliceVar(&f.add, "add", nil, "`lines` of servers to add or change")
	cmd.Flags().StringSliceVar(&f.remove, "remove", nil, "`ids` of servers to remove")
	cmd.MarkFlagsMutuallyExclusive("file", "members", "add")
	cmd.MarkFlagsMutuallyExclusive("file", "members", "remove")
	return cmd
}
