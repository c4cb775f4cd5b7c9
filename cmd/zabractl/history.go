package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/internal/past"
	"github.com/zabra/zabra/wire"
)

const momentHelp = "`moment`: a zxid such as 0x100000021, an RFC 3339 time, or an age such as 10m"

// pastServer is the admin port, for the commands that read its kept history. They apply the chroot themselves.
type pastServer struct{ adminServer }

func (a *app) pastServer() *pastServer { return &pastServer{adminServer{app: a}} }

// local keeps the path of an ancestor of the chroot as it is.
func (s *pastServer) local(whole string) string {
	chroot := s.app.settings.serverPath("/")
	if rest, inside := strings.CutPrefix(whole, chroot); inside && chroot != "/" {
		return cmp.Or(rest, "/")
	}
	return whole
}

// ask sets no time limit, since a long history takes long to read.
func (s *pastServer) ask(ctx context.Context, method, command, node string, query url.Values, into any) error {
	if !wire.ValidPath(node) {
		return usagef("%q is not a path", node)
	}
	query.Set("path", s.app.settings.serverPath(node))
	response, err := s.send(ctx, method, command+"?"+query.Encode())
	if err != nil {
		return err
	}
	return decodeAnswer(response, into)
}

// alsoAt gives a command the flag --at, with which it runs then in its place.
func (a *app) alsoAt(cmd *cobra.Command, then func(ctx context.Context, s *pastServer, at string, args []string) error) *cobra.Command {
	server, live, at := a.pastServer(), cmd.RunE, ""
	cmd.Flags().StringVar(&at, "at", "", "read the kept history, as of this "+momentHelp)
	earlier := a.command(cmd.Use, "", 0, 0, func(ctx context.Context, args []string) error { return then(ctx, server, at, args) })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch flags := cmd.Flags(); {
		case !flags.Changed("at") && flags.Changed("admin"):
			return usagef("--admin needs --at")
		case !flags.Changed("at"):
			return live(cmd, args)
		case flags.Changed("watch"):
			return usagef("the past cannot be watched")
		}
		return earlier.RunE(cmd, args)
	}
	return server.bind(cmd)
}

func noNames() past.Names { return past.Names{} }

// nodeAlsoAt is alsoAt for a command that shows one node.
func (a *app) nodeAlsoAt(cmd *cobra.Command, names func() past.Names, show func(node string, then *past.NodeThen)) *cobra.Command {
	return a.alsoAt(cmd, func(ctx context.Context, s *pastServer, at string, args []string) error {
		var then past.NodeThen
		query := url.Values{"at": {at}, "children": {fmt.Sprint(names().Children)}, "recursive": {fmt.Sprint(names().Subtree)}}
		if err := s.ask(ctx, http.MethodGet, "node_at", args[0], query, &then); err != nil {
			return err
		}
		if !then.Exists {
			return &client.Error{Op: wire.OpGetData, Path: args[0], Err: client.ErrNoNode}
		}
		for i, whole := range then.Paths {
			then.Paths[i] = s.local(whole)
		}
		show(args[0], &then)
		return nil
	})
}

func (a *app) diffAt(ctx context.Context, s *pastServer, at, top string, ignoreStat bool) error {
	var found struct{ Differences []past.Difference }
	if err := s.ask(ctx, http.MethodGet, "diff_at", top, url.Values{"at": {at}, "ignore_stat": {fmt.Sprint(ignoreStat)}}, &found); err != nil {
		return err
	}
	for _, d := range found.Differences {
		a.print(differenceJSON{s.local(d.Path), d.Difference}, fmt.Sprintf("%s: %s\n", s.local(d.Path), d.Difference))
	}
	if len(found.Differences) > 0 {
		return reported(exitFailure)
	}
	return nil
}

func (a *app) historyCommand() *cobra.Command {
	var (
		recursive, open bool
		since, until    string
		limit           int
	)
	server := a.pastServer()
	cmd := a.command("history [-R] [--open] [--since moment] [--until moment] [-n count] [path]",
		"List who changed a node, and when; in the shell and without a path, the commands so far", 0, 1,
		func(ctx context.Context, args []string) error {
			if len(args) == 0 && a.shell != nil {
				a.printShellHistory()
				return nil
			} else if len(args) == 0 {
				return usagef("the path is missing")
			}
			query := url.Values{"recursive": {fmt.Sprint(recursive || open)}, "open": {fmt.Sprint(open)}, "limit": {fmt.Sprint(limit)}}
			for name, value := range map[string]string{"since": since, "until": until} {
				if value != "" {
					query.Set(name, value)
				}
			}
			var found past.Changes
			if err := server.ask(ctx, http.MethodGet, "history", args[0], query, &found); err != nil {
				return err
			}
			for i := range found.Changes {
				found.Changes[i].Path = server.local(found.Changes[i].Path)
			}
			a.print(found, changesText(&found, server.repeatFlags()))
			return nil
		})
	flags := cmd.Flags()
	flags.BoolVarP(&recursive, "recursive", "R", false, "list the changes of the whole subtree")
	flags.BoolVar(&open, "open", false, "list each node of a recursive delete; implies -R")
	flags.StringVar(&since, "since", "", "only changes after this "+momentHelp)
	flags.StringVar(&until, "until", "", "only changes up to this `moment`")
	flags.IntVarP(&limit, "limit", "n", 100, "list the newest `count` changes, and the largest recursive deletes before them")
	return server.bind(cmd)
}

func changesText(found *past.Changes, flags string) string {
	rows, largest := table{{"TIME", "ZXID", "OPERATION", "PATH", "SESSION", "ADDRESS", "IDENTITIES", "NOTE"}}, past.Change{}
	for _, c := range found.Changes {
		note := c.Cause
		if c.Nodes > 0 {
			note = strings.TrimSpace(fmt.Sprintf("%s, after %s %s", english.Plural(c.Nodes, "node", ""), c.Before, c.Cause))
		}
		if c.Nodes >= largest.Nodes {
			largest = c
		}
		rows.add(moment.Moment{Time: c.Time}.String(), c.Zxid, c.Operation, c.Path,
			cmp.Or(c.Session, "-"), cmp.Or(c.Address, "-"), cmp.Or(strings.Join(c.Identities, ","), "-"), note)
	}
	text := "No changes that you may see.\n"
	if len(found.Changes) > 0 {
		text = rows.text(nil)
	}
	if found.Omitted > 0 {
		text += fmt.Sprintf("\nEarlier changes left out: %d; see -n and --until.", found.Omitted)
	}
	if largest.Nodes > 0 {
		text += fmt.Sprintf("\nTo open the largest recursive delete: zabractl history %[1]s --open --since %[2]s --until %[3]s%[4]s"+
			"\nTo put it back: zabractl undo %[1]s --at %[2]s%[4]s", shellWord(largest.Path), largest.Before, largest.Zxid, flags)
	}
	return text + "\n" + sentence(found.Reach.String())
}

func sentence(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:] + ".\n"
}

// shellWord quotes a path, which a client has chosen, for a line that an operator may paste.
func shellWord(text string) string {
	special := func(r rune) bool {
		return !strings.ContainsRune("/-_.:,=@+0123456789", r) && (r|0x20 < 'a' || r|0x20 > 'z')
	}
	if !slices.ContainsFunc([]rune(text), special) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
