package store

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

var (
	// ErrNotFound reports directories that hold no store.
	ErrNotFound = errors.New("no Zabra data")
	// ErrExists reports directories that already hold a store.
	ErrExists = errors.New("there is Zabra data already")
	// ErrSuperseded reports work on a history that Adopt has since replaced.
	ErrSuperseded = errors.New("a snapshot from another server has replaced the data")
	// ErrLogBehind is no failure: a copy of the tree needs batches that have
	// not reached the log yet. Take its next step after LogBehindPause.
	ErrLogBehind = errors.New("the log has not caught up with the tree")
	// ErrSpansMisfit reports a copy of the tree that replay could not make exact. The next may do.
	ErrSpansMisfit = errors.New("a transaction that did not fit the tree came while it was being copied")

	errClosed = errors.New("the data directory is closed")
)

// Store is an open, locked pair of data directories.
type Store struct {
	dirs    *directories
	current atomic.Pointer[history]
	newest  atomic.Uint64 // the greatest history number used

	mu     sync.Mutex // held while the state record is written
	record stateRecord
	opened bool  // its log has been recovered
	err    error // once a write has failed, either record may be on disk
}

// Recovered is the state that a history yields.
type Recovered struct {
	// Tree has applied all that is known to be committed.
	Tree *tree.Tree
	// Tail is the rest of the log.
	Tail []txnlog.Batch
	// Snapshot is the path of the one that was loaded, or "".
	Snapshot      string
	SnapshotTook  time.Duration
	SnapshotBytes int64
	// Replayed and ReplayedBytes measure the log applied on top of it.
	Replayed      int
	ReplayedBytes int64
}

// Open locks the directories and recovers their contents, or makes a blank
// store if they have none. The whole log is durable when it returns.
func Open(o Options) (*Store, *Recovered, error) {
	dirs, err := claim(o)
	if err != nil {
		return nil, nil, err
	}
	s := &Store{dirs: dirs}
	recovered, err := s.open()
	if err != nil {
		s.Close()
		return nil, nil, err
	}
	s.opened = true
	return s, recovered, nil
}

func (s *Store) open() (*Recovered, error) {
	if err := s.loadRecord(); err != nil {
		return nil, err
	}
	damage, err := s.mendState()
	if err != nil {
		return nil, err
	}
	if damage != nil {
		s.dirs.Logger.Warn("mended one copy of the state record from the other", "error", damage)
	}
	s.dirs.sweep(s.record, s.newest.Load())
	if s.record.history.number == 0 {
		return s.beginBlank()
	}
	h := s.dirs.history(s.record.history)
	options := s.dirs.logOptions(h.id)
	options.Witness, options.TornEnd = h.readWitness().vouchesFor(s.record.State), doubter{s}
	options.Trim = s.dirs.nearlyFull()
	if h.log, err = txnlog.Open(options); err != nil {
		return nil, err
	}
	h.fitLog()
	s.current.Store(h)
	if err := h.removeUnfinished(); err != nil {
		return nil, err
	}
	recovered, err := h.recover(s.record.seeded, h.log.Committed(), everything)
	if err != nil {
		return nil, err
	}
	if err := s.makeRoomToStart(); err != nil {
		return nil, err
	}
	// The log must refuse a truncation below the tree, which a snapshot may
	// have carried past the recorded commit point.
	if err := h.log.Mark(recovered.Tree.Applied()); err != nil {
		return nil, err
	}
	return recovered, h.log.Flush()
}

type doubter struct{ *Store }

// BeforeCut is saved before the torn end is erased, since nothing else would recall it.
func (s doubter) BeforeCut() error {
	doubtful := s.record
	doubtful.Doubtful = true
	return s.save(doubtful)
}

// loadRecord reads the state record. It writes the first one before any other
// file, so that data without a record is never a normal sight.
func (s *Store) loadRecord() error {
	if err := s.dirs.settleState(); err != nil {
		return fmt.Errorf("cannot use the data directory: %w", err)
	}
	record, found, err := s.dirs.identify()
	if errors.Is(err, ErrNotFound) {
		record = s.dirs.blankRecord(found)
		if err = s.dirs.writeState(record); err != nil {
			err = fmt.Errorf("cannot use the data directory: %w", err)
		}
	}
	s.record = record
	s.newest.Store(found.newest(record.history))
	return err
}

func (s *Store) beginBlank() (*Recovered, error) {
	h, err := s.newHistory()
	if err == nil {
		err = h.createLog(0)
	}
	if err != nil {
		h.remove()
		return nil, fmt.Errorf("cannot use the data directory: %w", err)
	}
	s.current.Store(h)
	return &Recovered{Tree: tree.New(s.dirs.Tree)}, s.save(stateRecord{State: s.record.State, history: h.id})
}

// newHistory returns an unused history, even with an error.
func (s *Store) newHistory() (*history, error) {
	s.mu.Lock()
	h := s.dirs.history(historyID{store: s.record.history.store, number: s.newest.Add(1)})
	s.mu.Unlock()
	return h, s.dirs.FS.MkdirAll(h.dir)
}

// Log returns the current history's log. Adopt closes it and brings another.
func (s *Store) Log() *txnlog.Log { return s.current.Load().log }

// State returns the durable state. Its Replica bytes must not be changed.
func (s *Store) State() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record.State
}

// SetState replaces the state, atomically and durably. After a failure the
// store must be opened again.
func (s *Store) SetState(state State) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.record
	// Even without syncs, a power cut must not leave a claim to a history that
	// the log lacks.
	if s.dirs.NoSync && (state.CurrentEpoch != old.CurrentEpoch || state.Repairing != old.Repairing) {
		if err := s.Log().Flush(); err != nil {
			return err
		}
	}
	return s.save(stateRecord{State: state, history: old.history, seeded: old.seeded})
}

// Level returns the highest feature level that the history may use.
func (s *Store) Level() wire.FeatureLevel {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(s.record.level, feature.Base)
}

// RaiseLevel must precede the logging of anything of that level. Releases that
// do not know the level refuse the store from then on.
func (s *Store) RaiseLevel(level wire.FeatureLevel) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	raised := s.record
	raised.level = level
	return s.save(raised)
}

// save writes the record, and removes the histories that it retires.
func (s *Store) save(r stateRecord) error {
	if s.err != nil {
		return s.err
	}
	old := s.record
	r.Replica, r.level = bytes.Clone(r.Replica), max(r.level, old.level)
	if err := s.dirs.updateState(old, r); err != nil {
		s.err = fmt.Errorf("cannot write the state record: %w", err)
		return s.err
	}
	s.record = r
	if old.Repairing || old.history != r.history {
		s.dirs.sweep(r, r.history.number)
	}
	return nil
}

// Close flushes and marks the log, and unlocks the directories. Snapshots,
// transfers and purges must have ended.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.dirs.unlock()
	h, healthy := s.current.Load(), s.opened && s.err == nil
	s.err = errClosed
	if h == nil {
		return nil
	}
	healthy = healthy && h.log.Mark(0) == nil // Close does not report an earlier failure.
	if err := h.log.Close(); err != nil || !healthy {
		return err
	}
	return h.writeWitness(s.record.State)
}
