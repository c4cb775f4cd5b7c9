package disk

import (
	"errors"

	"github.com/zabra/zabra/internal/replica/room"
	"github.com/zabra/zabra/internal/store"
)

// This file fits snapshots to a small volume: when one is due early, and what room it may take.

// mostSnapshotsAhead bounds those that room is kept for, and that writers wait for. Hundreds may be retained, over years.
const mostSnapshotsAhead = 5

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

// snapshotBytes estimates the size of one, and errs high.
func (l *Log) snapshotBytes() int64 { return min(l.snapshots.mostBytes, l.space.treeBytes) }

// snapshotBytesToCome is what the log must leave free.
func (l *Log) snapshotBytesToCome() int64 {
	s, bytes := &l.snapshots, l.snapshotBytes()
	if l.options.Store.KeepAll { // It would free nothing, so none needs more than it was given.
		bytes = min(bytes, s.attempt.limit)
	}
	switch {
	case s.running():
		return max(bytes-s.attempt.Written(), 0)
	case l.options.Store.KeepAll:
		return 0
	}
	return bytes
}

// snapshotLimit is the most that a snapshot may take. One that no purge may follow leaves sessions their reserve.
func (l *Log) snapshotLimit() int64 {
	s, o := &l.space, &l.options.Store
	free := s.Data.Free - store.Floor(s.Data)
	switch {
	case !s.OneVolume():
		return free
	case o.KeepAll:
		return min(free, s.creditLeft())
	case o.KeepChosen:
		return free - min(free, s.reserve())/2
	}
	return free
}

// owedToRetention returns how much the snapshots that an operator keeps will yet grow, before the
// log so far can go. If they will never all fit, it looks only one snapshot ahead.
func (l *Log) owedToRetention() (bytes int64, fits bool) {
	s, each := &l.space, l.snapshotBytes()
	if l.retention() != room.KeepsSnapshots || !s.OneVolume() {
		return 0, true
	}
	withoutLog := s.LogRoom(each) + s.Sealed + s.Unused + s.Spare + s.KeptBytes - s.reserve()
	if kept := int64(l.store.KeptSnapshots()); each <= withoutLog/kept {
		return min(max(kept*each-s.KeptBytes, 0), mostSnapshotsAhead*each), true
	}
	if l.snapshots.running() {
		return each, false
	}
	return 0, false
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
	_, fits := l.owedToRetention() // If it does not, more snapshots only fill the disk sooner.
	return fits && l.snapshots.bytes >= max(share, l.snapshotBytes()/4)
}

// snapshotsToWaitFor is how many it takes before the log so far can be purged.
func (l *Log) snapshotsToWaitFor() int {
	if l.options.Store.KeepChosen {
		return min(l.store.KeptSnapshots(), mostSnapshotsAhead)
	}
	return 1
}

// needsOneMoreWrite reports whether a batch should be taken from the reserve. The
// log goes only once all the snapshots that are kept are newer, and no two have the same zxid.
func (l *Log) needsOneMoreWrite() bool {
	s, last := &l.space, &l.snapshots
	if l.retention() != room.KeepsSnapshots || !s.scarce() || s.Sealed < s.reserve()/8 || s.LogRoom(l.snapshotBytes())+s.Unused < s.reserve()/4 {
		return false
	}
	upToDate := last.begun > 0 && !last.running() && !last.purging && last.err == nil && l.last == last.attempt.start
	return upToDate && l.yielding.snapshots < l.snapshotsToWaitFor()
}
