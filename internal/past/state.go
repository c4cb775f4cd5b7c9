package past

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// depth is how many levels below its path a question looks.
type depth int

const (
	nodeOnly depth = iota
	withChildren
	wholeSubtree
)

// scope is the nodes that a question needs: its path, the ancestors, and some depth below.
type scope struct {
	path  string
	depth depth
	// withData is for the path itself, and withAllData for the others too.
	withData, withAllData bool
}

func (s *scope) holds(path string) bool {
	if isBelow(path, s.path) {
		return s.depth == wholeSubtree || s.depth == withChildren && tree.Parent(path) == s.path
	}
	return path == s.path || isBelow(s.path, path)
}

func (s *scope) keepsData(path string) bool { return s.withAllData || s.withData && path == s.path }

// wants takes an effect on a node in scope. The counters of ancestors matter only where they may be made again.
func (s *scope) wants(e *tree.Effect) bool {
	held := s.holds(e.Path)
	if !held || !s.keepsData(e.Path) {
		e.Data = nil
	}
	return held || s.withAllData && e.Kind == tree.Create && isBelow(s.path, tree.Parent(e.Path))
}

// state is the nodes of a scope, at some zxid.
type state struct {
	scope
	memory    *account
	nodes     map[string]*tree.Node
	onlyNamed pathSet // the children, for the depth withChildren
	acls      aclCache
	aclUsers  map[*wire.ACL]int // by its first entry, since nodes share it
}

// readBase lends out a snapshot's nodes, and what is known of its sessions' clients.
func (r *Reader) readBase(ctx context.Context, base *file, visitNode func(*tree.Node), visitClient func(wire.SessionID, []byte)) error {
	if base.path == "" {
		for n := range tree.New(tree.Options{Shards: 1}).Walk() {
			visitNode(&n)
		}
		return nil
	}
	err := base.eachPiece(r.keeper.codec, func(piece []byte) error {
		runtime.Gosched()
		return errors.Join(ctx.Err(), r.memory.err, tree.ScanPiece(piece, visitNode, visitClient))
	})
	return cmp.Or(ctx.Err(), r.memory.err, err) // Those are no fault of the file.
}

func (r *Reader) load(ctx context.Context, base *file, in scope) (*state, error) {
	s := &state{scope: in, memory: &r.memory, nodes: map[string]*tree.Node{}, onlyNamed: newPathSet(&r.memory), aclUsers: map[*wire.ACL]int{}}
	return s, r.readBase(ctx, base, s.put, func(wire.SessionID, []byte) {})
}

// put copies a node, if it is in scope.
func (s *state) put(borrowed *tree.Node) {
	switch {
	case !s.holds(borrowed.Path):
	case s.depth == withChildren && isBelow(borrowed.Path, s.path):
		s.onlyNamed.set(borrowed.Path, true)
	default:
		s.remove(borrowed.Path)
		n := *borrowed
		n.Path, n.Data = strings.Clone(n.Path), s.dataOf(n.Path, n.Data)
		s.nodes[n.Path] = &n
		s.count(&n, 1)
	}
}

func (s *state) remove(path string) {
	s.onlyNamed.set(path, false)
	if n := s.nodes[path]; n != nil {
		s.count(n, -1)
		delete(s.nodes, path)
	}
}

// discard gives back the memory of a state that is used no more.
func (s *state) discard() {
	s.onlyNamed.discard()
	for _, n := range s.nodes {
		s.count(n, -1)
	}
}

// count takes 1 for a node that comes, and -1 for one that goes.
func (s *state) count(n *tree.Node, sign int) {
	bytes := nodeCost + rounded(len(n.Path)+len(n.Data))
	if len(n.ACL) > 0 {
		shared := &n.ACL[0]
		before := s.aclUsers[shared]
		if s.aclUsers[shared] = before + sign; before+sign == 0 {
			delete(s.aclUsers, shared)
		}
		if before == 0 || before+sign == 0 {
			bytes += aclCost(n.ACL)
		}
	}
	s.memory.hold(sign * bytes)
}

func (s *state) dataOf(path string, borrowed []byte) []byte {
	if s.keepsData(path) {
		return bytes.Clone(borrowed)
	}
	return nil
}

