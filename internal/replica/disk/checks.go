package disk

import (
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/wire"
)

const (
	// witnessInterval is how often a busy log's witness is renewed. A resting one's is at once.
	witnessInterval = time.Second
	// scrubRate is the most that a scrub reads in a second, on average.
	scrubRate = 8 << 20
)

// witnessed is what the witness of the log's end was last written for.
type witnessed struct {
	durable wire.Zxid
	epoch   wire.Epoch
	at      time.Time
	writing chore
}

func (l *Log) renewWitness(now time.Time) {
	w := &l.witnessed
	stale := w.durable != l.durable || w.epoch != l.state.CurrentEpoch
	due := now.Sub(w.at) >= witnessInterval || now.Sub(l.writer.appendedAt) >= idleAfter && !l.writer.running
	if !stale || !due || w.writing.underWay() {
		return
	}
	*w = witnessed{durable: l.durable, epoch: l.state.CurrentEpoch, at: now, writing: chore{began: now}}
	l.StartJob(l.store.Witness, func(err error) {
		w.writing.end()
		if err != nil {
			l.options.Logger.Warn("cannot record how far the log is flushed", "error", err)
		}
	})
}

// scrubber reads the files back, one at a time, so that rot is found while there is a good copy.
type scrubber struct {
	pass    *store.Scrub // nil between two
	nextAt  time.Time
	reading bool
}

func (l *Log) scrub(now time.Time) {
	s := &l.scrubber
	if l.options.ScrubInterval == 0 || s.reading || now.Before(s.nextAt) || l.replacing {
		return
	}
	if s.pass == nil {
		s.pass = l.store.BeginScrub()
	}
	s.reading = true
	pass, log := s.pass, l.store.Log()
	var found store.Finding
	l.StartJob(func() (err error) {
		found, err = pass.Step()
		return err
	}, func(err error) {
		pause := time.Duration(found.Bytes) * time.Second / scrubRate
		if found.Done || err != nil {
			s.pass, pause = nil, l.options.ScrubInterval
		}
		s.reading, s.nextAt = false, l.options.Now().Add(pause)
		if l.isCurrent(log) {
			l.noteFinding(found, err)
		}
	})
}

func (l *Log) noteFinding(found store.Finding, err error) {
	if found.Damage != nil {
		l.counters.ScrubDamage++
		l.options.Logger.Error("a scrub found damage, which is mended from memory; check the disk", "error", found.Damage)
	}
	switch {
	case err != nil:
		l.options.Logger.Warn("a scrub of the data failed", "error", err)
	case found.NeedsSnapshot:
		l.snapshots.healing, l.snapshots.healAt = true, found.Through
	}
}
