package apache

import (
	"hash/crc32"
	"strings"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// digest is ZooKeeper's checksum of a tree. It depends on the JVM's character
// set unless every path is ASCII, and is then incomparable.
type digest struct {
	sum          uint64
	incomparable bool
	scratch      []byte
}

func (d *digest) add(n *tree.Node) {
	if strings.HasPrefix(n.Path, tree.SystemPath+"/") {
		return
	}
	d.incomparable = d.incomparable || strings.ContainsFunc(n.Path, func(r rune) bool { return r > 0x7f })
	b := append(append(d.scratch[:0], storedPath(n.Path)...), n.Data...)
	b = wire.AppendInt64(wire.AppendInt64(wire.AppendInt64(b, n.Czxid), n.Mzxid), n.Pzxid)
	b = wire.AppendInt64(wire.AppendInt64(b, n.Ctime), n.Mtime)
	b = wire.AppendInt32(wire.AppendInt32(wire.AppendInt32(b, n.Version), n.Created), n.Aversion)
	d.scratch = wire.AppendInt64(b, storedOwner(n))
	d.sum += uint64(crc32.ChecksumIEEE(d.scratch))
}
