package store

import (
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// Heir keeps files that the store has no more use for. Nothing that it does is the store's concern.
type Heir interface {
	// Inherit is shown a file that is about to be removed. Snapshots come before the log that follows them.
	Inherit(File)
	// Yield frees all that it holds, since the disk is short.
	Yield()
}

// File is a snapshot from Start to End, or a segment with the zxids in (Start, End].
type File struct {
	History    string
	Path       string
	IsSnapshot bool
	Start, End wire.Zxid
}

// Current returns the name of the current history, its log and its snapshots.
func (s *Store) Current() (name string, log *txnlog.Log, snapshots []File, err error) {
	h := s.current.Load()
	files, err := h.snapshots()
	for _, f := range files {
		snapshots = append(snapshots, h.describe(f))
	}
	return h.id.String(), h.log, snapshots, err
}

// YieldInherited frees what the Heir holds.
func (s *Store) YieldInherited() error {
	if s.dirs.Heir != nil {
		s.dirs.Heir.Yield()
	}
	return nil
}

func (h *history) describe(f snapshotFile) File {
	return File{History: h.id.String(), Path: h.path(f), IsSnapshot: true, Start: f.start, End: f.end}
}

// segmentHeir passes on the segments of one history.
type segmentHeir struct {
	dirs *directories
	id   historyID
}

func (s segmentHeir) Inherit(path string, after, last wire.Zxid) {
	s.dirs.bequeath(File{History: s.id.String(), Path: path, Start: after, End: last})
}

func (d *directories) bequeath(f File) {
	if d.Heir != nil && !d.purgingDamage.Load() {
		d.Heir.Inherit(f)
	}
}

// bequeath is for a history whose log has been closed, and which another replaces.
func (h *history) bequeath() {
	if h.dirs.Heir == nil {
		return
	}
	files, _ := h.snapshots() // Without them the heir only has less.
	for _, f := range files {
		h.dirs.bequeath(h.describe(f))
	}
	h.log.Bequeath()
}
