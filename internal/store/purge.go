package store

import (
	"fmt"

	"github.com/zabra/zabra/snapshot"
)

// Purge removes what is older than the newest Options.KeepSnapshots snapshots
// that verify, except for log that a Sender still holds. It reads each snapshot
// once, so it belongs in the background.
func (s *Store) Purge() error { return s.purge(s.dirs.KeepSnapshots, true) }

// PurgeToNewest is Purge for a disk that is short. It keeps one snapshot, unless more were chosen.
func (s *Store) PurgeToNewest() error { return s.purge(s.fewestSnapshots(), true) }

// PurgePastSenders is PurgeToNewest at the cost of transfers and backups, which may fail.
func (s *Store) PurgePastSenders() error { return s.purge(s.fewestSnapshots(), false) }

// KeptSnapshots returns how many Purge keeps.
func (s *Store) KeptSnapshots() int { return s.dirs.KeepSnapshots }

func (s *Store) fewestSnapshots() int {
	if s.dirs.KeepChosen {
		return s.dirs.KeepSnapshots
	}
	return 1
}

func (s *Store) purge(keep int, spareSenders bool) error {
	if s.dirs.KeepAll {
		return nil
	}
	h := s.current.Load()
	if err := h.purge(keep, spareSenders); err != nil && !h.retired.Load() {
		return fmt.Errorf("cannot purge old data: %w", err)
	}
	return nil
}

func (h *history) purge(keep int, spareSenders bool) error {
	h.purging.Lock()
	defer h.purging.Unlock()
	files, err := h.snapshots()
	if err != nil {
		return err
	}
	if keep == 1 && len(files) > 1 { // It will be the only one, and may have been read long ago.
		delete(h.verified, files[0])
	}
	through, kept := everything, 0
	heals := h.condemned && len(files) > 0 && files[0].start >= h.condemnedThrough && h.verify(files[0]) == nil
	if heals {
		keep = 1
	}
	for ; kept < keep; files = files[1:] {
		if kept+len(files) < keep {
			return nil
		}
		switch err := h.verify(files[0]); {
		case err == nil:
			through, kept = min(through, files[0].start), kept+1
		case IsDamage(err):
			h.dirs.Logger.Warn("a snapshot is damaged, and does not count among those kept", "error", err)
		default:
			return err
		}
	}
	// The newest may have been named an instant ago.
	if err := h.dirs.FS.SyncDir(h.dir); err != nil {
		return err
	}
	h.dirs.purgingDamage.Store(h.condemned)
	defer h.dirs.purgingDamage.Store(false)
	for _, f := range files {
		if sound, checked := h.verified[f]; sound || !checked {
			h.dirs.bequeath(h.describe(f))
		}
		if err := h.dirs.FS.Remove(h.path(f)); err != nil {
			return err
		}
		delete(h.verified, f)
	}
	h.mu.Lock()
	for _, held := range h.holds {
		if spareSenders {
			through = min(through, held)
		}
	}
	h.mu.Unlock()
	h.condemned = h.condemned && (!heals || through < h.condemnedThrough)
	return h.log.Purge(through)
}

func (h *history) verify(f snapshotFile) error {
	if h.verified[f] {
		return nil
	}
	err := h.read(f, snapshot.Verify)
	h.verified[f] = err == nil
	return err
}
