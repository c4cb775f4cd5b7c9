package vfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// ErrHalted is what a [Mem] returns once its process is as good as dead.
var ErrHalted = errors.New("simulated crash")

// Mem is a simulated disk. The same seed and calls give the same results.
// It is safe for concurrent use.
type Mem struct {
	mu       sync.Mutex
	random   *rand.Rand
	root     *memDir
	boot     int // rises with each crash, which voids handles and locks
	calls    int
	syncs    int
	haltAt   int // the first call that fails with ErrHalted, or 0
	failAt   int // the call that fails with failure, or 0
	failure  error
	capacity int64
	occupied int64 // by others
}

// NewMem returns an empty simulated disk.
func NewMem(seed uint64) *Mem {
	return &Mem{random: rand.New(rand.NewPCG(seed, 0)), root: newMemDir()}
}

// Calls counts the calls so far that could have failed.
func (m *Mem) Calls() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.calls
}

// Syncs counts the flushes of files and directories so far, and the power cuts.
func (m *Mem) Syncs() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.syncs
}

// Flushed returns what a power cut would leave if it lost all that it could. The
// result shares its bytes: only read it, and only until m is next used.
func (m *Mem) Flushed() *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &Mem{root: m.root.flushed()}
}

// HaltAfter lets n more calls succeed. All later ones fail with [ErrHalted],
// until Crash or Kill.
func (m *Mem) HaltAfter(n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.haltAt = m.calls + n + 1
}

// FailAfter lets n more calls succeed, and fails the next one with err. As on
// Linux, a failed sync may leave data readable that will never reach the disk.
func (m *Mem) FailAfter(n int, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failAt, m.failure = m.calls+n+1, err
}

// SetCapacity limits the total size of the files. Zero lifts the limit.
func (m *Mem) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = bytes
}

// Occupy takes space, as another program's files would.
func (m *Mem) Occupy(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.occupied += bytes
}

// Space is for [SpaceOf]. It is known only with a capacity, and is no call that can fail.
func (m *Mem) Space(string) (Space, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.capacity == 0 {
		return Space{}, errors.ErrUnsupported
	}
	return Space{Free: max(m.capacity-m.used(), 0), Total: m.capacity}, nil
}

func (m *Mem) used() (bytes int64) {
	m.root.walk("", func(_ string, d *memData) { bytes += int64(len(d.cache)) })
	return bytes + m.occupied
}

// Kill ends the process that uses the disk: open files, locks and planned
// faults go, but what it wrote stays in the cache, still not durable.
func (m *Mem) Kill() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reboot()
}

// Crash cuts the power: as Kill, and each unflushed sector and directory change
// is either kept or forgotten.
func (m *Mem) Crash() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reboot()
	m.syncs++
	// Losing everything, or nothing, would be rare with even odds alone.
	odds := [...]int{0, 1, 4, 4, 7, 8}[m.random.IntN(6)]
	m.root.crash(func() bool { return m.random.IntN(8) < odds })
}

func (m *Mem) reboot() { m.boot, m.haltAt, m.failAt = m.boot+1, 0, 0 }

// Clone returns a disk on which what can now be read is durable.
func (m *Mem) Clone() *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	clone := NewMem(uint64(m.calls))
	clone.root = m.root.clone()
	return clone
}

// Files returns the path of every file, sorted.
func (m *Mem) Files() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var paths []string
	m.root.walk("/", func(path string, _ *memData) { paths = append(paths, path) })
	slices.Sort(paths)
	return paths
}

// call runs one operation under the lock, unless a fault is planned for it.
func (m *Mem) call(op, path string, run func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.fault()
	if err == nil {
		err = run()
	}
	return pathError(op, path, err)
}

func (m *Mem) fault() error {
	m.calls++
	switch {
	case m.haltAt != 0 && m.calls >= m.haltAt:
		return ErrHalted
	case m.calls == m.failAt:
		return m.failure
	}
	return nil
}

func components(path string) func(func(string) bool) {
	return strings.FieldsFuncSeq(filepath.Clean(path), func(r rune) bool { return r == '/' || r == filepath.Separator })
}

// find returns the *memDir or *memData at path, or nil.
func (m *Mem) find(path string) memNode {
	var node memNode = m.root
	for name := range components(path) {
		dir, ok := node.(*memDir)
		if !ok {
			return nil
		}
		if name != "." {
			node = dir.entries[name]
		}
	}
	return node
}

func (m *Mem) inDir(op, path, dir string, run func(*memDir) error) error {
	return m.call(op, path, func() error {
		if d, ok := m.find(dir).(*memDir); ok {
			return run(d)
		}
		return fs.ErrNotExist
	})
}

// MkdirAll implements [FS].
func (m *Mem) MkdirAll(dir string) error {
	return m.call("mkdir", dir, func() error {
		parent := m.root
		for name := range components(dir) {
			if parent.entries[name] == nil {
				parent.change(dirChange{add: name, node: newMemDir()})
				parent.sync()
			}
			var ok bool
			if parent, ok = parent.entries[name].(*memDir); !ok {
				return fs.ErrExist
			}
		}
		return nil
	})
}

// Lock implements [FS].
func (m *Mem) Lock(dir string) (lock io.Closer, err error) {
	err = m.inDir("lock", dir, dir, func(d *memDir) error {
		if d.lock != nil && d.lock.boot == m.boot && !d.lock.closed {
			return ErrLocked
		}
		d.lock = &memFile{mem: m, boot: m.boot}
		lock = d.lock
		return nil
	})
	return lock, err
}

// List implements [FS].
func (m *Mem) List(dir string) (names []string, err error) {
	err = m.inDir("list", dir, dir, func(d *memDir) error {
		names = slices.Sorted(maps.Keys(d.entries))
		return nil
	})
	return names, err
}

// Create implements [FS].
func (m *Mem) Create(path string) (f File, err error) {
	err = m.inDir("create", path, filepath.Dir(path), func(d *memDir) error {
		data := new(memData)
		d.change(dirChange{add: filepath.Base(path), node: data})
		f = &memFile{mem: m, boot: m.boot, path: path, data: data, writable: true}
		return nil
	})
	return f, err
}

// Open implements [FS].
func (m *Mem) Open(path string) (File, error) { return m.open(path, false) }

// Edit implements [FS].
func (m *Mem) Edit(path string) (File, error) { return m.open(path, true) }

func (m *Mem) open(path string, writable bool) (f File, err error) {
	err = m.call("open", path, func() error {
		data, ok := m.find(path).(*memData)
		if !ok {
			return fs.ErrNotExist
		}
		f = &memFile{mem: m, boot: m.boot, path: path, data: data, writable: writable}
		return nil
	})
	return f, err
}

// Rename implements [FS].
func (m *Mem) Rename(from, to string) error {
	return m.inDir("rename", from, filepath.Dir(from), func(d *memDir) error {
		node := d.entries[filepath.Base(from)]
		if node == nil {
			return fs.ErrNotExist
		}
		d.change(dirChange{remove: filepath.Base(from), add: filepath.Base(to), node: node})
		return nil
	})
}

// Remove implements [FS].
func (m *Mem) Remove(path string) error {
	return m.call("remove", path, func() error {
		if d, ok := m.find(filepath.Dir(path)).(*memDir); ok {
			d.remove(filepath.Base(path))
		}
		return nil
	})
}

// SyncDir implements [FS].
func (m *Mem) SyncDir(dir string) error {
	return m.inDir("sync", dir, dir, func(d *memDir) error {
		m.syncs++
		d.sync()
		return nil
	})
}
