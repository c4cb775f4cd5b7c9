package disk

import (
	"errors"
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// SnapshotInfo describes the newest snapshot taken by this process.
type SnapshotInfo struct {
	Zxid     wire.Zxid
	Finished time.Time // zero if there is none
	Took     time.Duration
}

// snapshots decides when to take one. One runs at a time.
type snapshots struct {
	// Applied since the last one began.
	txns   int
	bytes  int64
	share  float64 // of each limit, from a half to all
	wanted bool
	// healing wants one as soon as the tree has reached healAt, to replace damaged files.
	healing bool
	healAt  wire.Zxid

	// mostBytes bounds the next one: it is the last, and all the log since.
	mostBytes int64

	begun, ended int
	attempt      attempt // the last to begin
	last         SnapshotInfo
	err          error // of the last to end

	purging     bool
	purgeWanted time.Time // since when; zero if it is not
	purgeBelow  wire.Zxid // the most that a purge could remove
}

type attempt struct {
	*store.Snapshot  // nil once it has ended
	began            time.Time
	start            wire.Zxid
	treeBytes, limit int64
}

func (s *snapshots) running() bool { return s.begun > s.ended }

// planSnapshot picks the limits at random, so that members do not start together.
func (l *Log) planSnapshot() { l.snapshots.share = 0.5 + l.options.Random.Float64()/2 }

// leastLog is the least between two snapshots that go by the tree's size.
const leastLog = 64 << 20

// hasGrownEnough goes by the tree's size unless a count is set.
func (l *Log) hasGrownEnough(t *tree.Tree) bool {
	s, o := &l.snapshots, &l.options
	switch {
	case o.SnapBytes > 0 && float64(s.bytes) >= s.share*float64(o.SnapBytes):
		return true
	case o.SnapCount > 0:
		return s.txns >= max(1, int(s.share*float64(o.SnapCount)))
	case s.bytes < leastLog:
		return false
	}
	return float64(s.bytes) >= (0.5+s.share)*float64(s.logWorthOne(t.Counts()))
}

// logWorthOne makes snapshots cost a fixed share of the writes, and keeps a restart's replay short.
func (s *snapshots) logWorthOne(counts tree.Counts) int64 {
	const statBytes = 64
	// Large values replay so much faster than they compress that a longer log of them pays.
	const largeTxn, treesOfLarge, mostOfLarge = 4 << 10, 4, 256 << 20
	treeBytes := counts.Bytes + statBytes*int64(counts.Nodes)
	if s.bytes >= largeTxn*int64(s.txns) {
		return max(leastLog, treeBytes/2, min(treesOfLarge*treeBytes, mostOfLarge))
	}
	return max(leastLog, treeBytes/2)
}

// LastSnapshot describes the newest one.
func (l *Log) LastSnapshot() SnapshotInfo { return l.snapshots.last }

// RequestSnapshot has a snapshot begin soon. The result says whether it has ended, and how.
func (l *Log) RequestSnapshot() (result func() (info SnapshotInfo, ended bool, err error)) {
	s := &l.snapshots
	s.wanted = true
	number := s.begun + 1
	return func() (SnapshotInfo, bool, error) { return s.last, s.ended >= number, s.err }
}

// ConsiderSnapshot begins one of the member's tree, if it is due.
func (l *Log) ConsiderSnapshot(t *tree.Tree) {
	s := &l.snapshots
	if s.healing && l.tail.applied >= s.healAt {
		s.healing, s.wanted = false, true
	}
	due := s.wanted || l.hasGrownEnough(t) || l.outgrowsVolume()
	// While the history is being replaced, this tree could end up in the new one.
	if !due || s.running() || l.replacing || !l.mayBeginSnapshot() {
		return
	}
	s.begun, s.txns, s.bytes, s.wanted = s.begun+1, 0, 0, false
	l.planSnapshot()
	snapshot := l.store.BeginSnapshot(t)
	s.attempt = attempt{Snapshot: snapshot, began: l.options.Now(), start: l.tail.applied, treeBytes: t.Footprint()}
	if l.space.known {
		s.attempt.limit = l.snapshotLimit()
		snapshot.Limit(s.attempt.limit)
		l.setAsideSnapshot()
	}
	l.jobs = append(l.jobs, &Job{
		Step: snapshot.Step, Abort: snapshot.Abort,
		finish: l.endSnapshot,
	})
}

func (l *Log) endSnapshot(err error) {
	s, o := &l.snapshots, &l.options
	snapshot := s.attempt.Snapshot
	s.ended, s.err, s.attempt.Snapshot = s.ended+1, err, nil
	l.space.outdated, l.yielding.next = true, 0
	l.space.surveyAnew()
	if err != nil {
		// The log still holds everything, so there is no reason to stop.
		if errors.Is(err, store.ErrSpansMisfit) {
			s.wanted = true
		} else if !errors.Is(err, store.ErrSuperseded) {
			o.Logger.Error("a snapshot failed; the log grows until one succeeds", "error", err)
		}
		return
	}
	now := o.Now()
	s.last = SnapshotInfo{Zxid: snapshot.Info().End, Finished: now, Took: now.Sub(s.attempt.began)}
	s.mostBytes = snapshot.Info().Size + s.bytes
	l.counters.Snapshots++
	o.Logger.Info("took a snapshot", "zxid", s.last.Zxid, "bytes", snapshot.Info().Size, "took", s.last.Took)
	if o.Snapshotted != nil {
		o.Snapshotted(s.last.Took)
	}
	l.wantPurge(snapshot.Info().Start)
}

func (l *Log) wantPurge(below wire.Zxid) {
	s := &l.snapshots
	s.purgeBelow = below
	if s.purgeWanted.IsZero() {
		s.purgeWanted = l.options.Now()
	}
	l.considerPurge()
}

// considerPurge holds back, for a while, for a learner that still needs the old
// log. At full speed a few snapshots span less than a second, and any hiccup
// would otherwise cost a learner a snapshot and its clients their connections.
func (l *Log) considerPurge() {
	s := &l.snapshots
	if s.purgeWanted.IsZero() || s.purging {
		return
	}
	mayWait := l.options.Now().Sub(s.purgeWanted) < l.options.Patience && !l.logOutweighsTree()
	if mayWait && l.owner.LearnerBehind(s.purgeBelow) {
		return
	}
	s.purgeWanted = time.Time{}
	l.startPurge((*store.Store).Purge)
}

func (l *Log) startPurge(purge func(*store.Store) error) {
	s, log := &l.snapshots, l.store.Log()
	s.purging = true
	l.StartJob(func() error { return purge(l.store) }, func(err error) {
		s.purging, l.space.outdated = false, true
		l.space.surveyAnew()
		if err != nil && l.isCurrent(log) {
			l.options.Logger.Error("cannot remove old snapshots and log", "error", err)
		}
	})
}
