package admin

import (
	"encoding/hex"
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// This file shows the console a node, as far as the viewer may read it.

const (
	pageSize     = 100
	previewBytes = 64 << 10
)

type readableNode struct {
	path     string
	stat     wire.Stat
	acl      []wire.ACL
	data     []byte
	children tree.ChildSet
}

// open copies a node. Its error is wire.ErrNoNode or wire.ErrNoAuth. The ACL is not masked.
func (v *viewer) open(nodePath string) (readableNode, error) {
	node := v.tree.View(nodePath)
	defer node.Release()
	switch {
	case !node.Exists():
		return readableNode{}, wire.ErrNoNode
	case !v.may(wire.PermRead, node):
		return readableNode{}, wire.ErrNoAuth
	}
	return readableNode{nodePath, node.Stat(), node.ACL(), node.Data(), node.Children()}, nil
}

// readNode opens the node that a request names.
func readNode(v *viewer, r *http.Request) (node readableNode, err error) {
	nodePath, err := pathArgument(r)
	if err != nil {
		return node, err
	}
	switch node, err = v.open(nodePath); {
	case errors.Is(err, wire.ErrNoNode):
		return node, statusError{http.StatusNotFound, err}
	case err != nil:
		return node, statusError{http.StatusForbidden, err}
	case !v.schemes.Allowed(node.acl, wire.PermAdmin, v.identities):
		node.acl = v.schemes.Mask(node.acl)
	}
	return node, nil
}

func describeNode(v *viewer, r *http.Request) (any, error) {
	node, err := readNode(v, r)
	if err != nil {
		return nil, err
	}
	entries := []fields{}
	for _, entry := range node.acl {
		entries = append(entries, fields{{"scheme", entry.Scheme}, {"id", entry.ID}, {"perms", entry.Perms.String()}})
	}
	query := r.URL.Query()
	children, next := page(node.children, query.Get("prefix"), query.Get("from"))
	owners := make([]string, len(children))
	for i, name := range children {
		if owner := v.readableOwner(path.Join(node.path, name)); owner != 0 {
			owners[i] = owner.String()
		}
	}
	result := fields{{"stat", describeStat(node.stat)}, {"acl", entries}, {"children", children}, {"owners", owners}, {"next", next}}
	if query.Get("preview") != "false" {
		text, form := preview(node.data)
		result = append(result, field{"data", text}, field{"form", form})
	}
	return result, nil
}

// describeData is apart from describeNode, so that the page fetches a large node only when it has changed.
func describeData(v *viewer, r *http.Request) (any, error) {
	node, err := readNode(v, r)
	return fields{{"mzxid", node.stat.Mzxid.String()}, {"data", node.data}}, err
}

// readableOwner is 0 unless the node is ephemeral, and open to the viewer.
func (v *viewer) readableOwner(nodePath string) wire.SessionID {
	node := v.tree.View(nodePath)
	defer node.Release()
	if !v.may(wire.PermRead, node) {
		return 0
	}
	return node.Stat().EphemeralOwner
}

// page costs the same anywhere in a million children.
func page(children tree.ChildSet, prefix, from string) (names []string, next string) {
	names = []string{}
	for name := range children.From(max(prefix, from)) {
		if !strings.HasPrefix(name, prefix) {
			break
		}
		if len(names) == pageSize {
			return names, name
		}
		names = append(names, name)
	}
	return names, ""
}

func preview(data []byte) (text, form string) {
	shown, cut := data[:min(len(data), previewBytes)], ""
	if len(shown) < len(data) {
		cut = ", first 64 KiB"
	}
	switch {
	case data == nil:
		return "", "null"
	case utf8.Valid(data) && !slices.Contains(data, 0):
		return strings.ToValidUTF8(string(shown), ""), "text" + cut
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
