package txnlog

import "github.com/zabra/zabra/wire"

// releaseInterval is how much written log may stay in resident memory.
const releaseInterval = 1 << 20

// Sync makes durable all that was appended before it began, and returns the
// last zxid of that. Appends go on meanwhile.
func (l *Log) Sync() (wire.Zxid, error) { return l.flush(!l.options.NoSync) }

// Flush is a Sync that reaches the disk even with Options.NoSync.
func (l *Log) Flush() error {
	if l.options.NoSync {
		l.writeBack()
	}
	_, err := l.flush(true)
	return err
}

// writeBack does the bulk of a long flush without holding up Sync. It uses
// handles of its own, so the flush that follows still learns of any failure.
func (l *Log) writeBack() {
	l.mu.Lock()
	spans := l.appendSpans(nil)
	l.mu.Unlock()
	for _, s := range spans {
		if f, err := l.options.FS.Open(s.path); err == nil {
			_ = f.WriteBack(s.from, s.to-s.from)
			f.Close()
		}
	}
}

// span is what one flush has to do for one segment.
type span struct {
	*segment
	from, to int64
}

func (l *Log) appendSpans(spans []span) []span {
	for _, s := range l.segments[len(l.segments)-l.unsealed:] {
		spans = append(spans, span{s, s.flushed, s.tail.offset})
	}
	return spans
}

func (l *Log) flush(toDisk bool) (wire.Zxid, error) {
	l.flushing.Lock()
	defer l.flushing.Unlock()

	l.mu.Lock()
	if l.err != nil {
		defer l.mu.Unlock()
		return l.durable, l.err
	}
	spans := l.appendSpans(make([]span, 0, 2))
	last := l.active().tail.last
	l.mu.Unlock()

	err := l.nameSegments(spans)
	if err == nil && toDisk {
		err = l.flushSpans(spans)
	}
	if err == nil {
		releasePages(spans)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		return l.durable, l.fail(err)
	}
	if newest := spans[len(spans)-1]; toDisk {
		newest.flushed = newest.to
		newest.flushes++
	}
	l.durable = last
	return last, nil
}

func (l *Log) nameSegments(spans []span) error {
	for _, s := range spans {
		if s.sparePath == "" {
			continue
		}
		if err := l.options.FS.Rename(s.sparePath, s.path); err != nil {
			return err
		}
		l.mu.Lock()
		s.sparePath = ""
		l.mu.Unlock()
	}
	return nil
}

// flushSpans is a single msync, unless a segment has filled up.
func (l *Log) flushSpans(spans []span) error {
	for _, s := range spans {
		if s.from < s.to {
			if err := s.file.mapping.Sync(s.from, s.to); err != nil {
				return err
			}
		}
	}
	if newest := spans[len(spans)-1].file; !newest.nameDurable {
		if err := l.options.FS.SyncDir(l.options.Dir); err != nil {
			return err
		}
		newest.nameDurable = true
	}
	for _, s := range spans[:len(spans)-1] {
		if err := l.seal(s); err != nil {
			return err
		}
	}
	return nil
}

// seal records that a segment and its successor are durable, so that recovery
// notices the loss of either. Nothing in the successor is acknowledged earlier.
func (l *Log) seal(s span) error {
	f := s.file
	if err := s.setStatus(f, statusSealed, s.to); err != nil {
		return err
	}
	l.mu.Lock()
	s.file = nil
	l.unsealed--
	l.mu.Unlock()
	return f.close()
}

func releasePages(spans []span) {
	for _, s := range spans {
		if f := s.file; f != nil && s.to-f.released >= releaseInterval {
			f.mapping.Release(f.released, s.to)
			f.released = s.to
		}
	}
}
