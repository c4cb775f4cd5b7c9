package txnlog

import (
	"errors"
	"strconv"

	"github.com/zabra/zabra/internal/vfs"
)

// indexInterval is roughly the most that a seek has to scan.
const indexInterval = 32 << 10

// segment is one file of the log. Its header and path never change in memory;
// the other fields belong to Log.mu.
type segment struct {
	segmentHeader
	path      string
	sparePath string      // where the file is until a Sync renames it, or ""
	file      *mappedFile // nil once sealed
	tail      position
	flushed   int64
	flushes   int64
	index     index // of an old segment, as far as it has been read
	cached    bool  // this process wrote it, and has left its pages in the kernel's cache
}

// index is a sparse list of positions in a segment, beginning with its start.
type index []position

func (x index) extend(p position) index {
	if p.offset-x[len(x)-1].offset < indexInterval {
		return x
	}
	return append(x, p)
}

func newSegment(h segmentHeader, path string) *segment {
	return &segment{segmentHeader: h, path: path, tail: h.start, index: index{h.start}}
}

// setStatus durably rewrites the header in f.
func (s *segment) setStatus(f vfs.File, status status, end int64) error {
	h := s.segmentHeader
	h.status, h.end = status, end
	if _, err := f.WriteAt(h.encode(), 0); err != nil {
		return err
	}
	return f.Sync()
}

type mappedFile struct {
	vfs.File
	mapping vfs.Mapping
	path    string
	size    int64

	// These belong to Log.flushing.
	released    int64 // pages before this offset are not resident
	nameDurable bool
}

func (f *mappedFile) close() error {
	if f == nil {
		return nil
	}
	var err error
	if f.mapping != nil {
		err = f.mapping.Close()
	}
	return errors.Join(err, f.Close())
}

// allocate creates and maps a spare file. It does not flush.
func (l *Log) allocate(size int64) (*mappedFile, error) {
	f := &mappedFile{path: l.path(sparePrefix + strconv.FormatUint(l.spares.Add(1), 10)), size: size}
	var err error
	if f.File, err = l.options.FS.Create(f.path); err != nil {
		return nil, err
	}
	if err = f.Allocate(size); err == nil {
		f.mapping, err = f.Map(size)
	}
	if err != nil {
		l.discard(f)
		return nil, err
	}
	return f, nil
}

// discard drops a spare file. If that fails, the next Open removes it.
func (l *Log) discard(f *mappedFile) {
	_ = f.close()
	_ = l.options.FS.Remove(f.path)
}

// addSegment begins a segment with at least room bytes for records. Renaming it
// is left to Sync, because that can wait for the file system's journal.
func (l *Log) addSegment(number uint64, start position, room int64) error {
	f := l.spare
	if size := segmentHeaderSize + room; f != nil && f.size >= size {
		l.spare = nil
	} else {
		var err error
		if f, err = l.allocate(max(size, l.segmentSize)); err != nil {
			return err
		}
	}
	start.offset = segmentHeaderSize
	h := segmentHeader{logID: l.options.ID, number: number, start: start, committed: l.committed, end: f.size}
	if err := f.mapping.Store(0, h.encode(), nil); err != nil {
		l.discard(f)
		return err
	}
	s := newSegment(h, l.path(h.fileName()))
	s.file, s.sparePath, s.cached = f, f.path, true
	l.segments = append(l.segments, s)
	l.unsealed++
	return nil
}
