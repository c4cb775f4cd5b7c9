package conn

import (
	"github.com/zabra/zabra/internal/watch"
	"github.com/zabra/zabra/wire"
)

// watchesPerFreeze bounds how long a setWatches keeps the applier waiting.
const watchesPerFreeze = 256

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
	const largeBody = 8 << 10
	if len(r.body) > largeBody {
		c.inBackground((&restoration{conn: c, request: c.keep(r), yields: true}).run)
	} else if (&restoration{conn: c, request: r}).run() == hangUp {
		c.finishLocked()
	}
	return true
}

// restoration is a setWatches under way.
type restoration struct {
	conn *Conn
	request
	// yields makes it wait for the client to read. The events can be seven times the request.
	yields bool

	begun bool
	paths wire.Decoder
	seen  wire.Zxid
	list  watchList
	left  int // of that list
}

func (s *restoration) run() next {
	c, lastList := s.conn, childrenList
	if s.op == wire.OpSetWatches2 {
		lastList = recursiveList
	}
	if !s.begun {
		if !wellFormedWatchLists(s.body, lastList) {
			c.reply(s.xid, wire.ErrMarshalling)
			return goOn
		}
		s.begun, s.paths = true, wire.NewDecoder(s.body)
		s.seen = wire.Zxid(s.paths.Int64())
		s.left, _ = s.paths.Count(4)
	}
	for {
		switch {
		case s.left == 0 && s.list == lastList:
			c.reply(s.xid, wire.OK)
			return goOn
		case s.left == 0:
			s.list++
			s.left, _ = s.paths.Count(4)
		case s.yields && c.out.full():
			return runAgain
		case s.restoreSome() != wire.OK:
			return hangUp // Clients ignore an error here, and would wait on watches that do not exist.
		case s.yields:
			c.tree.GiveWay()
		}
	}
}

func (s *restoration) restoreSome() (code wire.Code) {
	s.conn.tree.Freeze(func() {
		for end := max(0, s.left-watchesPerFreeze); s.left > end && code == wire.OK; s.left-- {
			path, _ := s.paths.BorrowText()
			code = s.conn.restoreWatch(s.list, path, s.seen)
		}
	})
	return code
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
