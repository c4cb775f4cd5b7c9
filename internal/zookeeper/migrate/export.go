package migrate

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Export makes out a dataDir that ZooKeeper starts from, with t as its one
// snapshot, whose path it returns. If myid is a file, out gets a copy. The vote may be nil.
func Export(t *tree.Tree, out, myid string, vote *Vote, progress func(stage string, count int)) (path string, err error) {
	dir := filepath.Join(out, apache.Subdirectory)
	// ZooKeeper would replay an old log, prefer a later snapshot, or trip on an old epoch.
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return "", fmt.Errorf("%s is not empty: export to a new directory", dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if err := copyIfAbsent(myid, filepath.Join(out, "myid")); err != nil {
		return "", err
	}
	// It goes first: a snapshot alone would vote, and have forgotten its promise.
	if vote != nil {
		if err := vote.write(dir); err != nil {
			return "", err
		}
	}
	path = filepath.Join(dir, apache.SnapshotName(t.Applied()))
	return path, WriteNew(path, func(w io.Writer) error { return apache.WriteSnapshot(w, t, progress) })
}

func copyIfAbsent(from, to string) error {
	contents, err := os.ReadFile(from)
	if err == nil {
		err = WriteNew(to, func(w io.Writer) error { _, err := w.Write(contents); return err })
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// WriteNew makes a file that does not exist yet. It appears whole and durable, or not at all.
func WriteNew(path string, write func(io.Writer) error) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s: %w", path, fs.ErrExist)
	}
	// The dot keeps ZooKeeper from taking a leftover for a snapshot.
	f, err := os.CreateTemp(filepath.Dir(path), ".unfinished-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if err = write(f); err == nil {
		err = f.Sync()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return vfs.OS().SyncDir(filepath.Dir(path))
}

// ExportNotes lists what ZooKeeper needs, or cannot keep, when it starts from t.
func ExportNotes(t *tree.Tree) (notes []string) {
	var ttl, large, strangers int
	for n := range t.Walk() {
		if n.Kind == tree.Expiring {
			ttl++
		}
		if len(n.Data) > wire.DefaultMaxFrame {
			large++
		}
	}
	for _, s := range t.Sessions() {
		if s.Password != apache.Password(s.ID) {
			strangers++
		}
	}
	note := func(count int, text string) {
		if count > 0 {
			notes = append(notes, fmt.Sprintf(text, count))
		}
	}
	note(ttl, "TTL nodes: %d; ZooKeeper needs extendedTypesEnabled=true")
	note(large, "nodes above 1 MiB: %d; ZooKeeper needs a higher jute.maxbuffer")
	note(strangers, "sessions with a random password: %d; ZooKeeper will tell their clients that they have expired")
	if control.Stored(t.Peek(control.NodePath)) {
		notes = append(notes, "ZooKeeper will keep "+control.NodePath+" as a plain node, and enforce no limit, ban or drain")
	}
	return notes
}
