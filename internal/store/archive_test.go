package store

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func TestAnArchiveShowsEveryStateAndChangesNothing(t *testing.T) {
	disk, old := populated(5, true)
	s := must(start(tiny(disk), old.script))
	s.commit(2)
	disk.Crash()
	disk.Flip(filesNamed(disk, "snapshot.")[1], 60)
	disk.Flip(slices.Max(filesNamed(disk, "log.")), 1023) // debris that Open would erase
	before := disk.Clone()

	a := must(OpenArchive(tiny(disk)))
	if a.Log().Committed() >= s.acked || dump(must(a.Latest()).Tree) != dump(s.tree) || a.State().Provenance != "origin" {
		t.Errorf("committed %v, latest %v, want %v", a.Log().Committed(), must(a.Latest()).Tree.Applied(), s.acked)
	}
	checks := must(a.VerifySnapshots())
	if len(checks) != 3 || checks[0].Err != nil || !IsCorruption(checks[1].Err) || checks[2].Err != nil {
		t.Fatalf("checks = %v", checks)
	}
	oldest, visited := checks[2].End, 0
	check(a.Transactions(oldest-1, func(txn *tree.Txn) error {
		if got := must(a.At(txn.Zxid)).Tree; got.Applied() != txn.Zxid || got.Digest() != s.script.digests[txn.Zxid] {
			t.Errorf("wrong tree at %v", txn.Zxid)
		}
		visited++
		return nil
	}))
	for z := range s.script.digests {
		if z >= oldest && z <= s.acked {
			visited--
		}
	}
	if visited != 0 {
		t.Errorf("visited %d transactions too many", visited)
	}
	_, err := a.At(oldest - 1)
	expectRefusal(t, err, false, "too old")
	check(a.Close())
	for _, file := range slices.Concat(disk.Files(), before.Files()) {
		if !bytes.Equal(must(vfs.ReadFile(disk, file)), must(vfs.ReadFile(before, file))) {
			t.Errorf("%s changed", file)
		}
	}
}

func TestCreate(t *testing.T) {
	_, source := populated(0, false)
	o, ctx := tiny(vfs.NewMem(1)), context.Background()
	if _, err := OpenArchive(o); !errors.Is(err, ErrNotFound) || must(Exists(o)) {
		t.Errorf("on a blank disk: %v", err)
	}
	if _, err := ReadState(o); !errors.Is(err, ErrNotFound) {
		t.Errorf("on a blank disk: %v", err)
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	if err := Create(cancelled, o, Seed{Tree: source.tree}); !errors.Is(err, context.Canceled) || must(Exists(o)) {
		t.Errorf("cancelled: %v", err)
	}

	zxid := wire.NewZxid(70_000, 0)
	check(Create(ctx, o, Seed{Tree: source.tree, Zxid: zxid, State: State{Provenance: "backup"}}))
	if err := Create(ctx, o, Seed{Tree: tree.New(tinyTree)}); !errors.Is(err, ErrExists) {
		t.Errorf("over existing data: %v", err)
	}
	if state := must(ReadState(o)); state.Provenance != "backup" || state.AcceptedEpoch != 70_000 || state.CurrentEpoch != 70_000 {
		t.Errorf("state = %+v", state)
	}
	s := must(start(o, nil))
	if s.tree.Applied() != zxid || s.Log().Base() != zxid || s.tree.Digest() != source.tree.Digest() {
		t.Errorf("tree at %v, log after %v", s.tree.Applied(), s.Log().Base())
	}
}
