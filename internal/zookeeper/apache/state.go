package apache

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// state is a tree during replay. A snapshot is taken while writes go on, so any
// node may be ahead of the transaction being replayed, or already gone.
type state struct {
	survey survey
	// loader has the settled nodes: those of the snapshot that replay will not need.
	loader        *tree.Loader
	settledDigest digest // kept only if the log may have a gap
	// nodes has the rest.
	nodes map[string]*node
	// arrived has the nodes, and some dropped ones, with siblings side by side as
	// in the snapshot. A tree loads far faster in that order than in the map's.
	arrived  []*node
	sessions map[wire.SessionID]time.Duration
	owned    map[wire.SessionID]map[*node]struct{}
	// end is the latest zxid that the snapshot shows. The log must reach it.
	end        wire.Zxid
	endIsExact bool
	// lastZxid is that of the second trailer. It may open an epoch, which no log reaches.
	lastZxid wire.Zxid
	// trailerErr matters only without a log, since the tree itself is whole.
	trailerErr error
}

// node needs no list of children: dropping it drops all that lead up to it.
type node struct {
	tree.Node
	parent  *node
	dropped bool
	mayDrop bool // replay may drop this node of the snapshot, or one above it
	// mayChange covers its children too, and spares most of them a cache miss in the filter.
	mayChange bool
}

func (n *node) alive() bool {
	for ; n != nil; n = n.parent {
		if n.dropped {
			return false
		}
	}
	return true
}

func newState(v survey, options tree.Options) *state {
	return &state{
		survey:   v,
		loader:   tree.NewLoader(options),
		nodes:    make(map[string]*node),
		sessions: make(map[wire.SessionID]time.Duration),
		owned:    make(map[wire.SessionID]map[*node]struct{}),
	}
}

// initialState is what ZooKeeper starts from when there is no snapshot.
func initialState(v survey, options tree.Options) *state {
	s := newState(v, options)
	for n := range tree.New(tree.Options{Shards: 1}).Walk() {
		s.add(n)
	}
	return s
}

func (s *state) find(path string) *node {
	if n := s.nodes[path]; n != nil && n.alive() {
		return n
	}
	return nil
}

// receive takes a snapshot's node, whose path and data are borrowed, unless its parent is missing.
func (s *state) receive(stored *tree.Node, isLeaf bool) bool {
	// ZooKeeper stamps the config node at start-up, with no transaction.
	if stored.Path != tree.ConfigPath {
		s.end = max(s.end, stored.Mzxid, stored.Pzxid)
	}
	if isLeaf && !s.survey.unforeseen && s.settle(stored) {
		return true
	}
	kept := *stored
	kept.Path, kept.Data = strings.Clone(kept.Path), bytes.Clone(kept.Data)
	n := s.add(kept)
	if n == nil {
		return false
	}
	n.mayChange = s.survey.changed.mayHold(n.Path)
	n.mayDrop = n.Kind == tree.Ephemeral || s.survey.replaced.mayHold(n.Path) || n.parent != nil && n.parent.mayDrop
	return true
}

// settle gives a leaf to the loader, if replay will not need it. One that is
// faulty is left for finish to report, since the log may yet remove it.
func (s *state) settle(leaf *tree.Node) bool {
	if leaf.Kind == tree.Ephemeral || leaf.ACL == nil {
		return false
	}
	parent := s.find(tree.Parent(leaf.Path))
	if parent == nil || parent.mayDrop || parent.mayChange && s.survey.changed.mayHold(leaf.Path) {
		return false
	}
	if s.loader.PutNode(*leaf) != nil {
		return false
	}
	if s.survey.mayHaveGap {
		s.settledDigest.add(leaf)
	}
	return true
}

