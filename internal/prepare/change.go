package prepare

import (
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// accessible returns the node at path, if it exists and the caller has the permission.
func (p *Preparer) accessible(path string, want wire.Perm) (*pendingNode, wire.Code) {
	n := p.nodes.node(path)
	switch {
	case !n.exists:
		return nil, wire.ErrNoNode
	case !p.caller.may(want, n.acl):
		return nil, wire.ErrNoAuth
	}
	return n, wire.OK
}

func (s *step) expects(version int32) bool {
	return s.version == wire.AnyVersion || s.version == version
}

// nextVersion skips -1 when it wraps, since a client could not ask for that version alone.
func nextVersion(version int32) int32 {
	if version+1 == wire.AnyVersion {
		return 0
	}
	return version + 1
}

// deletable returns the node of a step, if it exists and its parent lets the caller delete it.
func (p *Preparer) deletable(s *step) (*pendingNode, wire.Code) {
	if code := checkHasParent(s); code != wire.OK {
		return nil, code
	}
	if tree.IsReserved(s.path) {
		return nil, wire.ErrBadArguments
	}
	if _, code := p.accessible(tree.Parent(s.path), wire.PermDelete); code != wire.OK {
		return nil, code
	}
	if n := p.nodes.node(s.path); n.exists {
		return n, wire.OK
	}
	return nil, wire.ErrNoNode
}

func (p *Preparer) delete(s *step) wire.Code {
	n, code := p.deletable(s)
	switch {
	case code != wire.OK:
		return code
	case !s.expects(n.version):
		return wire.ErrBadVersion
	case n.children > 0:
		return wire.ErrNotEmpty
	}
	p.remove(n)
	return wire.OK
}

// remove deletes a node that exists and has no children.
func (p *Preparer) remove(n *pendingNode) {
	p.refund(n.path, usage{count: 1, bytes: int64(n.dataSize)})
	parent := p.nodes.node(tree.Parent(n.path))
	parent.children, parent.pzxid = parent.children-1, p.txn.Zxid
	p.growth -= weight(n.path, n.dataSize)
	n.nodeState = nodeState{}
	p.emit(tree.Effect{Kind: tree.Delete, Path: n.path})
}

func (p *Preparer) setData(s *step) wire.Code {
	n, code := p.accessible(s.path, wire.PermWrite)
	if code == wire.ErrNoNode && !wire.ValidPath(s.path) { // A path that exists is valid.
		return wire.ErrBadArguments
	}
	if code != wire.OK {
		return code
	}
	if n.path == tree.ConfigPath {
		return wire.ErrBadArguments // A member that restarts takes its membership from here.
	}
	if code := p.charge(s.path, usage{bytes: int64(len(s.data)) - int64(n.dataSize)}); code != wire.OK {
		return code
	}
	if !s.expects(n.version) {
		return wire.ErrBadVersion
	}
	p.assign(n, s.data, nextVersion(n.version))
	return wire.OK
}

func (p *Preparer) assign(n *pendingNode, data []byte, version int32) {
	p.growth += int64(len(data)) - int64(n.dataSize)
	n.version, n.dataSize, n.mzxid, n.mtime = version, int32(len(data)), p.txn.Zxid, p.txn.Time
	p.emit(tree.Effect{Kind: tree.SetData, Path: n.path, Data: data, Version: version})
}

func (p *Preparer) setACL(s *step) wire.Code {
	if !wire.ValidPath(s.path) {
		return wire.ErrBadArguments
	}
	acl, encoded, code := p.caller.fix(s.acl)
	if code != wire.OK {
		return code
	}
	n, code := p.accessible(s.path, wire.PermAdmin)
	if code != wire.OK {
		return code
	}
	if !s.expects(n.aversion) {
		return wire.ErrBadVersion
	}
	p.growth += aclWeight(acl) - aclWeight(n.acl)
	n.acl, n.aversion = acl, nextVersion(n.aversion)
	p.emit(tree.Effect{Kind: tree.SetACL, Path: n.path, ACL: encoded, Version: n.aversion})
	return wire.OK
}
