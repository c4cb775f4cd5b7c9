package txnlog

import (
	"errors"
	"io"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

// Heir may give a segment that the log has no more use for another name, and so keep it.
type Heir interface {
	// Inherit is shown a file that holds the committed zxids in (after, last], and is about to be removed.
	Inherit(path string, after, last wire.Zxid)
}

// Bequeath shows Options.Heir every segment of a closed log, as far as it is committed.
func (l *Log) Bequeath() {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	committed := l.Committed()
	for _, s := range l.segments {
		l.bequeath(s, min(s.tail.last, committed))
	}
}

func (l *Log) bequeath(s *segment, last wire.Zxid) {
	if l.options.Heir != nil && last > s.start.last {
		l.options.Heir.Inherit(s.path, s.start.last, last)
	}
}

// ReadSegment visits the batches of a file that an Heir has kept. Payloads are borrowed.
func ReadSegment(file io.ReaderAt, name string, after, last wire.Zxid, visit func(Batch) error) error {
	b := make([]byte, segmentHeaderSize)
	n, err := file.ReadAt(b, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	h, err := decodeSegmentHeader(name, b[:n])
	if err != nil {
		return err
	}
	if h.start.last != after {
		return vfs.Corruptf(name, 0, "the segment begins after zxid %v, unlike its name", h.start.last)
	}
	for s := (scanner{segment: newSegment(h, name), file: file, at: h.start, limit: h.end}); s.at.last < last; {
		r, payload, err := s.next()
		if errors.Is(err, errBadRecord) {
			return s.damage()
		}
		if err == nil && r.count > 0 {
			err = visit(Batch{First: r.first, Last: s.at.last, Payload: payload})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
