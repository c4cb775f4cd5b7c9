package conn

import (
	"github.com/zabra/zabra/internal/watch"
	"github.com/zabra/zabra/wire"
)

// watchesPerFreeze bounds how long a setWatches keeps the applier waiting.
const watchesPerFreeze = 256

func (c *Conn) watch(path string, kind watch.Kind) wire.Code {
	if c.watcher.Add(path, kind) {
		return wire.OK
	}
	c.logLimit(c.hub.options.Limits.Watches, "refusing a watch: the connection has too many")
	return wire.ErrBadArguments
}

// pathAndNumber decodes the body that addWatch, checkWatches and removeWatches share.
func pathAndNumber(body []byte) (path string, number int32, null, ok bool) {
	d := wire.NewDecoder(body)
	path, null = d.BorrowText()
	number = d.Int32()
	return path, number, null, d.Err() == nil
}

func (c *Conn) addWatch(r request) {
	path, number, null, ok := pathAndNumber(r.body)
	mode := wire.AddWatchMode(number)
	if !ok || null || mode != wire.AddPersistent && mode != wire.AddRecursive {
		c.reply(r.xid, wire.ErrMarshalling)
		return
	}
	kind := watch.Persistent
	if mode == wire.AddRecursive {
		kind = watch.Recursive
	}
	// Changes in any shard can fire it, and none may come before the reply.
	c.tree.Freeze(func() {
		code := c.watch(path, kind)
		b, start := c.beginReply(r.xid, code)
		if code == wire.OK {
			b = wire.AppendInt32(b, wire.OK) // The Java client reads a body.
		}
		c.endReply(b, start)
	})
}

func selectedKinds(selection wire.WatcherType) []watch.Kind {
	switch selection {
	case wire.WatcherChildren:
		return []watch.Kind{watch.Child}
	case wire.WatcherData:
		return []watch.Kind{watch.Data}
	case wire.WatcherAny:
		return []watch.Kind{watch.Data, watch.Child, watch.Persistent, watch.Recursive}
	case wire.WatcherPersistent:
		return []watch.Kind{watch.Persistent}
	case wire.WatcherRecursive:
		return []watch.Kind{watch.Recursive}
	}
	return nil
}

// checkWatches serves removeWatches too.
func (c *Conn) checkWatches(r request) {
	path, number, null, ok := pathAndNumber(r.body)
	kinds := selectedKinds(wire.WatcherType(number))
	if !ok || kinds == nil {
		c.reply(r.xid, wire.ErrMarshalling)
		return
	}
	match := c.watcher.Has
	if r.op == wire.OpRemoveWatches {
		match = c.watcher.Remove
	}
	// A watch that is firing must have queued its event before it is reported gone.
	c.tree.Freeze(func() {
		code := wire.ErrNoWatcher
		for _, kind := range kinds {
			if !null && match(path, kind) {
				code = wire.OK
			}
		}
		c.reply(r.xid, code)
	})
}

// watchList is one of the lists of a setWatches, in their order on the wire.
type watchList int

const (
	dataList watchList = iota
	existList
	childrenList
	persistentList
	recursiveList
)

// setWatches restores a reconnected client's watches, and fires those whose
// nodes have changed since the zxid that it last saw.
func (c *Conn) setWatches(r request) bool {
	lastList := childrenList
	if r.op == wire.OpSetWatches2 {
		lastList = recursiveList
	}
	if !wellFormedWatchLists(r.body, lastList) {
		c.reply(r.xid, wire.ErrMarshalling)
		return true
	}
	d := wire.NewDecoder(r.body)
	seen := wire.Zxid(d.Int64())
	code := wire.OK
	for list := dataList; list <= lastList; list++ {
		for left, _ := d.Count(4); left > 0 && code == wire.OK; left -= watchesPerFreeze {
			c.tree.Freeze(func() {
				for i := 0; i < min(left, watchesPerFreeze) && code == wire.OK; i++ {
					path, _ := d.BorrowText()
					code = c.restoreWatch(list, path, seen)
				}
			})
		}
	}
	if code != wire.OK {
		return false // Clients ignore an error here, and would wait on watches that do not exist.
	}
	c.reply(r.xid, wire.OK)
	return true
}

func wellFormedWatchLists(body []byte, lastList watchList) bool {
	d := wire.NewDecoder(body)
	d.Int64()
	for range lastList + 1 {
		n, null := d.Count(4)
		for i := 0; i < n && !null; i++ {
			_, null = d.BorrowText()
		}
		if null {
			return false
		}
	}
	return d.Err() == nil
}

func (c *Conn) restoreWatch(list watchList, path string, seen wire.Zxid) wire.Code {
	switch list {
	case persistentList:
		return c.watch(path, watch.Persistent)
	case recursiveList:
		return c.watch(path, watch.Recursive)
	}
	node := c.tree.View(path)
	defer node.Release()
	var missed wire.EventType
	switch exists := node.Exists(); {
	case list == existList && exists:
		missed = wire.EventCreated
	case list == existList:
		return c.watch(path, watch.Data)
	case !exists:
		missed = wire.EventDeleted
	case list == dataList && node.Stat().Mzxid > seen:
		missed = wire.EventDataChanged
	case list == dataList:
		return c.watch(path, watch.Data)
	case node.Stat().Pzxid > seen:
		missed = wire.EventChildrenChanged
	default:
		return c.watch(path, watch.Child)
	}
	if c.access(&node, wire.PermRead) != wire.ErrNoAuth {
		c.out.end(wire.AppendEvent(c.out.begin(), -1, missed, path))
	}
	return wire.OK
}
