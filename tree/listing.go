package tree

import (
	"encoding/binary"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/zabra/zabra/wire"
)

const (
	// Below this many children, following their pointers is as fast as a listing.
	minListedChildren = 8
	// These bound how long a reader holds the shard: to make a listing, and to copy it.
	maxListedChildren = 16_384
	maxListingBytes   = 1 << 20
	// runBytes is where a run is split. A change scans and moves half of one.
	runBytes = 1 << 10

	lengthSize = 4
)

// listing is a parent's child names as a reply has them, in runs that a change
// edits in place. Encoding them anew costs two cache misses for each child.
//
// The first reader makes it, under the shard's read lock. It is dropped again if
// it keeps changing and nobody reads it.
type listing struct {
	runs   []run        // in order; none is empty
	unread atomic.Int32 // changes since the last read
}

// run is Jute strings in byte order.
type run []byte

func (r run) nameAt(offset int) []byte {
	return r[offset+lengthSize:][:binary.BigEndian.Uint32(r[offset:])]
}

// seek returns the offset of the first name that is not below name.
func (r run) seek(name string) (offset int) {
	for offset < len(r) {
		found := r.nameAt(offset)
		if string(found) >= name {
			break
		}
		offset += lengthSize + len(found)
	}
	return offset
}

// middle returns the offset of a name near it, which is 0 only if there is one name.
func (r run) middle() (offset int) {
	for offset < len(r)/2 {
		next := offset + lengthSize + len(r.nameAt(offset))
		if next == len(r) {
			break
		}
		offset = next
	}
	return offset
}

func (n *node) fitsListing() bool {
	return n.numChildren() <= maxListedChildren && n.namesSize() <= maxListingBytes
}

// listing returns nil if the children are too few or too many for one.
func (n *node) listing() *listing {
	if n.numChildren() < minListedChildren || !n.fitsListing() {
		return nil
	}
	l := n.children.listing.Load()
	if l == nil {
		l = newListing(n)
		n.children.listing.Store(l) // Readers who race make equal ones.
	} else if l.unread.Load() != 0 {
		l.unread.Store(0)
	}
	return l
}

func newListing(parent *node) *listing {
	l, offset := new(listing), nameOffset(parent.path())
	open := make([]byte, 0, runBytes)
	parent.children.Ascend(func(child *node) bool {
		name := child.path()[offset:]
		if len(open) > 0 && len(open)+lengthSize+len(name) > runBytes {
			l.runs, open = append(l.runs, slices.Clone(open)), open[:0]
		}
		open = wire.AppendString(open, name)
		return true
	})
	l.runs = append(l.runs, slices.Clone(open))
	return l
}

func (l *listing) appendTo(b []byte) []byte {
	for _, r := range l.runs {
		b = append(b, r...)
	}
	return b
}

// find returns the run that holds a name, or should.
func (l *listing) find(name string) int {
	return sort.Search(len(l.runs)-1, func(i int) bool { return string(l.runs[i+1].nameAt(0)) > name })
}

func (l *listing) insert(name string) {
	i, size := l.find(name), lengthSize+len(name)
	r := l.runs[i]
	at := r.seek(name)
	r = slices.Grow(r, size)[:len(r)+size]
	copy(r[at+size:], r[at:])
	wire.AppendString(r[:at], name)
	l.runs[i] = r
	if len(r) <= 2*runBytes {
		return
	}
	if middle := r.middle(); middle > 0 {
		l.runs = slices.Replace(l.runs, i, i+1, slices.Clone(r[:middle]), slices.Clone(r[middle:]))
	}
}

func (l *listing) remove(name string) {
	i, size := l.find(name), lengthSize+len(name)
	r := l.runs[i]
	at := r.seek(name)
	r = append(r[:at], r[at+size:]...)
	switch {
	case len(r) == 0:
		l.runs = slices.Delete(l.runs, i, i+1)
	case len(r) < cap(r)/4:
		l.runs[i] = slices.Clone(r)
	default:
		l.runs[i] = r
	}
}

// listingToChange counts a change, and returns the listing if that is still worth keeping.
func (n *node) listingToChange() *listing {
	const spareChanges = 64
	l := n.children.listing.Load()
	if l != nil && (int(l.unread.Add(1)) > spareChanges+n.numChildren()/4 || !n.fitsListing()) {
		n.children.listing.Store(nil)
		return nil
	}
	return l
}
