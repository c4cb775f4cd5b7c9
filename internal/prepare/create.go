package prepare

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func (p *Preparer) create(s *step) wire.Code {
	if code := p.checkMode(s); code != wire.OK {
		return code
	}
	if code := checkHasParent(s); code != wire.OK {
		return code
	}
	acl, encodedACL, code := p.caller.fix(s.acl)
	if code != wire.OK {
		return code
	}
	parent, code := p.accessible(tree.Parent(s.path), wire.PermCreate)
	if code != wire.OK {
		return code
	}
	n, code := p.vacancy(s, parent)
	if code != wire.OK {
		return code
	}
	if code := p.charge(n.path, usage{count: 1, bytes: int64(len(s.data))}); code != wire.OK {
		return code
	}

	mode := s.effectiveMode()
	n.nodeState = nodeState{kind: tree.KindOf(mode), acl: acl, dataSize: int32(len(s.data)), ttl: time.Duration(s.ttlMillis) * time.Millisecond}
	if mode.IsEphemeral() {
		n.owner = p.owner.ID
		p.owner.noteEphemeral(n.path, p.txn.Zxid, p.tree.Applied())
	}
	p.growth += weight(n.path, n.dataSize)
	p.addChild(parent, n)
	p.emit(tree.Effect{
		Kind: tree.Create, Path: n.path, Data: s.data, ACL: encodedACL, Mode: mode, TTL: n.ttl,
		ParentCreated: parent.created, WithStat: opcode.Of(s.op).Is(opcode.ReturnsStat),
	})
	return wire.OK
}

// addChild makes n a node that the transaction in hand created.
func (p *Preparer) addChild(parent, n *pendingNode) {
	zxid, now := p.txn.Zxid, p.txn.Time
	n.exists, n.czxid, n.mzxid, n.pzxid, n.ctime, n.mtime = true, zxid, zxid, zxid, now, now
	parent.children, parent.pzxid = parent.children+1, zxid
	if parent.created < math.MaxInt32 {
		parent.created++
	}
	parent.adopt(n)
}

func (p *Preparer) checkMode(s *step) wire.Code {
	switch hasTTL := s.mode.HasTTL(); {
	case !validMode(s.mode):
		return wire.ErrBadArguments
	case hasTTL && !p.options.TTL:
		return wire.ErrUnimplemented
	case hasTTL != (s.op == wire.OpCreateTTL), hasTTL && (s.ttlMillis < 1 || s.ttlMillis > tree.MaxTTLMillis):
		return wire.ErrBadArguments
	}
	return wire.OK
}

// checkHasParent is all that create and delete ask of a path before they look up its parent.
func checkHasParent(s *step) wire.Code {
	switch {
	case s.nullPath:
		return wire.ErrMarshalling
	case !strings.Contains(s.path, "/") || strings.Contains(s.path, "\x00"):
		return wire.ErrBadArguments
	}
	return wire.OK
}

// vacancy names the new node, and checks that it can stand there.
func (p *Preparer) vacancy(s *step, parent *pendingNode) (*pendingNode, wire.Code) {
	path := s.path
	if s.mode.IsSequential() {
		// A counter that has stuck would give out names that repeat.
		if parent.created == math.MaxInt32 || parent.created < 0 {
			return nil, wire.ErrBadArguments
		}
		path = withSequence(path, parent.created)
	}
	if !wire.ValidPath(path) {
		return nil, wire.ErrBadArguments
	}
	n := p.nodes.node(path)
	switch {
	case n.exists:
		return nil, wire.ErrNodeExists
	case parent.kind == tree.Ephemeral:
		return nil, wire.ErrNoChildrenForEphemerals
	}
	return n, wire.OK
}

func withSequence(path string, number int32) string {
	const zeros = "0000000000"
	digits := strconv.AppendInt(make([]byte, 0, len(zeros)), int64(number), 10)
	return path + zeros[len(digits):] + string(digits)
}
