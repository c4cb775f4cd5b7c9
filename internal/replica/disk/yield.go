package disk

import (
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
		"the kept history",
		func(l *Log) bool { return l.options.Store.Heir != nil },
		(*store.Store).YieldInherited,
	},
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
	// snapshots counts those that were asked for since the disk became scarce.
	snapshots int
}

// makeRoom takes the next step, and reports whether there is hope in waiting for it.
func (l *Log) makeRoom() (makingRoom bool) {
	y, s := &l.yielding, &l.snapshots
	desperate := l.space.scarce() || l.space.full
	if !desperate {
		y.snapshots = 0
	}
	switch {
	case l.options.Store.KeepAll:
		return false
	case !l.space.short() && !l.snapshotWaits():
		y.next = 0
		return false
	case s.purging, l.yield(), s.running():
		return true
	case !desperate:
		return false
	case !l.snapshotWouldHelp():
		return l.needsOneMoreWrite()
	}
	s.wanted = true
	y.snapshots++
	return y.snapshots <= l.snapshotsToWaitFor()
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

// logOutweighsTree reports whether a learner that is behind is better served by a snapshot.
func (l *Log) logOutweighsTree() bool {
	const mostLog, mostTrees = 640 << 20, 4
	return l.space.Sealed > max(mostLog, mostTrees*l.space.treeBytes)
}
