package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
)

// writeBackInterval bounds what a flush of the log can find queued ahead of it.
const writeBackInterval = 512 << 10

// LogBehindPause is how long to wait after ErrLogBehind.
const LogBehindPause = 2 * time.Millisecond

var errEnded = errors.New("the snapshot has ended")

// Snapshot is a snapshot being written, for one goroutine at a time.
type Snapshot struct {
	history *history
	file    *unfinishedFile // nil once it has ended
	copy    *treeCopy
	written atomic.Int64
}

// BeginSnapshot starts a fuzzy snapshot of t, and leaves the disk to its steps.
// Whatever t applies must be committed, and on its way into the log.
func (s *Store) BeginSnapshot(t *tree.Tree) *Snapshot { return s.current.Load().beginSnapshot(t) }

func (h *history) beginSnapshot(t *tree.Tree) *Snapshot {
	file := h.newUnfinished()
	return &Snapshot{history: h, file: file, copy: newTreeCopy(t, file, h.dirs.Codec)}
}

// Limit has the snapshot fail with ErrNoRoom before it grows beyond this size. Call it before Step.
func (s *Snapshot) Limit(bytes int64) { s.file.limit = bytes }

// Written returns its size so far. Any goroutine may ask.
func (s *Snapshot) Written() int64 { return s.written.Load() }

// Step writes one piece. The last step flushes the log and publishes the
// snapshot. After an error other than ErrLogBehind nothing of it is left.
func (s *Snapshot) Step() (done bool, err error) {
	if s.file == nil {
		return false, errEnded
	}
	done, err = s.copy.stepBeside(s.history)
	if s.written.Store(s.file.size); done {
		err = s.publish()
	}
	if err != nil && !errors.Is(err, ErrLogBehind) {
		s.Abort()
		return false, s.history.snapshotError(err)
	}
	return done, err
}

func (s *Snapshot) publish() error {
	log, info := s.history.log, s.copy.info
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
	return RunSteps(ctx, s.Step)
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

// RunSteps takes the steps of a snapshot, a sender or the like, until ctx ends.
// It yields between them, so that requests do not wait for a preemption.
func RunSteps(ctx context.Context, step func() (done bool, err error)) error {
	for ctx.Err() == nil {
		switch done, err := step(); {
		case errors.Is(err, ErrLogBehind):
			time.Sleep(LogBehindPause)
		case done || err != nil:
			return err
		default:
			runtime.Gosched()
		}
	}
	return context.Cause(ctx)
}

// treeCopy writes a changing tree as a snapshot stream.
type treeCopy struct {
	tree   *tree.Tree
	out    io.Writer
	codec  *snapshot.Codec
	copier pieceSource
	writer *snapshot.Writer
	piece  []byte
	info   snapshot.Info
	copied bool
}

func newTreeCopy(t *tree.Tree, out io.Writer, codec *snapshot.Codec) *treeCopy {
	c := &treeCopy{tree: t, out: out, codec: codec, info: snapshot.Info{Start: t.Applied()}}
	c.copier = t.NewCopier()
	return c
}

// stepBeside is done only when the history's log holds all that completes the copy.
func (c *treeCopy) stepBeside(h *history) (done bool, err error) {
	if h.retired.Load() {
		return false, ErrSuperseded
	}
	if !c.copied {
		if c.copied, err = c.step(); !c.copied {
			return false, err
		}
	}
	if h.log.Last() < c.info.End {
		return false, ErrLogBehind
	}
	return true, nil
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
	if c.tree.LastMisfit() > c.info.Start {
		return false, ErrSpansMisfit
	}
	c.info, err = c.writer.Finish(end)
	c.piece, c.writer = nil, nil
	return err == nil, err
}

// unfinishedFile is a snapshot file that recovery would ignore.
type unfinishedFile struct {
	history           *history
	file              vfs.File // nil until the first write
	path              string
	size, writtenBack int64
	limit             int64
	err               error // kept, since the kernel reports a failed write-back only once
}

func (h *history) newUnfinished() *unfinishedFile {
	path := filepath.Join(h.dir, unfinishedPrefix+strconv.FormatUint(h.unfinished.Add(1), 10))
	return &unfinishedFile{history: h, path: path, limit: math.MaxInt64}
}

func (f *unfinishedFile) Write(p []byte) (n int, err error) {
	if f.err == nil && f.size+int64(len(p)) > f.limit {
		f.err = ErrNoRoom
	}
	if f.file == nil && f.err == nil {
		f.history.dropSnapshotPages()
		f.file, f.err = f.history.dirs.FS.Create(f.path)
	}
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
	if f.file != nil {
		f.file.Close()
		_ = f.history.dirs.FS.Remove(f.path)
	}
}
