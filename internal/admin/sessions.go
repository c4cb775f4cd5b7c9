package admin

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"net/http"
	"net/netip"
	"slices"

	"github.com/zabra/zabra/internal/conn"
	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/watch"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// These bound an answer, however much the sessions hold.
const (
	sessionsOnPage = 200
	pathsListed    = 10  // of a session's ephemerals, and of its watches
	pathsOnPage    = 500 // of those of a session that is looked at alone
	longestListed  = 1024
)

var watchKinds = map[watch.Kind]string{watch.Data: "data", watch.Child: "children", watch.Persistent: "persistent", watch.Recursive: "recursive"}

// connectionQuery asks a member for a page and one more of its sessions, by id.
type connectionQuery struct {
	First, Last wire.SessionID
	Network     netip.Prefix `json:",omitzero"`
	// Among, unless it is empty, has the only ones that are wanted, in order.
	Among []wire.SessionID `json:",omitempty"`
	// WatchPage, from 1, asks for that page of all the watches, in place of any few.
	WatchPage int `json:",omitempty"`
}

func everyConnection() *connectionQuery {
	return &connectionQuery{First: math.MinInt64, Last: math.MaxInt64}
}

func (q *connectionQuery) covers(id wire.SessionID) bool {
	_, among := slices.BinarySearch(q.Among, id)
	return q.First <= id && id <= q.Last && (among || len(q.Among) == 0)
}

func (q *connectionQuery) watchesOf(c conn.Info) []watch.Watch {
	if q.WatchPage == 0 {
		return c.Watches.Some(pathsListed)
	}
	all := c.Watches.List()
	slices.SortFunc(all, func(a, b watch.Watch) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind)) })
	return pageOf(all, q.WatchPage)
}

// pageOf counts from 1.
func pageOf[T any](all []T, page int) []T {
	rest := all[min((page-1)*pathsOnPage, len(all)):]
	return rest[:min(pathsOnPage, len(rest))]
}

func (m *Monitor) findConnections(q *connectionQuery) map[wire.SessionID]control.Connection {
	found := slices.DeleteFunc(m.server.Hub.Connections(), func(c conn.Info) bool {
		return c.Session == 0 || !q.covers(c.Session) || q.Network.IsValid() && !q.Network.Contains(c.Addr)
	})
	slices.SortStableFunc(found, func(a, b conn.Info) int { return cmp.Compare(a.Session, b.Session) })
	connections := make(map[wire.SessionID]control.Connection)
	for _, c := range found[:min(len(found), sessionsOnPage+1)] {
		watches := control.Some[control.Watch]{Count: c.Watches.Len(), Some: []control.Watch{}}
		for _, w := range q.watchesOf(c) {
			if len(w.Path) <= longestListed {
				watches.Some = append(watches.Some, control.Watch{Path: w.Path, Kind: watchKinds[w.Kind]})
			}
		}
		slices.SortStableFunc(watches.Some, func(a, b control.Watch) int { return cmp.Compare(a.Path, b.Path) })
		connections[c.Session] = control.Connection{
			Client: c.Remote.String(), Identities: append([]string{}, control.IdentityNames(c.Identities)...),
			Established: c.Established.UnixMilli(), Received: c.Received, Outstanding: c.Outstanding, Slowed: c.Slowed, Watches: watches,
		}
	}
	return connections
}

func (m *Monitor) sessions(c *call) (fields, error) {
	caller, err := m.identifyOnlooker(c)
	if err != nil {
		return nil, err
	}
	query, err := sessionsAskedFor(c, caller)
	if err != nil {
		return nil, err
	}
	page, err := m.findSessions(c, caller, query)
	if err != nil {
		return nil, err
	}
	if query.First == query.Last && len(page.Sessions) == 0 {
		return nil, errNoSession
	}
	return asFields(page)
}

var errNoSession = failure(http.StatusNotFound, "there is no such session")

func (m *Monitor) findSessions(c *call, caller *onlooker, query *connectionQuery) (*control.Sessions, error) {
	answers, missing, err := m.gatherFor(caller, c, question{Connections: query})
	if err != nil {
		return nil, err
	}
	connections := make(map[wire.SessionID]*control.Connection)
	for _, one := range answers {
		for id, connection := range one.Connections {
			// While a session moves, two members may have it.
			if other := connections[id]; other == nil || other.Established < connection.Established {
				connection.Member, connections[id] = one.member, &connection
			}
		}
	}
	ids := slices.Collect(maps.Keys(connections))
	if !query.Network.IsValid() {
		for _, s := range c.tree.Sessions() {
			if query.covers(s.ID) {
				ids = append(ids, s.ID)
			}
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	page := &control.Sessions{Sessions: []control.Session{}, More: len(ids) > sessionsOnPage, Missing: missing, Restricted: !caller.isOperator}
	for _, id := range ids[:min(len(ids), sessionsOnPage)] {
		page.Sessions = append(page.Sessions, describeSession(caller, id, connections[id]))
	}
	return page, nil
}

func sessionsAskedFor(c *call, caller *onlooker) (*connectionQuery, error) {
	a := argumentsOf(c, "id", "address", "ephemeral", "after")
	query := everyConnection()
	query.Network = optional(a, "address", netip.Prefix{}, parseClientAddress)
	only := func(id wire.SessionID) {
		if id != 0 {
			query.First, query.Last = max(query.First, id), min(query.Last, id)
		}
	}
	if after := optional(a, "after", 0, parseSession); after != 0 {
		query.First = after + 1
	}
	only(optional(a, "id", 0, parseSession))
	if !a.values.Has("ephemeral") || a.err != nil {
		return query, a.err
	}
	path := a.values.Get("ephemeral")
	owner := ownerOf(c.tree, path)
	if owner == 0 || !caller.sees(path) {
		return nil, failure(http.StatusNotFound, "there is no ephemeral node at that path, or you may not read it")
	}
	only(owner)
	return query, nil
}

// parseClientAddress takes an address as the log gives it too, and drops the port.
func parseClientAddress(text string) (netip.Prefix, error) {
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		text = withPort.Addr().String()
	}
	network, err := control.ParseNetwork(text)
	if err != nil {
		return network, errors.New("that is not a session id, an IP address, a network or a path")
	}
	return network, nil
}

func ownerOf(t *tree.Tree, path string) wire.SessionID {
	node := t.View(path)
	defer node.Release()
	if !node.Exists() {
		return 0
	}
	return node.Stat().EphemeralOwner
}

func describeSession(caller *onlooker, id wire.SessionID, connection *control.Connection) control.Session {
	record, _ := caller.tree.Session(id)
	owned := control.Some[string]{Some: []string{}}
	caller.tree.Freeze(func() {
		caller.tree.PeekEachEphemeral(id, func(path string) bool {
			if owned.Count++; len(owned.Some) < pathsListed && len(path) <= longestListed {
				owned.Some = append(owned.Some, path)
			}
			return owned.Count < control.MostCounted // Writes wait meanwhile.
		})
	})
	owned.Some = slices.DeleteFunc(owned.Some, func(path string) bool { return !caller.sees(path) })
	slices.Sort(owned.Some)
	if connection != nil && !caller.isOperator {
		connection.Identities = []string{}
		connection.Watches.Some = slices.DeleteFunc(connection.Watches.Some, func(w control.Watch) bool { return !caller.sees(w.Path) })
	}
	return control.Session{ID: id.String(), TimeoutMillis: record.Timeout.Milliseconds(), Ephemerals: owned, Connection: connection}
}
