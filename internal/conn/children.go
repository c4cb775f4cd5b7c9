package conn

import (
	"slices"
	"strings"

	"github.com/zabra/zabra/internal/watch"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// childSizeGuess stands in for the size of a name that has not been looked at.
const childSizeGuess = 160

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
	list := childList{op: r.op, stat: node.Stat()}
	if _, quick := c.childrenSize(node); quick {
		b, start := c.beginReply(r.xid, wire.OK)
		c.out.end(c.endChildList(node.AppendChildren(b), start, &list, path))
		return
	}
	c.promiseChildren(r.xid, list, strings.Clone(path), node.Children())
}

// childrenSize says whether to copy the names now. A read that waited behind a
// write is answered even if the outbox is full, and must then cost little.
func (c *Conn) childrenSize(node tree.View) (bytes int, quick bool) {
	if c.out.full() {
		return 0, false
	}
	return node.ChildrenSize()
}

// childList is what follows the names in a reply to getChildren.
type childList struct {
	op   wire.Op
	stat wire.Stat
}

func (c *Conn) promiseChildren(xid wire.Xid, list childList, path string, children tree.ChildSet) {
	zxid := c.tree.Applied()
	c.out.addPromise((1+children.Len())*childSizeGuess, func(b []byte) []byte {
		b, start := wire.BeginReply(b, xid, zxid, wire.OK)
		return c.endChildList(appendNames(b, children), start, &list, path)
	})
}

func (c *Conn) endChildList(b []byte, start int, list *childList, path string) []byte {
	if list.op == wire.OpGetChildren2 {
		b = wire.AppendStat(b, &list.stat)
	}
	return c.endLargeFrame(b, start, path)
}

func appendNames(b []byte, children tree.ChildSet) []byte {
	const sampled = 512
	b = wire.AppendInt32(b, int32(children.Len()))
	start, done := len(b), 0
	for name := range children.All() {
		b = wire.AppendString(b, name)
		// Growing step by step would touch five times the memory. The first names tell the size of the rest.
		if done++; done == sampled {
			b = slices.Grow(b, min((len(b)-start)/done+1, childSizeGuess)*children.Len())
		}
	}
	return b
}
