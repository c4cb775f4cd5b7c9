package apache

import (
	"bytes"
	"fmt"
	"io"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// This file has the forms in which a running leader sends its data.

// DecodeTxn decodes the body of a proposal, and borrows nothing from it.
func DecodeTxn(body []byte) (*Txn, error) {
	txn := new(Txn)
	return txn, txn.decode(body)
}

// Digest returns ZooKeeper's checksum of the tree after the transaction, if it sent one.
func (t *Txn) Digest() (sum uint64, sent bool) { return t.digest, t.hasDigest }

// ParentCreated is the count of children ever created that a create gives its parent.
func (c *Change) ParentCreated() int32 { return c.parentCreated }

// Follows reports whether a history can hold next right after last.
func Follows(next, last wire.Zxid) bool { return follows(next, last) }

// Copy is the fuzzy tree that follows a SNAP packet.
type Copy struct {
	state   *state
	options Options
}

const copySignature = "BenWasHere"

// ReadCopy reads one from a leader's stream, and returns the bytes that it has read beyond.
func ReadCopy(r io.Reader, o Options) (c *Copy, beyond []byte, _ error) {
	in, s := newStream(r), newState(survey{unforeseen: true}, o.Tree)
	s.readBody(in, "the leader's tree", o)
	if in.text() != copySignature {
		in.fail("the signature is missing")
	}
	if in.err != nil {
		return nil, nil, fmt.Errorf("the leader's tree at offset %d: %w", in.offset, describeCut(in.err))
	}
	return &Copy{s, o}, bytes.Clone(in.window[in.taken:]), nil
}

// Finish makes the copy exact, by replaying all that was committed while it was sent. It uses the copy up.
func (c *Copy) Finish(began wire.Zxid, committed []*Txn) (*tree.Tree, error) {
	last := began
	for _, txn := range committed {
		c.state.replay(txn)
		last = txn.Zxid
	}
	if c.state.end > last {
		return nil, fmt.Errorf("the leader's tree shows transactions up to %v, but it sent them only up to %v", c.state.end, last)
	}
	return c.state.finish(last, c.options)
}

// Checksum is ZooKeeper's digest of a tree, kept up to date node by node.
type Checksum struct{ digest }

// ChecksumOf walks a tree, which must not change meanwhile.
func ChecksumOf(t *tree.Tree) *Checksum {
	c := new(Checksum)
	for n := range t.Walk() {
		c.add(&n)
	}
	return c
}

// Of returns the share that some nodes have in the digest now. A missing node has none.
func (c *Checksum) Of(t *tree.Tree, paths []string) uint64 {
	before := c.sum
	for _, path := range paths {
		if view := t.Peek(path); view.Exists() {
			n := view.Node()
			c.add(&n)
		}
	}
	share := c.sum - before
	c.sum = before
	return share
}

// Replace takes one share out, and puts another in.
func (c *Checksum) Replace(before, after uint64) { c.sum += after - before }

// Agrees compares with ZooKeeper's digest, and goes on from that, so that each
// divergence shows once. A path outside ASCII excuses any, since ZooKeeper
// hashes it in its JVM's character set.
func (c *Checksum) Agrees(theirs uint64) bool {
	agrees := c.sum == theirs || c.incomparable
	c.sum, c.incomparable = theirs, false
	return agrees
}
