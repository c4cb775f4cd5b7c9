package store

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/wire"
)

// blueprint says where each part of a damaged history is to be had.
type blueprint struct {
	chain
	source    *history // of the snapshot; nil to begin with the empty tree
	snapshot  snapshotFile
	committed wire.Zxid
	doubtful  bool // the history may have gone on
}

// MissingError names what a history needs and no directory holds.
type MissingError struct{ Gap Gap }

func (e *MissingError) Error() string {
	if e.Gap.After >= e.Gap.Through {
		return "no directory holds a usable snapshot to begin with"
	}
	return fmt.Sprintf("no directory holds %v, or a usable snapshot from after them", e.Gap)
}

// plan includes a last batch whose write may never have finished, if another member has it.
func (p *pool) plan(own *remains) (b blueprint, err error) {
	if n := len(own.Batches); n > 0 && own.Batches[n-1].Last > own.end {
		b, err = p.planThrough(own, own.Batches[n-1].Last)
	}
	if b.batches == nil || err != nil {
		b, err = p.planThrough(own, own.end)
	}
	b.committed, b.doubtful = own.committed, !own.EndsCleanly || own.end > own.Last
	return b, err
}

func (p *pool) planThrough(own *remains, end wire.Zxid) (blueprint, error) {
	c := p.chainTo(end)
	for _, r := range slices.Concat([]*remains{own}, p.histories) {
		for _, f := range r.files {
			if !c.passes(f.start) || !c.passes(f.end) {
				continue
			}
			_, err := twice(func() (struct{}, error) { return struct{}{}, r.history.read(f, snapshot.Verify) })
			if err == nil {
				return blueprint{chain: c.after(min(f.start, own.base())), source: r.history, snapshot: f}, nil
			}
			if !isDamageOrIOError(err) {
				return blueprint{}, err
			}
		}
	}
	if c.base == 0 && p.beginsEmpty {
		return blueprint{chain: c}, nil
	}
	return blueprint{}, &MissingError{c.gap}
}

// build writes the blueprint into a new history, durably and with its witness.
func (h *history) build(ctx context.Context, b blueprint, s State) error {
	if err := h.dirs.FS.MkdirAll(h.dir); err != nil {
		return err
	}
	if err := h.createLog(b.base); err != nil {
		return err
	}
	for _, pooled := range b.batches {
		batch, err := pooled.read()
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return err
		}
		if err := h.log.Append(batch, b.committed); err != nil {
			return err
		}
		if err := h.log.Maintain(); err != nil {
			return err
		}
	}
	if err := h.log.Flush(); err != nil {
		return err
	}
	if b.source != nil {
		if err := h.copySnapshot(b.source, b.snapshot); err != nil {
			return err
		}
	}
	if err := h.writeWitness(s); err != nil {
		return err
	}
	return h.log.Close()
}

func (h *history) copySnapshot(from *history, f snapshotFile) error {
	file := h.newUnfinished()
	defer file.abort()
	err := from.read(f, func(in io.Reader, name string) (snapshot.Info, error) {
		return snapshot.Verify(io.TeeReader(in, file), name)
	})
	if err := cmp.Or(file.err, err); err != nil {
		return err
	}
	return file.publish(snapshot.Info{Start: f.start, End: f.end})
}

// loadBuilt proves a new history by reading all of it from its files.
func (d *directories) loadBuilt(r stateRecord) (*Recovered, error) {
	h, err := d.readHistory(r.history)
	if err != nil {
		return nil, err
	}
	defer h.log.Close()
	return h.recover(r.seeded, everything, everything)
}
