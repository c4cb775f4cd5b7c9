package sim

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

const lockPath = "/lock"

// token is data that no other write carries, so that a repeat shows.
func (c *client) token() []byte { return binary.BigEndian.AppendUint64(nil, c.world.name()) }

func appendACL(b []byte, perms wire.Perm) []byte {
	return wire.AppendACLs(b, []wire.ACL{{Perms: perms, Scheme: "world", ID: "anyone"}})
}

func createBody(path string, data []byte, mode wire.CreateMode) []byte {
	return wire.AppendInt32(appendACL(wire.AppendBuffer(wire.AppendString(nil, path), data), wire.PermAll), mode)
}

func setBody(path string, data []byte) []byte {
	return wire.AppendInt32(wire.AppendBuffer(wire.AppendString(nil, path), data), int32(wire.AnyVersion))
}

// pathBody is that of a delete or a check.
func pathBody(path string) []byte {
	return wire.AppendInt32(wire.AppendString(nil, path), int32(wire.AnyVersion))
}

func (c *client) create(op wire.Op, path string, data []byte, mode wire.CreateMode) {
	c.submit(op, createBody(path, data, mode))
}

func (c *client) set(path string, data []byte) { c.submit(wire.OpSetData, setBody(path, data)) }

func (c *client) reconfigure(joining, leaving string) {
	body := wire.AppendString(wire.AppendString(nil, joining), leaving)
	c.submit(wire.OpReconfig, wire.AppendInt64(wire.AppendBuffer(body, nil), int64(-1)))
}

// useLock takes the lock, or gives it back.
func (c *client) useLock() {
	if c.holdsLock {
		c.holdsLock = false
		c.submit(wire.OpDelete, pathBody(lockPath))
	} else {
		c.create(wire.OpCreate, lockPath, c.token(), wire.ModeEphemeral)
	}
}

// anyPath is one of a few, so that writes collide and some are refused.
func (w *world) anyPath() string {
	return pick(w, "/a", "/a", "/b", "/c", "/a/x", "/a/y", "/b/x", "/c/x")
}

func (c *client) writeAnything() {
	w := c.world
	path := w.anyPath()
	switch n := w.random.IntN(30); {
	case n >= 28:
		c.writeAsClickHouse()
	case n < 6:
		c.create(wire.OpCreate, path, c.token(), wire.ModePersistent)
	case n < 9:
		c.create(wire.OpCreate, fmt.Sprint(path, w.random.IntN(3)), c.token(), wire.ModeEphemeral)
	case n < 12:
		c.create(wire.OpCreate2, path, c.token(), pick(w, wire.ModeSequential, wire.ModeEphemeralSequential, wire.ModeEphemeralSequential))
	case n < 13:
		c.create(wire.OpCreateContainer, "/c", c.token(), wire.ModeContainer)
	case n < 14:
		const ttlMillis = 300
		c.submit(wire.OpCreateTTL, wire.AppendInt64(createBody(path, c.token(), wire.ModeTTL), int64(ttlMillis)))
	case n < 15:
		perms := pick(w, wire.PermAll, wire.PermAdmin|wire.PermRead)
		c.submit(wire.OpSetACL, wire.AppendInt32(appendACL(wire.AppendString(nil, path), perms), int32(wire.AnyVersion)))
	case n < 16:
		c.limit(pick(w, "/a", "/b"))
	case n < 19:
		c.writeSeveral()
	case n < 22:
		c.submit(wire.OpDelete, pathBody(path))
	default:
		c.set(pick(w, path, "/"), c.token())
	}
}

func appendStep(b []byte, op wire.Op, body []byte) []byte {
	return append(wire.AppendMultiHeader(b, op, -1), body...)
}

func (c *client) writeSeveral() {
	w := c.world
	var body []byte
	for range 1 + w.random.IntN(3) {
		switch path := w.anyPath(); w.random.IntN(4) {
		case 0:
			body = appendStep(body, wire.OpCreate, createBody(path, c.token(), pick(w, wire.ModePersistent, wire.ModeEphemeralSequential)))
		case 1:
			body = appendStep(body, wire.OpSetData, setBody(pick(w, path, "/"), c.token()))
		case 2:
			body = appendStep(body, wire.OpDelete, pathBody(path))
		default:
			body = appendStep(body, wire.OpCheck, pathBody(path))
		}
	}
	c.submit(wire.OpMulti, wire.AppendMultiEnd(body))
}

func (c *client) writeAsClickHouse() {
	w := c.world
	step := func(ops ...wire.Op) (wire.Op, []byte) {
		switch op, path := pick(w, ops...), w.anyPath(); op {
		case wire.OpCreateIfNotExists:
			return op, createBody(path, c.token(), pick(w, wire.ModePersistent, wire.ModePersistent, wire.ModeEphemeral))
		case wire.OpRemoveRecursive:
			return op, wire.AppendInt32(wire.AppendString(nil, path), pick[int32](w, 2, 1000))
		case wire.OpCheckStat:
			return op, append(pathBody(path), bytes.Repeat([]byte{0xff}, wire.StatSize)...)
		default:
			return op, pathBody(path)
		}
	}
	if w.random.IntN(2) == 0 {
		c.submit(step(wire.OpCreateIfNotExists, wire.OpRemoveRecursive, wire.OpTryRemove))
		return
	}
	var body []byte
	for range 1 + w.random.IntN(3) {
		op, fields := step(wire.OpCreateIfNotExists, wire.OpRemoveRecursive, wire.OpTryRemove, wire.OpCheckNotExists, wire.OpCheckStat)
		body = appendStep(body, op, fields)
	}
	c.submit(prepare.OpKeeperMulti, wire.AppendMultiEnd(body))
}

// limit sets a quota, as zkCli does.
func (c *client) limit(path string) {
	at := tree.QuotaPath + path
	body := appendStep(nil, wire.OpCreate, createBody(at, nil, wire.ModePersistent))
	body = appendStep(body, wire.OpCreate, createBody(at+"/zookeeper_limits", []byte("countHardLimit=3"), wire.ModePersistent))
	body = appendStep(body, wire.OpCreate, createBody(at+"/zookeeper_stats", []byte("count=0,bytes=0"), wire.ModePersistent))
	c.submit(wire.OpMulti, wire.AppendMultiEnd(body))
}
