package conn

import (
	"strings"

	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// These listings look at each child, so they run while the whole tree stands still.

// frameBytesPerNode gives the nodes that one request may examine, from jute.maxbuffer.
const frameBytesPerNode = 4

// quicklyExamined is the nodes that hold up writes too briefly for a pause to be owed them.
const quicklyExamined = 2048

// readBudget is what a request may still examine, and return.
type readBudget struct{ nodes, bytes int }

func (b *readBudget) spent() bool { return b.nodes < 0 || b.bytes < 0 }

func (c *Conn) captureChildren(part *readPart, parent tree.View, budget *readBudget) (size int) {
	if budget.nodes -= parent.NumChildren(); budget.spent() {
		return 0
	}
	names, count := make([]byte, lengthSize), int32(0)
	var stats []byte
	parent.PeekChildren(func(path string, child tree.View) bool {
		if !c.may(wire.PermRead, child.ACL()) {
			part.code = wire.ErrNoAuth
			return false
		}
		stat := child.Stat()
		if part.filter != allChildren && (stat.EphemeralOwner != 0) != (part.filter == ephemeralChildren) {
			return true
		}
		names, count = wire.AppendString(names, path[strings.LastIndexByte(path, '/')+1:]), count+1
		if part.withStats {
			stats = wire.AppendStat(stats, &stat)
		}
		if part.withData {
			part.values, size = append(part.values, child.Data()), size+lengthSize+len(child.Data())
		}
		return size+len(names)+len(stats) <= budget.bytes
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
func (c *Conn) captureDescendants(part *readPart, top tree.View, budget *readBudget) (size int) {
	paths, count := make([]byte, lengthSize), uint32(0)
	wantsMore := func() bool { return count < part.limit && !budget.spent() && len(paths) <= budget.bytes }
	for parents := []tree.View{top}; len(parents) > 0 && wantsMore(); parents = parents[1:] {
		parents[0].PeekChildren(func(path string, child tree.View) bool {
			if budget.nodes--; c.may(wire.PermRead, child.ACL()) {
				if paths, count = wire.AppendString(paths, path), count+1; child.NumChildren() > 0 {
					parents = append(parents, child)
				}
			}
			return wantsMore()
		})
	}
	wire.AppendInt32(paths[:0], int32(count))
	part.encoded = paths
	return len(paths)
}
