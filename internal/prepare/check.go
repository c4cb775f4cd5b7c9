package prepare

import (
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Check is a check, checkNotExists or checkStat that came alone, and is a read. It borrows from its request.
type Check struct{ step step }

// DecodeCheck gives a code other than OK for a request that no node could pass.
func DecodeCheck(op wire.Op, body []byte) (Check, wire.Code) {
	c, d := Check{step{op: op}}, wire.NewDecoder(body)
	switch c.step.decode(&d); {
	case d.Err() != nil:
		return c, wire.ErrMarshalling
	case !wire.ValidPath(c.step.path):
		return c, wire.ErrBadArguments
	}
	return c, wire.OK
}

// Path names the node to check.
func (c *Check) Path() string { return c.step.path }

// Verdict takes the code of reading the node and, if that is OK, its Stat.
func (c *Check) Verdict(access wire.Code, stat *wire.Stat) wire.Code {
	return c.step.verdict(access, stat)
}

func (p *Preparer) check(s *step) wire.Code {
	if !wire.ValidPath(s.path) {
		return wire.ErrBadArguments
	}
	var stat wire.Stat
	n, code := p.accessible(s.path, wire.PermRead)
	if code == wire.OK {
		stat = n.stat()
	}
	if code = s.verdict(code, &stat); code != wire.OK {
		return code
	}
	return p.pass()
}

// pass keeps the place of a step that changes nothing.
func (p *Preparer) pass() wire.Code {
	p.emit(tree.Effect{Kind: tree.Check})
	return wire.OK
}

func (s *step) verdict(access wire.Code, stat *wire.Stat) wire.Code {
	switch wantsNone := s.op == wire.OpCheckNotExists; {
	case wantsNone && access == wire.ErrNoNode:
		return wire.OK
	case access != wire.OK:
		return access
	case wantsNone && s.expects(stat.Version):
		return wire.ErrNodeExists
	case wantsNone:
		return wire.OK
	case !s.expects(stat.Version), s.op == wire.OpCheckStat && !s.expectsStat(stat):
		return wire.ErrBadVersion
	}
	return wire.OK
}

func (s *step) expectsStat(is *wire.Stat) bool {
	d := wire.NewDecoder(s.stat)
	want := d.Stat()
	return matches(want.Czxid, is.Czxid) && matches(want.Mzxid, is.Mzxid) && matches(want.Pzxid, is.Pzxid) &&
		matches(want.Ctime, is.Ctime) && matches(want.Mtime, is.Mtime) &&
		matches(want.Version, is.Version) && matches(want.Cversion, is.Cversion) && matches(want.Aversion, is.Aversion) &&
		matches(want.EphemeralOwner, is.EphemeralOwner) && matches(want.DataLength, is.DataLength) && matches(want.NumChildren, is.NumChildren)
}

func matches[T ~int32 | ~int64](want, is T) bool { return want == -1 || want == is }
