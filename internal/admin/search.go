package admin

import (
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/zabra/zabra/internal/conn"
	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/wire"
)

// This file finds sessions for the console.

// searchSessions takes a session's id, a client's address or network, or a path.
func (m *Monitor) searchSessions(c *call) (fields, error) {
	caller, err := m.identifyOnlooker(c)
	if err != nil {
		return nil, err
	}
	a, query := argumentsOf(c, "find", "after"), everyConnection()
	if after := optional(a, "after", 0, parseSession); after != 0 {
		query.First = after + 1
	}
	find := a.values.Get("find")
	switch id, notID := parseSession(strings.TrimSpace(find)); {
	case strings.TrimSpace(find) == "":
	case strings.HasPrefix(find, "/"):
		if query.Among = caller.ownersAt(find, query.First); len(query.Among) == 0 && a.err == nil {
			return asFields(control.Sessions{Sessions: []control.Session{}, Missing: []control.Missing{}, Restricted: !caller.isOperator})
		}
	case notID == nil:
		query.Among = []wire.SessionID{id}
	default:
		query.Network = required(a, "find", parseClientAddress)
	}
	if a.err != nil {
		return nil, a.err
	}
	page, err := m.findSessions(c, caller, query)
	if err != nil {
		return nil, err
	}
	return asFields(page)
}

// ownersAt lists a page and one more of the sessions that own a node or its children, as a lock's contenders do.
func (o *onlooker) ownersAt(path string, first wire.SessionID) []wire.SessionID {
	if !wire.ValidPath(path) {
		return nil
	}
	owners := make(map[wire.SessionID]bool)
	note := func(path string) {
		if owner := ownerOf(o.tree, path); owner != 0 && owner >= first && !owners[owner] && o.sees(path) {
			owners[owner] = true
		}
	}
	note(path)
	if node, err := o.open(path); err == nil {
		for name := range node.children.All() {
			note(childPrefix(path) + name)
		}
	}
	return slices.Sorted(maps.Keys(owners))[:min(len(owners), sessionsOnPage+1)]
}

// describeOneSession has a page of all its ephemerals, and one of all its watches.
func (m *Monitor) describeOneSession(c *call) (fields, error) {
	caller, err := m.identifyOnlooker(c)
	if err != nil {
		return nil, err
	}
	a, pages := argumentsOf(c, "id", "ephemerals", "watches"), countUpTo(math.MaxInt32/pathsOnPage)
	id, ephemeralPage, watchPage := required(a, "id", parseSession), optional(a, "ephemerals", 1, pages), optional(a, "watches", 1, pages)
	if a.err != nil {
		return nil, a.err
	}
	found, err := m.findSessions(c, caller, &connectionQuery{First: id, Last: id, WatchPage: watchPage})
	if err != nil {
		return nil, err
	}
	if len(found.Sessions) == 0 {
		return nil, errNoSession
	}
	session, owned := found.Sessions[0], slices.DeleteFunc(c.tree.Ephemerals(id), func(path string) bool { return !caller.sees(path) })
	session.Ephemerals = control.Some[string]{Count: len(owned), Some: append([]string{}, pageOf(owned, ephemeralPage)...)}
	return fields{{"session", session}, {"pageSize", pathsOnPage}, {"missing", found.Missing}}, nil
}

// pathsShown bounds a session's ephemerals, and its watches, in describeLocalSessions.
const pathsShown = 50

// describeLocalSessions knows only this member's connections. The page has no use for it, but its route is released.
func (m *Monitor) describeLocalSessions(v *viewer, r *http.Request) (any, error) {
	connected := make(map[wire.SessionID]conn.Info)
	for _, c := range m.server.Hub.Connections() {
		connected[c.Session] = c
	}
	all := v.tree.Sessions()
	skip, _ := strconv.Atoi(r.URL.Query().Get("skip"))
	rest := all[min(max(skip, 0), len(all)):]
	sessions := []fields{}
	for _, s := range rest[:min(pageSize, len(rest))] {
		client, watches := "", []string{}
		if c, here := connected[s.ID]; here {
			client = c.Remote.String()
			for _, w := range c.Watches.List() {
				if v.maySee(w.Path) {
					watches = append(watches, w.Path+" ("+watchKinds[w.Kind]+")")
				}
			}
		}
		ephemerals := slices.DeleteFunc(v.tree.Ephemerals(s.ID), func(p string) bool { return !v.maySee(p) })
		sessions = append(sessions, fields{
			{"id", s.ID.String()}, {"timeoutMs", s.Timeout.Milliseconds()}, {"client", client},
			{"ephemerals", describePaths(ephemerals)}, {"watches", describePaths(watches)},
		})
	}
	return fields{{"total", len(all)}, {"sessions", sessions}}, nil
}

func describePaths(paths []string) fields {
	slices.Sort(paths)
	return fields{{"count", len(paths)}, {"first", append([]string{}, paths[:min(pathsShown, len(paths))]...)}}
}
