package disk

import (
	"bytes"
	"errors"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// readAheadBytes is how much one job reads. A learner costs at most twice that, plus two batches.
const readAheadBytes = 1 << 20

// reads serves the learners that are behind the tail.
type reads struct {
	learners map[wire.ServerID]*learnerRead
	// damagedBelow hides old log that could not be read, so learners get a snapshot.
	damagedBelow wire.Zxid
}

// learnerRead is one learner's search for a floor, or its run of batches.
type learnerRead struct {
	forFloor bool
	position wire.Zxid // what it asks about
	lookup   zab.Lookup
	floor    zab.BatchEnd

	reader  *txnlog.Reader // belongs to the job, while one runs
	reading bool
	readTo  wire.Zxid
	batches []zab.Batch // from position on
	bytes   int
}

// FindFloor is zab.AsyncHost's.
func (l *Log) FindFloor(learner wire.ServerID, z wire.Zxid) (zab.BatchEnd, zab.Lookup) {
	switch {
	case z >= l.tail.base:
		return l.tail.floor(z), zab.Found
	case z < l.reads.damagedBelow:
		return zab.BatchEnd{}, zab.Purged
	}
	r := l.reads.learners[learner]
	if r == nil || !r.forFloor || r.position != z {
		r = &learnerRead{forFloor: true, position: z, lookup: zab.Reading}
		l.reads.learners[learner] = r
		log := l.store.Log()
		var floor zab.BatchEnd
		l.startRead(learner, r, func() (err error) {
			floor, err = readFloor(log, z)
			return err
		}, func() { r.floor, r.lookup = floor, zab.Found })
	}
	if r.lookup != zab.Reading {
		delete(l.reads.learners, learner)
	}
	return r.floor, r.lookup
}

func readFloor(log *txnlog.Log, z wire.Zxid) (zab.BatchEnd, error) {
	floor, err := log.Floor(z)
	if err != nil || floor == 0 {
		return zab.BatchEnd{}, err
	}
	b, err := log.NewReader(floor - 1).Next()
	if errors.Is(err, txnlog.ErrPurged) { // The log starts there.
		return zab.BatchEnd{Zxid: floor}, nil
	}
	return endOf(zab.Batch(b)), err
}

// FindNext is zab.AsyncHost's.
func (l *Log) FindNext(learner wire.ServerID, after wire.Zxid) (zab.Batch, zab.Lookup) {
	if after >= l.tail.base {
		delete(l.reads.learners, learner)
		return l.After(after), zab.Found
	}
	r := l.reads.learners[learner]
	if r == nil || r.forFloor || r.position != after {
		r = &learnerRead{position: after, readTo: after, lookup: zab.Reading}
		l.reads.learners[learner] = r
	}
	if !r.reading && r.lookup != zab.Purged && r.bytes < readAheadBytes && r.readTo < l.tail.base {
		l.readAhead(learner, r)
	}
	if len(r.batches) == 0 {
		return zab.Batch{}, r.lookup
	}
	b := r.batches[0]
	r.batches[0], r.batches = zab.Batch{}, r.batches[1:]
	r.position, r.bytes = b.Last, r.bytes-len(b.Payload)
	return b, zab.Found
}

func (l *Log) readAhead(learner wire.ServerID, r *learnerRead) {
	log, at, through := l.store.Log(), r.readTo, l.tail.base
	var batches []zab.Batch
	size := 0
	l.startRead(learner, r, func() error {
		if r.reader == nil {
			r.reader = log.NewReader(at)
		}
		for at < through && size < readAheadBytes {
			b, err := r.reader.Next()
			if err != nil {
				return err
			}
			b.Payload = bytes.Clone(b.Payload)
			batches, size, at = append(batches, zab.Batch(b)), size+len(b.Payload), b.Last
		}
		return nil
	}, func() { r.batches, r.bytes, r.readTo = append(r.batches, batches...), r.bytes+size, at })
}

func (l *Log) startRead(learner wire.ServerID, r *learnerRead, read func() error, succeeded func()) {
	r.reading = true
	done := l.owner.AwaitDisk()
	l.StartJob(read, func(err error) {
		done()
		r.reading = false
		switch {
		case l.reads.learners[learner] != r: // The log may have been cut since.
		case err == nil:
			succeeded()
		default:
			r.lookup = zab.Purged
			l.readFailed(err)
		}
	})
}

func (l *Log) readFailed(err error) {
	switch {
	case errors.Is(err, txnlog.ErrPurged), errors.Is(err, store.ErrSpansMisfit):
	case store.IsDamage(err):
		l.options.Logger.Error("an old part of the log is damaged; a new snapshot will replace it", "error", err)
		l.reads.damagedBelow, l.snapshots.wanted = l.tail.applied, true
	default:
		l.owner.Failed("read the log", err)
	}
}
