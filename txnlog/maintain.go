package txnlog

import "github.com/zabra/zabra/wire"

// NeedsMaintenance reports whether Maintain has something to do. It is cheap.
func (l *Log) NeedsMaintenance() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err == nil && (l.needsSpare() || l.needsSealing())
}

func (l *Log) needsSpare() bool {
	s := l.active()
	return l.spare == nil && s.tail.offset >= s.file.size/2
}

func (l *Log) needsSealing() bool { return l.options.NoSync && l.unsealed > 1 }

// Maintain does slow work ahead of need, beside Append and Sync: it allocates
// the next segment and, with Options.NoSync, flushes the full ones.
func (l *Log) Maintain() error {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	l.mu.Lock()
	if l.err != nil {
		defer l.mu.Unlock()
		return l.err
	}
	spare, seal := l.needsSpare(), l.needsSealing()
	l.mu.Unlock()
	if spare {
		if err := l.prepareSpare(); err != nil {
			return err
		}
	}
	if seal {
		return l.Flush()
	}
	return nil
}

func (l *Log) prepareSpare() error {
	f, err := l.allocate(l.options.SegmentSize)
	if err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		l.discard(f)
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spare = f
	return nil
}

// Purge removes the oldest segments, as long as they hold nothing after through.
func (l *Log) Purge(through wire.Zxid) error {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	for {
		l.mu.Lock()
		oldest := l.segments[0]
		if l.err != nil || len(l.segments) == l.unsealed || oldest.tail.last > through {
			defer l.mu.Unlock()
			return l.err
		}
		l.segments = l.segments[1:]
		l.mu.Unlock()

		// One at a time, and none after a failure: a hole would read as damage.
		if err := l.remove(oldest.path); err != nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			return l.fail(err)
		}
	}
}

// remove durably deletes files of the log.
func (l *Log) remove(paths ...string) error {
	for _, path := range paths {
		if err := l.options.FS.Remove(path); err != nil {
			return err
		}
	}
	return l.options.FS.SyncDir(l.options.Dir)
}
