package conn

import (
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// prefetchReads readies the cache for the run of reads that begins input, and returns its length.
func (c *Conn) prefetchReads(input []byte) (covered int) {
	paths := make([]string, 0, tree.PrefetchWidth)
	d := wire.NewDecoder(input)
	for range tree.PrefetchWidth {
		frame := d.Buffer()
		if len(frame) < wire.RequestHeaderSize {
			break
		}
		if op := header(input[covered:]).op; op != wire.OpGetData && op != wire.OpExists {
			break
		}
		// One hot node is in the cache already, and its lock is busy enough.
		if path, _ := onlyPath(frame[wire.RequestHeaderSize:]); len(paths) == 0 || path != paths[len(paths)-1] {
			paths = append(paths, path)
		}
		covered += wire.FramePrefixSize + len(frame)
	}
	c.tree.Prefetch(paths)
	return covered
}

// prefetchDeferred needs the replica's lock, which keeps the tree still.
func (c *Conn) prefetchDeferred() {
	paths := make([]string, 0, tree.PrefetchWidth)
	for i := 0; i < min(c.pending.len(), tree.PrefetchWidth) && c.pending.at(i).kind == pendingRead; i++ {
		path, _ := onlyPath(c.pending.at(i).body)
		paths = append(paths, path)
	}
	c.tree.PrefetchForPeek(paths)
}
