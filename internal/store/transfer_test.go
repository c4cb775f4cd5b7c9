package store

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/txnlog"
)

func TestAnAdoptedHistoryGoesOn(t *testing.T) {
	for seed := range uint64(40) {
		leader, sender, stream := transfer(seed)
		disk, _ := populated(1, false)
		s := must(start(tiny(disk), leader.script))
		oldLog, oldSnapshot := s.Log(), s.BeginSnapshot(s.tree)

		in := bytes.NewBuffer(append(stream, "more"...))
		staged := must(s.Stage(in, LoadOnAdopt))
		if staged.Last() != sender.Last() || in.String() != "more" {
			t.Fatalf("staged through %v of %v, and left %q", staged.Last(), sender.Last(), in)
		}
		s.reset(must(s.Adopt(staged, s.State())))
		if s.tree.Applied() > leader.committed {
			t.Fatalf("applied %v, but only %v is committed", s.tree.Applied(), leader.committed)
		}
		if len(s.unapplied) > 0 {
			t.Fatalf("%d batches of the transfer are not known to be committed", len(s.unapplied))
		}
		check(s.verify(sender.Last()))
		if _, err := oldLog.Sync(); !errors.Is(err, txnlog.ErrClosed) {
			t.Errorf("the old log: %v", err)
		}
		if _, err := oldSnapshot.Step(); !errors.Is(err, ErrSuperseded) {
			t.Errorf("a snapshot of the old tree: %v", err)
		}
		s.commit(3)
		disk.Crash()
		expectTree(t, tiny(disk), s)
	}
}

func TestABadTransferLeavesNothing(t *testing.T) {
	_, _, stream := transfer(1)
	disk := vfs.NewMem(1)
	s := must(start(tiny(disk), nil))
	before := disk.Files()
	for i := range stream {
		flipped := slices.Clone(stream)
		flipped[i] ^= 0x10
		for _, bad := range [][]byte{flipped, stream[:i]} {
			_, err := s.Stage(bytes.NewReader(bad), LoadOnAdopt)
			expectRefusal(t, err, false, "offset")
			_, err = LoadBackup(bytes.NewReader(bad), "backup.bin", tiny(nil))
			expectRefusal(t, err, true, "backup.bin")
		}
	}
	must(s.Stage(bytes.NewReader(stream), LoadOnAdopt)).Abort()
	if !slices.Equal(disk.Files(), before) {
		t.Errorf("left %q", disk.Files())
	}
}

func TestABackupHasOnlyWhatIsCommitted(t *testing.T) {
	for seed := range uint64(40) {
		s := must(start(tiny(vfs.NewMem(1)), newScript(seed)))
		s.commit(int(seed))
		least := s.tree.Applied()
		var stream bytes.Buffer
		check(s.amidWrites(rand.New(rand.NewPCG(seed, 1)), s.NewBackup(s.tree, &stream).Step))
		got := must(LoadBackup(&stream, "backup", tiny(nil)))
		if z := got.Applied(); z < least || z > s.committed || got.Digest() != s.script.digests[z] {
			t.Fatalf("seed %d: a tree at %v, with %v committed", seed, z, s.committed)
		}
	}
}

// The fuzzer chooses the pieces, since it could not get past their checksums.
func FuzzTransfer(f *testing.F) {
	leader := must(start(tiny(vfs.NewMem(1)), newScript(1)))
	leader.commit(4)
	var stream bytes.Buffer
	sender := leader.NewBackup(leader.tree, &stream)
	leader.commit(2)
	check(sender.Run(context.Background()))
	var parts [2][]byte
	var infos [2]snapshot.Info
	for i := range parts {
		infos[i] = must(snapshot.Load(&stream, "", codec, 1, func(piece []byte) error {
			parts[i] = append(parts[i], piece...)
			return nil
		}))
	}
	f.Add(parts[0], parts[1][:8], parts[1][8:])
	f.Fuzz(func(t *testing.T, nodes, base, batches []byte) {
		var stream bytes.Buffer
		for i, pieces := range [][][]byte{{nodes}, {base, batches}} {
			w := must(snapshot.NewWriter(&stream, codec, infos[i].Start))
			for _, piece := range pieces {
				check(w.WritePiece(piece))
			}
			must(w.Finish(infos[i].End))
		}
		_, _ = LoadBackup(bytes.NewReader(stream.Bytes()), "backup", tiny(nil))
		disk := vfs.NewMem(1)
		s := must(start(tiny(disk), nil))
		if staged, err := s.Stage(&stream, LoadAtOnce); err == nil {
			adopted := must(s.Adopt(staged, State{}))
			disk.Crash()
			if got := must(start(tiny(disk), nil)).tree; dump(got) != dump(adopted.Tree) {
				t.Fatalf("adopted\n%sand recovered\n%s", dump(adopted.Tree), dump(got))
			}
		}
	})
}
