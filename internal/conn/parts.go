package conn

import (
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
	switch r.op {
	case wire.OpSetData, wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL, wire.OpDelete, wire.OpSetACL,
		wire.OpMulti, wire.OpReconfig, wire.OpCreateSession, wire.OpCloseSession:
		return true
	}
	return false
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
	switch r.op {
	case wire.OpMulti:
		prepare.EachStep(r.body, next)
	case wire.OpMultiRead:
		eachRead(r.body, next)
	case wire.OpGetData, wire.OpExists, wire.OpGetChildren, wire.OpGetChildren2, wire.OpGetACL, wire.OpGetAllChildrenNumber,
		wire.OpSync, wire.OpAddWatch, wire.OpCheckWatches, wire.OpRemoveWatches,
		wire.OpSetData, wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL, wire.OpDelete, wire.OpSetACL:
		last.path, _ = onlyPath(r.body)
	}
	if last.bytes = left; left > 0 {
		yield(last)
	}
}

func eachRead(body []byte, visit func(op wire.Op, path string, bytes int) bool) {
	d := wire.NewDecoder(body)
	for {
		before, header := len(d.Rest()), d.MultiHeader()
		path, _ := d.BorrowText()
		if d.Bool(); header.Done || d.Err() != nil || !visit(header.Op, path, before-len(d.Rest())) {
			return
		}
	}
}

// replySize foresees the data or the names that a read will return, and otherwise gives a header's size.
func (c *Conn) replySize(p part) int {
	const bare = wire.FramePrefixSize + wire.ReplyHeaderSize
	if p.op != wire.OpGetData && p.op != wire.OpGetChildren && p.op != wire.OpGetChildren2 {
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
