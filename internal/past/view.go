package past

import (
	"context"
	"encoding/base64"
	"errors"
	"path"

	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// MayRead judges an ACL for the caller.
type MayRead func([]wire.ACL) bool

// ErrDenied reports a node that the caller may not read now, or might not then.
var ErrDenied = errors.New("the node's ACL, of that time or of now, does not let you read it")

// readableNow goes by the nearest ancestor for a node that is gone.
func (r *Reader) readableNow(path string, may MayRead) bool {
	for ; ; path = tree.Parent(path) {
		if n, exists := r.liveNode(path); exists {
			return may(n.ACL)
		}
	}
}

func (r *Reader) liveNode(path string) (n tree.Node, exists bool) {
	view := r.tree.View(path)
	defer view.Release()
	if view.Exists() {
		return view.Node(), true
	}
	return n, false
}

// readable goes by the nearest ancestor for a node that is not there.
func (s *state) readable(path string, may MayRead) bool {
	for s.nodes[path] == nil && path != "/" {
		path = tree.Parent(path)
	}
	return s.nodes[path] != nil && may(s.nodes[path].ACL)
}

// NodeThen is a node at a moment.
type NodeThen struct {
	Zxid     string    `json:"zxid"`
	Exists   bool      `json:"exists"`
	Data     []byte    `json:"data"`
	Stat     wire.Stat `json:"stat"`
	Children []string  `json:"children"`
	// Paths is the subtree, depth first, if that was asked for. Nodes that are closed show no children.
	Paths []string `json:"paths,omitempty"`
}

// Names chooses which a NodeThen lists.
type Names struct{ Children, Subtree bool }

// NodeAt returns a node as it was.
func (r *Reader) NodeAt(ctx context.Context, top string, at moment.Moment, names Names, may MayRead) (*NodeThen, error) {
	if !r.readableNow(top, may) {
		return nil, ErrDenied
	}
	in := scope{path: top, depth: withChildren, withData: true}
	if names.Subtree {
		in.depth = wholeSubtree
	}
	return answer(ctx, r, r.keeper.asking, func() (*NodeThen, error) {
		s, zxid, err := r.stateAt(ctx, at, in)
		switch {
		case err != nil:
			return nil, err
		case !s.readable(top, may):
			return nil, ErrDenied
		case s.nodes[top] == nil:
			return &NodeThen{Zxid: zxid.String()}, nil
		}
		n, children := s.nodes[top], s.children()
		then := &NodeThen{Zxid: zxid.String(), Exists: true, Data: n.Data, Stat: statOf(n, int32(len(children[top]))), Children: []string{}}
		r.memory.holdAnswer(base64.StdEncoding.EncodedLen(len(n.Data)))
		if names.Children {
			for _, child := range children[top] {
				name := path.Base(child)
				if r.memory.holdName(name); r.memory.err != nil {
					break
				}
				then.Children = append(then.Children, name)
			}
		}
		var list func(string)
		list = func(p string) {
			if r.memory.holdName(p); r.memory.err != nil {
				return
			}
			if then.Paths = append(then.Paths, p); len(children[p]) > 0 && s.readable(p, may) && r.readableNow(p, may) {
				for _, child := range children[p] {
					list(child)
				}
			}
		}
		if names.Subtree {
			list(top)
		}
		return then, nil
	})
}

func statOf(n *tree.Node, children int32) wire.Stat {
	return wire.Stat{
		Czxid: n.Czxid, Mzxid: n.Mzxid, Pzxid: n.Pzxid, Ctime: n.Ctime, Mtime: n.Mtime,
		Version: n.Version, Cversion: 2*n.Created - children, Aversion: n.Aversion,
		EphemeralOwner: n.Owner, DataLength: int32(len(n.Data)), NumChildren: children,
	}
}
