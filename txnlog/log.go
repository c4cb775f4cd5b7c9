package txnlog

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

const (
	defaultSegmentSize = 16 << 20
	minSegmentSize     = 512
	firstSegmentSize   = 1 << 20 // small, so that a new log is ready at once
)

var (
	// ErrClosed reports the use of a closed log.
	ErrClosed = errors.New("the transaction log is closed")
	// ErrPurged reports a zxid from before the oldest segment.
	ErrPurged = errors.New("the transaction log no longer reaches back that far")

	errTruncated = errors.New("the transaction log was truncated while it was being read")
	errReadOnly  = errors.New("the transaction log is open for reading only")
)

// Batch is the transactions First through Last, all of one epoch.
type Batch struct {
	First, Last wire.Zxid
	Payload     []byte
}

// Options says where a log is and how it is written.
type Options struct {
	// FS is the file system; nil means the real one.
	FS vfs.FS
	// Dir holds the segments. The caller keeps other writers out of it.
	Dir string
	// ID tells this log's segments from those of any other. It should be random.
	ID uint64
	// SegmentSize is the size in bytes of a new segment; 0 means 16 MiB.
	// The first has at most 1 MiB, and a larger batch gets one of its own.
	SegmentSize int64
	// SmallBatch is the size in bytes below which a record is written with a system
	// call, and not stored in the mapping. That spares its flush a page fault.
	SmallBatch int64
	// NoSync makes Sync return without flushing. Batches then survive the death
	// of the process, but a power cut may take the newest of them.
	NoSync bool
	// ReadOnly makes Open change nothing, and the log refuse changes.
	ReadOnly bool
	// Trim makes Open give back most of the space that is allocated ahead, for a disk that is full.
	Trim bool
	// Witness is how far the log is known to have been durable. If it ends before
	// that, Open reports damage and changes nothing.
	Witness wire.Zxid
	// TornEnd, if set, is told before Open erases a torn end. An error stops Open.
	TornEnd interface{ BeforeCut() error }
	// Heir, if set, is shown each segment that Purge removes.
	Heir Heir
	// Logger hears of torn writes; nil discards.
	Logger *slog.Logger
}

// Log is an open transaction log. It holds the zxids in (Base, Last].
type Log struct {
	options Options
	spares  atomic.Uint64 // numbers the spare files

	// Lock order: maintaining, flushing, mu.
	maintaining sync.Mutex // held through Maintain and Purge
	flushing    sync.Mutex // held while segments are flushed, named or unmapped

	mu          sync.Mutex // never held during a flush, except by a truncation
	segments    []*segment // oldest first, never empty
	unsealed    int        // how many segments at the end are still mapped
	spare       *mappedFile
	segmentSize int64 // of the next
	durable     wire.Zxid
	committed   wire.Zxid
	marked      bool // the last record is a marker that vouches for all before it
	truncations int
	err         error
	header      [recordHeaderSize]byte
	small       []byte // scratch
}

func newLog(o Options) *Log {
	if o.FS == nil {
		o.FS = vfs.OS()
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	o.SegmentSize = max(cmp.Or(o.SegmentSize, defaultSegmentSize), minSegmentSize) &^ (alignment - 1)
	return &Log{options: o, segmentSize: o.SegmentSize}
}

// Create makes a durable, empty log that goes on from base. The directory must
// not hold a log.
func Create(o Options, base wire.Zxid) (*Log, error) {
	if base < 0 {
		return nil, fmt.Errorf("a transaction log cannot begin at the negative zxid %v", base)
	}
	l := newLog(o)
	if err := l.options.FS.MkdirAll(o.Dir); err != nil {
		return nil, err
	}
	l.durable, l.committed, l.marked = base, base, true
	err := l.prepareSpare(min(l.options.SegmentSize, firstSegmentSize), !o.NoSync)
	if err == nil {
		err = l.addSegment(1, position{last: base}, 0)
	}
	if err == nil {
		_, err = l.flush(true)
	}
	if err != nil {
		return nil, errors.Join(err, l.closeFiles())
	}
	return l, nil
}

func (l *Log) path(name string) string { return filepath.Join(l.options.Dir, name) }
func (l *Log) active() *segment        { return l.segments[len(l.segments)-1] }

// Append adds a batch, and records that everything through committed is
// committed. The batch must follow Last, or begin a later epoch at counter 1.
// The caller may reuse the payload as soon as Append returns.
func (l *Log) Append(b Batch, committed wire.Zxid) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return l.err
	}
	if last := l.active().tail.last; !follows(last, b.First, b.Last) {
		return fmt.Errorf("batch %v to %v cannot follow %v in the transaction log", b.First, b.Last, last)
	}
	if int64(len(b.Payload)) > math.MaxUint32 {
		return fmt.Errorf("a batch of %d bytes is too large for the transaction log", len(b.Payload))
	}
	return l.write(record{
		length:    uint32(len(b.Payload)),
		count:     uint32(b.Last-b.First) + 1,
		first:     b.First,
		committed: max(l.committed, min(committed, b.Last)),
	}, b.Payload)
}

