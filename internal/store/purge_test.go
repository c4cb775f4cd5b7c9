package store

import (
	"bytes"
	"context"
	"slices"
	"testing"
)

func TestPurgeKeepsThreeSnapshotsThatVerify(t *testing.T) {
	disk, want := populated(6, false)
	all, snapshots := disk.Files(), filesNamed(disk, "snapshot.")
	disk.Flip(snapshots[4], 60)

	o := tiny(disk)
	o.KeepAll = true
	s := must(start(o, want.script))
	check(s.Purge())
	s.stop()
	if !slices.Equal(disk.Files(), all) {
		t.Errorf("KeepAll left only %q", disk.Files())
	}

	s = must(start(tiny(disk), want.script))
	check(s.Purge())
	s.stop()
	if got := filesNamed(disk, "snapshot."); !slices.Equal(got, snapshots[2:]) || s.Log().Base() == 0 {
		t.Errorf("kept %q, and the log after %v", got, s.Log().Base())
	}
	for _, newer := range snapshots[3:] {
		check(disk.Remove(newer))
	}
	expectTree(t, tiny(disk), want)
}

func TestPurgeSparesWhatASenderNeeds(t *testing.T) {
	disk, want := populated(1, false)
	s := must(start(tiny(disk), want.script))
	held := s.tree.Applied()
	sender := s.NewBackup(s.tree, new(bytes.Buffer))
	for range 4 {
		s.commit(20)
		s.snapshot()
		check(s.Purge())
	}
	if err := sender.Run(context.Background()); err != nil {
		t.Fatal(err)
	}
	sender.Close()
	check(s.Purge())
	if s.Log().Base() <= held {
		t.Error("the hold outlived the sender")
	}
}
