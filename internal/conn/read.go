package conn

import (
	"strings"

	"github.com/zabra/zabra/internal/keeper"
	"github.com/zabra/zabra/internal/watch"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Each read holds its node's shard while it sets its watch and queues its
// reply. A change to that node therefore queues its event after the reply, or
// has queued it before the read began.

// watchedPath decodes the body that getData, exists and getChildren share.
func watchedPath(body []byte) (path string, watched, ok bool) {
	d := wire.NewDecoder(body)
	path, null := d.BorrowText()
	watched = d.Bool()
	return path, watched, !null && d.Err() == nil
}

func onlyPath(body []byte) (path string, ok bool) {
	d := wire.NewDecoder(body)
	path, null := d.BorrowText()
	return path, !null && d.Err() == nil
}

// access is the code of a read that needs one of these permissions.
func (c *Conn) access(node *tree.View, want wire.Perm) wire.Code {
	switch {
	case !node.Exists():
		return wire.ErrNoNode
	case !c.may(want, node.ACL()):
		return wire.ErrNoAuth
	}
	return wire.OK
}

// viewAndWatch opens a getData or getChildren, or else answers it. Release the view if ok.
func (c *Conn) viewAndWatch(r *request, kind watch.Kind) (node tree.View, path string, ok bool) {
	path, watched, ok := watchedPath(r.body)
	if !ok {
		c.reply(r.xid, wire.ErrMarshalling)
		return node, path, false
	}
	if kind == watch.Data && c.hub.options.Keeper && keeper.Owns(path) {
		c.readAlone(r.xid, readQuery{op: r.op, path: path, watched: watched})
		return node, path, false
	}
	node = c.tree.View(path)
	code := c.access(&node, wire.PermRead)
	if code == wire.OK && watched {
		code = c.watch(path, kind)
	}
	if code != wire.OK {
		c.reply(r.xid, code)
		node.Release()
	}
	return node, path, code == wire.OK
}

func (c *Conn) getData(r request) bool {
	node, path, ok := c.viewAndWatch(&r, watch.Data)
	if !ok {
		return true
	}
	defer node.Release()
	data, stat := node.Data(), node.Stat()
	c.out.addData(r.xid, c.tree.Applied(), data, &stat)
	if size := dataReplySize(data); size > wire.DefaultMaxFrame {
		c.logLargeReply(path, size)
	}
	return true
}

func (c *Conn) exists(r request) bool {
	path, watched, ok := watchedPath(r.body)
	if !ok {
		c.reply(r.xid, wire.ErrMarshalling)
		return true
	}
	if c.hub.options.Keeper && keeper.Owns(path) {
		c.readAlone(r.xid, readQuery{op: r.op, path: path, watched: watched})
		return true
	}
	if strings.IndexByte(path, 0) >= 0 {
		c.reply(r.xid, wire.ErrBadArguments)
		return true
	}
	node := c.tree.View(path)
	defer node.Release()
	code := c.access(&node, wire.PermRead)
	if code != wire.ErrNoAuth && watched {
		if refused := c.watch(path, watch.Data); refused != wire.OK {
			code = refused
		}
	}
	b, start := c.beginReply(r.xid, code)
	if code == wire.OK {
		stat := node.Stat()
		b = wire.AppendStat(b, &stat)
	}
	c.endReply(b, start)
	return true
}

// endLargeFrame ends a reply that has no bound of its own.
func (c *Conn) endLargeFrame(b []byte, start int, path string) []byte {
	if size := len(b) - start - wire.FramePrefixSize; size > wire.DefaultMaxFrame {
		c.logLargeReply(path, size)
	}
	return wire.EndFrame(b, start)
}

func (c *Conn) getACL(r request) bool {
	path, ok := onlyPath(r.body)
	if !ok {
		c.reply(r.xid, wire.ErrMarshalling)
		return true
	}
	node := c.tree.View(path)
	defer node.Release()
	if code := c.access(&node, wire.PermRead|wire.PermAdmin); code != wire.OK {
		c.reply(r.xid, code)
		return true
	}
	acl, stat := node.ACL(), node.Stat()
	if !c.may(wire.PermAdmin, acl) {
		acl = c.hub.options.Auth.Mask(acl)
	}
	b, start := c.beginReply(r.xid, wire.OK)
	c.out.end(c.endLargeFrame(wire.AppendStat(wire.AppendACLs(b, acl), &stat), start, path))
	return true
}

func (c *Conn) ping(request) bool {
	c.reply(wire.XidPing, wire.OK)
	return true
}

// echoPath answers a sync.
func (c *Conn) echoPath(r request) bool {
	d := wire.NewDecoder(r.body)
	path, _ := d.BorrowText()
	if d.Err() != nil {
		c.reply(r.xid, wire.ErrMarshalling)
		return true
	}
	b, start := c.beginReply(r.xid, wire.OK)
	c.endReply(wire.AppendString(b, path), start)
	return true
}

func (c *Conn) countDescendants(r request) bool {
	path, ok := onlyPath(r.body)
	if !ok {
		c.reply(r.xid, wire.ErrMarshalling)
		return true
	}
	node := c.tree.View(path)
	code := c.access(&node, wire.PermRead)
	node.Release()
	if code != wire.OK {
		c.reply(r.xid, code)
		return true
	}
	count := c.tree.CountDescendants(path)
	b, start := c.beginReply(r.xid, wire.OK)
	c.endReply(wire.AppendInt32(b, int32(count)), start)
	return true
}

func (c *Conn) getEphemerals(r request) bool {
	d := wire.NewDecoder(r.body)
	prefix := strings.TrimSpace(d.Text())
	if d.Err() != nil {
		c.reply(r.xid, wire.ErrMarshalling)
		return true
	}
	var paths []string
	for _, path := range c.tree.Ephemerals(c.session) {
		if strings.HasPrefix(path, prefix) {
			paths = append(paths, path)
		}
	}
	frame, start := wire.BeginReply(nil, r.xid, c.tree.Applied(), wire.OK)
	c.out.addFrame(c.endLargeFrame(wire.AppendStrings(frame, paths), start, prefix))
	return true
}
