package zab

import (
	"slices"
	"time"

	"github.com/zabra/zabra/wire"
)

// diskGrace is how long a quorum of the others may hold what the leader has not flushed.
const diskGrace = 2 * time.Second

// proposed is the batches of one tick, until the leader has flushed them.
type proposed struct {
	last      wire.Zxid
	at        time.Time
	heldSince time.Time // by a quorum of the others; zero until then
}

func (l *leader) noteProposal() {
	if n := len(l.unflushed); n > 0 && l.unflushed[n-1].at.Equal(l.now) {
		l.unflushed = l.unflushed[:n-1]
	}
	l.unflushed = append(l.unflushed, proposed{last: l.last, at: l.now})
}

// compareDisks relies on this: what is committed and not flushed here, a quorum of the others holds.
func (l *leader) compareDisks() {
	l.unflushed = slices.DeleteFunc(l.unflushed, func(p proposed) bool { return p.last <= l.durable })
	for i := range l.unflushed {
		if p := &l.unflushed[i]; p.last <= l.committed && p.heldSince.IsZero() {
			p.heldSince = l.now
		}
	}
}

// diskTrails reports whether another leader would do better. A disk as fast as
// the others' can trail them by a whole flush, if a batch has just missed one.
// So the grace grows with the time that they took, and slow disks all round are no cause.
func (l *leader) diskTrails() bool {
	if len(l.unflushed) == 0 || l.unflushed[0].heldSince.IsZero() {
		return false
	}
	oldest := l.unflushed[0]
	othersTook := oldest.heldSince.Sub(oldest.at)
	return l.now.Sub(oldest.heldSince) >= diskGrace+2*othersTook
}
