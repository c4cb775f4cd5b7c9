package txnlog

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/zabra/zabra/internal/vfs"
)

// Open recovers the log in o.Dir. Unless o.ReadOnly, it cuts a torn tail and
// makes the rest durable. Of sealed segments it checks only the headers: damage
// within them is reported when they are read.
func Open(o Options) (*Log, error) {
	r := recovery{Log: newLog(o)}
	err := r.survey()
	if err == nil && !o.ReadOnly {
		err = r.repair()
	}
	if err != nil {
		return nil, errors.Join(err, r.closeFiles())
	}
	r.durable = r.active().tail.last
	if o.ReadOnly {
		r.err = errReadOnly
	}
	return r.Log, nil
}

// recovery is what Open finds, before it changes anything.
type recovery struct {
	*Log
	debrisEnd int64    // of the last segment
	void      []string // files that are no part of the log
}

// survey reads the segments in order, until one ends the log.
func (r *recovery) survey() error {
	paths, err := r.list()
	if err != nil {
		return err
	}
	for i, path := range paths {
		joined, err := r.load(path)
		if err != nil {
			return err
		}
		if !joined {
			r.options.Logger.Warn("dropping log segments that were never completely flushed", "from", path)
			r.void = append(r.void, paths[i:]...)
			break
		}
		if r.active().status == statusCut {
			r.void = append(r.void, paths[i+1:]...)
			break
		}
	}
	if len(r.segments) == 0 {
		return vfs.Corruptf(r.options.Dir, 0, "the transaction log has no segments")
	}
	switch s := r.active(); {
	case s.status == statusSealed:
		return vfs.Corruptf(s.path, s.end, "the segment after this one is missing")
	case s.tail.last < r.options.Witness:
		return vfs.Corruptf(s.path, s.tail.offset, "the log ends at zxid %v, but was flushed through %v", s.tail.last, r.options.Witness)
	case r.torn():
		r.options.Logger.Warn("cutting a torn write from the end of the log",
			"file", s.path, "offset", s.tail.offset, "bytes", r.debrisEnd-s.tail.offset, "last_zxid", s.tail.last)
	}
	return nil
}

func (r *recovery) torn() bool {
	s := r.active()
	return s.status == statusOpen && r.debrisEnd > s.tail.offset
}

// list returns the segments' paths in order.
func (r *recovery) list() ([]string, error) {
	names, err := r.options.FS.List(r.options.Dir)
	if err != nil {
		return nil, err
	}
	numbers := map[string]uint64{}
	var paths []string
	for _, name := range names {
		path := r.path(name)
		if number, ok := parseFileName(name); ok {
			numbers[path], paths = number, append(paths, path)
		} else if strings.HasPrefix(name, sparePrefix) {
			r.void = append(r.void, path)
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(numbers[a], numbers[b]) })
	return paths, nil
}

// load adds a segment to the log, if it continues it.
func (r *recovery) load(path string) (joined bool, err error) {
	open := r.options.FS.Edit
	if r.options.ReadOnly {
		open = r.options.FS.Open
	}
	f, err := open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	size, h, err := r.inspect(f, path)
	var previous *segment
	if len(r.segments) > 0 {
		previous = r.active()
	}
	// Only a seal promises that the next segment is whole.
	if previous != nil && previous.status == statusOpen {
		end := position{offset: segmentHeaderSize, last: previous.tail.last, chain: previous.tail.chain}
		if vfs.IsCorruption(err) || err == nil && (h.number != previous.number+1 || h.start != end) {
			return false, nil
		}
	}
	if err != nil {
		return false, err
	}
	if previous != nil {
		if h.number != previous.number+1 || h.start.last < previous.start.last {
			return false, vfs.Corruptf(previous.path, previous.end, "the segment after this one is missing, and the log goes on in %s", path)
		}
		previous.tail.last, previous.tail.chain = h.start.last, h.start.chain
	}
	s := newSegment(h, path)
	r.segments = append(r.segments, s)
	r.committed = max(r.committed, min(h.committed, h.start.last))
	if h.status == statusSealed {
		s.tail.offset = h.end
		return true, nil
	}
	return true, r.scan(s, f, size)
}

// inspect returns a segment's size and header as the disk has them. The cache
// may say more: a killed process leaves unflushed pages, and a failed flush
// leaves pages that will never be written.
func (r *recovery) inspect(f vfs.File, path string) (size int64, h segmentHeader, err error) {
	if !r.options.ReadOnly {
		if err := f.Sync(); err != nil {
			return 0, h, err
		}
		if cached, err := readHeader(f, path); err != nil && !vfs.IsCorruption(err) {
			return 0, h, err
		} else if cached.status != statusSealed {
			f.DropCache()
		}
	}
	if size, err = f.Size(); err != nil {
		return 0, h, err
	}
	switch h, err = readHeader(f, path); {
	case err != nil:
	case h.logID != r.options.ID:
		err = vfs.Corruptf(path, 0, "the segment belongs to another log")
	case h.end > size:
		err = vfs.Corruptf(path, size, "the segment is cut short")
	}
	return size, h, err
}

func readHeader(f vfs.File, path string) (segmentHeader, error) {
	b := make([]byte, segmentHeaderSize)
	n, err := f.ReadAt(b, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return segmentHeader{}, err
	}
	return decodeSegmentHeader(path, b[:n])
}

// scan finds the end of a segment that is not sealed.
func (r *recovery) scan(s *segment, f vfs.File, size int64) error {
	records := scanner{segment: s, file: f, at: s.start, limit: size}
	r.marked = true
	for s.status != statusCut || records.at.offset < s.end {
		record, _, err := records.next()
		if errors.Is(err, errBadRecord) {
			if s.status == statusCut {
				return records.damage()
			}
			break
		}
		if err != nil {
			return err
		}
		r.committed = max(r.committed, min(record.committed, records.at.last))
		r.marked = record.count == 0 && (r.marked || record.flushed == s.tail.offset)
		s.tail = records.at
		s.index = s.index.extend(s.tail)
	}
	if s.status == statusCut {
		r.debrisEnd = size
		return nil
	}
	var err error
	r.debrisEnd, err = records.inspectRest()
	return err
}

// repair makes the disk say what survey concluded.
func (r *recovery) repair() error {
	if r.torn() && r.options.TornEnd != nil {
		if err := r.options.TornEnd.BeforeCut(); err != nil {
			return err
		}
	}
	if err := r.options.FS.SyncDir(r.options.Dir); err != nil {
		return err
	}
	for _, s := range r.segments[:len(r.segments)-1] {
		if s.status == statusOpen {
			if err := r.sealRecovered(s); err != nil {
				return err
			}
		}
	}
	r.unsealed = 1
	s := r.active()
	if err := r.resume(s, r.debrisEnd, r.void); err != nil {
		return err
	}
	if r.options.Trim {
		if err := s.trim(); err != nil {
			return err
		}
	}
	return s.file.mapAll()
}

func (r *recovery) sealRecovered(s *segment) error {
	f, err := r.options.FS.Edit(s.path)
	if err != nil {
		return err
	}
	defer f.Close()
	return s.setStatus(f, statusSealed, s.tail.offset)
}
