package vfs

import (
	"errors"

	"golang.org/x/sys/unix"
)

func (f osFile) Allocate(size int64) error {
	err := f.call("allocate", func(fd int) error { return unix.Fallocate(fd, 0, 0, size) })
	if errors.Is(err, errors.ErrUnsupported) {
		return fillWithZeros(f, size)
	}
	return err
}

func (f osFile) Sync() error { return f.call("fdatasync", unix.Fdatasync) }

func (f osFile) WriteBack(offset, length int64) error {
	err := f.call("write back", func(fd int) error {
		return unix.SyncFileRange(fd, offset, length, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func (f osFile) DropCache()   { _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) }
func (f osFile) NoReadAhead() { _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_RANDOM) }

// awaitThaw waits while the file system is frozen, as even an empty write does.
// Waiting in a page fault instead would stop the whole process at the next collection.
func (f osFile) awaitThaw() { _, _ = unix.Pwrite(int(f.Fd()), nil, 0) }

func (f osFile) call(op string, syscall func(fd int) error) error {
	for {
		if err := syscall(int(f.Fd())); !errors.Is(err, unix.EINTR) {
			return pathError(op, f.Name(), err)
		}
	}
}

// adviseRandom turns read-ahead off. It would fill the cache with large folios,
// and a commit of a few bytes would then write a whole one.
func adviseRandom(data []byte) { _ = unix.Madvise(data, unix.MADV_RANDOM) }

// populate faults pages in with one call. If it fails, the copy faults them in.
func populate(data []byte) { _ = unix.Madvise(data, unix.MADV_POPULATE_WRITE) }

func release(data []byte) { _ = unix.Madvise(data, unix.MADV_DONTNEED) }
