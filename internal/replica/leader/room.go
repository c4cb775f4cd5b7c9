package leader

import (
	"time"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/replica/room"
	"github.com/zabra/zabra/wire"
)

// refusalReminder is how often the cause of refusals is logged.
const refusalReminder = 30 * time.Second

// rations is what the members' disks and memory allow.
type rations struct {
	room.Ledger
	verdict                          room.Verdict
	warnedOfDiskAt, warnedOfMemoryAt time.Time
}

// HearRoom takes a member's report, this one's too.
func (l *Leader) HearRoom(from wire.ServerID, r room.Report) {
	l.rations.Hear(from, r)
	l.reviewRoom()
}

// Shortage says which writes are refused now.
func (l *Leader) Shortage() prepare.Shortage {
	v := &l.rations.verdict
	return prepare.Shortage{Disk: v.DiskFull, Memory: v.MemoryLimit > 0 && l.env.Tree.Footprint() >= room.TreeLimit(v.MemoryLimit)}
}

func (l *Leader) reviewRoom() {
	r, now, logger := &l.rations, l.options.Now(), l.options.Logger
	wasFull := r.verdict.DiskFull
	r.verdict = r.Review(l.env.Members.Voters(), l.env.Ensemble.InStep, now)
	v, short := &r.verdict, l.Shortage()
	if v.DiskFull != wasFull {
		l.env.Ensemble.DiskFull(v.DiskFull)
	}
	if wasFull && !v.DiskFull {
		logger.Info("taking writes again: there is room on the disks")
	}
	if short.Disk && now.Sub(r.warnedOfDiskAt) >= refusalReminder {
		r.warnedOfDiskAt = now
		logger.Error("refusing all writes but deletes, because a disk is full", "server", v.FullMember, "remedy", v.Retention.Remedy())
	}
	if short.Memory && now.Sub(r.warnedOfMemoryAt) >= refusalReminder {
		r.warnedOfMemoryAt = now
		logger.Error("refusing writes that grow the tree, because it fills the memory of a voter", "server", v.SmallestMember,
			"bytes", l.env.Tree.Footprint(), "limit", room.TreeLimit(v.MemoryLimit), "memory", v.MemoryLimit, "raise", "zabra.memoryLimit")
	}
}
