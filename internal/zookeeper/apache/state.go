package apache

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// state is a tree during replay. A snapshot is taken while writes go on, so any
// node may be ahead of the transaction being replayed, or already gone.
type state struct {
	nodes map[string]*node
	// arrived has the nodes, and some dropped ones, with siblings side by side as
	// in the snapshot. A tree loads far faster in that order than in the map's.
	arrived  []*node
	sessions map[wire.SessionID]time.Duration
	owned    map[wire.SessionID]map[*node]struct{}
	// end is the latest zxid that the snapshot shows. The log must reach it.
	end        wire.Zxid
	endIsExact bool
}

// node needs no list of children: dropping it drops all that lead up to it.
type node struct {
	tree.Node
	parent  *node
	dropped bool
}

func (n *node) alive() bool {
	for ; n != nil; n = n.parent {
		if n.dropped {
			return false
		}
	}
	return true
}

func newState() *state {
	return &state{
		nodes:    make(map[string]*node),
		sessions: make(map[wire.SessionID]time.Duration),
		owned:    make(map[wire.SessionID]map[*node]struct{}),
	}
}

// initialState is what ZooKeeper starts from when there is no snapshot.
func initialState() *state {
	s := newState()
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

// add puts a node in place of any subtree at its path, unless its parent is missing.
func (s *state) add(stored tree.Node) bool {
	n := &node{Node: stored}
	if n.Path != "/" {
		if n.parent = s.find(tree.Parent(n.Path)); n.parent == nil {
			return false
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
	// ZooKeeper stamps the config node at start-up, with no transaction.
	if n.Path != tree.ConfigPath {
		s.end = max(s.end, n.Mzxid, n.Pzxid)
	}
	return true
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
	if c.Path == "/" || !s.add(n) {
		return
	}
	parent, created := s.nodes[c.Path].parent, c.parentCreated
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

// digest is ZooKeeper's checksum of the tree. It depends on the JVM's character
// set unless every path is ASCII, and is then not comparable.
func (s *state) digest() (sum uint64, comparable bool) {
	var b []byte
	for path, n := range s.nodes {
		if !n.alive() || strings.HasPrefix(path, tree.SystemPath+"/") {
			continue
		}
		if strings.ContainsFunc(path, func(r rune) bool { return r > 0x7f }) {
			return 0, false
		}
		b = append(append(b[:0], storedPath(path)...), n.Data...)
		b = wire.AppendInt64(wire.AppendInt64(wire.AppendInt64(b, n.Czxid), n.Mzxid), n.Pzxid)
		b = wire.AppendInt64(wire.AppendInt64(b, n.Ctime), n.Mtime)
		b = wire.AppendInt32(wire.AppendInt32(wire.AppendInt32(b, n.Version), n.Created), n.Aversion)
		sum += uint64(crc32.ChecksumIEEE(wire.AppendInt64(b, storedOwner(&n.Node))))
	}
	return sum, true
}

func storedPath(path string) string {
	if path == "/" {
		return ""
	}
	return path
}

// finish turns the state into a tree, and uses it up.
func (s *state) finish(applied wire.Zxid, options tree.Options) (*tree.Tree, error) {
	for id := range s.owned {
		if _, open := s.sessions[id]; !open {
			s.closeSession(id, applied)
		}
	}
	arrived := s.arrived
	s.nodes, s.arrived = nil, nil
	loader := tree.NewLoader(options)
	for id, timeout := range s.sessions {
		loader.PutSession(tree.Session{ID: id, Timeout: timeout, Password: Password(id)})
	}
	for i, n := range arrived {
		arrived[i] = nil // The loader makes its own copy, so this one can be collected.
		if !n.alive() {
			continue
		}
		if n.ACL == nil {
			return nil, fmt.Errorf("node %q has an ACL that neither the snapshot nor the log holds", n.Path)
		}
		if err := loader.PutNode(n.Node); err != nil {
			return nil, err
		}
	}
	return loader.Finish(applied)
}
