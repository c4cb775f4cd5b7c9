package txnlog

import (
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

const (
	// Writing zeros to a segment ahead of need spares each flush an update of
	// the file's metadata, but writes every byte twice. That pays as long as
	// flushes are smaller than this.
	smallFlush = 64 << 10
	// Larger writes would make large folios, which a flush writes whole.
	zeroWriteSize = 4 << 10
	// A flush finds at most this many zeros queued ahead of it.
	zeroWriteBack = 256 << 10
	// These full segments stay in memory, for readers that are a little behind.
	cachedSegments = 1
)

// NeedsMaintenance reports whether Maintain has something to do. It is cheap.
func (l *Log) NeedsMaintenance() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err == nil && (l.needsSpare() || l.needsSealing())
}

func (l *Log) needsSpare() bool {
	s := l.active()
	return l.spare == nil && s.tail.offset >= s.file.size/2 && l.segmentSize >= min(l.options.SegmentSize, leastSpareSize)
}

func (l *Log) needsSealing() bool { return l.options.NoSync && l.unsealed > 1 }

// Maintain does slow work ahead of need, beside Append and Sync: it allocates the next
// segment, frees the cache of old ones and, with Options.NoSync, flushes the full ones.
func (l *Log) Maintain() error {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	l.mu.Lock()
	if l.err != nil {
		defer l.mu.Unlock()
		return l.err
	}
	spare, seal, size := l.needsSpare(), l.needsSealing(), l.segmentSize
	zeroed := !l.options.NoSync && l.active().tail.offset < l.active().flushes*smallFlush
	l.mu.Unlock()
	l.dropOldPages()
	if spare {
		if err := l.prepareSpare(size, zeroed); err != nil {
			return err
		}
	}
	if seal {
		return l.Flush()
	}
	return nil
}

// dropOldPages lets the next segment have the pages of earlier ones. Otherwise the log
// would fill the kernel's cache, and a fresh page can cost more than the write itself.
func (l *Log) dropOldPages() {
	var paths []string
	l.mu.Lock()
	for i := len(l.segments) - l.unsealed - 1 - cachedSegments; i >= 0 && l.segments[i].cached; i-- {
		l.segments[i].cached, paths = false, append(paths, l.segments[i].path)
	}
	l.mu.Unlock()
	for _, path := range paths {
		vfs.DropCache(l.options.FS, path)
	}
}

func (l *Log) prepareSpare(size int64, zeroed bool) error {
	f, err := l.allocate(size)
	if err != nil {
		return err
	}
	for offset := int64(0); zeroed && offset < size && err == nil; offset += zeroWriteBack {
		if err = writeZeros(f, offset, min(offset+zeroWriteBack, size), zeroWriteSize); err == nil {
			err = f.WriteBack(offset, zeroWriteBack)
		}
	}
	if err == nil {
		err = f.Sync()
	}
	if err != nil {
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

		l.bequeath(oldest, oldest.tail.last)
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
