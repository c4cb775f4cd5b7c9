// Package backup keeps a continuous backup: snapshots, and the committed log between them.
//
// An object is written whole or not at all, and its name says what it holds. So the
// listing is the only index, a writer can be killed at any point, and two writers of
// one ensemble can only overlap. Zxids rise through the whole backup, also from one
// history to the next. docs/formats.md has the objects.
package backup

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/zabra/zabra/internal/vfs"
)

// Place is a flat store of objects. It is safe for concurrent use.
type Place interface {
	// Put durably stores an object, which is seen whole or not at all.
	Put(ctx context.Context, name string, content *io.SectionReader) error
	// Open gives fs.ErrNotExist for an object that is missing.
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns the sizes of the objects whose names have the prefix.
	List(ctx context.Context, prefix string) (map[string]int64, error)
	// Remove deletes an object, if it exists.
	Remove(ctx context.Context, name string) error
	String() string
}

// Directory is a Place in the file system, for its owner alone.
type Directory string

const (
	unfinishedPrefix = ".unfinished-"
	// abandonedAfter is when an unfinished file can no longer be a living writer's.
	abandonedAfter = time.Hour
)

// Create makes the directory if it is missing, and removes what killed writers have left.
func (d Directory) Create() error {
	if err := vfs.OS().MkdirAll(string(d)); err != nil {
		return err
	}
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), unfinishedPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(d.path(entry.Name())) // The next start tries again.
		}
	}
	return err
}

func (d Directory) String() string { return string(d) }

func (d Directory) path(name string) string { return filepath.Join(string(d), name) }

// Put implements Place.
func (d Directory) Put(_ context.Context, name string, content *io.SectionReader) error {
	f, err := os.CreateTemp(string(d), unfinishedPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = io.Copy(f, content)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), d.path(name)); err != nil {
		return err
	}
	return vfs.OS().SyncDir(string(d))
}

// Open implements Place.
func (d Directory) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(d.path(name))
}

// List implements Place.
func (d Directory) List(_ context.Context, prefix string) (map[string]int64, error) {
	entries, err := os.ReadDir(string(d))
	sizes := map[string]int64{}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			sizes[entry.Name()] = info.Size()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return sizes, err
}

// Remove implements Place.
func (d Directory) Remove(_ context.Context, name string) error {
	if err := os.Remove(d.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