// apply assigns blindly, as a tree.Loader does, since a snapshot may hold the effect already.
func (s *state) apply(txn *tree.Txn, e *tree.Effect) {
	switch n := s.nodes[e.Path]; {
	case e.Kind == tree.Create:
		created := tree.Node{
			Path: e.Path, Data: e.Data, ACL: s.acls.decode(e.ACL), Kind: tree.KindOf(e.Mode), TTL: e.TTL,
			Czxid: txn.Zxid, Mzxid: txn.Zxid, Pzxid: txn.Zxid, Ctime: txn.Time, Mtime: txn.Time,
		}
		if created.Kind == tree.Ephemeral {
			created.Owner = txn.Session
		}
		s.put(&created)
	case e.Kind == tree.Delete:
		s.remove(e.Path)
	case n == nil:
	case e.Kind == tree.SetData:
		s.count(n, -1)
		n.Data, n.Version, n.Mzxid, n.Mtime = s.dataOf(e.Path, e.Data), e.Version, txn.Zxid, txn.Time
		s.count(n, 1)
	case e.Kind == tree.SetACL:
		s.count(n, -1)
		n.ACL, n.Aversion = s.acls.decode(e.ACL), e.Version
		s.count(n, 1)
	case e.Kind == tree.SetCreated:
		n.Created = e.ParentCreated
	}
	if e.Kind != tree.Create && e.Kind != tree.Delete {
		return
	}
	if parent := s.nodes[tree.Parent(e.Path)]; parent != nil {
		if parent.Pzxid = txn.Zxid; e.Kind == tree.Create {
			parent.Created = e.ParentCreated
		}
	}
}

// children lists the paths below each node, in order.
func (s *state) children() map[string][]string {
	children := map[string][]string{s.path: slices.Collect(maps.Keys(s.onlyNamed.paths))}
	for path := range s.nodes {
		if parent := tree.Parent(path); path != "/" {
			children[parent] = append(children[parent], path)
		}
	}
	for _, paths := range children {
		slices.Sort(paths)
	}
	return children
}

// stateAt also returns the moment as a zxid.
func (r *Reader) stateAt(ctx context.Context, at moment.Moment, in scope) (*state, wire.Zxid, error) {
	if now := r.spans[len(r.spans)-1].end; at.IsZxid() && at.Zxid > now {
		return nil, 0, fmt.Errorf("zxid %v is yet to come: this member is at %v", at, now)
	}
	for _, sp := range slices.Backward(r.spans) {
		for _, base := range slices.Backward(sp.bases) {
			if !base.precedes(at) {
				continue
			}
			s, zxid, passed, err := r.replay(ctx, &sp, &base, at, in)
			switch {
			case err != nil:
				return nil, 0, err
			case !passed && !sp.live && at != (moment.Moment{Zxid: sp.end}):
				return nil, 0, r.outOfReach(at)
			case zxid >= base.end: // Or the leader's clock is ahead of ours.
				return s, zxid, nil
			}
			s.discard()
		}
	}
	return nil, 0, r.outOfReach(at)
}

func (r *Reader) outOfReach(at moment.Moment) error {
	return fmt.Errorf("%v is out of reach: %v", at, r.reach())
}

// replay reports whether it has met a transaction that comes after the moment.
func (r *Reader) replay(ctx context.Context, sp *span, base *file, at moment.Moment, in scope) (s *state, zxid wire.Zxid, passed bool, err error) {
	if s, err = r.load(ctx, base, in); err != nil {
		return nil, 0, false, err
	}
	zxid = sp.end
	err = r.run(ctx, sp, scan{after: base.start, through: sp.end, mark: at, wants: in.wants, visit: func(txn *tree.Txn) error {
		if !at.Includes(txn.Zxid, txn.Time) {
			if zxid, passed = txn.Zxid-1, true; at.IsZxid() {
				zxid = at.Zxid
			}
			return errEnough
		}
		for i := range txn.Effects {
			s.apply(txn, &txn.Effects[i])
		}
		return nil
	}})
	return s, zxid, passed, err
}
