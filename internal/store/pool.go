package store

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// pool is all that the histories of one ensemble still hold. Within an ensemble
// a zxid names one batch, and that batch has one predecessor.
type pool struct {
	histories []*remains
	batches   []pooledBatch // in order
	// beginsEmpty says that the state at zxid 0 is the empty tree.
	beginsEmpty bool
}

type pooledBatch struct {
	first, last wire.Zxid
	previous    wire.Zxid        // negative if no history tells
	copies      []txnlog.Remnant // the intact ones
}

// index merges the histories' batches, and refuses those that contradict each other.
func (p *pool) index() error {
	type sighting struct {
		*txnlog.Remnant
		in *history
	}
	var all []sighting
	for _, r := range p.histories {
		for i := range r.Batches {
			all = append(all, sighting{&r.Batches[i], r.history})
		}
	}
	slices.SortStableFunc(all, func(a, b sighting) int { return cmp.Compare(a.First, b.First) })
	for i, s := range all {
		if i == 0 || s.First > all[i-1].Last {
			p.batches = append(p.batches, pooledBatch{first: s.First, last: s.Last, previous: s.Previous})
		}
		if !p.batches[len(p.batches)-1].merge(*s.Remnant) {
			return fmt.Errorf("%s and another of these logs disagree about zxid %v, so they are not of one ensemble: leave out the odd one",
				s.in.dirs.logOptions(s.in.id).Dir, s.First)
		}
	}
	return nil
}

func (b *pooledBatch) merge(r txnlog.Remnant) (agrees bool) {
	sameZxids := r.First == b.first && r.Last == b.last
	samePredecessor := r.Previous == b.previous || min(r.Previous, b.previous) < 0
	samePayload := !r.Intact || len(b.copies) == 0 || r.Checksum == b.copies[0].Checksum
	b.previous = max(b.previous, r.Previous)
	if r.Intact {
		b.copies = append(b.copies, r)
	}
	return sameZxids && samePredecessor && samePayload
}

func (b *pooledBatch) read() (batch txnlog.Batch, err error) {
	for _, remnant := range b.copies {
		if batch, err = remnant.Read(); err == nil {
			break
		}
	}
	return batch, err
}

// find returns the place of the batch that holds z, or else of the next one.
func find(batches []pooledBatch, z wire.Zxid) (i int, found bool) {
	i, _ = slices.BinarySearchFunc(batches, z, func(b pooledBatch, z wire.Zxid) int { return cmp.Compare(b.last, z) })
	return i, i < len(batches) && batches[i].first <= z
}

// chain is an unbroken run of intact batches.
type chain struct {
	base    wire.Zxid
	batches []pooledBatch
	gap     Gap // what keeps it from reaching further back
}

// chainTo goes back from the batch that holds end, as far as it can.
func (p *pool) chainTo(end wire.Zxid) chain {
	c := chain{base: end}
	for {
		i, found := find(p.batches, c.base)
		if found && len(p.batches[i].copies) > 0 && p.batches[i].previous >= 0 {
			c.base, c.batches = p.batches[i].previous, append(c.batches, p.batches[i])
			continue
		}
		c.gap.Through = c.base
		if found && len(p.batches[i].copies) > 0 {
			c.gap.Through = p.batches[i].first - 1
		}
		for _, b := range slices.Backward(p.batches[:i]) {
			if len(b.copies) > 0 {
				c.gap.After = b.last
				break
			}
		}
		slices.Reverse(c.batches)
		return c
	}
}

func (c chain) passes(z wire.Zxid) bool {
	_, found := find(c.batches, z)
	return found || z == c.base
}

// after drops the batches that hold nothing after z.
func (c chain) after(z wire.Zxid) chain {
	for len(c.batches) > 0 && c.batches[0].last <= z {
		c.base, c.batches = c.batches[0].last, c.batches[1:]
	}
	return c
}
