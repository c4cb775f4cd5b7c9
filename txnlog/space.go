package txnlog

import "github.com/zabra/zabra/internal/vfs"

const (
	// segmentsInRoom keeps what is allocated ahead, two segments at most, to a small part of a small disk.
	segmentsInRoom = 8
	// A smaller segment is quick to allocate when it is needed.
	leastSpareSize = 64 << 10
)

// Usage is what a log takes on its disk, in bytes.
type Usage struct {
	// Sealed is in the segments that Purge could remove.
	Sealed int64
	// Unused is allocated already in the active segment, and Spare for the next.
	Unused, Spare int64
}

// Usage measures the log.
func (l *Log) Usage() (u Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments[:len(l.segments)-l.unsealed] {
		u.Sealed += s.tail.offset
	}
	if s := l.active(); s.file != nil {
		u.Unused = s.file.size - s.tail.offset
	}
	if l.spare != nil {
		u.Spare = l.spare.size - segmentHeaderSize
	}
	return u
}

// SetRoom says how many more bytes the disk has for the log. With little room, new
// segments are smaller than Options.SegmentSize. Appends are not held to it.
func (l *Log) SetRoom(bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segmentSize = min(max(bytes/segmentsInRoom, minSegmentSize)&^(alignment-1), l.options.SegmentSize)
}

// trim gives back most of what is unused in an open segment. The header goes first,
// since a file that is shorter than its header says is damaged.
func (s *segment) trim() error {
	const leastKept = 4 << 10
	unused := s.file.size - s.tail.offset
	size := s.tail.offset + max(unused/16, leastKept)&^(alignment-1)
	f, shrinkable := s.file.File.(vfs.Shrinkable)
	if !shrinkable || size >= s.file.size {
		return nil
	}
	if err := s.setStatus(s.file, statusOpen, size); err != nil {
		return err
	}
	if err := f.Truncate(size); err != nil {
		return err
	}
	s.file.size = size
	return s.file.Sync()
}
