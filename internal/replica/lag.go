package replica

import (
	"slices"
	"sort"
	"time"

	"github.com/zabra/zabra/wire"
)

// lag measures how long the tree has lacked something that was committed. The
// confirmation of each report gives the leader's commit point, and the lag is the
// age of the oldest report whose point the tree has not reached. So it needs no
// clock but the member's own.
type lag struct {
	probes []probe // oldest first
}

type probe struct {
	asked     time.Time
	answered  bool
	committed wire.Zxid
}

func (l *lag) expect(asked time.Time) { l.probes = append(l.probes, probe{asked: asked}) }

// learn answers for earlier probes too, which may have been lost.
func (l *lag) learn(asked time.Time, committed wire.Zxid) {
	after := sort.Search(len(l.probes), func(i int) bool { return l.probes[i].asked.After(asked) })
	for i := after - 1; i >= 0 && !l.probes[i].answered; i-- {
		l.probes[i].answered, l.probes[i].committed = true, committed
	}
}

// reach reports whether the lag has fallen.
func (l *lag) reach(applied wire.Zxid) (fallen bool) {
	n := 0
	for n < len(l.probes) && l.probes[n].answered && l.probes[n].committed <= applied {
		n++
	}
	l.probes = slices.Delete(l.probes, 0, n)
	return n > 0
}

// loseLeader keeps only the oldest moment, for the next leader's first answer to settle.
func (l *lag) loseLeader(now time.Time) { l.probes = []probe{{asked: now.Add(-l.at(now))}} }

func (l *lag) at(now time.Time) time.Duration {
	if len(l.probes) == 0 {
		return 0
	}
	return now.Sub(l.probes[0].asked)
}
