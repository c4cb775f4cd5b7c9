package conn

import (
	"strings"

	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/internal/watch"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// childFilter chooses the children that one of Keeper's listings returns.
type childFilter uint8

const (
	allChildren childFilter = iota
	lastingChildren
	ephemeralChildren
)

// readQuery is what one read asks for. Its path is borrowed.
type readQuery struct {
	op                  wire.Op
	limit               uint32
	path                string
	filter              childFilter
	watched             bool
	withStats, withData bool
}

func decodeRead(op wire.Op, d *wire.Decoder) readQuery {
	row := opcode.Of(op)
	path, null := d.BorrowText()
	q := readQuery{op: op, path: path}
	if row.Has(opcode.Limit) {
		q.limit = uint32(d.Int32())
	}
	q.watched = row.Has(opcode.Watch) && d.Bool()
	if row.Has(opcode.Filter) {
		if b := d.Bytes(1); len(b) == 1 {
			q.filter = childFilter(b[0])
		}
	}
	if row.Has(opcode.Details) {
		q.withStats, q.withData = d.Bool(), d.Bool()
	}
	if null || q.filter > ephemeralChildren || !row.Is(opcode.InMultiRead|opcode.InKeeperMultiRead) {
		d.Fail()
	}
	return q
}

// eachRead shows visit the parts of a multiRead, with their sizes, and reports whether it got to a good end.
func eachRead(body []byte, visit func(q readQuery, bytes int) (more bool)) (whole bool) {
	d := wire.NewDecoder(body)
	for {
		before, header := len(d.Rest()), d.MultiHeader()
		if header.Done {
			return d.Err() == nil
		}
		if q := decodeRead(header.Op, &d); d.Err() != nil || !visit(q, before-len(d.Rest())) {
			return false
		}
	}
}

// examinesChildren reports whether the answer needs more of them than their names.
func (q *readQuery) examinesChildren() bool {
	return q.filter != allChildren || q.withStats || q.withData || q.op == wire.OpListRecursive
}

// readPartSize is about what a readPart holds until its reply is encoded, even one that found nothing.
const readPartSize = 256

// readPart is one read, and what it found.
type readPart struct {
	readQuery
	code      wire.Code
	begun     bool // its encoding
	size      int  // of its result
	namesSize int  // of a listing that examines children, which is what limits have foreseen of it
	data      []byte
	stat      wire.Stat
	children  nameCursor
	encoded   []byte   // the result of a listing, in place of children, if that was quick or could not wait
	values    [][]byte // the children's data, which follows encoded
}

const lengthSize = 4

// capture does little but take references, and returns the size of the result.
// It leaves a listing that examines children unfinished.
func (c *Conn) capture(part *readPart, node tree.View, mayCopy bool) (size int) {
	if !c.discover(part, &node) {
		if part.code = c.access(&node, wire.PermRead); part.op == wire.OpExists && strings.IndexByte(part.path, 0) >= 0 {
			part.code = wire.ErrBadArguments
		}
		if part.code != wire.OK {
			return 0
		}
		part.data, part.stat = node.Data(), node.Stat()
	}
	switch {
	case part.op == wire.OpGetData:
		return lengthSize + len(part.data) + wire.StatSize
	case part.op == wire.OpExists:
		return wire.StatSize
	case part.examinesChildren():
		part.namesSize, _ = node.ChildrenSize()
		return 0
	}
	size, quick := node.ChildrenSize()
	if quick && mayCopy {
		part.encoded = part.appendAfterNames(node.AppendChildren(nil))
		return len(part.encoded)
	}
	part.children.children = node.Children()
	return size + len(part.appendAfterNames(nil))
}

// appendAfterNames ends a listing that tells nothing else of the children.
func (p *readPart) appendAfterNames(b []byte) []byte {
	row := opcode.Of(p.op)
	if row.Is(opcode.ReturnsStat) {
		b = wire.AppendStat(b, &p.stat)
	}
	if row.Has(opcode.Details) {
		b = wire.AppendInt32(wire.AppendInt32(b, int32(0)), int32(0))
	}
	return b
}

// setWatch sets what the read would if it came alone.
func (c *Conn) setWatch(p *readPart) wire.Code {
	switch {
	case !p.watched, p.code != wire.OK && (p.op != wire.OpExists || p.code != wire.ErrNoNode):
		return wire.OK
	case opcode.Of(p.op).Is(opcode.Lists):
		return c.watch(p.path, watch.Child)
	}
	return c.watch(p.path, watch.Data)
}

// appendUpTo appends a good result, and stops when b has reached limit.
func (p *readPart) appendUpTo(b []byte, limit int) (extended []byte, more bool) {
	switch {
	case p.op == wire.OpGetData:
		return wire.AppendStat(wire.AppendBuffer(b, p.data), &p.stat), false
	case p.op == wire.OpExists:
		return wire.AppendStat(b, &p.stat), false
	case p.encoded == nil:
		if b, more = p.children.appendUpTo(b, limit); more {
			return b, true
		}
		return p.appendAfterNames(b), false
	}
	n := min(len(p.encoded), max(0, limit-len(b)))
	b, p.encoded = append(b, p.encoded[:n]...), p.encoded[n:]
	for ; len(p.values) > 0 && len(b) < limit; p.values = p.values[1:] {
		b = wire.AppendBuffer(b, p.values[0])
	}
	return b, len(p.encoded)+len(p.values) > 0
}
