package prepare

import (
	"strings"
	"time"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// nodeState is what the checks need to know of a path.
type nodeState struct {
	exists              bool
	kind                tree.Kind
	version, aversion   int32
	created, children   int32
	dataSize            int32
	czxid, mzxid, pzxid wire.Zxid
	ctime, mtime        int64
	ttl                 time.Duration
	owner               wire.SessionID
	acl                 []wire.ACL
}

func (n *nodeState) load(v tree.View) (path string) {
	stored := v.Node()
	*n = nodeState{
		exists: true, kind: stored.Kind, version: stored.Version, aversion: stored.Aversion,
		created: stored.Created, children: int32(v.NumChildren()), dataSize: int32(len(stored.Data)),
		czxid: stored.Czxid, mzxid: stored.Mzxid, pzxid: stored.Pzxid, ctime: stored.Ctime,
		mtime: stored.Mtime, ttl: stored.TTL, owner: stored.Owner, acl: stored.ACL,
	}
	return stored.Path
}

func (n *nodeState) stat() wire.Stat {
	return wire.Stat{
		Czxid: n.czxid, Mzxid: n.mzxid, Pzxid: n.pzxid, Ctime: n.ctime, Mtime: n.mtime,
		Version: n.version, Cversion: 2*n.created - n.children, Aversion: n.aversion,
		EphemeralOwner: n.owner, DataLength: n.dataSize, NumChildren: n.children,
	}
}

type pendingNode struct {
	nodeState
	path string
	zxid wire.Zxid // of the last transaction that looked at it

	// These are the pathTable's.
	hash uint64
	next *pendingNode

	// A parent links the children that the tree may not have yet. Some may be deleted or rolled back.
	newestChild, older *pendingNode
	linkedFrom         **pendingNode
}

func (n *pendingNode) adopt(child *pendingNode) {
	if child.linkedFrom != nil {
		return
	}
	if child.older = n.newestChild; child.older != nil {
		child.older.linkedFrom = &child.older
	}
	n.newestChild, child.linkedFrom = child, &n.newestChild
}

func (n *pendingNode) leaveParent() {
	if n.linkedFrom == nil {
		return
	}
	if *n.linkedFrom = n.older; n.older != nil {
		n.older.linkedFrom = n.linkedFrom
	}
	n.older, n.linkedFrom = nil, nil
}

// overlay is the tree as it will be once all transactions in flight are applied.
// It holds each path that one of them has looked at, and defers to the tree for the rest.
type overlay struct {
	tree    *tree.Tree
	pending pathTable
	touched queue[*pendingNode] // once for each transaction that looked
	spare   []*pendingNode

	zxid wire.Zxid // of the transaction in hand
	undo []savedState
}

// savedState is a node as the transaction in hand first found it.
type savedState struct {
	node  *pendingNode
	state nodeState
}

func (o *overlay) begin(zxid wire.Zxid) {
	o.zxid, o.undo = zxid, o.undo[:0]
	if cap(o.undo) > keptRoom {
		o.undo = nil
	}
}

// node returns the state of path, for the transaction in hand to read and change.
func (o *overlay) node(path string) *pendingNode {
	n, hash := o.pending.find(path)
	if n == nil {
		n = o.fetch(path)
		n.hash = hash
		o.pending.insert(n)
	}
	if n.zxid != o.zxid {
		n.zxid = o.zxid
		o.touched.push(o.zxid, n)
		o.undo = append(o.undo, savedState{n, n.nodeState})
	}
	return n
}

func (o *overlay) fetch(path string) (n *pendingNode) {
	if last := len(o.spare) - 1; last >= 0 {
		n, o.spare = o.spare[last], o.spare[:last]
	} else {
		n = new(pendingNode)
	}
	if v := o.tree.Peek(path); v.Exists() && path != "" {
		n.path = n.load(v) // The tree's copy of the path saves an allocation.
	} else {
		n.path = strings.Clone(path)
	}
	return n
}

// peek is like node, but only reads, and needs no transaction in hand.
func (o *overlay) peek(path string) (state nodeState) {
	if n, _ := o.pending.find(path); n != nil {
		return n.nodeState
	}
	if v := o.tree.Peek(path); v.Exists() {
		state.load(v)
	}
	return state
}

// rollBack undoes the changes of the transaction in hand.
func (o *overlay) rollBack() {
	for i := range o.undo {
		o.undo[i].node.nodeState = o.undo[i].state
	}
}

func (o *overlay) forget(applied wire.Zxid) {
	for n, ok := o.touched.popThrough(applied); ok; n, ok = o.touched.popThrough(applied) {
		// A node that was forgotten earlier in this loop has no zxid.
		if n.zxid == 0 || n.zxid > applied {
			continue
		}
		o.pending.remove(n)
		for n.leaveParent(); n.newestChild != nil; { // Each create looked at its parent, so all are applied.
			n.newestChild.leaveParent()
		}
		if *n = (pendingNode{}); len(o.spare) < keptRoom {
			o.spare = append(o.spare, n)
		}
	}
}
