package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
)

// writeBackInterval bounds what a flush of the log can find queued ahead of it.
const writeBackInterval = 512 << 10

var errEnded = errors.New("the snapshot has ended")

// Snapshot is a snapshot being written, for one goroutine at a time.
type Snapshot struct {
	history *history
	file    *unfinishedFile // nil once it has ended
	copy    *treeCopy
}

// BeginSnapshot starts a fuzzy snapshot of t. Whatever t applies must be
// committed, and already appended to the log.
func (s *Store) BeginSnapshot(t *tree.Tree) (*Snapshot, error) {
	h := s.current.Load()
	file, err := h.createUnfinished()
	if err != nil {
		return nil, h.snapshotError(err)
	}
	return &Snapshot{history: h, file: file, copy: newTreeCopy(t, file, s.dirs.Codec)}, nil
}

// Step writes one piece. The last step flushes the log and publishes the
// snapshot. After an error nothing of it is left.
func (s *Snapshot) Step() (done bool, err error) {
	if s.file == nil {
		return false, errEnded
	}
	if s.history.retired.Load() {
		err = ErrSuperseded
	} else if done, err = s.copy.step(); done {
		err = s.publish()
	}
	if err != nil {
		s.Abort()
		return false, s.history.snapshotError(err)
	}
	return done, nil
}

func (s *Snapshot) publish() error {
	log, info := s.history.log, s.copy.info
	if last := log.Last(); last < info.End {
		return fmt.Errorf("the tree has applied zxid %v, but the log ends at %v", info.End, last)
	}
	if err := log.Flush(); err != nil {
		return err
	}
	if err := s.file.publish(info); err != nil {
		return err
	}
	s.file = nil
	return nil
}

// Run takes all the steps, or aborts when ctx ends.
func (s *Snapshot) Run(ctx context.Context) error {
	defer s.Abort()
	return run(ctx, s.Step)
}

// Abort drops the snapshot, unless it is done.
func (s *Snapshot) Abort() {
	if s.file != nil {
		s.file.abort()
		s.file = nil
	}
}

// Info describes the snapshot, once it is done.
func (s *Snapshot) Info() snapshot.Info { return s.copy.info }

func (h *history) snapshotError(err error) error {
	if h.retired.Load() {
		return ErrSuperseded
	}
	return fmt.Errorf("cannot write a snapshot: %w", err)
}

// run yields between steps, so that requests do not wait for a preemption.
func run(ctx context.Context, step func() (done bool, err error)) error {
	for ctx.Err() == nil {
		if done, err := step(); done || err != nil {
			return err
		}
		runtime.Gosched()
	}
	return context.Cause(ctx)
}

// treeCopy writes a changing tree as a snapshot stream.
type treeCopy struct {
	tree   *tree.Tree
	out    io.Writer
	codec  *snapshot.Codec
	copier *tree.Copier
	writer *snapshot.Writer
	piece  []byte
	info   snapshot.Info
}

func newTreeCopy(t *tree.Tree, out io.Writer, codec *snapshot.Codec) *treeCopy {
	c := &treeCopy{tree: t, out: out, codec: codec, info: snapshot.Info{Start: t.Applied()}}
	c.copier = t.NewCopier()
	return c
}

func (c *treeCopy) step() (done bool, err error) {
	if c.writer == nil {
		if c.writer, err = snapshot.NewWriter(c.out, c.codec, c.info.Start); err != nil {
			return false, err
		}
	}
	var more bool
	c.piece, more = c.copier.Next(c.piece)
	end := max(c.tree.Applied(), c.info.Start) // Create may set a later start.
	if len(c.piece) > 0 {
		err = c.writer.WritePiece(c.piece)
	}
	if more || err != nil {
		return false, err
	}
	c.info, err = c.writer.Finish(end)
	c.piece, c.writer = nil, nil
	return err == nil, err
}

// unfinishedFile is a snapshot file that recovery would ignore.
type unfinishedFile struct {
	history           *history
	file              vfs.File
	path              string
	size, writtenBack int64
	err               error // kept, since the kernel reports a failed write-back only once
}

func (h *history) createUnfinished() (*unfinishedFile, error) {
	path := filepath.Join(h.dir, unfinishedPrefix+strconv.FormatUint(h.unfinished.Add(1), 10))
	file, err := h.dirs.FS.Create(path)
	return &unfinishedFile{history: h, file: file, path: path}, err
}

func (f *unfinishedFile) Write(p []byte) (n int, err error) {
	if f.err != nil {
		return 0, f.err
	}
	n, f.err = f.file.WriteAt(p, f.size)
	f.size += int64(n)
	if pending := f.size - f.writtenBack; f.err == nil && pending >= writeBackInterval {
		f.err = f.file.WriteBack(f.writtenBack, pending)
		f.writtenBack = f.size
	}
	return n, f.err
}

func (f *unfinishedFile) publish(info snapshot.Info) error {
	h := f.history
	if err := cmp.Or(f.err, f.file.Sync()); err != nil {
		return err
	}
	if err := f.file.Close(); err != nil {
		return err
	}
	if err := h.dirs.FS.Rename(f.path, h.path(snapshotFile{info.Start, info.End})); err != nil {
		return err
	}
	return h.dirs.FS.SyncDir(h.dir)
}

// abort leaves any failure to the next start, which removes the file too.
func (f *unfinishedFile) abort() {
	f.file.Close()
	_ = f.history.dirs.FS.Remove(f.path)
}
