package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/vfs"
)

// The state record is kept twice, and both files are durable before anything
// depends on a change. So either will do. Below feature.StateCopy there is no
// copy, since an earlier release could run in between and leave it stale.

func (d *directories) stateCopyPath() string { return d.statePath() + ".copy" }

func (d *directories) statePaths(r stateRecord) []string {
	if r.level < feature.StateCopy {
		return []string{d.statePath()}
	}
	return []string{d.statePath(), d.stateCopyPath()}
}

func (d *directories) readStateFile(path string) (stateRecord, error) {
	b, err := vfs.ReadFile(d.FS, path)
	if err != nil {
		return stateRecord{}, err
	}
	return decodeState(path, b)
}

func (d *directories) readState() (stateRecord, error) {
	r, err := d.readStateFile(d.statePath())
	if IsDamage(err) || errors.Is(err, fs.ErrNotExist) {
		if second, secondErr := d.readStateFile(d.stateCopyPath()); secondErr == nil {
			return second, nil
		}
	}
	return r, err
}

func (d *directories) writeState(r stateRecord) error {
	if r.level < feature.StateCopy { // A restore may go back to it.
		if err := d.FS.Remove(d.stateCopyPath()); err != nil {
			return err
		}
	}
	for _, path := range d.statePaths(r) {
		if err := vfs.ReplaceFile(d.FS, path, r.encode()); err != nil {
			return err
		}
	}
	return nil
}

// updateState is writeState for a record that exists. A change of epochs, which
// a failover waits for, overwrites one sector of each file.
func (d *directories) updateState(old, r stateRecord) error {
	if !bytes.Equal(old.Replica, r.Replica) || old.Provenance != r.Provenance || old.level != r.level {
		return d.writeState(r)
	}
	var files []vfs.File
	for _, path := range d.statePaths(r) {
		f, err := d.FS.Edit(path)
		if errors.Is(err, fs.ErrNotExist) {
			return d.writeState(r)
		}
		if err != nil {
			return err
		}
		defer f.Close()
		if _, err := f.WriteAt(r.encode()[:stateHeaderSize], 0); err != nil {
			return err
		}
		files = append(files, f)
	}
	return vfs.SyncAll(files)
}

// settleState makes the cache and the disk agree on the state record, after a
// process that was killed or whose flush failed.
func (d *directories) settleState() error {
	for _, path := range []string{d.statePath(), d.stateCopyPath()} {
		f, err := d.FS.Edit(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		err = f.Sync()
		f.DropCache()
		f.Close()
		if err != nil {
			return err
		}
	}
	return d.FS.SyncDir(d.root())
}

// mendState writes the record anew if a file does not hold it, and returns what was wrong.
func (s *Store) mendState() (damage, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return nil, s.err
	}
	for _, path := range s.dirs.statePaths(s.record) {
		if b, err := vfs.ReadFile(s.dirs.FS, path); err != nil || !bytes.Equal(b, s.record.encode()) {
			damage = cmp.Or(err, vfs.Corruptf(path, 0, "the state record is damaged or out of date"))
		}
	}
	if damage == nil {
		return nil, nil
	}
	if err := s.dirs.writeState(s.record); err != nil {
		s.err = fmt.Errorf("cannot write the state record: %w", err)
	}
	return damage, s.err
}
