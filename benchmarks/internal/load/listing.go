package load

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/zabra/zabra/wire"
)

// TransientPrefix starts the names of nodes that come and go among a dataset's own.
const TransientPrefix = "churn-"

// listings is what makes a list of children cheap to check, in whatever order it comes.
type listings struct {
	once sync.Once
	// The sums of the names' digests, in a full parent and in the last.
	full, last uint64
	// Each parent's latest right listing that had no transient name.
	known []atomic.Pointer[[]byte]
}

func (d *Dataset) prepareListings() {
	l := &d.listings
	l.known = make([]atomic.Pointer[[]byte], d.parents())
	var name []byte
	for child := range d.siblings(0) {
		name = appendName(name[:0], uint32(child), d.childDigits)
		if l.full += digest(name[1:]); child < d.siblings(d.Nodes-1) {
			l.last = l.full
		}
	}
}

// digest covers all of a name of up to 16 bytes.
func digest(name []byte) uint64 {
	if len(name) >= 8 {
		return scramble(bits.RotateLeft64(binary.LittleEndian.Uint64(name), 4) + binary.LittleEndian.Uint64(name[len(name)-8:]))
	}
	var word uint64
	for _, b := range name {
		word = word<<8 | uint64(b)
	}
	return scramble(word)
}

// CheckListing reads the reply to a getChildren2 of a node's parent. It demands
// each of the dataset's children once, and counts the transient ones beside them.
func (d *Dataset) CheckListing(node int, body *wire.Decoder) (transient int, err error) {
	if transient, err = d.checkNames(node, body); err != nil {
		return 0, err
	}
	if got, want := int(body.Stat().NumChildren), d.siblings(node)+transient; got != want {
		return 0, fmt.Errorf("numChildren is %d, but it lists %d", got, want)
	}
	return transient, nil
}

func (d *Dataset) checkNames(node int, body *wire.Decoder) (transient int, err error) {
	d.listings.once.Do(d.prepareListings)
	known, encoded := &d.listings.known[node/d.PerParent], body.Rest()
	if before := known.Load(); before != nil && bytes.HasPrefix(encoded, *before) {
		body.Bytes(len(*before))
		return 0, nil
	}
	count, _ := body.Count(4)
	var sum uint64
	for left := count; left > 0; {
		run, runSum := sumRun(body.Rest(), d.childDigits, left)
		body.Bytes(run * (4 + d.childDigits))
		if sum, left = sum+runSum, left-run; left == 0 {
			break
		}
		if name := body.Buffer(); !bytes.HasPrefix(name, []byte(TransientPrefix)) {
			return 0, fmt.Errorf("it lists %q among the children", name)
		}
		transient, left = transient+1, left-1
	}
	want, wantSum := d.siblings(node), d.listings.full
	if want < d.PerParent {
		wantSum = d.listings.last
	}
	if count-transient != want {
		return 0, fmt.Errorf("it lists %d children, want %d", count-transient, want)
	} else if sum != wantSum {
		return 0, errors.New("it lists the wrong children")
	}
	if transient == 0 {
		right := bytes.Clone(encoded[:len(encoded)-len(body.Rest())])
		known.Store(&right)
	}
	return transient, nil
}

// sumRun digests the encoded names of one size at the start of b, up to limit of them.
func sumRun(b []byte, size, limit int) (names int, sum uint64) {
	for ; names < limit && len(b) >= 4+size && binary.BigEndian.Uint32(b) == uint32(size); names++ {
		sum += digest(b[4 : 4+size])
		b = b[4+size:]
	}
	return names, sum
}

// AppendListing appends a right reply to getChildren2 of the first parent, for a null server.
func (d *Dataset) AppendListing(b []byte) []byte {
	names := make([]string, d.siblings(0))
	for i := range names {
		names[i] = string(appendName(nil, uint32(i), d.childDigits)[1:])
	}
	return wire.AppendStat(wire.AppendStrings(b, names), &wire.Stat{NumChildren: int32(len(names))})
}
