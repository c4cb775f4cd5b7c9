package conn

import (
	"slices"
	"strings"

	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// These listings look at each child. A short one runs while the whole tree stands still.
// A long one takes its place among the replies, and reads that moment while writes go on.

// frameBytesPerNode gives the nodes that one request may examine, from jute.maxbuffer.
const frameBytesPerNode = 4

// Writes wait for no more than these at a time.
const quickNodes, quickBytes = 2048, 1 << 20

// child is what a listing needs of one. All but its view outlives the lock.
type child struct {
	path string
	data []byte
	acl  []wire.ACL
	stat wire.Stat
	view tree.View
}

func childAt(path string, v tree.View) child { return child{path, v.Data(), v.ACL(), v.Stat(), v} }

// childWalk shows visit the children in byte order, until it returns false.
type childWalk func(parent tree.View, visit func(child) (more bool))

func walkFrozen(parent tree.View, visit func(child) bool) {
	parent.PeekChildren(func(path string, v tree.View) bool { return visit(childAt(path, v)) })
}

// walkInBatches holds the apply lock only to take references.
func (c *Conn) walkInBatches(moment *tree.Moment) childWalk {
	batch, sincePause := make([]child, 0, quickNodes), 0
	return func(parent tree.View, visit func(child) bool) {
		for from := ""; ; from = batch[len(batch)-1].path + "\x00" {
			batch = batch[:0]
			moment.PeekChildren(parent, from, func(path string, v tree.View) bool {
				batch = append(batch, childAt(path, v))
				return len(batch) < quickNodes
			})
			if sincePause += len(batch); sincePause >= quickNodes {
				sincePause = 0
				c.tree.GiveWay()
			}
			if slices.ContainsFunc(batch, func(each child) bool { return !visit(each) }) || len(batch) < quickNodes {
				return
			}
		}
	}
}

// examination is how a request finds children, and what it may still examine and return.
type examination struct {
	walk         childWalk
	nodes, bytes int
}

func (e *examination) spent() bool { return e.nodes < 0 || e.bytes < 0 }

// examineTogether is readTogether for a request with such a listing.
func (c *Conn) examineTogether(reply multiReply) {
	if !c.examineAtOnce(reply) {
		c.examineAtLength(reply)
	}
}

// examineAtOnce does nothing if there is too much.
func (c *Conn) examineAtOnce(reply multiReply) (done bool) {
	c.hub.shortListing.Lock() // Or each transaction would wait for one of every connection.
	defer c.hub.shortListing.Unlock()
	reply.parts = slices.Clone(reply.parts)
	var unforeseen []part
	c.tree.Freeze(func() {
		nodes := c.captureFrozen(&reply)
		e := c.newExamination(&reply, walkFrozen)
		e.nodes, e.bytes = min(e.nodes, quickNodes), min(e.bytes, quickBytes)
		if unforeseen, done = c.examine(&reply, nodes, e); done {
			c.queueReads(reply)
		}
	})
	if done {
		c.chargeLate(unforeseen)
	}
	return done
}

// examineAtLength runs for one connection at a time, since what it gathers is not yet in the
// budget for output. Its watches belong to the moment, so they stay even if a listing fails.
func (c *Conn) examineAtLength(reply multiReply) {
	c.hub.longListing.Lock()
	defer c.hub.longListing.Unlock()
	if c.gone.Load() {
		return
	}
	var nodes []tree.View
	var code wire.Code
	moment := c.tree.FreezeMoment(func() {
		nodes = c.captureFrozen(&reply)
		code = c.setWatchesOf(&reply)
		c.out.reserve()
	})
	defer moment.End()
	if code == wire.OK {
		unforeseen, whole := c.examine(&reply, nodes, c.newExamination(&reply, c.walkInBatches(moment)))
		if code = reply.code(); whole {
			c.chargeLate(unforeseen)
		} else {
			code = c.refuseAsTooLarge(&reply)
		}
	}
	if code != wire.OK {
		refusal := wire.EndFrame(wire.BeginReply(nil, reply.xid, reply.zxid, code))
		c.out.fillReserved(len(refusal), 0, func() ([]byte, bool) { return refusal, false })
		return
	}
	c.out.fillReserved(wire.FramePrefixSize+reply.size, reply.owned(), new(reply).nextPiece)
}

func (c *Conn) captureFrozen(reply *multiReply) []tree.View {
	nodes := make([]tree.View, len(reply.parts))
	for i := range nodes {
		nodes[i] = c.tree.View(reply.parts[i].path)
		nodes[i].Release()
	}
	c.captureAll(reply, nodes)
	return nodes
}

func (c *Conn) newExamination(reply *multiReply, walk childWalk) *examination {
	frame := c.hub.options.Limits.Frame.Value
	return &examination{walk: walk, nodes: frame / frameBytesPerNode, bytes: multiReadFrames*frame - reply.size}
}

// examine completes the listings, and returns the bytes by which each outgrew its names.
func (c *Conn) examine(reply *multiReply, nodes []tree.View, e *examination) (unforeseen []part, whole bool) {
	for i := 0; i < len(nodes) && !e.spent(); i++ {
		p := &reply.parts[i]
		switch {
		case p.code != wire.OK || !p.examinesChildren():
			continue
		case p.op == wire.OpListRecursive:
			p.size = c.captureDescendants(p, nodes[i], e)
		default:
			p.size = c.captureChildren(p, nodes[i], e)
		}
		reply.size, e.bytes = reply.size+p.size, e.bytes-p.size
		if e.spent() {
			p.size = max(p.size, reply.size) // So the log names this one.
		} else if p.size > p.namesSize {
			unforeseen = append(unforeseen, part{p.op, p.path, p.size - p.namesSize})
		}
	}
	return unforeseen, !e.spent()
}

func (c *Conn) captureChildren(part *readPart, parent tree.View, e *examination) (size int) {
	if e.nodes -= int(part.stat.NumChildren); e.spent() {
		return 0
	}
	names, count := make([]byte, lengthSize), int32(0)
	var stats []byte
	e.walk(parent, func(each child) bool {
		if !c.may(wire.PermRead, each.acl) {
			part.code = wire.ErrNoAuth
			return false
		}
		if part.filter != allChildren && (each.stat.EphemeralOwner != 0) != (part.filter == ephemeralChildren) {
			return true
		}
		names, count = wire.AppendString(names, each.path[strings.LastIndexByte(each.path, '/')+1:]), count+1
		if part.withStats {
			stats = wire.AppendStat(stats, &each.stat)
		}
		if part.withData {
			part.values, size = append(part.values, each.data), size+lengthSize+len(each.data)
		}
		return size+len(names)+len(stats) <= e.bytes
	})
	if part.code != wire.OK {
		part.values = nil
		return 0
	}
	wire.AppendInt32(names[:0], count)
	b := wire.AppendStat(names, &part.stat)
	if opcode.Of(part.op).Has(opcode.Details) {
		b = append(wire.AppendInt32(b, int32(len(stats)/wire.StatSize)), stats...)
		b = wire.AppendInt32(b, int32(len(part.values)))
	}
	part.encoded = b
	return size + len(b)
}

// captureDescendants goes breadth first, and leaves out what the client may not read, with all below it.
func (c *Conn) captureDescendants(part *readPart, top tree.View, e *examination) (size int) {
	paths, count := make([]byte, lengthSize), uint32(0)
	wantsMore := func() bool { return count < part.limit && !e.spent() && len(paths) <= e.bytes }
	for parents := []tree.View{top}; len(parents) > 0 && wantsMore(); parents = parents[1:] {
		e.walk(parents[0], func(each child) bool {
			if e.nodes--; c.may(wire.PermRead, each.acl) {
				if paths, count = wire.AppendString(paths, each.path), count+1; each.stat.NumChildren > 0 {
					parents = append(parents, each.view)
				}
			}
			return wantsMore()
		})
	}
	wire.AppendInt32(paths[:0], int32(count))
	part.encoded = paths
	return len(paths)
}
