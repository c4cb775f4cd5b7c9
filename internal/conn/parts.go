package conn

import (
	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/wire"
)

// part is one operation of a request. Only a multi or a multiRead has several.
type part struct {
	op    wire.Op
	path  string // borrowed; empty if it has none
	bytes int    // of the request
}

func (r request) isWrite() bool {
	return opcode.Of(r.op).Route == opcode.Write || r.op == wire.OpCreateSession
}

// parts yields at least one, and their bytes add up to the whole frame.
func (r request) parts(yield func(part) bool) {
	left := requestPrefixSize + len(r.body)
	last := part{op: r.op}
	// Each part is yielded when the next is found, so that the last can take what remains.
	next := func(op wire.Op, path string, bytes int) bool {
		if last.bytes > 0 {
			if left -= last.bytes; !yield(last) {
				left = 0
			}
		}
		last = part{op, path, bytes}
		return left > 0
	}
	switch {
	case r.op == wire.OpMulti:
		prepare.EachStep(r.body, next)
	case r.op == wire.OpMultiRead:
		eachRead(r.body, func(q readQuery, bytes int) bool { return next(q.op, q.path, bytes) })
	case opcode.Of(r.op).Has(opcode.Path):
		last.path, _ = onlyPath(r.body)
	}
	if last.bytes = left; left > 0 {
		yield(last)
	}
}

// replySize foresees the data or the names that a read will return, and otherwise gives a header's size.
func (c *Conn) replySize(p part) int {
	const bare = wire.FramePrefixSize + wire.ReplyHeaderSize
	if p.op != wire.OpGetData && !opcode.Of(p.op).Is(opcode.Lists) {
		return bare
	}
	node := c.tree.View(p.path)
	defer node.Release()
	switch {
	case c.access(&node, wire.PermRead) != wire.OK:
		return bare
	case p.op == wire.OpGetData:
		return wire.FramePrefixSize + dataReplySize(node.Data())
	}
	names, _ := node.ChildrenSize()
	return bare + names
}
