package store

import "sync"

// pieceSource is a tree.Copier, or one that runs ahead.
type pieceSource interface {
	Next(buf []byte) (piece []byte, more bool)
}

// aheadCopier copies each piece while the one before is compressed, since a start
// waits for an import's snapshot. It is for a tree that does not change.
type aheadCopier struct {
	source  pieceSource
	copying sync.WaitGroup
	piece   []byte
	more    bool
}

func copyAhead(source pieceSource) *aheadCopier {
	c := &aheadCopier{source: source}
	c.begin(nil)
	return c
}

func (c *aheadCopier) begin(buf []byte) {
	c.copying.Go(func() { c.piece, c.more = c.source.Next(buf) })
}

// Next keeps buf for the piece after.
func (c *aheadCopier) Next(buf []byte) (piece []byte, more bool) {
	c.copying.Wait()
	if piece, more = c.piece, c.more; more {
		c.begin(buf)
	}
	return piece, more
}
