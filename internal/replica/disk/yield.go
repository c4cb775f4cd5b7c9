package disk

import (
	"errors"
	"time"

	"github.com/zabra/zabra/internal/store"
)

const (
	// yieldReminder is how often a short disk is logged.
	yieldReminder = time.Minute
	// yieldAgainAfter lets a full disk find what a transfer or a backup has let go of, and retry what has failed.
	yieldAgainAfter = 2 * time.Second
)

// A sacrifice is old data that is given up while the disk is short.
type sacrifice struct {
	what    string
	allowed func(*Log) bool
	purge   func(*store.Store) error
}

// orderOfYielding is tried from the top, one at a time, until the disk is short
// no more. Quarantined data is never given up, nor what an operator has set to be kept.
var orderOfYielding = []sacrifice{
	{
		"the log that learners could catch up from",
		func(*Log) bool { return true },
		(*store.Store).Purge,
	},
	{
		"the snapshots before the newest, and their log",
		func(l *Log) bool { return !l.options.Store.KeepChosen },
		(*store.Store).PurgeToNewest,
	},
	{
		"the log that transfers and backups hold",
		func(l *Log) bool {
			return l.space.full && l.options.Now().Sub(l.space.scarceSince) > l.options.Patience
		},
		(*store.Store).PurgePastSenders,
	},
}

// yielding is how far a short disk has come in making room.
type yielding struct {
	next     int // in orderOfYielding; each snapshot begins it again
	lastAt   time.Time
	warnedAt map[string]time.Time
	// snapshotTried says that one has been since the disk became scarce.
	snapshotTried bool
}

// makeRoom takes the next step, and reports whether there is hope in waiting for it.
func (l *Log) makeRoom() (makingRoom bool) {
	y, s := &l.yielding, &l.snapshots
	y.snapshotTried = y.snapshotTried && l.space.scarce()
	switch {
	case l.options.Store.KeepAll:
		return false
	case !l.space.short() && !l.snapshotWaits():
		y.next = 0
		return false
	case s.purging, l.yield(), s.running():
		return true
	case !l.space.scarce() || !l.snapshotWouldHelp():
		return false
	}
	first := !y.snapshotTried
	s.wanted, y.snapshotTried = true, true
	return first
}

func (l *Log) yield() (began bool) {
	y, s, now := &l.yielding, &l.snapshots, l.options.Now()
	if l.space.full && now.Sub(y.lastAt) >= yieldAgainAfter {
		y.next = 0
	}
	for i := y.next; i < len(orderOfYielding); i++ {
		next := orderOfYielding[i]
		if !next.allowed(l) {
			continue
		}
		if now.Sub(y.warnedAt[next.what]) >= yieldReminder {
			y.warnedAt[next.what] = now
			l.options.Logger.Warn("the disk is short, so old data is purged early", "dir", l.options.Store.LogDir, "free", l.space.Log.Free, "giving_up", next.what)
		}
		y.next, y.lastAt, s.purgeWanted = i+1, now, time.Time{}
		l.startPurge(next.purge)
		return true
	}
	return false
}

// snapshotWouldHelp reports whether one more could free enough to matter, and may fit.
func (l *Log) snapshotWouldHelp() bool {
	s, worth := &l.snapshots, l.space.reserve()/8
	shrunk := l.space.treeBytes < s.attempt.treeBytes/8*7
	switch {
	case errors.Is(s.err, store.ErrNoRoom):
		return shrunk || l.snapshotLimit() > s.attempt.limit+max(s.attempt.limit/8, store.Floor(l.space.Data))
	case s.err != nil:
		return l.options.Now().Sub(s.attempt.began) >= yieldAgainAfter
	case s.begun > 0 && l.tail.applied == s.attempt.start:
		return false
	}
	return shrunk || l.space.Sealed >= worth || s.bytes >= worth
}

// snapshotBytesToCome estimates what the next snapshot has yet to write, and errs high.
func (l *Log) snapshotBytesToCome() int64 {
	s := &l.snapshots
	switch bytes := min(s.mostBytes, l.space.treeBytes); {
	case s.running():
		return max(min(bytes, s.attempt.limit)-s.attempt.Written(), 0)
	case l.options.Store.KeepAll: // It would free nothing.
		return 0
	default:
		return bytes
	}
}

// snapshotLimit is the most that a snapshot may take. One that no purge may follow leaves sessions their reserve.
func (l *Log) snapshotLimit() int64 {
	s, o := &l.space, &l.options.Store
	free := s.Data.Free - store.Floor(s.Data)
	switch {
	case !s.OneVolume():
		return free
	case o.KeepAll:
		return min(free, s.credit()-(s.appended-s.writtenAtSurvey))
	case o.KeepChosen:
		return free - min(free, s.reserve())/2
	}
	return free
}

// outgrowsVolume reports whether a snapshot is due early, so that all those which are kept fit with their log.
func (l *Log) outgrowsVolume() bool {
	s := &l.space
	if !s.known || l.options.Store.KeepAll || l.snapshots.bytes < s.reserve()/4 {
		return false
	}
	// The one being written, the segments at either end, and the margin before the disk is short.
	const moreShares = 4
	share := (s.usable + s.Sealed) / int64(l.store.KeptSnapshots()+moreShares)
	return l.snapshots.bytes >= max(share, l.snapshotBytesToCome()/4)
}

// logOutweighsTree reports whether a learner that is behind is better served by a snapshot.
func (l *Log) logOutweighsTree() bool {
	const mostLog, mostTrees = 640 << 20, 4
	return l.space.Sealed > max(mostLog, mostTrees*l.space.treeBytes)
}
