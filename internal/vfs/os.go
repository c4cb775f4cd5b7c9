package vfs

import (
	"errors"
	"io/fs"
	"math/bits"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/edsrzf/mmap-go"
)

const (
	dirMode  = 0o700
	fileMode = 0o600

	// Below this size, faulting pages in one by one beats a system call.
	populateFrom = 16 << 10
	largestFolio = 128 << 10
	// To write back a mapped page, the kernel interrupts the other cores once for
	// each. From this size it is cheaper to unmap them all with one call first.
	releaseFrom = 12 << 10
)

var errFault = errors.New("memory fault: the disk is full or failing, or the file was shortened")

// OS returns the real file system.
func OS() FS { return osFS{} }

type osFS struct{}

func (o osFS) MkdirAll(dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	err := os.Mkdir(dir, dirMode)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = o.MkdirAll(parent); err == nil {
			err = os.Mkdir(dir, dirMode)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return o.SyncDir(parent)
}

func (osFS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (osFS) Create(path string) (File, error) { return open(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC) }
func (osFS) Open(path string) (File, error)   { return open(path, os.O_RDONLY) }
func (osFS) Edit(path string) (File, error)   { return open(path, os.O_RDWR) }
func (osFS) Rename(from, to string) error     { return os.Rename(from, to) }
func (osFS) Remove(path string) error         { return os.RemoveAll(path) }

func (osFS) SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // A directory cannot be flushed there.
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

type osFile struct{ *os.File }

func open(path string, flag int) (File, error) {
	f, err := openFile(path, flag)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

// SyncAll syncs real files side by side, which takes about as long as one. Simulated
// ones take turns, so that a seed decides the order.
func SyncAll(files []File) error {
	var syncing sync.WaitGroup
	errs := make([]error, len(files))
	for i, f := range files {
		if _, isReal := f.(osFile); isReal && i < len(files)-1 {
			syncing.Go(func() { errs[i] = f.Sync() })
		} else {
			errs[i] = f.Sync()
		}
	}
	syncing.Wait()
	return errors.Join(errs...)
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f osFile) Map(size int64) (Mapping, error) {
	data, err := mmap.MapRegion(f.File, int(size), mmap.RDWR, 0, 0)
	if err != nil {
		return nil, pathError("mmap", f.Name(), err)
	}
	adviseRandom(data)
	return &osMapping{file: f, data: data}, nil
}

type osMapping struct {
	file osFile
	data mmap.MMap

	populated int64 // how far pages have been asked for
}

var zeroFolio [largestFolio]byte

// populate readies the pages of a large store. A fault makes one page at a time, and
// the file system then pays for each again to write it back. Writing zeros over the
// zeros first makes large folios, which halves the cost of the whole. A flush writes
// whole folios, so they stay below half of the store.
func (m *osMapping) populate(from, to int64) error {
	folio := min(int64(1)<<(bits.Len64(uint64(to-from))-2), largestFolio)
	from, to = max(from, m.populated), min((to+folio-1)/folio*folio, int64(len(m.data)))
	for offset := from; offset < to; offset += folio - offset%folio {
		if _, err := m.file.WriteAt(zeroFolio[:min(folio-offset%folio, to-offset)], offset); err != nil {
			return err
		}
	}
	if from < to {
		populate(m.data[pageStart(from):to])
		m.populated = to
	}
	return nil
}

func (m *osMapping) Store(offset int64, head, body []byte) (err error) {
	m.file.awaitThaw()
	end := offset + int64(len(head)+len(body))
	if end-offset >= populateFrom {
		if err := m.populate(offset, end); err != nil {
			return err
		}
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = pathError("write", m.file.Name(), errFault)
		default:
			panic(cause)
		}
	}()
	target := m.data[offset:end]
	copy(target[copy(target, head):], body)
	return nil
}

func (m *osMapping) Sync(from, to int64) error {
	if runtime.GOOS == "windows" {
		from = 0 // The library finds its handles by the base address.
	}
	if to-from >= releaseFrom {
		m.Release(from, to)
	}
	if err := m.data[pageStart(from):to].Flush(); err != nil {
		return pathError("msync", m.file.Name(), err)
	}
	if runtime.GOOS != "linux" {
		// Only there does msync cover WriteAt too, and on macOS only F_FULLFSYNC empties the drive's cache.
		return m.file.Sync()
	}
	return nil
}

func (m *osMapping) Release(from, to int64) { release(m.data[pageStart(from):pageStart(to)]) }

func (m *osMapping) Close() error {
	return pathError("munmap", m.file.Name(), m.data.Unmap())
}

func pageStart(offset int64) int64 { return offset &^ int64(os.Getpagesize()-1) }

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// fillWithZeros allocates blocks where the file system has no call for it.
func fillWithZeros(f File, size int64) error {
	offset, err := f.Size()
	zeros := make([]byte, 64<<10)
	for ; offset < size && err == nil; offset += int64(len(zeros)) {
		_, err = f.WriteAt(zeros[:min(int64(len(zeros)), size-offset)], offset)
	}
	return err
}
