package conn

import (
	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/internal/watch"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func (c *Conn) getChildren(r request) bool {
	node, path, ok := c.viewAndWatch(&r, watch.Child)
	if !ok {
		return true
	}
	defer node.Release()
	stat := node.Stat()
	size, quick := node.ChildrenSize()
	withStat := opcode.Of(r.op).Is(opcode.ReturnsStat)
	if withStat {
		size += wire.StatSize
	}
	if size += wire.ReplyHeaderSize; size > wire.DefaultMaxFrame {
		c.logLargeReply(path, size)
	}
	if quick {
		c.lastListing = int32(size)
	}
	// A read that waited behind a write is answered even if the outbox is full, and must then cost little.
	if !quick || c.out.full() {
		list := &longList{xid: r.xid, withStat: withStat, zxid: c.tree.Applied(), size: size, stat: stat, names: nameCursor{children: node.Children()}}
		c.out.addPromise(wire.FramePrefixSize+size, longListSize, list.nextPiece)
		return true
	}
	b, start := c.beginReply(r.xid, wire.OK)
	if b = node.AppendChildren(b); withStat {
		b = wire.AppendStat(b, &stat)
	}
	c.endReply(b, start)
	return true
}

// longListSize is about what a longList holds until its turn comes.
const longListSize = 320

// longList is a reply to getChildren that is encoded a piece at a time, as its client takes it.
type longList struct {
	xid      wire.Xid
	withStat bool
	zxid     wire.Zxid
	size     int // of the frame's body
	stat     wire.Stat
	names    nameCursor
	piece    []byte // the last one, whose room the next takes
}

func (l *longList) nextPiece() (piece []byte, more bool) {
	b := l.piece[:0]
	if l.piece == nil {
		b = appendReplyHead(nil, l.xid, l.zxid, l.size)
	}
	if l.piece, more = l.names.appendUpTo(b, segmentSize); !more && l.withStat {
		l.piece = wire.AppendStat(l.piece, &l.stat)
	}
	return l.piece, more
}

// appendReplyHead begins a good reply whose size is known.
func appendReplyHead(b []byte, xid wire.Xid, zxid wire.Zxid, size int) []byte {
	b, start := wire.BeginReply(b, xid, zxid, wire.OK)
	wire.AppendInt32(b[:start], int32(size))
	return b
}

// nameCursor encodes a set of children as a Jute vector, over several calls.
type nameCursor struct {
	children tree.ChildSet
	next     string // the first name that is still to come; empty at the start
}

func (n *nameCursor) begun() bool { return n.next != "" }

// appendUpTo stops when b has reached limit.
func (n *nameCursor) appendUpTo(b []byte, limit int) (extended []byte, more bool) {
	if !n.begun() {
		b = wire.AppendInt32(b, int32(n.children.Len()))
	}
	for name := range n.children.From(n.next) {
		if len(b) >= limit {
			n.next = name
			return b, true
		}
		b = wire.AppendString(b, name)
	}
	return b, false
}
