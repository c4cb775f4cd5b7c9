package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/zabra/zabra/internal/era"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

const transferName = "the snapshot being received"

// Staged is a complete, durable history that is not yet the current one.
type Staged struct {
	history   *history   // nil once adopted or aborted
	recovered *Recovered // nil until its tree is loaded
	last      wire.Zxid
}

// When says when a staged history's tree is loaded.
type When bool

const (
	// LoadAtOnce builds the tree as the stream arrives, which is faster.
	LoadAtOnce When = true
	// LoadOnAdopt leaves it to Adopt, so that the caller can let go of its own tree first.
	LoadOnAdopt When = false
)

// Stage reads exactly what one Sender wrote, and stores it beside the current
// history. After an error nothing of it is left. A bad stream is not a
// CorruptionError, since the store itself is sound.
func (s *Store) Stage(in io.Reader, load When) (*Staged, error) {
	h, err := s.newHistory()
	var recovered *Recovered
	if err == nil {
		recovered, err = h.receive(in, load)
	}
	if err != nil {
		h.remove()
		return nil, notOurDamage("cannot receive a snapshot", err)
	}
	return &Staged{history: h, recovered: recovered, last: h.log.Last()}, nil
}

func notOurDamage(doing string, err error) error {
	if IsCorruption(err) {
		err = errors.New(err.Error())
	}
	return fmt.Errorf("%s: %w", doing, err)
}

func (h *history) receive(in io.Reader, load When) (recovered *Recovered, err error) {
	file := h.newUnfinished()
	defer file.abort()
	if v, err := h.dirs.survey(); err == nil {
		file.limit = v.Data.Free - Floor(v.Data)
	}
	r := newReplay(h.dirs.Options)
	readTree, replay := r.load, r.add
	if load == LoadOnAdopt {
		readTree, replay = snapshot.Verify, func(txnlog.Batch) error { return nil }
	}
	info, err := readTree(io.TeeReader(in, file), transferName)
	if err != nil {
		return nil, err
	}
	err = readLog(in, transferName, h.dirs.Codec, info, h.createLog, func(b txnlog.Batch) error { return h.log.Append(b, 0) }, replay)
	if err == nil && load == LoadAtOnce {
		err = r.finish()
		r.Snapshot = h.path(snapshotFile{info.Start, info.End})
		recovered = r.result()
	}
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(h.log.Mark(h.log.Last()), h.log.Flush()); err != nil {
		return nil, err
	}
	return recovered, file.publish(info)
}

// Loaded reports whether the staged tree is in memory already.
func (st *Staged) Loaded() bool { return st.recovered != nil }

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
// atomic and durable step. It closes the old log, and leaves the old history to
// Purge or, if that is of an earlier era, in quarantine.
func (s *Store) Adopt(st *Staged, state State) (*Recovered, error) {
	if st.history != nil && st.recovered == nil {
		var err error
		if st.recovered, err = st.history.recover(true, st.last, everything); err != nil {
			st.Abort()
			return nil, notOurDamage("cannot load the snapshot that was received", err)
		}
	}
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
	last := old.log.Last()
	old.log.Close()
	old.bequeath()
	var err error
	if last != 0 && !era.Same(max(last.Epoch(), s.record.CurrentEpoch), state.AcceptedEpoch) {
		err = s.dirs.quarantine(s.record, givenUpByForce)
	}
	if err == nil {
		err = s.save(stateRecord{State: state, history: h.id, seeded: true, level: recovered.Tree.FeatureLevel()})
	}
	if err != nil {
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
	info, err := r.load(in, name)
	if err != nil {
		return nil, err
	}
	err = readLog(in, "the log part of "+name, r.options.Codec, info, func(wire.Zxid) error { return nil }, func(txnlog.Batch) error { return nil }, r.add)
	if err != nil {
		return nil, err
	}
	if err := r.finish(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return r.Tree, nil
}

// readLog reads the second half of a transfer, which completes a copy of the
// tree. It passes the log's base to begin, and each batch to keep and then to replay.
func readLog(in io.Reader, name string, codec *snapshot.Codec, copied snapshot.Info, begin func(wire.Zxid) error, keep, replay func(txnlog.Batch) error) error {
	reached := wire.Zxid(-1)
	var failure error // of begin or keep, and so no fault of the stream
	info, err := snapshot.Load(in, name, codec, 1, func(piece []byte) error {
		if reached < 0 {
			if len(piece) != 8 || le.Uint64(piece) > uint64(copied.Start) {
				return errors.New("the log does not reach back to the snapshot")
			}
			reached = wire.Zxid(le.Uint64(piece))
			failure = begin(reached)
			return failure
		}
		return decodeBatches(piece, func(b txnlog.Batch) error {
			if b.Last <= reached || b.First > copied.End {
				return errors.New("a batch is out of place")
			}
			reached, failure = b.Last, keep(b)
			if failure != nil {
				return failure
			}
			return replay(b)
		})
	})
	if err != nil {
		return cmp.Or(failure, err)
	}
	if reached < copied.End {
		return vfs.Corruptf(name, info.Size, "the log is missing, or ends before zxid %v", copied.End)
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
