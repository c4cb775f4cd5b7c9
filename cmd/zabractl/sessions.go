package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/zookeeper/config"
)

func (a *app) sessionsCommand() *cobra.Command {
	server := adminServer{app: a}
	var after string
	cmd := server.bind(a.command("sessions [--admin host:port] [--after id] [id|address|path]", "Find the ensemble's sessions, by id, address or an ephemeral node", 0, 1,
		func(ctx context.Context, args []string) error {
			query := url.Values{}
			if after != "" {
				query.Set("after", after)
			}
			for _, arg := range args {
				query.Set(sessionFilter(arg), arg)
			}
			var page control.Sessions
			if err := server.report(ctx, http.MethodGet, "sessions", query, &page); err != nil {
				return err
			}
			text := sessionsText(page.Sessions)
			if len(args) > 0 && len(page.Sessions) == 1 {
				text += pathsText(&page.Sessions[0])
			}
			if page.More {
				text += fmt.Sprintf("There are more: add --after %s\n", page.Sessions[len(page.Sessions)-1].ID)
			}
			a.print(page, missingText(page.Missing)+text+restrictedText(page.Restricted))
			return nil
		}))
	cmd.Flags().StringVar(&after, "after", "", "go on after the session with this `id`")
	return cmd
}

func sessionFilter(arg string) string {
	switch {
	case strings.HasPrefix(arg, "/"):
		return "ephemeral"
	case strings.ContainsAny(arg, ".:"):
		return "address"
	}
	return "id"
}

func sessionsText(sessions []control.Session) string {
	var t table
	t.add("SESSION", "TIMEOUT", "EPHEMERALS", "MEMBER", "CLIENT", "REQUESTS", "WATCHES", "IDENTITIES")
	for _, s := range sessions {
		cells := []string{s.ID, (time.Duration(s.TimeoutMillis) * time.Millisecond).String(), fmt.Sprint(s.Ephemerals.Count)}
		if s.Ephemerals.Count == control.MostCounted {
			cells[2] += "+"
		}
		c := s.Connection
		if c == nil {
			t.add(append(cells, "-", "-", "-", "-", "-")...)
			continue
		}
		requests := fmt.Sprint(c.Received)
		if c.Slowed {
			requests += ", slowed"
		}
		t.add(append(cells, fmt.Sprint(c.Member), c.Client, requests, fmt.Sprint(c.Watches.Count), cmp.Or(strings.Join(c.Identities, ", "), "-"))...)
	}
	return t.text(nil)
}

func pathsText(s *control.Session) (text string) {
	for _, path := range s.Ephemerals.Some {
		text += fmt.Sprintf("Owns %s\n", config.Printable(path))
	}
	if s.Connection != nil {
		for _, w := range s.Connection.Watches.Some {
			text += fmt.Sprintf("Watches %s (%s)\n", config.Printable(w.Path), w.Kind)
		}
	}
	return text
}

func (a *app) killCommand() *cobra.Command {
	server := adminServer{app: a}
	var onlyConnection bool
	cmd := server.bind(a.command("kill [--admin host:port] [--connection] session", "End a session, or only its connection", 1, 1,
		func(ctx context.Context, args []string) error {
			var killed struct {
				Session string `json:"session"`
				Member  *int64 `json:"member,omitempty"`
			}
			query := url.Values{"session": {args[0]}, "connection": {fmt.Sprint(onlyConnection)}}
			if err := server.report(ctx, http.MethodPost, "kill", query, &killed); err != nil {
				return err
			}
			if onlyConnection {
				a.print(killed, fmt.Sprintf("Closed the connection of session %s to server %s\n", killed.Session, orDash(killed.Member)))
			} else {
				a.print(killed, fmt.Sprintf("Ended session %s\n", killed.Session))
			}
			return nil
		}))
	cmd.Flags().BoolVar(&onlyConnection, "connection", false, "close its connection, and let the session live")
	return cmd
}
