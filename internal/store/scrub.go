package store

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/wire"
)

// Scrub is one pass over a running store's files, for one goroutine at a time.
type Scrub struct {
	store   *Store
	history *history

	begun     bool
	snapshots []snapshotFile // still to read
	segment   uint64         // the last one read
}

// Finding is the result of one step of a Scrub.
type Finding struct {
	Bytes int64
	Done  bool
	// Damage is what was wrong. A state record is mended at once. Other damage
	// ends the pass, and sets NeedsSnapshot.
	Damage error
	// NeedsSnapshot asks for one that begins at or after Through. Purge then drops all before it.
	NeedsSnapshot bool
	Through       wire.Zxid
}

// BeginScrub leaves the disk to the steps.
func (s *Store) BeginScrub() *Scrub { return &Scrub{store: s, history: s.current.Load()} }

// Step reads one file back. An error is no damage, but ends the pass.
func (s *Scrub) Step() (f Finding, err error) {
	h := s.history
	switch {
	case !s.begun:
		s.begun = true
		s.snapshots, err = h.snapshots()
		damage, mendErr := s.store.mendState()
		return Finding{Damage: damage}, cmp.Or(err, mendErr, s.store.Witness())
	case len(s.snapshots) > 0:
		f.Bytes, err = h.scrubSnapshot(s.snapshots[0])
		s.snapshots = s.snapshots[1:]
	default:
		s.segment, f.Bytes, err = h.log.Verify(s.segment)
		f.Done = s.segment == 0
	}
	switch {
	case h.retired.Load():
		return Finding{Done: true}, nil
	case IsDamage(err) || errors.Is(err, fs.ErrNotExist):
		f.Done, f.Damage, f.NeedsSnapshot = true, err, true
		f.Through, err = h.condemn()
	}
	return f, err
}

func (h *history) scrubSnapshot(f snapshotFile) (size int64, err error) {
	h.purging.Lock() // so that it is not removed meanwhile
	defer h.purging.Unlock()
	if files, err := h.snapshots(); err != nil || !slices.Contains(files, f) {
		return 0, err
	}
	file, err := h.dirs.FS.Open(h.path(f))
	if err != nil {
		return 0, err
	}
	file.DropCache()
	size, err = file.Size()
	file.Close()
	return size, cmp.Or(err, h.read(f, snapshot.Verify))
}

// condemn gives up all files so far. The tree in memory is the good copy.
func (h *history) condemn() (through wire.Zxid, err error) {
	if through, err = h.log.Roll(); err != nil {
		return 0, err
	}
	h.purging.Lock()
	defer h.purging.Unlock()
	clear(h.verified)
	h.condemned, h.condemnedThrough = true, through
	return through, nil
}

// IsDamage reports whether an error means that stored bytes are wrong, or cannot be read.
func IsDamage(err error) bool { return IsCorruption(err) || vfs.IsUnreadable(err) }
