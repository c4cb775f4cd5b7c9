package conn

import (
	"github.com/zabra/zabra/internal/watch"
	"github.com/zabra/zabra/internal/zookeeper/config"
	"github.com/zabra/zabra/wire"
)

// watchShareOfMemory gives all watches an eighth of a memory limit.
const watchShareOfMemory = 8

func (c *Conn) watch(path string, kind watch.Kind) wire.Code {
	switch limits := &c.hub.options.Limits; c.watcher.Add(path, kind) {
	case watch.Added:
		return wire.OK
	case watch.WatcherFull:
		c.logLimit(limits.Watches, "refusing a watch: the connection has too many")
	case watch.TableFull:
		c.log().Warn("refusing a watch: all watches together fill their share of the memory", "limit", limits.Memory, "raise", config.MemoryLimitKey)
	}
	return wire.ErrBadArguments
}

// pathAndNumber decodes the body that addWatch, checkWatches and removeWatches share.
func pathAndNumber(body []byte) (path string, number int32, null, ok bool) {
	d := wire.NewDecoder(body)
	path, null = d.BorrowText()
	number = d.Int32()
	return path, number, null, d.Err() == nil
}

func (c *Conn) addWatch(r request) bool {
	path, number, null, ok := pathAndNumber(r.body)
	mode := wire.AddWatchMode(number)
	if !ok || null || mode != wire.AddPersistent && mode != wire.AddRecursive {
		c.reply(r.xid, wire.ErrMarshalling)
		return true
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
	return true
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
func (c *Conn) checkWatches(r request) bool {
	path, number, null, ok := pathAndNumber(r.body)
	kinds := selectedKinds(wire.WatcherType(number))
	if !ok || kinds == nil {
		c.reply(r.xid, wire.ErrMarshalling)
		return true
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
	return true
}
