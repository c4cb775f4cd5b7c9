package room

import (
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/zabra/zabra/wire"
)

const (
	// patience is how long writers wait for a voter to make room, if a quorum could go on without it.
	patience = 2 * time.Second

	markBytes = 256 << 10
	maxMarks  = 1024
)

// Voters is the members whose room counts.
type Voters interface {
	Has(wire.ServerID) bool
	IsQuorum(func(wire.ServerID) bool) bool
}

// Verdict is what the reports come to.
type Verdict struct {
	// DiskFull refuses all but deletes and the requests of sessions, on account of FullMember.
	DiskFull   bool
	FullMember wire.ServerID
	Retention  Retention

	// MemoryLimit is the least among the voters, and SmallestMember's; 0 is none.
	MemoryLimit    int64
	SmallestMember wire.ServerID
}

// Ledger is one leader's account of its members' room. The zero value is ready.
type Ledger struct {
	accounts map[wire.ServerID]*account
	proposed mark
	marks    []mark // about markBytes apart
	allowed  int64  // how far proposed.bytes may go, if bounded
	bounded  bool
}

// mark says how many bytes this leader had proposed through a zxid.
type mark struct {
	zxid  wire.Zxid
	bytes int64
}

type account struct {
	Report
	allowed  int64
	drySince time.Time // zero while it has credit
}

// Proposed counts a batch.
func (l *Ledger) Proposed(last wire.Zxid, bytes int) {
	if n := len(l.marks); n == 0 || l.proposed.bytes-l.marks[n-1].bytes >= markBytes {
		if n == maxMarks {
			l.marks = slices.Delete(l.marks, 0, n/2)
		}
		l.marks = append(l.marks, l.proposed)
	}
	l.proposed = mark{last, l.proposed.bytes + int64(bytes)}
}

// bytesThrough errs low, except for a member that is behind every mark.
func (l *Ledger) bytesThrough(z wire.Zxid) int64 {
	if z >= l.proposed.zxid {
		return l.proposed.bytes
	}
	later := sort.Search(len(l.marks), func(i int) bool { return l.marks[i].zxid > z })
	return l.marks[max(later-1, 0)].bytes
}

// Hear takes a member's report. Review acts on it.
func (l *Ledger) Hear(id wire.ServerID, r Report) {
	if l.accounts == nil {
		l.accounts = map[wire.ServerID]*account{}
	}
	if l.accounts[id] == nil {
		l.accounts[id] = new(account)
	}
	a := l.accounts[id]
	if a.Report, a.allowed = r, l.bytesThrough(r.Through)+r.Credit; a.allowed > l.proposed.bytes {
		a.drySince = time.Time{}
	}
}

// Left forgets a member's disk. Its memory still counts, since it will come back to load the tree.
func (l *Ledger) Left(id wire.ServerID) {
	if a := l.accounts[id]; a != nil {
		l.Hear(id, Report{Disk: Disk{Credit: Unlimited}, MemoryLimit: a.MemoryLimit})
	}
}

// Slowed reports whether clients' requests must wait for a member to make room.
func (l *Ledger) Slowed() bool { return l.bounded && l.proposed.bytes >= l.allowed }

// Review decides anew. One member's full disk is a failure like any other, and
// the rest go on without it if they are a quorum. A retention that an operator
// has set is not, and stops the writes of all.
func (l *Ledger) Review(voters Voters, present func(wire.ServerID) bool, now time.Time) (v Verdict) {
	stuck := func(id wire.ServerID) bool {
		a := l.accounts[id]
		return a != nil && (a.Full || !a.drySince.IsZero() && now.Sub(a.drySince) > patience)
	}
	othersSuffice := voters.IsQuorum(func(id wire.ServerID) bool { return present(id) && !stuck(id) })
	l.allowed = Unlimited
	for _, id := range slices.Sorted(maps.Keys(l.accounts)) {
		a := l.accounts[id]
		if !voters.Has(id) {
			continue
		}
		if a.MemoryLimit > 0 && (v.MemoryLimit == 0 || a.MemoryLimit < v.MemoryLimit) {
			v.MemoryLimit, v.SmallestMember = a.MemoryLimit, id
		}
		if a.allowed <= l.proposed.bytes && a.drySince.IsZero() {
			a.drySince = now
		}
		fullByChoice := a.Full && a.Retention != NoRetention && !a.Overrun
		switch {
		case stuck(id) && othersSuffice && !fullByChoice:
		case a.Full:
			v.DiskFull, v.FullMember, v.Retention = true, id, a.Retention
		default:
			l.allowed = min(l.allowed, a.allowed)
		}
	}
	l.bounded = !v.DiskFull // Refusals need no credit.
	return v
}
