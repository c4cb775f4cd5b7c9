// Package recycle keeps a few byte slices for reuse, so that steady writing allocates nothing.
package recycle

const (
	maxBuffers = 16
	maxBytes   = 2 << 20
)

// Buffers is a stack of empty slices. It is not safe for concurrent use.
type Buffers [][]byte

// Get returns an empty slice, which is nil if none is spare.
func (p *Buffers) Get() (b []byte) {
	if n := len(*p); n > 0 {
		b, *p = (*p)[n-1], (*p)[:n-1]
	}
	return b
}

// Put takes a slice that nobody uses any more.
func (p *Buffers) Put(b []byte) {
	if len(*p) < maxBuffers && cap(b) <= maxBytes {
		*p = append(*p, b[:0])
	}
}