// add puts a node in place of any subtree at its path. It returns nil if the parent is missing.
func (s *state) add(stored tree.Node) *node {
	n := &node{Node: stored}
	if n.Path != "/" {
		if n.parent = s.find(tree.Parent(n.Path)); n.parent == nil {
			return nil
		}
	}
	s.drop(s.nodes[n.Path])
	s.nodes[n.Path] = n
	s.arrived = append(s.arrived, n)
	if len(s.arrived) > 2*len(s.nodes) { // A long log must not keep all that it deleted.
		s.arrived = slices.DeleteFunc(s.arrived, func(n *node) bool { return n.dropped })
	}
	if n.Kind == tree.Ephemeral {
		if s.owned[n.Owner] == nil {
			s.owned[n.Owner] = make(map[*node]struct{})
		}
		s.owned[n.Owner][n] = struct{}{}
	}
	return n
}

func (s *state) drop(n *node) {
	if n != nil {
		n.dropped = true
		delete(s.nodes, n.Path)
		delete(s.owned[n.Owner], n)
	}
}

func (s *state) replay(txn *Txn) {
	for i := range txn.Changes {
		switch c := &txn.Changes[i]; c.Op {
		case wire.OpCreate:
			s.create(txn, c)
		case wire.OpDelete:
			s.delete(c.Path, txn.Zxid)
		case wire.OpSetData:
			if n := s.find(c.Path); n != nil {
				n.Data, n.Version, n.Mzxid, n.Mtime = c.Data, c.Version, txn.Zxid, txn.Time
			}
		case wire.OpSetACL:
			if n := s.find(c.Path); n != nil {
				n.ACL, n.Aversion = c.ACL, c.Version
			}
		case wire.OpCreateSession:
			s.sessions[txn.Session] = c.Lifetime
		case wire.OpCloseSession:
			s.closeSession(txn.Session, txn.Zxid)
		}
	}
}

func (s *state) create(txn *Txn, c *Change) {
	n := tree.Node{
		Path: c.Path, Data: c.Data, ACL: c.ACL, Kind: c.Kind, TTL: c.Lifetime,
		Czxid: txn.Zxid, Mzxid: txn.Zxid, Pzxid: txn.Zxid, Ctime: txn.Time, Mtime: txn.Time,
	}
	if n.Kind == tree.Ephemeral {
		n.Owner = txn.Session
	}
	if c.Path == "/" {
		return
	}
	added := s.add(n)
	if added == nil {
		return
	}
	parent, created := added.parent, c.parentCreated
	if created == -1 {
		created = parent.Created + 1
	}
	if created > parent.Created {
		parent.Created, parent.Pzxid = created, txn.Zxid
	}
}

func (s *state) delete(path string, zxid wire.Zxid) {
	// The parent may have been saved before a deletion that its child was not.
	if parent := s.find(tree.Parent(path)); parent != nil {
		parent.Pzxid = max(parent.Pzxid, zxid)
	}
	s.drop(s.nodes[path])
}

func (s *state) closeSession(id wire.SessionID, zxid wire.Zxid) {
	for n := range s.owned[id] {
		if n.alive() {
			s.delete(n.Path, zxid)
		}
	}
	delete(s.owned, id)
	delete(s.sessions, id)
}

// digest is whole only if the log may have a gap.
func (s *state) digest() digest {
	d := s.settledDigest
	for _, n := range s.arrived {
		if n.alive() {
			d.add(&n.Node)
		}
	}
	return d
}

func storedPath(path string) string {
	if path == "/" {
		return ""
	}
	return path
}

// finish turns the state into a tree, and uses it up.
func (s *state) finish(applied wire.Zxid, o Options) (*tree.Tree, error) {
	for id := range s.owned {
		if _, open := s.sessions[id]; !open {
			s.closeSession(id, applied)
		}
	}
	arrived, loader := s.arrived, s.loader
	s.nodes, s.arrived = nil, nil
	for id, timeout := range s.sessions {
		loader.PutSession(tree.Session{ID: id, Timeout: timeout, Password: Password(id)})
	}
	for i, n := range arrived {
		arrived[i] = nil // The loader makes its own copy, so this one can be collected.
		if !n.alive() {
			continue
		}
		if n.ACL == nil {
			n.ACL = lockedACL
			o.warn(fmt.Sprintf("node %q has an ACL that ZooKeeper's files do not hold, so it is locked; a superuser can give it a new one", n.Path))
		}
		if err := loader.PutNode(n.Node); err != nil {
			return nil, err
		}
	}
	return loader.Finish(applied)
}
