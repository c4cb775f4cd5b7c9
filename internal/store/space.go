package store

import (
	"errors"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/txnlog"
)

// ErrNoRoom reports a snapshot that was given up at its limit.
var ErrNoRoom = errors.New("the disk has no room for it")

// Survey is what a store's volumes have left.
type Survey struct {
	Log, Data vfs.Space
	txnlog.Usage
	// KeptBytes is the size of the snapshots that are kept, if an operator has chosen their number.
	KeptBytes int64
}

// Floor is the part of a volume that is left for the state record and the witness.
// They do not shrink with the volume, so neither does the floor below a block.
func Floor(volume vfs.Space) int64 { return min(max(volume.Total/32, 4<<10), 256<<10) }

// OneVolume reports whether snapshots and log compete for space.
func (v Survey) OneVolume() bool { return v.Log.Volume == v.Data.Volume }

// LogRoom returns what the log may still allocate, beside a snapshot of this size. It can be negative.
func (v Survey) LogRoom(snapshotBytes int64) int64 {
	if !v.OneVolume() {
		snapshotBytes = 0
	}
	return v.Log.Free - Floor(v.Log) - snapshotBytes
}

// Survey measures the volumes, and fits the size of new segments to what is left
// beside a snapshot of this size. Some file systems cannot be measured. Calls must not overlap.
func (s *Store) Survey(snapshotBytes int64) (Survey, error) {
	h := s.current.Load()
	usage := h.log.Usage() // first, so that no block counts both as unused and as free
	v, err := s.dirs.survey()
	if err != nil {
		return v, err
	}
	v.Usage = usage
	h.log.SetRoom(v.LogRoom(snapshotBytes))
	if s.dirs.KeepChosen && !s.dirs.KeepAll {
		v.KeptBytes = h.keptBytes()
	}
	return v, nil
}

// keptBytes passes over a file that cannot be measured, which errs on the safe side.
func (h *history) keptBytes() (bytes int64) {
	files, _ := h.snapshots()
	sizes := map[snapshotFile]int64{}
	for _, f := range files[:min(len(files), h.dirs.KeepSnapshots)] {
		if sizes[f] = h.sizes[f]; sizes[f] == 0 {
			if file, err := h.dirs.FS.Open(h.path(f)); err == nil {
				sizes[f], _ = file.Size()
				file.Close()
			}
		}
		bytes += sizes[f]
	}
	h.sizes = sizes
	return bytes
}

func (d *directories) survey() (v Survey, err error) {
	if v.Log, err = vfs.SpaceOf(d.FS, d.logRoot()); err == nil {
		v.Data, err = vfs.SpaceOf(d.FS, d.root())
	}
	return v, err
}

// nearlyFull reports whether a start should give back what the log has allocated ahead.
func (d *directories) nearlyFull() bool {
	v, err := d.survey()
	return err == nil && v.Log.Free < min(v.Log.Total/8, 32<<20)
}

// fitLog sizes the segments of a log that no Survey has seen yet.
func (h *history) fitLog() {
	if v, err := h.dirs.survey(); err == nil {
		h.log.SetRoom(v.LogRoom(0))
	}
}

// makeRoomToStart finds the few blocks that a start needs, on a disk that has none.
func (s *Store) makeRoomToStart() error {
	v, err := s.dirs.survey()
	if full := err == nil && (v.Log.Free < Floor(v.Log) || v.Data.Free < Floor(v.Data)); !full {
		return nil
	}
	return errors.Join(s.YieldInherited(), s.PurgeToNewest())
}
