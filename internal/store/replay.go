package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// errUnusable marks data that has good checksums and still makes no sense.
var errUnusable = errors.New("cannot use")

// replay turns a fuzzy snapshot and the batches after it into a tree.
type replay struct {
	Recovered
	options    Options
	loader     *tree.Loader // nil once Tree is set
	start, end wire.Zxid    // of the snapshot; either may lie inside a batch
	committed  wire.Zxid    // a batch that begins after this, and after end, is tail
	until      wire.Zxid    // later transactions are ignored
	reached    wire.Zxid
	group      txnGroup
}

func newReplay(o Options) *replay {
	return &replay{options: o, loader: tree.NewLoader(o.Tree), until: everything}
}

func (r *replay) load(in io.Reader, name string) (snapshot.Info, error) {
	var unusable atomic.Pointer[error]
	info, err := snapshot.Load(in, name, r.options.Codec, r.options.Loaders, func(piece []byte) error {
		err := r.loader.LoadPiece(piece)
		if err != nil {
			unusable.Store(&err)
		}
		return err
	})
	if cause := unusable.Load(); cause != nil {
		err = fmt.Errorf("%w %s, although its checksums are right: %w", errUnusable, name, *cause)
	}
	r.start, r.end, r.reached, r.SnapshotBytes = info.Start, info.End, info.Start, info.Size
	return info, err
}

func (r *replay) add(b txnlog.Batch) error {
	if b.First > max(r.committed, r.end) {
		b.Payload = bytes.Clone(b.Payload)
		r.Tail = append(r.Tail, b)
		return nil
	}
	r.ReplayedBytes += int64(len(b.Payload))
	return r.group.each(b, r.prefetch, r.apply)
}

func (r *replay) prefetch(txns []tree.Txn) {
	if r.Tree != nil {
		r.Tree.PrefetchTxns(txns)
	}
}

func (r *replay) apply(txn *tree.Txn) error {
	switch {
	case txn.Zxid <= r.start || txn.Zxid > r.until:
		return nil
	case txn.Zxid <= r.end:
		r.loader.Replay(txn)
	default:
		if err := r.finish(); err != nil {
			return err
		}
		if _, err := r.Tree.TryApply(txn); err != nil && !r.options.SkipMisfits {
			return fmt.Errorf("%w the log: %w", errUnusable, err)
		}
	}
	r.reached = txn.Zxid
	r.Replayed++
	return nil
}

// finish ends the blind part of the replay, if that has not happened yet.
func (r *replay) finish() (err error) {
	if r.loader == nil {
		return nil
	}
	if r.reached != r.end {
		return fmt.Errorf("the snapshot needs the log through zxid %v, and got it through %v", r.end, r.reached)
	}
	r.Tree, err = r.loader.Finish(r.end)
	r.loader = nil
	if err != nil {
		return fmt.Errorf("%w the snapshot: %w", errUnusable, err)
	}
	return nil
}

// result does not keep the replay's buffers alive.
func (r *replay) result() *Recovered { return new(r.Recovered) }

// txnGroup is room for the transactions whose nodes are prefetched together.
type txnGroup [tree.PrefetchWidth]tree.Txn

// each visits a batch's transactions, and shows each group to ready, if there is one, first.
func (g *txnGroup) each(b txnlog.Batch, ready func([]tree.Txn), visit func(*tree.Txn) error) error {
	rest := b.Payload
	for z := b.First; z <= b.Last; z += tree.PrefetchWidth {
		txns := g[:min(b.Last-z+1, tree.PrefetchWidth)]
		var undecodable error
		for i := range txns {
			var err error
			if rest, err = tree.DecodeTxn(rest, z+wire.Zxid(i), &txns[i]); err != nil {
				txns, undecodable = txns[:i], fmt.Errorf("%w transaction %v: %w", errUnusable, z+wire.Zxid(i), err)
				break
			}
		}
		if ready != nil {
			ready(txns)
		}
		for i := range txns {
			if err := visit(&txns[i]); err != nil {
				return err
			}
		}
		if undecodable != nil {
			return undecodable
		}
	}
	if len(rest) > 0 {
		return fmt.Errorf("%w transaction %v: %d stray bytes follow it", errUnusable, b.Last, len(rest))
	}
	return nil
}
