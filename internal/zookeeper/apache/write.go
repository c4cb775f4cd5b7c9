package apache

import (
	"bufio"
	"hash/adler32"
	"io"
	"strconv"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// SnapshotName is the name under which ZooKeeper takes a snapshot for the state at zxid.
func SnapshotName(zxid wire.Zxid) string { return snapshotPrefix + strconv.FormatInt(int64(zxid), 16) }

// WriteSnapshot writes t, which must not change meanwhile, in the form that
// every version from 3.4 loads, whatever its settings. Progress may be nil.
func WriteSnapshot(w io.Writer, t *tree.Tree, progress func(stage string, count int)) error {
	return writeSnapshot(w, t, progress)
}

// WriteRestorable adds the trailers that ZooKeeper 3.9 writes by default. Its restore
// has no file name to go by, and without them would take the zxid for 0.
func WriteRestorable(w io.Writer, t *tree.Tree) error {
	const none = int64(0)
	noDigest := wire.AppendInt64(wire.AppendInt32(wire.AppendInt64(nil, none), int32(digestVersion)), none)
	return writeSnapshot(w, t, nil, noDigest, wire.AppendInt64(nil, t.Applied()))
}

func writeSnapshot(w io.Writer, t *tree.Tree, progress func(stage string, count int), trailers ...[]byte) error {
	sum, o := adler32.New(), Options{Progress: progress}
	// A bufio.Writer keeps its first error for Flush.
	out := bufio.NewWriterSize(io.MultiWriter(w, sum), 64<<10)

	sessions := t.Sessions()
	b := wire.AppendInt32(wire.AppendInt64([]byte(snapshotMagic), int64(-1)), int32(len(sessions)))
	for _, s := range sessions {
		b = wire.AppendInt32(wire.AppendInt64(b, s.ID), int32(s.Timeout.Milliseconds()))
	}
	acls := newACLTable(t)
	_, _ = out.Write(append(wire.AppendInt32(b, acls.count), acls.encoded...))

	written := 0
	for n := range t.Walk() {
		b = appendNode(b[:0], &n, acls.id(n.ACL))
		if _, err := out.Write(b); err != nil {
			return err
		}
		written++
		o.report("writing nodes", written)
	}
	for _, sealed := range append([][]byte{wire.AppendString(nil, endMark)}, trailers...) {
		_, _ = out.Write(sealed)
		_ = out.Flush() // The sum must cover all that came before.
		_, _ = out.Write(wire.AppendString(wire.AppendInt64(b[:0], int64(sum.Sum32())), endMark))
	}
	return out.Flush()
}

func appendNode(b []byte, n *tree.Node, acl aclID) []byte {
	b = wire.AppendInt64(wire.AppendBuffer(wire.AppendString(b, storedPath(n.Path)), n.Data), acl)
	b = wire.AppendInt64(wire.AppendInt64(wire.AppendInt64(wire.AppendInt64(b, n.Czxid), n.Mzxid), n.Ctime), n.Mtime)
	b = wire.AppendInt32(wire.AppendInt32(wire.AppendInt32(b, n.Version), n.Created), n.Aversion)
	return wire.AppendInt64(wire.AppendInt64(b, storedOwner(n)), n.Pzxid)
}

// aclTable numbers a tree's distinct ACLs.
type aclTable struct {
	ids     map[string]aclID // by encoding
	encoded []byte
	count   int32
	scratch []byte
}

func newACLTable(t *tree.Tree) *aclTable {
	table := &aclTable{ids: make(map[string]aclID)}
	for n := range t.Walk() {
		table.id(n.ACL)
	}
	return table
}

func (t *aclTable) id(acl []wire.ACL) aclID {
	t.scratch = wire.AppendACLs(t.scratch[:0], acl)
	id, known := t.ids[string(t.scratch)]
	if !known {
		t.count++
		id = aclID(t.count)
		t.ids[string(t.scratch)] = id
		t.encoded = append(wire.AppendInt64(t.encoded, id), t.scratch...)
	}
	return id
}
