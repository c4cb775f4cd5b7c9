package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

const transferName = "the snapshot being received"

// Staged is a complete, durable history that is not yet the current one.
type Staged struct {
	history   *history // nil once adopted or aborted
	recovered *Recovered
	last      wire.Zxid
}

// Stage reads exactly what one Sender wrote, stores it beside the current
// history, and loads its tree. After an error nothing of it is left. A bad
// stream is not a CorruptionError, since the store itself is sound.
func (s *Store) Stage(in io.Reader) (*Staged, error) {
	h, err := s.newHistory()
	var recovered *Recovered
	if err == nil {
		recovered, err = h.receive(in)
	}
	if err != nil {
		h.remove()
		if IsCorruption(err) {
			err = errors.New(err.Error())
		}
		return nil, fmt.Errorf("cannot receive a snapshot: %w", err)
	}
	return &Staged{history: h, recovered: recovered, last: h.log.Last()}, nil
}

func (h *history) receive(in io.Reader) (*Recovered, error) {
	file := h.newUnfinished()
	defer file.abort()
	r := newReplay(h.dirs.Options)
	info, err := r.load(io.TeeReader(in, file), transferName)
	if err != nil {
		return nil, err
	}
	err = r.readLog(in, transferName, h.createLog, func(b txnlog.Batch) error { return h.log.Append(b, 0) })
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(h.log.Mark(r.Tree.Applied()), h.log.Flush()); err != nil {
		return nil, err
	}
	r.Snapshot = h.path(snapshotFile{info.Start, info.End})
	return r.result(), file.publish(info)
}

// Last returns the last zxid in the staged log.
func (st *Staged) Last() wire.Zxid { return st.last }

// Abort removes the staged history, unless Adopt has taken it.
func (st *Staged) Abort() {
	if st.history != nil {
		st.history.remove()
		st.history, st.recovered = nil, nil
	}
}

// Adopt makes a staged history the current one, together with state, in one
// atomic and durable step. It closes the old log and removes the old history.
func (s *Store) Adopt(st *Staged, state State) (*Recovered, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h, old, recovered := st.history, s.current.Load(), st.recovered
	if h == nil || h.id.number < old.id.number {
		st.Abort()
		return nil, ErrSuperseded
	}
	// Even a failed write may have named it, so it must no longer be removed.
	st.history, st.recovered = nil, nil
	old.retired.Store(true)
	old.log.Close()
	if err := s.save(stateRecord{State: state, history: h.id, seeded: true, level: recovered.Tree.FeatureLevel()}); err != nil {
		h.log.Close()
		return nil, err
	}
	s.current.Store(h)
	return recovered, nil
}

// LoadBackup reads and checks what a backup's Sender wrote. Of the options it
// uses Codec, Loaders and Tree. Errors call the stream by name.
func LoadBackup(in io.Reader, name string, o Options) (*tree.Tree, error) {
	r := newReplay(o.withDefaults())
	if _, err := r.load(in, name); err != nil {
		return nil, err
	}
	err := r.readLog(in, "the log part of "+name, func(wire.Zxid) error { return nil }, func(txnlog.Batch) error { return nil })
	if err != nil {
		return nil, err
	}
	return r.Tree, nil
}

// readLog replays the second half of a transfer. It passes the log's base to
// begin, and then each batch to keep.
func (r *replay) readLog(in io.Reader, name string, begin func(wire.Zxid) error, keep func(txnlog.Batch) error) error {
	var begun bool
	var failure error // of begin or keep, and so no fault of the stream
	info, err := snapshot.Load(in, name, r.options.Codec, 1, func(piece []byte) error {
		if !begun {
			if len(piece) != 8 || wire.Zxid(le.Uint64(piece)) > r.start {
				return errors.New("the log does not reach back to the snapshot")
			}
			begun, failure = true, begin(wire.Zxid(le.Uint64(piece)))
			return failure
		}
		return decodeBatches(piece, func(b txnlog.Batch) error {
			if failure = keep(b); failure != nil {
				return failure
			}
			return r.add(b)
		})
	})
	if err != nil {
		return cmp.Or(failure, err)
	}
	if !begun {
		return vfs.Corruptf(name, info.Size, "the log is missing")
	}
	if err := r.finish(); err != nil {
		return vfs.Corruptf(name, info.Size, "%v", err)
	}
	return nil
}

func decodeBatches(piece []byte, visit func(txnlog.Batch) error) error {
	for len(piece) > 0 {
		if len(piece) < batchHeaderSize || int64(le.Uint32(piece[16:])) > int64(len(piece)-batchHeaderSize) {
			return errors.New("a batch is cut short")
		}
		b := txnlog.Batch{
			First:   wire.Zxid(le.Uint64(piece)),
			Last:    wire.Zxid(le.Uint64(piece[8:])),
			Payload: piece[batchHeaderSize:][:le.Uint32(piece[16:])],
		}
		if err := visit(b); err != nil {
			return err
		}
		piece = piece[batchHeaderSize+len(b.Payload):]
	}
	return nil
}
