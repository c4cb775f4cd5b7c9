package txnlog

import (
	"errors"
	"io"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

func TestRoundTripOnARealDisk(t *testing.T) {
	o := Options{Dir: t.TempDir(), ID: 7, SegmentSize: 64 << 10}
	l := must(Create(o, 0))
	want := fill(l, 40, 50)
	want = append(want, batchAfter(l.Last(), 9, 2, 3<<20)) // larger than a segment
	check(l.Append(want[40], want[39].Last))
	expect(t, l, want)
	check(l.Close())
	if err := l.Append(batchAfter(l.Last(), 9, 1, 1), 0); !errors.Is(err, ErrClosed) {
		t.Errorf("append after Close: %v", err)
	}

	l = must(Open(o))
	expect(t, l, want)
	if l.Committed() != want[39].Last || l.Durable() != want[40].Last {
		t.Errorf("committed %v, durable %v", l.Committed(), l.Durable())
	}
	check(l.TruncateAfter(want[39].Last))
	want[40] = batchAfter(l.Last(), 10, 1, 10)
	check(l.Append(want[40], 0))
	check(l.Close())
	l = must(Open(o))
	expect(t, l, want)
	check(l.Close())
}

func TestAppendRefusesDisorder(t *testing.T) {
	z := wire.NewZxid
	if _, err := Create(tiny(vfs.NewMem(1)), -1); err == nil {
		t.Error("a negative base was accepted")
	}
	l := must(Create(tiny(vfs.NewMem(1)), z(2, 5)))
	for name, b := range map[string]Batch{
		"repeat":           {First: z(2, 5), Last: z(2, 6)},
		"gap":              {First: z(2, 7), Last: z(2, 7)},
		"backwards":        {First: z(2, 6), Last: z(2, 5)},
		"older epoch":      {First: z(1, 1), Last: z(1, 1)},
		"gap in new epoch": {First: z(3, 2), Last: z(3, 2)},
		"two epochs":       {First: z(2, 6), Last: z(3, 1)},
	} {
		if l.Append(b, 0) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	check(l.Append(Batch{First: z(2, 6), Last: z(2, 6)}, z(9, 9)))
	if l.Committed() != z(2, 6) {
		t.Errorf("the commit point %v is past the log", l.Committed())
	}
}

func TestALoneCommitIsOneStoreAndOneFlush(t *testing.T) {
	disk := vfs.NewMem(1)
	l := must(Create(tiny(disk), 0))
	calls := func(want int, f func()) {
		t.Helper()
		before := disk.Calls()
		if f(); disk.Calls()-before != want {
			t.Errorf("%d calls, want %d", disk.Calls()-before, want)
		}
	}
	calls(2, func() { check(l.Append(batchAfter(0, 1, 1, 200), 0)); must(l.Sync()) })
	calls(2, func() { check(l.Mark(l.Last())); must(l.Sync()) })
	calls(0, func() { check(l.Mark(l.Last())); must(l.Sync()) })

	if !l.NeedsMaintenance() {
		t.Fatal("half a segment is used, and no spare is wanted")
	}
	check(l.Maintain())
	if l.NeedsMaintenance() {
		t.Error("Maintain left work")
	}
	calls(2, func() { check(l.Append(batchAfter(l.Last(), 1, 1, 300), 0)) }) // two headers
}

func TestSeekingAnywhere(t *testing.T) {
	o := tiny(vfs.NewMem(1))
	o.SegmentSize = 200 << 10
	l := must(Create(o, 0))
	want := fill(l, 60, 100)
	for range 2 { // with the appender's index, and then with one built by reading
		floor := wire.Zxid(0)
		for i, b := range want {
			for _, z := range []wire.Zxid{floor, b.First - 1, b.Last - 1} {
				if got, err := l.Floor(z); got != floor || err != nil {
					t.Fatalf("Floor(%v) = %v, %v; want %v", z, got, err, floor)
				}
				if got := must(l.NewReader(z).Next()); !same([]Batch{got}, want[i:i+1]) {
					t.Fatalf("after %v comes %v, want %v", z, got.First, b.First)
				}
			}
			floor = b.Last
		}
		if got := must(l.Floor(floor + 1000)); got != floor {
			t.Errorf("Floor past the end = %v", got)
		}
		if len(l.segments[0].index) < 4 {
			t.Errorf("the index has %d entries", len(l.segments[0].index))
		}
		check(l.Close())
		l = must(Open(o))
	}
}

func TestPurgeKeepsWhatIsNeeded(t *testing.T) {
	disk := vfs.NewMem(1)
	l := must(Create(tiny(disk), 0))
	want := fill(l, 30, 1)
	overtaken := l.NewReader(0)
	must(overtaken.Next())
	for i, b := range want {
		check(l.Purge(b.Last - 1))
		if got := must(readAll(l, b.Last-1)); !same(got, want[i:]) {
			t.Fatalf("purging below %v lost batches", b.Last)
		}
	}
	if files := disk.Files(); len(files) != 1 {
		t.Errorf("left %q", files)
	}
	if _, err := l.Floor(l.Base() - 1); !errors.Is(err, ErrPurged) {
		t.Errorf("Floor below Base: %v", err)
	}
	var err error
	for err == nil {
		_, err = overtaken.Next()
	}
	if !errors.Is(err, ErrPurged) {
		t.Errorf("an overtaken reader got %v", err)
	}
}

func TestTruncateAtEveryBatch(t *testing.T) {
	disk := vfs.NewMem(1)
	l := must(Create(tiny(disk), 0))
	all := fill(l, 30, 1)
	for keep := range len(all) + 1 {
		disk := disk.Clone()
		l, z := must(Open(tiny(disk))), wire.Zxid(0)
		if keep > 0 {
			z = all[keep-1].Last
		}
		check(l.Mark(z))
		stale := l.NewReader(0)
		check(l.TruncateAfter(z))
		if _, err := stale.Next(); keep < len(all) && !errors.Is(err, errTruncated) {
			t.Errorf("a reader from before the truncation got %v", err)
		}
		want := append(slices.Clone(all[:keep]), batchAfter(z, 20, 1, 8))
		check(l.Append(want[keep], 0))
		if l.Durable() != z {
			t.Errorf("durable through %v before the Sync, want %v", l.Durable(), z)
		}
		must(l.Sync())
		expect(t, l, want)
		disk.Crash()
		l = must(Open(tiny(disk)))
		expect(t, l, want)
		if l.Committed() != z {
			t.Errorf("committed = %v, want %v", l.Committed(), z)
		}
	}
}

func TestTruncateRefusals(t *testing.T) {
	l := must(Create(tiny(vfs.NewMem(1)), 0))
	want := fill(l, 6, 1)
	check(l.Mark(want[1].Last))
	for name, z := range map[string]wire.Zxid{"committed": want[0].Last, "inside a batch": want[2].First, "past the end": l.Last() + 1} {
		if l.TruncateAfter(z) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	expect(t, l, want)
}

func TestAFailedFlushStopsTheLog(t *testing.T) {
	disk := vfs.NewMem(1)
	l := must(Create(tiny(disk), 0))
	check(l.Append(batchAfter(0, 1, 1, 10), 0))
	disk.FailAfter(0, syscall.EIO)
	for range 2 {
		if z, err := l.Sync(); z != 0 || !errors.Is(err, syscall.EIO) {
			t.Errorf("Sync = %v, %v", z, err)
		}
	}
	if err := l.Append(batchAfter(l.Last(), 1, 1, 10), 0); !errors.Is(err, syscall.EIO) {
		t.Errorf("Append = %v", err)
	}
}

func TestEverythingAtOnce(t *testing.T) {
	const count = 1500
	o := Options{Dir: t.TempDir(), ID: 7, SegmentSize: 16 << 10}
	l := must(Create(o, 0))
	batch := func(i int) Batch { return batchAfter(wire.Zxid(i), 0, 1, i%700) }
	toSync, toRead, toPurge := make(chan struct{}, 1), make(chan struct{}, 1), make(chan wire.Zxid, 1)
	var group sync.WaitGroup
	group.Go(func() {
		for range toSync {
			if before := l.Last(); must(l.Sync()) < before {
				t.Errorf("a Sync left out %v", before)
			}
		}
	})
	group.Go(func() {
		for z := range toPurge {
			check(errors.Join(l.Maintain(), l.Purge(z)))
		}
	})
	group.Go(func() {
		defer close(toPurge)
		for r, i := l.NewReader(0), 0; i < count; {
			b, err := r.Next()
			if errors.Is(err, io.EOF) {
				<-toRead
				continue
			}
			if err != nil || !same([]Batch{b}, []Batch{batch(i)}) {
				t.Errorf("batch %d: %v, %v", i, b.First, err)
				return
			}
			toPurge <- b.Last
			i++
		}
	})
	for i := range count {
		check(l.Append(batch(i), 0))
		toSync <- struct{}{}
		select {
		case toRead <- struct{}{}:
		default:
		}
	}
	close(toSync)
	close(toRead)
	group.Wait()
	check(l.Close())
	l = must(Open(o))
	defer l.Close()
	if l.Last() != count {
		t.Errorf("last = %v", l.Last())
	}
}
