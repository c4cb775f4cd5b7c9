package conn

import (
	"github.com/zabra/zabra/internal/watch"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func (c *Conn) getChildren(r *request) {
	path, watched, ok := watchedPath(r.body)
	if !ok {
		c.reply(r.xid, wire.ErrMarshalling)
		return
	}
	node := c.tree.View(path)
	defer node.Release()
	code := c.access(&node, wire.PermRead)
	if code == wire.OK && watched {
		code = c.watch(path, watch.Child)
	}
	if code != wire.OK {
		c.reply(r.xid, code)
		return
	}
	stat := node.Stat()
	size, quick := node.ChildrenSize()
	if r.op == wire.OpGetChildren2 {
		size += wire.StatSize
	}
	if size += wire.ReplyHeaderSize; size > wire.DefaultMaxFrame {
		c.logLargeReply(path, size)
	}
	// A read that waited behind a write is answered even if the outbox is full, and must then cost little.
	if !quick || c.out.full() {
		list := &longList{request: request{xid: r.xid, op: r.op}, zxid: c.tree.Applied(), size: size, stat: stat, children: node.Children()}
		c.out.addPromise(wire.FramePrefixSize+size, list.nextPiece)
		return
	}
	b, start := c.beginReply(r.xid, wire.OK)
	if b = node.AppendChildren(b); r.op == wire.OpGetChildren2 {
		b = wire.AppendStat(b, &stat)
	}
	c.endReply(b, start)
}

// longList is a reply to getChildren that is encoded a piece at a time, as its client takes it.
type longList struct {
	request
	zxid     wire.Zxid
	size     int // of the frame's body
	stat     wire.Stat
	children tree.ChildSet

	piece []byte // the last one, whose room the next takes
	next  string // the first name that is still to come
}

func (l *longList) nextPiece() (piece []byte, more bool) {
	b := l.piece[:0]
	if l.piece == nil {
		b, _ = wire.BeginReply(nil, l.xid, l.zxid, wire.OK)
		wire.AppendInt32(b[:0], int32(l.size))
		b = wire.AppendInt32(b, int32(l.children.Len()))
	}
	for name := range l.children.From(l.next) {
		if len(b) >= segmentSize {
			l.piece, l.next = b, name
			return b, true
		}
		b = wire.AppendString(b, name)
	}
	if l.op == wire.OpGetChildren2 {
		b = wire.AppendStat(b, &l.stat)
	}
	return b, false
}
