package apache

import (
	"errors"

	"github.com/cespare/xxhash/v2"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// survey is what replay will do to a snapshot, learned before that is read. Most
// nodes are left alone, and can then go straight into the tree, in half the time
// and memory. The zero value is that of an empty log.
type survey struct {
	// changed has the nodes whose fields may change, and their parents. replaced has those whose subtrees may go.
	changed, replaced pathFilter
	last              wire.Zxid
	// mayHaveGap says that the log crosses an epoch, whose end zxids cannot show to be missing.
	mayHaveGap bool
	// unforeseen says that the transactions are yet to come, and may change any node.
	unforeseen bool
	// lastDigest is 0 if the last transaction has none.
	lastDigest uint64
	// err is why the survey ended early. It matters only if the snapshot is used.
	err error
}

func (d *Directory) survey(after, until wire.Zxid) survey {
	v := survey{changed: newPathFilter(), replaced: newPathFilter(), last: after}
	err := d.transactions(after, func(txn *Txn) error {
		if txn.Zxid > until {
			return errEnough
		}
		v.note(txn)
		return nil
	})
	if !errors.Is(err, errEnough) {
		v.err = err
	}
	return v
}

func (v *survey) note(txn *Txn) {
	newEpoch, sameTree := txn.Zxid != v.last+1, txn.hasDigest && txn.digest == v.lastDigest
	v.mayHaveGap = v.mayHaveGap || newEpoch && !sameTree
	v.last, v.lastDigest = txn.Zxid, txn.digest
	for i := range txn.Changes {
		c := &txn.Changes[i]
		parent := tree.Parent(c.Path)
		v.changed.add(c.Path)
		v.changed.add(parent)
		if c.Op == wire.OpCreate || c.Op == wire.OpDelete {
			v.changed.add(tree.Parent(parent))
			v.replaced.add(c.Path)
		}
	}
}

// pathFilter is a Bloom filter, since a log can name any number of paths.
type pathFilter []uint64

func newPathFilter() pathFilter { return make(pathFilter, pathFilterWords) }

const pathFilterWords = 1 << 16

// filterBits keeps a path's bits in one word, for one cache miss at most.
func filterBits(path string) (word, bits uint64) {
	h := xxhash.Sum64String(path)
	return h >> 32 % pathFilterWords, 1<<(h%64) | 1<<(h>>6%64) | 1<<(h>>12%64) | 1<<(h>>18%64)
}

func (f pathFilter) add(path string) {
	word, bits := filterBits(path)
	f[word] |= bits
}

func (f pathFilter) mayHold(path string) bool {
	word, bits := filterBits(path)
	return f != nil && f[word]&bits == bits
}
