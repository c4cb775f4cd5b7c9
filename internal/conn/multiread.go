package conn

import (
	"slices"
	"strings"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// multiReadFrames bounds a multiRead's reply, in multiples of jute.maxbuffer.
// One small request could otherwise name a large node 50,000 times.
const multiReadFrames = 32

// smallMultiRead is the largest request that may wait in the pending queue: about 50 paths.
const smallMultiRead = 2 << 10

// readPartSize is about what a readPart holds until its reply is encoded, even one that found nothing.
const readPartSize = 160

// readPart is one operation of a multiRead, and what it found.
type readPart struct {
	op        wire.Op
	path      string
	code      wire.Code
	data      []byte
	stat      wire.Stat
	children  tree.ChildSet
	namesSize int
	names     []byte // in place of children, if they were quick to encode
}

func decodeMultiRead(body []byte) (parts []readPart, ok bool) {
	d := wire.NewDecoder(body)
	for h := d.MultiHeader(); !h.Done; h = d.MultiHeader() {
		path, null := d.BorrowText()
		d.Bool() // ZooKeeper sets no watch in a multiRead.
		if null || h.Op != wire.OpGetData && h.Op != wire.OpGetChildren {
			return nil, false
		}
		parts = append(parts, readPart{op: h.Op, path: strings.Clone(path)})
	}
	return parts, d.Err() == nil
}

// copiedNames is the size of reply from which a multiRead copies no more lists of children.
const copiedNames = 256 << 10

// multiRead does little but take references while the tree stands still; encoding comes later.
func (c *Conn) multiRead(r request) bool {
	parts, ok := decodeMultiRead(r.body)
	if !ok {
		c.reply(r.xid, wire.ErrMarshalling)
		return true
	}
	c.tree.Freeze(func() {
		estimate := 0
		for i := range parts {
			estimate += readPartSize + len(parts[i].path) + c.capture(&parts[i], estimate < copiedNames && !c.out.full())
		}
		zxid := c.tree.Applied()
		c.out.addEncoded(estimate, func(b []byte) []byte { return c.appendMultiRead(b, r.xid, zxid, parts) })
	})
	return true
}

func (c *Conn) capture(part *readPart, mayCopy bool) (estimate int) {
	node := c.tree.View(part.path)
	defer node.Release()
	switch part.code = c.access(&node, wire.PermRead); {
	case part.code != wire.OK:
		return 0
	case part.op == wire.OpGetData:
		part.data, part.stat = node.Data(), node.Stat()
		return dataReplySize(part.data)
	}
	var quick bool
	if part.namesSize, quick = node.ChildrenSize(); quick && mayCopy {
		part.names = node.AppendChildren(nil)
	} else {
		part.children = node.Children()
	}
	return part.namesSize
}

func (c *Conn) appendMultiRead(b []byte, xid wire.Xid, zxid wire.Zxid, parts []readPart) []byte {
	limit := c.hub.options.Limits.Frame
	b, start := wire.BeginReply(b, xid, zxid, wire.OK)
	largestPath, largestSize := "", 0
	for i := range parts {
		before := len(b)
		if b = parts[i].appendResult(b); len(b)-before > largestSize {
			largestPath, largestSize = parts[i].path, len(b)-before
		}
		if len(b)-start > multiReadFrames*limit.Value {
			c.logLimit(limit, "refusing a multiRead whose reply is too large", "path", loggable(largestPath))
			return wire.EndFrame(wire.BeginReply(b[:start], xid, zxid, wire.ErrBadArguments))
		}
	}
	return c.endLargeFrame(wire.AppendMultiEnd(b), start, largestPath)
}

func (p *readPart) appendResult(b []byte) []byte {
	if p.code != wire.OK {
		return wire.AppendMultiError(b, p.code)
	}
	b = wire.AppendMultiHeader(b, p.op, wire.OK)
	if p.op == wire.OpGetData {
		return wire.AppendStat(wire.AppendBuffer(b, p.data), &p.stat)
	}
	if p.names != nil {
		return append(b, p.names...)
	}
	b = wire.AppendInt32(slices.Grow(b, p.namesSize), int32(p.children.Len()))
	for name := range p.children.All() {
		b = wire.AppendString(b, name)
	}
	return b
}
