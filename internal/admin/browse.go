package admin

import (
	"cmp"
	"context"
	"encoding/hex"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/zabra/zabra/internal/conn"
	"github.com/zabra/zabra/internal/watch"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// This file shows the console the tree and its sessions, as far as the viewer may read them.

const (
	pageSize     = 100
	dataShown    = 64 << 10
	pathsShown   = 50 // of one session's ephemerals, and of its watches
	subtreesKept = 20
)

func describeNode(v *viewer, r *http.Request) (any, error) {
	nodePath, err := pathArgument(r)
	if err != nil {
		return nil, err
	}
	node := v.tree.View(nodePath)
	defer node.Release()
	if !node.Exists() {
		return nil, statusError{http.StatusNotFound, wire.ErrNoNode}
	}
	if !v.may(wire.PermRead, node) {
		return nil, statusError{http.StatusForbidden, wire.ErrNoAuth}
	}
	acl := node.ACL()
	if !v.may(wire.PermAdmin, node) {
		acl = v.schemes.Mask(acl)
	}
	entries := []fields{}
	for _, entry := range acl {
		entries = append(entries, fields{{"scheme", entry.Scheme}, {"id", entry.ID}, {"perms", entry.Perms.String()}})
	}
	children, next := page(node.Children(), r.URL.Query().Get("from"))
	text, form := describeData(node.Data())
	return fields{{"stat", describeStat(node.Stat())}, {"acl", entries}, {"data", text}, {"form", form}, {"children", children}, {"next", next}}, nil
}

// page costs the same anywhere in a million children.
func page(children tree.ChildSet, from string) (names []string, next string) {
	names = []string{}
	for name := range children.From(from) {
		if len(names) == pageSize {
			return names, name
		}
		names = append(names, name)
	}
	return names, ""
}

func describeData(data []byte) (text, form string) {
	shown, cut := data[:min(len(data), dataShown)], ""
	if len(shown) < len(data) {
		cut = ", first 64 KiB"
	}
	switch {
	case data == nil:
		return "", "null"
	case utf8.Valid(data) && !slices.Contains(data, 0):
		return string(shown), "text" + cut
	}
	return hex.Dump(shown), "binary" + cut
}

func describeStat(s wire.Stat) fields {
	return fields{
		{"czxid", s.Czxid.String()}, {"mzxid", s.Mzxid.String()}, {"pzxid", s.Pzxid.String()},
		{"ctime", s.Ctime}, {"mtime", s.Mtime}, {"version", s.Version}, {"cversion", s.Cversion}, {"aversion", s.Aversion},
		{"ephemeralOwner", s.EphemeralOwner.String()}, {"dataLength", s.DataLength}, {"numChildren", s.NumChildren},
	}
}

var watchKinds = map[watch.Kind]string{watch.Data: "data", watch.Child: "children", watch.Persistent: "persistent", watch.Recursive: "recursive"}

func (m *Monitor) describeSessions(v *viewer, r *http.Request) (any, error) {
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

// surveyor measures subtrees, one request at a time, since each may walk the whole tree.
type surveyor struct {
	*Monitor
	turn chan struct{}
}

func newSurveyor(m *Monitor) *surveyor { return &surveyor{m, make(chan struct{}, 1)} }

type subtree struct {
	Path  string  `json:"path"`
	Nodes int     `json:"nodes"`
	Bytes int64   `json:"bytes"`
	Rate  float64 `json:"rate"`
}

func (s *surveyor) describeSubtrees(v *viewer, r *http.Request) (any, error) {
	parent, err := pathArgument(r)
	if err != nil {
		return nil, err
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	_, children, readable := v.open(parent)
	if !readable {
		return nil, failure(http.StatusForbidden, "the node does not exist, or you may not read it")
	}
	largest := []subtree{}
	bySize := func(a, b subtree) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Nodes, a.Nodes)) }
	for name := range children.All() {
		if measured := v.measure(r.Context(), path.Join(parent, name)); measured.Nodes > 0 {
			at, _ := slices.BinarySearchFunc(largest, measured, bySize)
			largest = slices.Insert(largest, at, measured)
			largest = largest[:min(len(largest), subtreesKept)]
		}
	}
	return fields{{"largest", largest}, {"busiest", v.busiest(parent, s.server.Hub.PathRates())}}, r.Context().Err()
}

func (v *viewer) open(nodePath string) (dataBytes int, children tree.ChildSet, readable bool) {
	node := v.tree.View(nodePath)
	defer node.Release()
	if !v.may(wire.PermRead, node) {
		return 0, children, false
	}
	return len(node.Data()), node.Children(), true
}

// measure counts the nodes that the viewer can reach, and the bytes of their paths and data.
func (v *viewer) measure(ctx context.Context, root string) subtree {
	total := subtree{Path: root}
	for unvisited := []string{root}; len(unvisited) > 0 && ctx.Err() == nil; {
		nodePath := unvisited[len(unvisited)-1]
		unvisited = unvisited[:len(unvisited)-1]
		if dataBytes, children, readable := v.open(nodePath); readable {
			total.Nodes++
			total.Bytes += int64(len(nodePath) + dataBytes)
			for name := range children.All() {
				unvisited = append(unvisited, nodePath+"/"+name)
			}
		}
	}
	return total
}

func (v *viewer) busiest(parent string, rates map[string]float64) []subtree {
	prefix := strings.TrimSuffix(parent, "/") + "/"
	byChild := make(map[string]float64)
	for sampled, rate := range rates {
		if below, ok := strings.CutPrefix(sampled, prefix); ok && below != "" && v.maySee(sampled) {
			name, _, _ := strings.Cut(below, "/")
			byChild[prefix+name] += rate
		}
	}
	busiest := []subtree{}
	for child, rate := range byChild {
		if v.mayRead(child) {
			busiest = append(busiest, subtree{Path: child, Rate: rate})
		}
	}
	slices.SortFunc(busiest, func(a, b subtree) int { return cmp.Or(cmp.Compare(b.Rate, a.Rate), strings.Compare(a.Path, b.Path)) })
	return busiest[:min(len(busiest), subtreesKept)]
}
