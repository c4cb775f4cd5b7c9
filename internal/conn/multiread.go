package conn

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// multiReadFrames bounds a multiRead's reply, in multiples of jute.maxbuffer.
// One small request could otherwise name a large node 50,000 times.
const multiReadFrames = 32

// smallMultiRead is the largest request that may wait in the pending queue: about 50 paths.
const smallMultiRead = 2 << 10

// smallKeeperMultiRead is that for ClickHouse, which reads hundreds of paths at once
// on the one connection that all its writes use too.
const smallKeeperMultiRead = 32 << 10

// largeMultiRead is the request from which the tree stands still for about a millisecond.
const largeMultiRead = 64 << 10

// copiedNames is the size of reply from which a multiRead copies no more lists of children.
const copiedNames = 256 << 10

// multiHeaderSize comes before each result, and after the last.
const multiHeaderSize = 9

// replyForm is how a reply frames the results of its reads.
type replyForm uint8

const (
	zooKeeperMulti replyForm = iota // a failed part is an error record, and no part sets a watch
	keeperMulti                     // a failed part is a header alone
	loneRead                        // one part, without a header
)

// asksForLittle reports whether the applier may run a multiRead or a filtered list between two writes.
func (c *Conn) asksForLittle(r *request) bool {
	if r.op != wire.OpMultiRead {
		d := wire.NewDecoder(r.body)
		q := decodeRead(r.op, &d)
		return !q.examinesChildren()
	}
	little := len(r.body) <= smallMultiRead || c.keeperForm && len(r.body) <= smallKeeperMultiRead
	eachRead(r.body, func(q readQuery, _ int) bool {
		little = little && !q.examinesChildren()
		return little
	})
	return little
}

func (c *Conn) multiRead(r request) bool {
	// Large ones run one at a time. Or each transaction would wait for one of
	// every connection, and all would hold their parts outside the budget.
	if len(r.body) >= largeMultiRead {
		c.hub.largeRead.Lock()
		defer c.hub.largeRead.Unlock()
		defer c.tree.GiveWay()
	}
	reply := multiReply{xid: r.xid}
	if c.keeperForm {
		reply.form = keeperMulti
	}
	fitsZooKeeper := true
	whole := eachRead(r.body, func(q readQuery, _ int) (allowed bool) {
		q.path = strings.Clone(q.path)
		reply.parts = append(reply.parts, readPart{readQuery: q})
		row := opcode.Of(q.op)
		if row.Is(opcode.InMultiRead) {
			return true
		}
		if fitsZooKeeper = false; row.Flag != 0 {
			reply.form = keeperMulti
		}
		return c.hub.hasKeeper(row.Flag)
	})
	if whole && (fitsZooKeeper || reply.form == keeperMulti) {
		c.readTogether(reply)
	} else {
		c.reply(r.xid, wire.ErrMarshalling)
	}
	return true
}

// list answers one of Keeper's listings that came alone.
func (c *Conn) list(r request) bool {
	d := wire.NewDecoder(r.body)
	switch q := decodeRead(r.op, &d); {
	case d.Err() != nil:
		c.reply(r.xid, wire.ErrMarshalling)
	case r.op == wire.OpFilteredList && q.filter == allChildren:
		c.getChildren(r)
	default:
		c.readAlone(r.xid, q)
	}
	return true
}

func (c *Conn) readAlone(xid wire.Xid, q readQuery) {
	q.path = strings.Clone(q.path)
	c.readTogether(multiReply{xid: xid, form: loneRead, parts: []readPart{{readQuery: q}}})
}

// readTogether answers from one moment. It sets its watches and queues its reply
// before any of its nodes can change; a long reply is encoded later.
func (c *Conn) readTogether(reply multiReply) {
	if slices.ContainsFunc(reply.parts, func(p readPart) bool { return p.examinesChildren() }) {
		c.examineTogether(reply)
		return
	}
	paths := make([]string, len(reply.parts))
	for i := range paths {
		paths[i] = reply.parts[i].path
	}
	c.tree.ViewAll(paths, func(nodes []tree.View) {
		c.captureAll(&reply, nodes)
		c.queueReads(reply)
	})
}

