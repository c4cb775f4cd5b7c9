package past

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zabra/zabra/wire"
)

// fileKind begins a file's name.
type fileKind string

const (
	packedFile   fileKind = "packed"
	segmentFile  fileKind = "segment"
	snapshotFile fileKind = "snapshot"

	unfinishedName = "unfinished"
	zxidsInName    = "%016x-%016x"
)

// file is a snapshot from start to end, or the log in (start, end].
type file struct {
	kind       fileKind
	start, end wire.Zxid
	path       string
	size       int64
	written    time.Time
}

func (f *file) name() string {
	return string(f.kind) + "." + fmt.Sprintf(zxidsInName, uint64(f.start), uint64(f.end))
}

// position puts a snapshot after the log that it does not need, and before the rest.
func (f *file) position() wire.Zxid {
	if f.kind == snapshotFile {
		return f.start
	}
	return f.end
}

// isBase reports whether a replay can begin with f. The log from zxid 0 begins with the empty tree.
func (f *file) isBase() bool { return f.kind == snapshotFile || f.start == 0 }

func (f *file) stat() error {
	info, err := os.Stat(f.path)
	if err == nil {
		f.size, f.written = info.Size(), info.ModTime()
	}
	return err
}

// A hard link cannot leave its volume, so there is a root beside the log and one beside the snapshots.
func (o *Options) logRoot() string {
	return filepath.Join(cmp.Or(o.LogDir, o.DataDir), "zabra", "past")
}
func (o *Options) snapshotRoot() string { return filepath.Join(o.DataDir, "zabra", "past") }
func (o *Options) roots() []string      { return slices.Compact([]string{o.logRoot(), o.snapshotRoot()}) }

func readDir(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// histories names those of the store from which files were kept.
func (o *Options) histories() (names []string, err error) {
	for _, root := range o.roots() {
		entries, err := readDir(root)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() {
				names = append(names, entry.Name())
			}
		}
	}
	// They end in a number, so a longer name is a later one.
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	return slices.Compact(names), nil
}

// list returns what was kept of one history, by position. A segment comes right after its packed copy.
func (k *Keeper) list(history string) ([]file, error) {
	for { // A listing that misses a file which has just come would show a gap.
		before := k.additions.Load()
		if files, err := k.options.readFiles(history); err != nil || k.additions.Load() == before {
			return files, err
		}
	}
}

func (o *Options) readFiles(history string) (files []file, err error) {
	for _, root := range o.roots() {
		entries, err := readDir(filepath.Join(root, history))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			kind, zxids, _ := strings.Cut(entry.Name(), ".")
			f := file{kind: fileKind(kind), path: filepath.Join(root, history, entry.Name())}
			_, err := fmt.Sscanf(zxids, zxidsInName, &f.start, &f.end)
			known := f.kind == packedFile || f.kind == segmentFile || f.kind == snapshotFile
			if err != nil || !known || f.name() != entry.Name() {
				continue
			}
			if err := f.stat(); err == nil {
				files = append(files, f)
			} else if !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	slices.SortFunc(files, func(a, b file) int {
		return cmp.Or(cmp.Compare(a.position(), b.position()), cmp.Compare(a.kind, b.kind))
	})
	return files, nil
}
