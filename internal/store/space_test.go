package store

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/zabra/zabra/internal/vfs"
)

func TestShortDiskKeepsOneSnapshotThatVerifies(t *testing.T) {
	for _, chosen := range []bool{false, true} {
		disk, want := populated(4, false)
		snapshots := filesNamed(disk, "snapshot.")
		o := tiny(disk)
		o.KeepChosen = chosen
		disk.Flip(snapshots[3], 60)
		s := must(start(o, want.script))
		check(s.PurgeToNewest())
		s.stop()
		oldestKept := map[bool]string{false: snapshots[2], true: snapshots[0]}[chosen]
		if got := filesNamed(disk, "snapshot."); got[0] != oldestKept {
			t.Errorf("with KeepChosen %v it kept %q", chosen, got)
		}
		expectTree(t, o, want)
	}
}

func TestShortDiskVerifiesItsLastSnapshotAgain(t *testing.T) {
	disk, want := populated(3, false)
	s := must(start(tiny(disk), want.script))
	disk.Flip(filesNamed(disk, "snapshot.")[2], 60) // after the start has loaded it
	check(s.PurgeToNewest())
	s.stop()
	expectTree(t, tiny(disk), want)
}

func TestSendersYieldLast(t *testing.T) {
	disk, want := populated(1, false)
	s := must(start(tiny(disk), want.script))
	held := s.tree.Applied()
	defer s.NewBackup(s.tree, new(bytes.Buffer)).Close()
	s.commit(60)
	s.snapshot()
	if check(s.PurgeToNewest()); s.Log().Base() > held {
		t.Error("the sender has lost its log too soon")
	}
	if check(s.PurgePastSenders()); s.Log().Base() <= held {
		t.Error("the sender still holds the log")
	}
}

func TestSnapshotsThatDoNotFitLeaveNothing(t *testing.T) {
	disk, want := populated(1, false)
	s := must(start(tiny(disk), want.script))
	own := s.BeginSnapshot(s.tree)
	own.Limit(100)
	if err := own.Run(context.Background()); !errors.Is(err, ErrNoRoom) {
		t.Errorf("its own ends with %v", err)
	}

	var stream bytes.Buffer
	check(s.NewBackup(s.tree, &stream).Run(context.Background()))
	disk.SetCapacity(1 << 20)
	space := must(vfs.SpaceOf(disk, "/"))
	disk.Occupy(space.Free - Floor(space) - 100)
	if _, err := s.Stage(&stream, LoadAtOnce); !errors.Is(err, ErrNoRoom) {
		t.Errorf("a leader's ends with %v", err)
	}
	if left := filesNamed(disk, unfinishedPrefix); len(left) > 0 {
		t.Errorf("%q are left", left)
	}
}

func TestFloorOfATinyVolumeHoldsTheStateRecord(t *testing.T) {
	disk, want := populated(1, false)
	s := must(start(tiny(disk), want.script))
	defer s.stop()
	disk.SetCapacity(1 << 20)
	used := 1<<20 - must(vfs.SpaceOf(disk, "/")).Free
	disk.SetCapacity(used + 8<<10)
	space := must(vfs.SpaceOf(disk, "/"))
	disk.Occupy(space.Free - Floor(space))

	state := s.State()
	state.Replica = bytes.Repeat([]byte("server.1=host1.invalid:2888:3888:participant;0.0.0.0:2181\n"), 2*7)
	if err := s.SetState(state); err != nil {
		t.Errorf("the lines of seven servers do not fit: %v", err)
	}
}
