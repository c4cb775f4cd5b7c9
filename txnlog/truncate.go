package txnlog

import (
	"fmt"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

// TruncateAfter durably removes every batch after z, which must be the end of a
// batch, or Base, and not below Committed. A crash leaves all of them or none.
// It must not run beside Append. The result of a Sync that began earlier is void.
func (l *Log) TruncateAfter(z wire.Zxid) error {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	if committed := l.Committed(); z < committed {
		return fmt.Errorf("cannot truncate the transaction log to %v: it is committed through %v", z, committed)
	}
	if err := l.Flush(); err != nil || z == l.Last() {
		return err
	}
	floor, err := l.Floor(z)
	if err != nil {
		return err
	}
	if floor != z {
		return fmt.Errorf("cannot truncate the transaction log to %v: no batch ends there", z)
	}
	s, at, err := l.seek(z)
	if err != nil {
		return err
	}
	if err := l.cut(s, at); err != nil {
		return err
	}
	return l.Flush()
}

func (l *Log) cut(s *segment, at position) error {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return l.err
	}
	l.truncations++
	keep := s.number - l.segments[0].number + 1
	var later []string
	for _, dropped := range l.segments[keep:] {
		later = append(later, dropped.path)
	}
	debrisEnd := s.tail.offset
	err := l.closeFiles()
	l.segments, l.unsealed = l.segments[:keep], 1
	for s.index[len(s.index)-1].offset > at.offset {
		s.index = s.index[:len(s.index)-1]
	}
	s.tail, l.durable, l.marked = at, at.last, false
	if err == nil {
		err = l.resume(s, debrisEnd, later)
	}
	if err == nil {
		err = s.file.mapAll()
	}
	if err != nil {
		return l.fail(err)
	}
	// The commit point may have been recorded only in what was cut.
	return l.write(record{committed: l.committed}, nil)
}

// resume makes s the active segment, not yet mapped. It first removes what follows s.tail: the
// bytes up to debrisEnd, and the later files.
func (l *Log) resume(s *segment, debrisEnd int64, later []string) error {
	f, err := l.options.FS.Edit(s.path)
	if err != nil {
		return err
	}
	s.file = &mappedFile{File: f, path: s.path, nameDurable: true}
	size, err := f.Size()
	if err != nil {
		return err
	}
	s.file.size = size
	if debrisEnd > s.tail.offset || len(later) > 0 || s.status == statusCut {
		if err := l.erase(s, debrisEnd, later); err != nil {
			return err
		}
	}
	s.flushed = s.tail.offset
	return nil
}

func (f *mappedFile) mapAll() (err error) {
	// A copy of the directory may have turned the zeros into a hole.
	if err := f.Allocate(f.size); err != nil {
		return err
	}
	f.DropCache() // Reading it has left large folios.
	f.mapping, err = f.Map(f.size)
	return err
}

// erase declares its intent in the header first. Half-erased records would
// otherwise look like damage after a crash.
func (l *Log) erase(s *segment, debrisEnd int64, later []string) error {
	if err := s.setStatus(s.file, statusCut, s.tail.offset); err != nil {
		return err
	}
	if err := l.remove(later...); err != nil {
		return err
	}
	if err := writeZeros(s.file, s.tail.offset, debrisEnd, readSize); err != nil {
		return err
	}
	if err := s.file.Sync(); err != nil {
		return err
	}
	return s.setStatus(s.file, statusOpen, s.file.size)
}

func writeZeros(f vfs.File, from, to, step int64) error {
	zeros := make([]byte, max(0, min(step, to-from)))
	for ; from < to; from += step {
		if _, err := f.WriteAt(zeros[:min(step, to-from)], from); err != nil {
			return err
		}
	}
	return nil
}
