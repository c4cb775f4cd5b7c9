package vfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Rehearsal is the real file system, except that changes stay in memory. One that
// the disk would refuse, for want of permission or room, fails. It takes no lock.
// It is safe for concurrent use.
type Rehearsal struct {
	mu sync.Mutex
	// entries hides what the disk has at and under each path. A nil one is removed.
	entries map[string]*rehearsed
	// grown is how many bytes have been added to each volume, less those that were freed.
	grown map[uint64]int64
}

// NewRehearsal returns one without changes.
func NewRehearsal() *Rehearsal {
	return &Rehearsal{entries: map[string]*rehearsed{}, grown: map[uint64]int64{}}
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// find returns the entry at path, or says that only the disk can tell.
func (r *Rehearsal) find(path string) (entry *rehearsed, onDisk bool) {
	for above := path; ; above = filepath.Dir(above) {
		if _, hidden := r.entries[above]; hidden {
			return r.entries[path], false
		}
		if above == filepath.Dir(above) {
			return nil, true
		}
	}
}

// mayChange checks that a name can be added or removed, and returns the real directory above it.
func (r *Rehearsal) mayChange(path string) (volume string, _ error) {
	dir := filepath.Dir(path)
	parent, onDisk := r.find(dir)
	switch {
	case onDisk:
		return dir, mayWrite(dir)
	case parent == nil:
		return "", fs.ErrNotExist
	case !parent.isDir:
		return "", syscall.ENOTDIR
	}
	return parent.volume, nil
}

// Space is for [SpaceOf]. It counts the changes.
func (r *Rehearsal) Space(dir string) (Space, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if entry, _ := r.find(absolute(dir)); entry != nil {
		dir = entry.volume
	}
	return r.space(dir)
}

func (r *Rehearsal) space(realDir string) (Space, error) {
	space, err := SpaceOf(OS(), realDir)
	if err == nil {
		space.Free -= r.grown[space.Volume]
	}
	return space, err
}

func (r *Rehearsal) resize(file *rehearsed, size int64) {
	if space, err := SpaceOf(OS(), file.volume); err == nil {
		r.grown[space.Volume] += size - file.size
	}
	file.size = size
}

// release counts the room of a file that loses its name, if there is one. Open handles can still read it.
func (r *Rehearsal) release(path string) {
	if file, err := r.file(path); err == nil {
		r.resize(&rehearsed{volume: file.volume, size: file.size}, 0)
	}
}

// MkdirAll implements [FS].
func (r *Rehearsal) MkdirAll(dir string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.mkdirAll(absolute(dir))
}

func (r *Rehearsal) mkdirAll(dir string) error {
	entry, onDisk := r.find(dir)
	if entry != nil {
		return nil
	}
	if _, err := os.Stat(dir); onDisk && (!errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir)) {
		return err
	} else if _, linkErr := os.Lstat(dir); onDisk && linkErr == nil {
		return err // a link to nowhere
	}
	if err := r.mkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	volume, err := r.mayChange(dir)
	if err == nil {
		r.entries[dir] = &rehearsed{isDir: true, volume: volume}
	}
	return pathError("mkdir", dir, err)
}

// Lock fails if another process can be seen to hold the directory.
func (r *Rehearsal) Lock(dir string) (io.Closer, error) {
	if isLocked(dir) {
		return nil, pathError("lock", dir, ErrLocked)
	}
	_, err := r.List(dir)
	return io.NopCloser(nil), err
}

// List implements [FS].
func (r *Rehearsal) List(dir string) (names []string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	dir = absolute(dir)
	if entry, onDisk := r.find(dir); onDisk {
		names, err = OS().List(dir)
	} else if entry == nil {
		err = pathError("open", dir, fs.ErrNotExist)
	}
	for path, entry := range r.entries {
		if name := filepath.Base(path); filepath.Dir(path) == dir {
			if names = slices.DeleteFunc(names, func(other string) bool { return other == name }); entry != nil {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names, err
}

// Create implements [FS].
func (r *Rehearsal) Create(path string) (File, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	path = absolute(path)
	volume, err := r.mayChange(path)
	if _, onDisk := r.find(path); err == nil && onDisk {
		err = MayAppend(path)
	}
	if err != nil {
		return nil, pathError("open", path, err)
	}
	r.entries[path] = &rehearsed{volume: volume}
	return r.open(path, r.entries[path])
}

// Open implements [FS].
func (r *Rehearsal) Open(path string) (File, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry, err := r.file(absolute(path))
	if err != nil {
		return nil, err
	}
	return r.open(path, entry)
}

// Edit implements [FS].
func (r *Rehearsal) Edit(path string) (File, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry, err := r.file(absolute(path))
	if err == nil && entry.original != "" {
		err = pathError("open", path, mayWrite(entry.original))
	}
	if err != nil {
		return nil, err
	}
	return r.open(path, entry)
}

// file gives a file of the disk an entry, so that all its handles see the same changes.
func (r *Rehearsal) file(path string) (*rehearsed, error) {
	entry, onDisk := r.find(path)
	if onDisk {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			return nil, pathError("open", path, syscall.EISDIR)
		}
		entry = &rehearsed{original: path, originalSize: info.Size(), size: info.Size(), volume: filepath.Dir(path)}
		r.entries[path] = entry
	}
	if entry == nil {
		return nil, pathError("open", path, fs.ErrNotExist)
	}
	return entry, nil
}

// Rename implements [FS], for files.
func (r *Rehearsal) Rename(from, to string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	from, to = absolute(from), absolute(to)
	entry, err := r.file(from)
	if err != nil {
		return err
	}
	if _, err := r.mayChange(to); err != nil {
		return pathError("rename", from, err)
	}
	if from != to {
		r.release(to)
	}
	r.entries[from], r.entries[to] = nil, entry
	return nil
}

// Remove implements [FS].
func (r *Rehearsal) Remove(path string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	path = absolute(path)
	entry, onDisk := r.find(path)
	if _, err := os.Lstat(path); entry == nil && (!onDisk || errors.Is(err, fs.ErrNotExist)) {
		return nil
	}
	if _, err := r.mayChange(path); err != nil {
		return pathError("remove", path, err)
	}
	r.release(path)
	maps.DeleteFunc(r.entries, func(below string, _ *rehearsed) bool {
		return strings.HasPrefix(below, path+string(filepath.Separator))
	})
	r.entries[path] = nil
	return nil
}

// SyncDir implements [FS].
func (*Rehearsal) SyncDir(string) error { return nil }

// MayAppend returns the error that opening a real file for appending, or
// creating it, would give. It opens nothing.
func MayAppend(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return pathError("open", path, mayWrite(filepath.Dir(path)))
	case err != nil:
		return err
	case info.IsDir():
		return pathError("open", path, syscall.EISDIR)
	}
	return pathError("open", path, mayWrite(path))
}
