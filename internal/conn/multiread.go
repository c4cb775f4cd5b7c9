package conn

import (
	"math"
	"strings"

	"github.com/zabra/zabra/wire"
)

// multiReadFrames bounds a multiRead's reply, in multiples of jute.maxbuffer.
// One small request could otherwise name a large node 50,000 times.
const multiReadFrames = 32

// smallMultiRead is the largest request that may wait in the pending queue: about 50 paths.
const smallMultiRead = 2 << 10

// largeMultiRead is the request from which the tree stands still for about a millisecond.
const largeMultiRead = 64 << 10

// readPartSize is about what a readPart holds until its reply is encoded, even one that found nothing.
const readPartSize = 200

// readPart is one operation of a multiRead, and what it found.
type readPart struct {
	op       wire.Op
	path     string
	code     wire.Code
	data     []byte
	stat     wire.Stat
	children nameCursor
	names    []byte // in place of children, if they were quick to encode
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

// multiHeaderSize comes before each result, and after the last.
const multiHeaderSize = 9

// multiReadInTurn runs large ones one at a time. Or each transaction would wait
// for one of every connection, and all would hold their parts outside the budget.
func (c *Conn) multiReadInTurn(r request) bool {
	if len(r.body) >= largeMultiRead {
		c.hub.largeRead.Lock()
		defer c.hub.largeRead.Unlock()
		defer c.tree.GiveWay()
	}
	return c.multiRead(r)
}

// multiRead does little but take references while the tree stands still; encoding comes later.
func (c *Conn) multiRead(r request) bool {
	parts, ok := decodeMultiRead(r.body)
	if !ok {
		c.reply(r.xid, wire.ErrMarshalling)
		return true
	}
	c.tree.Freeze(func() {
		reply := multiReply{xid: r.xid, zxid: c.tree.Applied(), size: wire.ReplyHeaderSize + multiHeaderSize, parts: parts}
		owned, largestPath, largestSize := 0, "", 0
		for i := range parts {
			size := c.capture(&parts[i], reply.size < copiedNames && !c.out.full())
			if reply.size += multiHeaderSize + size; size > largestSize {
				largestPath, largestSize = parts[i].path, size
			}
			owned += readPartSize + len(parts[i].path) + len(parts[i].names)
		}
		c.queueMultiReply(reply, owned, largestPath)
	})
	return true
}

func (c *Conn) queueMultiReply(reply multiReply, owned int, largestPath string) {
	if limit := c.hub.options.Limits.Frame; reply.size > multiReadFrames*limit.Value {
		c.logLimit(limit, "refusing a multiRead whose reply is too large", "path", loggable(largestPath))
		c.reply(reply.xid, wire.ErrBadArguments)
		return
	}
	if reply.size > wire.DefaultMaxFrame {
		c.logLargeReply(largestPath, reply.size)
	}
	if c.out.takesAtOnce(reply.size) {
		b, _ := reply.appendUpTo(c.out.begin(), math.MaxInt)
		c.out.end(b)
		return
	}
	c.out.addPromise(wire.FramePrefixSize+reply.size, owned, new(reply).nextPiece)
}

// capture returns the size of the part's result.
func (c *Conn) capture(part *readPart, mayCopy bool) (size int) {
	const lengthSize, codeSize = 4, 4
	node := c.tree.View(part.path)
	defer node.Release()
	switch part.code = c.access(&node, wire.PermRead); {
	case part.code != wire.OK:
		return codeSize
	case part.op == wire.OpGetData:
		part.data, part.stat = node.Data(), node.Stat()
		return lengthSize + len(part.data) + wire.StatSize
	}
	size, quick := node.ChildrenSize()
	if quick && mayCopy {
		part.names = node.AppendChildren(nil)
	} else {
		part.children.children = node.Children()
	}
	return size
}

// multiReply is the reply to a multiRead. A long one is encoded a piece at a time, as its client takes it.
type multiReply struct {
	xid   wire.Xid
	zxid  wire.Zxid
	size  int        // of the frame's body
	parts []readPart // those still to come
	piece []byte     // the last one, whose room the next takes
}

func (m *multiReply) nextPiece() (piece []byte, more bool) {
	m.piece, more = m.appendUpTo(m.piece[:0], segmentSize)
	return m.piece, more
}

// appendUpTo stops when b has reached limit.
func (m *multiReply) appendUpTo(b []byte, limit int) (extended []byte, more bool) {
	if m.piece == nil {
		b = appendReplyHead(b, m.xid, m.zxid, m.size)
	}
	for ; len(m.parts) > 0; m.parts = m.parts[1:] {
		if len(b) >= limit {
			return b, true
		}
		if b, more = m.parts[0].appendUpTo(b, limit); more {
			return b, true
		}
	}
	return wire.AppendMultiEnd(b), false
}

func (p *readPart) appendUpTo(b []byte, limit int) (extended []byte, more bool) {
	switch {
	case p.code != wire.OK:
		return wire.AppendMultiError(b, p.code), false
	case p.children.begun():
		return p.children.appendUpTo(b, limit)
	}
	b = wire.AppendMultiHeader(b, p.op, wire.OK)
	switch {
	case p.op == wire.OpGetData:
		return wire.AppendStat(wire.AppendBuffer(b, p.data), &p.stat), false
	case p.names != nil:
		return append(b, p.names...), false
	}
	return p.children.appendUpTo(b, limit)
}
