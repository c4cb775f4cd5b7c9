package txnlog

import (
	"errors"
	"io"
	"io/fs"
	"sort"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

// Reader returns a log's batches in order, flushed or not, while appends go on.
// It holds no file open and needs no closing. It is not safe for concurrent use.
type Reader struct {
	log         *Log
	after       wire.Zxid
	truncations int
	scanner     scanner
	before      position // where the batch last returned begins
	indexed     int64    // the offset of the last position offered to the index
}

// NewReader returns a reader of the batches that end after the given zxid.
func (l *Log) NewReader(after wire.Zxid) *Reader {
	l.mu.Lock()
	defer l.mu.Unlock()
	return &Reader{log: l, after: after, truncations: l.truncations}
}

// Next returns the next batch, whose payload is valid until the next call.
// At the end it returns io.EOF, and may be called again once the log has grown.
func (r *Reader) Next() (Batch, error) {
	s := &r.scanner
	for {
		if err := r.locate(); err != nil {
			return Batch{}, err
		}
		r.before = s.at
		record, payload, err := s.next()
		if err != nil {
			if err = r.explain(err); err != nil {
				return Batch{}, err
			}
			continue
		}
		if record.count > 0 && s.at.last > r.after {
			return Batch{First: record.first, Last: s.at.last, Payload: payload}, nil
		}
	}
}

// Position returns the file and offset of the batch that Next last returned.
func (r *Reader) Position() (file string, offset int64) {
	if r.scanner.segment == nil {
		return r.log.options.Dir, 0
	}
	return r.scanner.segment.path, r.before.offset
}

// locate puts the scanner in front of a record. It takes the log's lock only
// now and then, so that a reader does not slow the appender.
func (r *Reader) locate() error {
	l, s := r.log, &r.scanner
	if s.at.offset < s.limit && s.at.offset-r.indexed < indexInterval {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := r.overtaken(); err != nil {
		return err
	}
	if s.segment == nil {
		// The last segment, and position in it, with nothing wanted before it.
		found := l.segments[sort.Search(len(l.segments), func(i int) bool { return l.segments[i].start.last > r.after })-1]
		r.enter(found, found.index[sort.Search(len(found.index), func(i int) bool { return found.index[i].last > r.after })-1])
	}
	s.segment.index = s.segment.index.extend(s.at)
	for s.at.offset >= s.segment.tail.offset {
		if s.segment == l.active() {
			return io.EOF
		}
		if s.at != s.segment.tail {
			return vfs.Corruptf(s.segment.path, s.at.offset, "the next segment does not go on from zxid %v", s.at.last)
		}
		next := l.segments[s.segment.number+1-l.segments[0].number]
		r.enter(next, next.start)
	}
	s.limit, r.indexed = s.segment.tail.offset, s.at.offset
	return nil
}

func (r *Reader) enter(s *segment, at position) {
	r.scanner = scanner{segment: s, file: segmentFile{r.log, s}, at: at, window: r.scanner.window[:0]}
}

// overtaken reports a change to the log that ends the reading. The caller holds mu.
func (r *Reader) overtaken() error {
	l, s := r.log, &r.scanner
	oldest := l.segments[0]
	switch {
	case errors.Is(l.err, ErrClosed):
		return ErrClosed
	case r.truncations != l.truncations:
		return errTruncated
	case s.segment != nil && s.segment.number >= oldest.number:
		return nil
	}
	r.after = max(r.after, s.at.last)
	if r.after < oldest.start.last {
		return ErrPurged
	}
	if s.segment != nil { // It was purged, but had nothing more to give.
		r.enter(oldest, oldest.start)
	}
	return nil
}

// explain keeps a concurrent purge or truncation from looking like damage. It
// returns nil if the reader can go on in another segment.
func (r *Reader) explain(err error) error {
	if errors.Is(err, errBadRecord) {
		err = r.scanner.damage()
	}
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	failed := r.scanner.segment
	if cause := r.overtaken(); cause != nil {
		return cause
	}
	if r.scanner.segment != failed {
		return nil
	}
	return err
}

// segmentFile opens a segment for each read, so that a long log needs no
// descriptors and a purge need not wait for readers.
type segmentFile struct {
	log     *Log
	segment *segment
}

func (s segmentFile) ReadAt(p []byte, offset int64) (int, error) {
	s.log.mu.Lock()
	sparePath, mapped := s.segment.sparePath, s.segment.file != nil
	s.log.mu.Unlock()

	var f vfs.File
	err := fs.ErrNotExist
	if sparePath != "" {
		f, err = s.log.options.FS.Open(sparePath)
	}
	if errors.Is(err, fs.ErrNotExist) {
		f, err = s.log.options.FS.Open(s.segment.path)
	}
	if err != nil {
		return 0, err
	}
	defer f.Close()
	if mapped {
		f.NoReadAhead() // Large folios ahead of the appender would slow its flushes.
	}
	return f.ReadAt(p, offset)
}

// Floor returns the greatest zxid at or below z at which a batch ends. Base
// counts as one; below that the error is ErrPurged.
func (l *Log) Floor(z wire.Zxid) (wire.Zxid, error) {
	if last := l.Last(); z >= last {
		return last, nil
	}
	_, p, err := l.seek(z)
	return p.last, err
}

// seek returns the place of the first batch that ends after z, which is below Last.
func (l *Log) seek(z wire.Zxid) (*segment, position, error) {
	r := l.NewReader(z)
	_, err := r.Next()
	return r.scanner.segment, r.before, err
}
