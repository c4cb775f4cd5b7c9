package txnlog

import (
	"errors"
	"slices"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

// Verify reads back the oldest segment whose number is above after, and checks
// it. It returns that number, which is 0 if there is none, and the bytes read.
// A sealed segment is read from the device, and not from the cache.
func (l *Log) Verify(after uint64) (number uint64, size int64, err error) {
	l.mu.Lock()
	i := slices.IndexFunc(l.segments, func(s *segment) bool { return s.number > after })
	if i < 0 || l.segments[i].sparePath != "" || l.err != nil {
		l.mu.Unlock()
		return 0, 0, nil
	}
	s, truncations := l.segments[i], l.truncations
	end, sealed := s.tail.offset, s.file == nil
	l.mu.Unlock()

	// A header is rewritten when its segment is sealed, so one bad sight proves nothing.
	if err = l.verify(s, end, sealed); err != nil {
		err = l.verify(s, end, sealed)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.truncations != truncations || l.segments[0].number > s.number {
		err = nil
	}
	return s.number, end, err
}

func (l *Log) verify(s *segment, end int64, sealed bool) error {
	f, err := l.options.FS.Open(s.path)
	if err != nil {
		return err
	}
	defer f.Close()
	if sealed {
		f.DropCache()
	} else {
		f.NoReadAhead()
	}
	h, err := readHeader(f, s.path)
	if err != nil {
		return err
	}
	if h.logID != s.logID || h.number != s.number || h.start != s.start {
		return vfs.Corruptf(s.path, 0, "the header belongs to another segment")
	}
	records := scanner{segment: s, file: f, at: s.start, limit: end}
	for records.at.offset < end && err == nil {
		_, _, err = records.next()
	}
	if errors.Is(err, errBadRecord) {
		return records.damage()
	}
	return err
}

// Roll seals the active segment, so that Purge can remove it, and returns its last zxid.
func (l *Log) Roll() (wire.Zxid, error) {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	l.mu.Lock()
	s, err := l.active(), l.err
	last := s.tail.last
	if err == nil {
		if err = l.addSegment(s.number+1, s.tail, 0); err != nil {
			err = l.fail(err)
		}
	}
	l.mu.Unlock()
	if err != nil {
		return 0, err
	}
	return last, l.Flush()
}
