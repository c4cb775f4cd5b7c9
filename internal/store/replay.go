package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// errUnusable marks data that has good checksums and still makes no sense.
var errUnusable = errors.New("unusable transaction")

// replay turns a fuzzy snapshot and the batches after it into a tree.
type replay struct {
	Recovered
	options    Options
	loader     *tree.Loader // nil once Tree is set
	start, end wire.Zxid    // of the snapshot; either may lie inside a batch
	committed  wire.Zxid    // a batch that begins after this, and after end, is tail
	until      wire.Zxid    // later transactions are ignored
	reached    wire.Zxid
	txn        tree.Txn
}

func newReplay(o Options) *replay {
	return &replay{options: o, loader: tree.NewLoader(o.Tree), until: everything}
}

func (r *replay) load(in io.Reader, name string) (snapshot.Info, error) {
	info, err := snapshot.Load(in, name, r.options.Codec, r.options.Loaders, r.loader.LoadPiece)
	r.start, r.end, r.reached = info.Start, info.End, info.Start
	return info, err
}

func (r *replay) add(b txnlog.Batch) (err error) {
	if b.First > max(r.committed, r.end) {
		b.Payload = bytes.Clone(b.Payload)
		r.Tail = append(r.Tail, b)
		return nil
	}
	// Apply panics at a transaction that does not fit. Here that is bad input.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w %v: %v", errUnusable, r.txn.Zxid, cause)
		}
	}()
	r.ReplayedBytes += int64(len(b.Payload))
	return eachTxn(b, &r.txn, r.apply)
}

func (r *replay) apply(txn *tree.Txn) error {
	switch {
	case txn.Zxid <= r.start || txn.Zxid > r.until:
		return nil
	case txn.Zxid <= r.end:
		r.loader.Replay(txn)
	default:
		if err := r.finish(); err != nil {
			return fmt.Errorf("%w %v: %w", errUnusable, txn.Zxid, err)
		}
		r.Tree.Apply(txn)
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
	return err
}

// result does not keep the replay's buffers alive.
func (r *replay) result() *Recovered { return new(r.Recovered) }

// eachTxn decodes a batch's transactions into txn, one after another.
func eachTxn(b txnlog.Batch, txn *tree.Txn, visit func(*tree.Txn) error) error {
	rest := b.Payload
	for i := range b.Last - b.First + 1 {
		var err error
		if rest, err = tree.DecodeTxn(rest, b.First+i, txn); err != nil {
			return fmt.Errorf("%w %v: %w", errUnusable, b.First+i, err)
		}
		if err := visit(txn); err != nil {
			return err
		}
	}
	if len(rest) > 0 {
		return fmt.Errorf("%w %v: %d stray bytes follow it", errUnusable, b.Last, len(rest))
	}
	return nil
}
