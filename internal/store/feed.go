package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

const (
	excerptHeaderSize = 40
	// excerptSize is where an excerpt ends. With one batch, it is all that a feed holds.
	excerptSize = 1 << 20
)

// Why a feed cannot go on from a zxid.
var (
	ErrPurged   = errors.New("the log no longer reaches back that far")
	ErrDiverged = errors.New("the log has another history")
	ErrNotYet   = errors.New("the log has not come that far")
)

// Excerpt is a run of committed batches, perhaps of none.
type Excerpt struct {
	Ensemble uint64
	// After is the zxid before the first batch, and Last the end of the last one.
	After, Last wire.Zxid
	// Lag is the member's. Complete says how long after the feed began it had given all
	// that the ensemble had committed; it is negative if that is not yet so.
	Lag, Complete time.Duration
	batches       []byte
}

// Size is that of the batches, in bytes.
func (e *Excerpt) Size() int { return len(e.batches) }

// Add appends a copy of the next batch.
func (e *Excerpt) Add(b txnlog.Batch) {
	e.batches, e.Last = appendBatch(e.batches, b), b.Last
}

// DropBefore leaves out the batches that begin at or before z.
func (e *Excerpt) DropBefore(z wire.Zxid) {
	_ = e.Batches(func(b txnlog.Batch) error {
		if b.First <= z {
			e.After, e.batches = b.Last, e.batches[batchHeaderSize+len(b.Payload):]
		}
		return nil
	})
}

// Batches visits each batch.
func (e *Excerpt) Batches(visit func(txnlog.Batch) error) error {
	return decodeBatches(e.batches, visit)
}

// Transactions visits each transaction, which is valid only during its visit.
func (e *Excerpt) Transactions(visit func(*tree.Txn) error) error {
	var group txnGroup
	return e.Batches(func(b txnlog.Batch) error { return group.each(b, nil, visit) })
}

// Checksum is that of the last batch. Two histories can share a zxid, but hardly this too.
func (e *Excerpt) Checksum() (sum uint32) {
	var last []byte
	_ = e.Batches(func(b txnlog.Batch) error { last = b.Payload; return nil })
	return crc32.Checksum(last, castagnoli)
}

// Encode returns the excerpt as a piece of a snapshot stream.
func (e *Excerpt) Encode() []byte {
	piece := make([]byte, 0, excerptHeaderSize+len(e.batches))
	for _, field := range []uint64{e.Ensemble, uint64(e.After), uint64(e.Last), uint64(e.Lag), uint64(e.Complete)} {
		piece = le.AppendUint64(piece, field)
	}
	return append(piece, e.batches...)
}

// DecodeExcerpt checks that the batches are in order. The result borrows from piece.
func DecodeExcerpt(piece []byte) (*Excerpt, error) {
	if len(piece) < excerptHeaderSize {
		return nil, errors.New("an excerpt of the log is cut short")
	}
	e := &Excerpt{
		Ensemble: le.Uint64(piece), After: wire.Zxid(le.Uint64(piece[8:])), Last: wire.Zxid(le.Uint64(piece[16:])),
		Lag: time.Duration(le.Uint64(piece[24:])), Complete: time.Duration(le.Uint64(piece[32:])), batches: piece[excerptHeaderSize:],
	}
	reached := e.After
	err := e.Batches(func(b txnlog.Batch) error {
		if follows := b.First == reached+1 || b.First.Epoch() > reached.Epoch(); !follows || b.Last < b.First {
			return fmt.Errorf("the batch at zxid %v does not follow %v", b.First, reached)
		}
		reached = b.Last
		return nil
	})
	if err == nil && reached != e.Last {
		err = fmt.Errorf("an excerpt of the log ends at zxid %v, and not at %v", reached, e.Last)
	}
	return e, err
}

// Feed reads the log as it grows. It keeps nothing from being purged, and needs no closing.
type Feed struct {
	history *history
	reader  *txnlog.Reader
	reached wire.Zxid
}

// NewFeed begins at the last end of a batch at or before z.
func (s *Store) NewFeed(z wire.Zxid) (*Feed, error) {
	h := s.current.Load()
	z, err := h.log.Floor(z)
	if errors.Is(err, txnlog.ErrPurged) {
		err = ErrPurged
	}
	return &Feed{history: h, reader: h.log.NewReader(z), reached: z}, err
}

// ResumeFeed goes on after a batch that the caller has. A checksum of 0 is not compared.
func (s *Store) ResumeFeed(after wire.Zxid, checksum uint32) (*Feed, error) {
	if after > s.Log().Last() {
		return nil, ErrNotYet
	}
	f, err := s.NewFeed(after)
	if err != nil {
		return nil, err
	} else if f.reached != after {
		return nil, ErrDiverged
	}
	if checksum == 0 || after == 0 {
		return f, nil
	}
	switch b, err := f.history.log.NewReader(after - 1).Next(); {
	case errors.Is(err, txnlog.ErrPurged): // The log begins right after it.
	case err != nil:
		return nil, err
	case crc32.Checksum(b.Payload, castagnoli) != checksum:
		return nil, ErrDiverged
	}
	return f, nil
}

// NewWriter begins a stream for the feed's excerpts.
func (f *Feed) NewWriter(out io.Writer) (*snapshot.Writer, error) {
	return snapshot.NewWriter(out, f.history.dirs.Codec, f.reached)
}

// Next returns the next whole batches at or before committed, and whether it has left out some for their size.
func (f *Feed) Next(committed wire.Zxid) (e *Excerpt, more bool, err error) {
	if f.history.retired.Load() {
		return nil, false, ErrSuperseded
	}
	e = &Excerpt{After: f.reached, Last: f.reached}
	for f.reached < committed && e.Size() < excerptSize {
		b, err := f.reader.Next()
		if errors.Is(err, io.EOF) { // The tree is ahead of the disk.
			break
		} else if err != nil {
			return nil, false, err
		}
		if b.Last > committed {
			f.reader = f.history.log.NewReader(f.reached)
			break
		}
		e.Add(b)
		f.reached = b.Last
	}
	return e, e.Size() >= excerptSize, nil
}
