// Package vfs is the file system as storage sees it: the real one, [OS], or a
// simulated one that loses unflushed data, [Mem].
//
// A file's bytes survive a power cut once it has been synced, and its name once
// its directory has been. Until then any subset of the changes may survive,
// except that a sector is written whole or not at all, and a rename is atomic.
package vfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
)

// ErrLocked reports that a directory is locked already.
var ErrLocked = errors.New("in use by another server or tool")

// FS is a file system. What it creates is accessible to its owner alone.
type FS interface {
	// MkdirAll durably creates a directory and its missing parents.
	MkdirAll(dir string) error
	// Lock holds a directory until the result is closed or the process ends.
	Lock(dir string) (io.Closer, error)
	// List returns the names in a directory, sorted.
	List(dir string) ([]string, error)
	// Create opens a new, empty file for writing, in place of any other.
	Create(path string) (File, error)
	// Open opens a file for reading.
	Open(path string) (File, error)
	// Edit opens a file for reading and writing.
	Edit(path string) (File, error)
	// Rename moves a file within its directory, replacing the target.
	Rename(from, to string) error
	// Remove deletes a file, or a directory with its contents, if it exists.
	Remove(path string) error
	// SyncDir makes the names in a directory durable.
	SyncDir(dir string) error
}

// File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	// Allocate extends the file to size with zeros, and reserves its blocks.
	Allocate(size int64) error
	// Sync makes the contents and size durable.
	Sync() error
	// WriteBack pushes a range to the device, so that a
	// later Sync has less to do. It promises no durability.
	WriteBack(offset, length int64) error
	// DropCache makes later reads of synced data come from the device.
	DropCache()
	// NoReadAhead keeps reads from caching more than they ask for.
	NoReadAhead()
	// Map maps the first size bytes for writing. The file must stay open.
	Map(size int64) (Mapping, error)
}

// Mapping is a file mapped into memory. Store may run beside the other methods,
// but nothing may run beside Close.
type Mapping interface {
	// Store copies head and then body to offset, after which the file holds only
	// zeros. A fault becomes an error.
	Store(offset int64, head, body []byte) error
	// Sync makes the range [from, to) durable, whether Store or WriteAt changed it.
	Sync(from, to int64) error
	// Release takes the range out of the process's resident memory. Its
	// contents are kept.
	Release(from, to int64)
	Close() error
}

// CorruptionError reports stored data that is damaged or missing.
type CorruptionError struct {
	File   string
	Offset int64
	Reason string
}

func (e *CorruptionError) Error() string {
	return fmt.Sprintf("damaged data in %s at offset %d: %s", e.File, e.Offset, e.Reason)
}

// Corruptf returns a [CorruptionError].
func Corruptf(file string, offset int64, format string, args ...any) error {
	return &CorruptionError{File: file, Offset: offset, Reason: fmt.Sprintf(format, args...)}
}

// IsCorruption reports whether err wraps a [CorruptionError].
func IsCorruption(err error) bool {
	_, ok := errors.AsType[*CorruptionError](err)
	return ok
}

// IsUnreadable reports whether err wraps a device's failure to read.
func IsUnreadable(err error) bool {
	failure, ok := errors.AsType[*fs.PathError](err)
	return ok && failure.Op == "read" && errors.Is(failure.Err, syscall.EIO)
}

// ReadFile returns the contents of a file.
func ReadFile(fs FS, path string) ([]byte, error) {
	f, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(f, 0, size), data)
	return data, err
}

// DropCache gives back the memory that caches a flushed file, if the file can be opened.
func DropCache(fs FS, path string) {
	if f, err := fs.Open(path); err == nil {
		f.DropCache()
		f.Close()
	}
}

// ReplaceFile gives a file new contents, atomically and durably.
func ReplaceFile(fs FS, path string, data []byte) error {
	temporary := path + ".tmp"
	f, err := fs.Create(temporary)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.WriteAt(data, 0); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	if err := fs.Rename(temporary, path); err != nil {
		return err
	}
	return fs.SyncDir(filepath.Dir(path))
}
