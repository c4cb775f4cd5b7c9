package disk

import (
	"time"

	"github.com/zabra/zabra/internal/replica/room"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/tree"
)

// This file keeps the log within its volume, whose free space is spent in this order:
//
//	usable      by clients' writes. While it is short, old data yields: see yield.go
//	reserve     for deletes and sessions, once other writes are refused
//	snapshot    for the next one, without which nothing could be purged
//	floor       for the state record and the witness
//
// The leader is told what is usable, and slows or refuses writers. A batch that
// comes all the same, and does not fit, waits in the queue as for a hung disk.

const (
	surveyInterval      = time.Second
	shortSurveyInterval = 100 * time.Millisecond
	// fullAfter lets a file system show what a purge has freed.
	fullAfter = time.Second
)

// space is what the last survey found, and what has been spent since.
type space struct {
	known bool // or the volume cannot be measured, and the rest is unused
	store.Survey
	treeBytes int64
	usable    int64

	allowance allowance
	// Totals of what batches cost, as they are appended, admitted to the queue, and written.
	appended, admitted, written int64

	due, surveying  bool
	outdated        bool // a snapshot or a purge has ended since the last survey
	generation      int
	surveyedAt      time.Time
	writtenAtSurvey int64

	scarceSince time.Time // zero while it is not
	full        bool
}

func (s *space) reserve() int64 { return min(s.Log.Total/8, 32<<20) }

// short is when old data begins to yield, and scarce when writers are about to run out.
func (s *space) short() bool  { return s.known && s.usable < min(s.Log.Total/8, 256<<20) }
func (s *space) scarce() bool { return s.known && s.usable < s.reserve()/8 }

// snapshotWaits reports whether the snapshots' own volume lacks room for the next.
func (l *Log) snapshotWaits() bool {
	s := &l.space
	return s.known && !s.OneVolume() && s.Data.Free-store.Floor(s.Data) < l.snapshotBytesToCome()
}

// credit leaves half, since a write may grow the next snapshot as much as the log.
func (s *space) credit() int64 { return s.usable / 2 }

func (s *space) creditLeft() int64 { return s.credit() - (s.appended - s.writtenAtSurvey) }

// Room says how much more the log can take.
func (l *Log) Room() room.Disk {
	s := &l.space
	if !s.known {
		return room.Disk{Credit: room.Unlimited}
	}
	credit := s.creditLeft()
	if l.needsOneMoreWrite() {
		credit = max(credit, 1)
	}
	return room.Disk{
		Through: l.last, Credit: credit,
		Full: s.full, Retention: l.retention(), Overrun: s.Log.Free < s.reserve()/8,
	}
}

func (l *Log) retention() room.Retention {
	switch o := &l.options.Store; {
	case o.KeepAll:
		return room.KeepsAll
	case o.KeepChosen:
		return room.KeepsSnapshots
	}
	return room.NoRetention
}

// surveyAtStart waits for the disk.
func (l *Log) surveyAtStart(t *tree.Tree) {
	l.space.treeBytes = t.Footprint()
	if survey, err := l.store.Survey(l.snapshotBytesToCome()); err == nil {
		l.space.known = true
		l.takeSurvey(survey, l.snapshotBytesToCome())
	}
}

func (l *Log) planSurvey(now time.Time) {
	s, interval := &l.space, surveyInterval
	if s.short() || l.writer.held > 0 {
		interval = shortSurveyInterval
	}
	s.due = s.due || now.Sub(s.surveyedAt) >= interval
}

func (s *space) noteWritten(cost int64) {
	s.written += cost
	s.due = s.due || s.written-s.writtenAtSurvey > max(s.credit()/4, 0)
}

// forgetAllocated is for a log that is cut or replaced.
func (s *space) forgetAllocated() {
	s.allowance.unused, s.allowance.spare = 0, 0
	s.surveyAnew()
}

// surveyAnew asks for a survey, and voids one that is under way.
func (s *space) surveyAnew() { s.due, s.generation = true, s.generation+1 }

// ConsiderSurvey measures the volumes, if that is due.
func (l *Log) ConsiderSurvey(t *tree.Tree) {
	s := &l.space
	if !s.due || !s.known || s.surveying || l.replacing {
		return
	}
	s.due, s.surveying, s.treeBytes = false, true, t.Footprint()
	generation, written, snapshotBytes := s.generation, s.written, l.snapshotBytesToCome()
	var survey store.Survey
	l.StartJob(func() (err error) {
		survey, err = l.store.Survey(snapshotBytes)
		return err
	}, func(err error) {
		s.surveying, s.surveyedAt = false, l.options.Now()
		if generation != s.generation {
			return
		}
		if s.outdated = false; err == nil { // A disk that fails shows it in a write.
			s.writtenAtSurvey = written
			l.takeSurvey(survey, snapshotBytes)
			l.owner.RoomChanged()
		}
	})
}

func (l *Log) takeSurvey(survey store.Survey, snapshotBytes int64) {
	s := &l.space
	s.Survey = survey
	s.usable = s.LogRoom(snapshotBytes) + s.Unused + s.Spare - s.reserve()
	owed, _ := l.owedToRetention()
	s.usable -= owed
	if l.heldExceeds(newAllowance(s.Usage, s.LogRoom(snapshotBytes))) {
		s.usable = min(s.usable, 0) // Nothing can pass that batch.
	}
	l.judgeFull(l.makeRoom())

	// Nothing is gained by keeping room for a snapshot that will not come, or not yet.
	if !l.snapshots.running() && !l.snapshots.wanted && (s.full || l.snapshots.purging) {
		snapshotBytes = 0
	}
	s.allowance = newAllowance(s.Usage, s.LogRoom(snapshotBytes))
	if unwritten := s.admitted - s.writtenAtSurvey; !s.allowance.take(unwritten) {
		s.allowance = allowance{}
	}
	l.admitHeld()
}

// mayBeginSnapshot waits until the last one is accounted for, and for the purge that a short disk needs first.
func (l *Log) mayBeginSnapshot() bool {
	s := &l.space
	return !s.known || !s.outdated && (!l.snapshots.purging || !s.short() && !l.snapshotWaits())
}

// setAsideSnapshot keeps the log out of the room of one that begins, which it may have been allowed.
func (l *Log) setAsideSnapshot() {
	s := &l.space
	spent := 2 * (s.admitted - s.writtenAtSurvey)
	s.allowance.free = min(s.allowance.free, s.LogRoom(l.snapshotBytesToCome())/4*3-spent)
	s.surveyAnew()
}

func (l *Log) judgeFull(makingRoom bool) {
	s, now, logger := &l.space, l.options.Now(), l.options.Logger
	switch {
	case s.full && s.usable >= s.reserve()/4:
		s.full, s.scarceSince = false, time.Time{}
		logger.Info("the disk has room again", "free", s.Log.Free)
	case s.full:
	case !s.scarce():
		s.scarceSince = time.Time{}
	case s.scarceSince.IsZero():
		s.scarceSince = now
	case !makingRoom && now.Sub(s.scarceSince) >= fullAfter:
		s.full = true
		logger.Error("the disk is full but for a reserve", "dir", l.options.Store.LogDir, "free", s.Log.Free, "remedy", l.retention().Remedy())
	}
}