func (c *Conn) captureAll(reply *multiReply, nodes []tree.View) {
	reply.zxid, reply.size = c.tree.Applied(), wire.ReplyHeaderSize+reply.form.framing(wire.OK)
	for i := range reply.parts {
		part := &reply.parts[i]
		part.size = c.capture(part, nodes[i], reply.size < copiedNames && !c.out.full())
		reply.size += part.size + reply.form.framing(part.code)
	}
}

// queueReads runs while the nodes still stand as they were captured.
func (c *Conn) queueReads(reply multiReply) {
	if reply.size > multiReadFrames*c.hub.options.Limits.Frame.Value {
		c.reply(reply.xid, c.refuseAsTooLarge(&reply))
		return
	}
	if code := cmp.Or(c.setWatchesOf(&reply), reply.code()); code != wire.OK {
		c.reply(reply.xid, code)
		return
	}
	if reply.size > wire.DefaultMaxFrame && reply.form == zooKeeperMulti {
		c.logLargeReply(reply.largestPath(), reply.size)
	}
	if c.out.takesAtOnce(reply.size) {
		b, _ := reply.appendUpTo(c.out.begin(), math.MaxInt)
		c.out.end(b)
		return
	}
	c.out.addPromise(wire.FramePrefixSize+reply.size, reply.owned(), new(reply).nextPiece)
}

func (c *Conn) refuseAsTooLarge(reply *multiReply) wire.Code {
	c.logLimit(c.hub.options.Limits.Frame, "refusing a multiRead or listing that is too large", "path", loggable(reply.largestPath()))
	return wire.ErrBadArguments
}

// setWatchesOf stops at the first that is refused.
func (c *Conn) setWatchesOf(reply *multiReply) wire.Code {
	for i := 0; reply.form != zooKeeperMulti && i < len(reply.parts); i++ {
		if code := c.setWatch(&reply.parts[i]); code != wire.OK {
			return code
		}
	}
	return wire.OK
}

// framing is the bytes that the form adds to a result. It ends with those of a good one.
func (f replyForm) framing(code wire.Code) int {
	const codeSize = 4
	switch {
	case f == loneRead:
		return 0
	case f == zooKeeperMulti && code != wire.OK:
		return multiHeaderSize + codeSize
	}
	return multiHeaderSize
}

// multiReply is the reply to reads of one moment. A long one is encoded a piece at a time, as its client takes it.
type multiReply struct {
	xid   wire.Xid
	form  replyForm
	zxid  wire.Zxid
	size  int        // of the frame's body
	parts []readPart // those still to come
	piece []byte     // the last one, whose room the next takes
}

// code is that of the whole reply.
func (m *multiReply) code() wire.Code {
	if m.form == loneRead {
		return m.parts[0].code
	}
	return wire.OK
}

func (m *multiReply) largestPath() (path string) {
	largest := -1
	for i := range m.parts {
		if p := &m.parts[i]; p.size > largest {
			path, largest = p.path, p.size
		}
	}
	return path
}

// owned is the memory that only this reply keeps alive.
func (m *multiReply) owned() (bytes int) {
	const valueSize = 24
	for i := range m.parts {
		p := &m.parts[i]
		bytes += readPartSize + len(p.path) + cap(p.encoded) + valueSize*cap(p.values)
	}
	return bytes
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
		p := &m.parts[0]
		if !p.begun {
			b, p.begun = m.appendHeader(b, p), true
		}
		if p.code == wire.OK {
			if b, more = p.appendUpTo(b, limit); more {
				return b, true
			}
		}
	}
	if m.form == loneRead {
		return b, false
	}
	return wire.AppendMultiEnd(b), false
}

func (m *multiReply) appendHeader(b []byte, p *readPart) []byte {
	switch {
	case m.form == loneRead:
		return b
	case m.form == zooKeeperMulti && p.code != wire.OK:
		return wire.AppendMultiError(b, p.code)
	case p.op == wire.OpFilteredList:
		return wire.AppendMultiHeader(b, wire.OpGetChildren2, p.code)
	}
	return wire.AppendMultiHeader(b, p.op, p.code)
}
