package room

import (
	"testing"
	"time"

	"github.com/zabra/zabra/wire"
)

// threeVoters are 1 to 3.
type threeVoters struct{}

func (threeVoters) Has(id wire.ServerID) bool { return id <= 3 }

func (threeVoters) IsQuorum(in func(wire.ServerID) bool) bool {
	return in(1) && in(2) || in(1) && in(3) || in(2) && in(3)
}

func everyone(wire.ServerID) bool { return true }

func TestCreditCountsFromWhereTheMemberWas(t *testing.T) {
	var l Ledger
	now := time.Now()
	for z := range wire.Zxid(10) {
		l.Proposed(z+1, markBytes)
	}
	l.Hear(2, Report{Disk: Disk{Through: 8, Credit: 3 * markBytes}})
	l.Hear(4, Report{Disk: Disk{Through: 1}}) // an observer
	if l.Review(threeVoters{}, everyone, now); l.Slowed() {
		t.Fatal("slowed with credit left")
	}
	l.Proposed(11, markBytes)
	if l.Review(threeVoters{}, everyone, now); !l.Slowed() {
		t.Fatal("not slowed without credit")
	}
	late := now.Add(2 * patience)
	if l.Review(threeVoters{}, func(id wire.ServerID) bool { return id != 3 }, late); !l.Slowed() {
		t.Error("gave up on a member that the quorum needs")
	}
	if l.Review(threeVoters{}, everyone, late); l.Slowed() {
		t.Error("still waiting for a member that the quorum does not need")
	}
}

func TestWhoseFullDiskRefusesWrites(t *testing.T) {
	full, kept := Disk{Full: true}, Disk{Full: true, Retention: KeepsAll}
	overrun := Disk{Full: true, Retention: KeepsAll, Overrun: true}
	for name, test := range map[string]struct {
		disks   map[wire.ServerID]Disk
		refuses bool
	}{
		"a minority's":                    {map[wire.ServerID]Disk{2: full}, false},
		"a majority's":                    {map[wire.ServerID]Disk{2: full, 3: overrun}, true},
		"one that keeps all":              {map[wire.ServerID]Disk{2: kept}, true},
		"one that another program filled": {map[wire.ServerID]Disk{2: overrun}, false},
		"an observer's":                   {map[wire.ServerID]Disk{4: kept}, false},
	} {
		var l Ledger
		for id, disk := range test.disks {
			l.Hear(id, Report{Disk: disk})
		}
		if v := l.Review(threeVoters{}, everyone, time.Now()); v.DiskFull != test.refuses || l.Slowed() {
			t.Errorf("%s: %+v, slowed %v", name, v, l.Slowed())
		}
	}
}

func TestSmallestVotersMemoryCountsWhileItIsAway(t *testing.T) {
	var l Ledger
	for id, limit := range map[wire.ServerID]int64{1: 0, 2: 200, 3: 300, 4: 100} {
		l.Hear(id, Report{Disk: Disk{Full: id == 2, Retention: KeepsAll, Credit: 1}, MemoryLimit: limit})
	}
	l.Left(2)
	if v := l.Review(threeVoters{}, everyone, time.Now()); v != (Verdict{MemoryLimit: 200, SmallestMember: 2}) {
		t.Errorf("the verdict is %+v", v)
	}
}

func TestReportCrossesALink(t *testing.T) {
	want := Report{Disk: Disk{Through: 7, Credit: -5, Full: true, Retention: KeepsSnapshots}, MemoryLimit: 9}
	encoded := want.Append(nil)
	if got, err := DecodeReport(append(encoded, "of a later release"...)); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := DecodeReport(encoded[:len(encoded)-1]); err == nil {
		t.Error("a report that is cut short was taken")
	}
}