// Mark appends a marker with the commit point and how far the log is flushed,
// unless it would say nothing new. Call it when the log goes idle, between two
// calls of Sync: damage to the last batches is then not mistaken for a torn write.
func (l *Log) Mark(committed wire.Zxid) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return l.err
	}
	s := l.active()
	committed = max(l.committed, min(committed, s.tail.last))
	if committed == l.committed && (l.marked || s.flushed < s.tail.offset) {
		return nil
	}
	return l.write(record{committed: committed}, nil)
}

func (l *Log) write(r record, payload []byte) error {
	s := l.active()
	if s.tail.offset+r.size() > s.file.size {
		if err := l.addSegment(s.number+1, s.tail, r.size()); err != nil {
			return l.fail(err)
		}
		s = l.active()
	}
	r.flushed = max(s.flushed, segmentHeaderSize)
	r.encode(l.header[:], &s.segmentHeader, s.tail, payload)
	if err := l.put(s, payload); err != nil {
		return l.fail(err)
	}
	l.committed = r.committed
	l.marked = r.count == 0 && (l.marked || r.flushed == s.tail.offset)
	s.tail = r.after(s.tail)
	s.index = s.index.extend(s.tail)
	return nil
}

// put adds l.header and the payload at the tail.
func (l *Log) put(s *segment, payload []byte) error {
	if int64(recordHeaderSize+len(payload)) >= l.options.SmallBatch {
		return s.file.mapping.Store(s.tail.offset, l.header[:], payload)
	}
	l.small = append(append(l.small[:0], l.header[:]...), payload...)
	_, err := s.file.WriteAt(l.small, s.tail.offset)
	return err
}

// fail stops the log for good. The caller holds mu.
func (l *Log) fail(err error) error {
	if l.err == nil {
		l.err = fmt.Errorf("cannot write the transaction log: %w", err)
	}
	return l.err
}

// Base returns the zxid just before the oldest batch.
func (l *Log) Base() wire.Zxid {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.segments[0].start.last
}

// Last returns the newest zxid appended.
func (l *Log) Last() wire.Zxid {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.active().tail.last
}

// Durable returns the newest zxid that a Sync has covered.
func (l *Log) Durable() wire.Zxid {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.durable
}

// Committed returns the recorded commit point, which is at most Last.
func (l *Log) Committed() wire.Zxid {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.committed
}

// Close flushes and marks a healthy log, and releases its files. It does not
// report again an error that had already stopped the log.
func (l *Log) Close() error {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	var err error
	if l.failure() == nil {
		err = l.flushAndMark()
	}
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = ErrClosed
	return errors.Join(err, l.closeFiles())
}

func (l *Log) flushAndMark() error {
	if err := l.Flush(); err != nil {
		return err
	}
	if err := l.Mark(0); err != nil {
		return err
	}
	return l.Flush()
}

func (l *Log) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *Log) closeFiles() error {
	var err error
	for _, s := range l.segments {
		err = errors.Join(err, s.file.close())
		s.file = nil
	}
	if l.spare != nil {
		l.discard(l.spare)
		l.spare = nil
	}
	return err
}
