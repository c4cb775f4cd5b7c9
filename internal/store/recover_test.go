package store

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/txnlog"
)

func TestAFuzzySnapshotAndTheLogGiveTheLiveTree(t *testing.T) {
	fuzzy := 0
	for seed := range 50 * *seeds {
		disk, random := vfs.NewMem(seed), rand.New(rand.NewPCG(seed, 1))
		s := must(start(tiny(disk), newScript(seed)))
		s.commit(random.IntN(40))
		check(s.propose())
		s.apply(1)
		snapshot := s.BeginSnapshot(s.tree)
		check(s.amidWrites(random, snapshot.Step))
		info := snapshot.Info()
		if info.End > info.Start {
			fuzzy++
		}
		s.commit(1)
		disk.Crash()
		if _, r, err := Open(tiny(disk.Clone())); err != nil || r.Snapshot == "" || r.Tree.Applied() < info.End {
			t.Fatalf("seed %d: %+v, %v", seed, r, err)
		}
		expectTree(t, tiny(disk), s)
	}
	if fuzzy < 25*int(*seeds) {
		t.Errorf("only %d snapshots met a write", fuzzy)
	}
}

func TestSnapshotsBesideWritesOnARealDisk(t *testing.T) {
	o := Options{DataDir: t.TempDir(), SegmentSize: 8192, Tree: tinyTree, Loaders: 3}
	s := must(start(o, newScript(1)))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range 15 {
			s.snapshot()
			check(errors.Join(s.Purge(), s.Log().Maintain()))
		}
	}()
	for running := true; running; {
		select {
		case <-done:
			running = false
		default:
			s.commit(1)
		}
	}
	s.stop()
	expectTree(t, o, s).stop()
}

func TestAnyFlippedByteIsHarmlessOrReported(t *testing.T) {
	if testing.Short() {
		t.Skip("an exhaustive test")
	}
	// With one snapshot and the log purged, there is nothing to fall back on.
	// The second round flips only the snapshots, of which it has two.
	for keep, prefix := range map[int]string{1: "", 2: "snapshot."} {
		disk, want := populated(2, false)
		o := tiny(disk)
		o.KeepSnapshots = keep
		s := must(start(o, want.script))
		check(s.Purge())
		s.stop()
		for _, file := range filesNamed(disk, prefix) {
			for offset := range int64(len(must(vfs.ReadFile(disk, file)))) {
				damaged := disk.Clone()
				damaged.Flip(file, offset)
				s, err := start(tiny(damaged), want.script)
				if err == nil && s.verify(want.acked) == nil && reflect.DeepEqual(undoubted(s.State()), want.State()) {
					continue
				}
				if damage, ok := errors.AsType[*CorruptionError](err); !ok || damage.File != file || damage.Offset > offset {
					t.Fatalf("byte %d of %s: %v", offset, file, err)
				}
			}
		}
	}
}

func undoubted(s State) State {
	s.Doubtful = false
	return s
}

func TestFallingBackNeedsAnUnbrokenLog(t *testing.T) {
	disk, want := populated(5, true)
	snapshots, segments := filesNamed(disk, "snapshot."), filesNamed(disk, "log.")
	disk.Flip(snapshots[2], 60)
	disk.Flip(snapshots[1], 60)
	if _, r, err := Open(tiny(disk.Clone())); err != nil || r.Snapshot != snapshots[0] || dump(r.Tree) != dump(want.tree) {
		t.Fatalf("%+v, %v", r, err)
	}
	for _, segment := range segments {
		broken := disk.Clone()
		check(broken.Remove(segment))
		expectRefusal(t, tryOpen(tiny(broken)), true)
	}
	disk.Flip(snapshots[0], 60)
	expectRefusal(t, tryOpen(tiny(disk)), true, snapshots[2], "offset 24")
}

func TestMissingSnapshots(t *testing.T) {
	disk, want := populated(5, false)
	check(disk.Remove("/data/zabra/snapshots"))
	expectTree(t, tiny(disk), want).snapshot() // The log is whole.

	disk, _ = populated(5, true)
	check(disk.Remove("/data/zabra/snapshots"))
	expectRefusal(t, tryOpen(tiny(disk)), true, "/data/zabra/snapshots", "no snapshot")

	// An imported tree may be at zxid 0, where a log also begins.
	disk = vfs.NewMem(1)
	check(Create(context.Background(), tiny(disk), Seed{Tree: newScript(1).tree}))
	check(disk.Remove("/data/zabra/snapshots"))
	expectRefusal(t, tryOpen(tiny(disk)), true, "no snapshot")
}

func TestALogOlderThanASnapshotIsDamage(t *testing.T) {
	old, _ := populated(0, false)
	newer, _ := populated(2, false)
	file := filesNamed(newer, "snapshot.")[1]
	check(vfs.ReplaceFile(old, file, must(vfs.ReadFile(newer, file))))
	expectRefusal(t, tryOpen(tiny(old)), true, "the log ends", file)
}

func TestNonsenseWithGoodChecksumsIsNoDamage(t *testing.T) {
	batch := newScript(1).after(0)
	for name, b := range map[string]txnlog.Batch{
		"undecodable": {First: 1, Last: 1, Payload: []byte{1}},
		"stray bytes": {First: batch.First, Last: batch.Last, Payload: append(batch.Payload, 0)},
		"misfit":      {First: 1, Last: 2, Payload: slices.Repeat(createTxn("/twice", nil), 2)},
	} {
		t.Run(name, func(t *testing.T) {
			disk := vfs.NewMem(1)
			s := must(start(tiny(disk), nil))
			check(s.Log().Append(b, b.Last))
			s.stop()
			expectRefusal(t, tryOpen(tiny(disk)), false, filesNamed(disk, "log.")[0], "offset 64", "zabractl inspect")
		})
	}
}

func TestTheLogCannotBeCutBelowTheRecoveredTree(t *testing.T) {
	disk := vfs.NewMem(1)
	s := must(start(tiny(disk), newScript(1)))
	s.commit(3)
	recorded := s.Log().Committed()
	s.snapshot()
	disk.Crash()
	s = must(start(tiny(disk), s.script))
	expectRefusal(t, s.Log().TruncateAfter(recorded), false, "committed")
}

func TestAWrongDirectoryIsRefusedAndIsNotDamage(t *testing.T) {
	disk, want := populated(1, false)
	other := tiny(disk)
	other.DataDir, other.LogDir, other.ID = "/other", "/other", 0xdef
	check(tryOpen(other))
	before := disk.Files()
	for _, c := range []struct{ data, log, advice string }{
		{"/data", "/empty", "correct dataLogDir"},
		{"/data", "", "correct dataLogDir"},
		{"/data", "/other", "correct dataLogDir"},
		{"/empty", "/logs", "correct dataDir"},
	} {
		o := tiny(disk)
		o.DataDir, o.LogDir = c.data, c.log
		expectRefusal(t, tryOpen(o), false, c.advice)
		_, err := OpenArchive(o)
		expectRefusal(t, err, false, c.advice)
		if !must(Exists(o)) {
			t.Errorf("%v counts as blank", c)
		}
	}
	if !slices.Equal(disk.Files(), before) {
		t.Errorf("files changed to %q", disk.Files())
	}
	expectTree(t, tiny(disk), want)
}

func TestUnusableDirectories(t *testing.T) {
	dir := t.TempDir()
	s := must(start(Options{DataDir: dir, LogDir: dir + "/."}, nil))
	expectRefusal(t, tryOpen(Options{DataDir: dir}), false, dir, "in use")
	expectRefusal(t, tryOpen(Options{DataDir: t.TempDir(), LogDir: dir}), false, dir, "in use")
	_, err := OpenArchive(Options{DataDir: dir})
	expectRefusal(t, err, false, dir, "in use")
	s.stop()
	check(tryOpen(Options{DataDir: dir}))

	file := filepath.Join(dir, "file")
	check(os.WriteFile(file, nil, 0o600))
	expectRefusal(t, tryOpen(Options{DataDir: file}), false, file, "cannot use the data directory")

	disk := vfs.NewMem(1)
	disk.FailAfter(0, fs.ErrPermission)
	expectRefusal(t, tryOpen(tiny(disk)), false, "/data", "permission denied")
}

func TestRepair(t *testing.T) {
	for name, damage := range map[string]func(*vfs.Mem){
		"log":           func(d *vfs.Mem) { d.Flip(filesNamed(d, "log.")[0], 0) },
		"state":         func(d *vfs.Mem) { d.Flip("/data/zabra/state", 33) },
		"missing state": func(d *vfs.Mem) { check(d.Remove("/data/zabra/state")) },
	} {
		t.Run(name, func(t *testing.T) {
			disk, old := populated(1, false)
			o := tiny(disk)
			o.ID = 0
			damage(disk)
			expectRefusal(t, tryOpen(o), true)
			evidence := filesNamed(disk, "snapshot.")[0]
			check(Discard(o, "damage"))
			check(tryOpen(o))
			_, err := OpenArchive(o)
			expectRefusal(t, err, false, "repairing")

			leader, sender, stream := transfer(7)
			s := must(start(o, leader.script))
			want := State{}
			if name == "log" {
				want = old.State()
			}
			if want.Repairing, want.CurrentEpoch = true, 0; !reflect.DeepEqual(s.State(), want) || s.Log().Last() != 0 {
				t.Errorf("state %+v, log through %v", s.State(), s.Log().Last())
			}
			s.reset(must(s.Adopt(must(s.Stage(bytes.NewReader(stream), LoadOnAdopt)), want)))
			check(s.verify(sender.Last()))
			if !slices.Contains(disk.Files(), evidence) {
				t.Error("the old data went before the repair was over")
			}
			check(s.SetState(State{}))
			histories := 2 // Without a state record, nothing shows that the repair came from the same ensemble.
			if name == "log" {
				histories = 1
			}
			if found := must(s.dirs.takeInventory()); len(found.logs) != histories || len(found.snapshots) != histories {
				t.Errorf("histories left: %v", found)
			}
		})
	}
}

// resealState makes the checksums right, so that the fuzzer gets past them.
func resealState(b []byte) []byte {
	if b = slices.Clone(b); len(b) >= stateHeaderSize {
		le.PutUint32(b[56:], crc32.Checksum(b[stateHeaderSize:], castagnoli))
		le.PutUint32(b[60:], crc32.Checksum(b[:60], castagnoli))
	}
	return b
}

func FuzzDecodeState(f *testing.F) {
	f.Add((&stateRecord{}).encode())
	f.Add((&stateRecord{State: State{1, 2, 3, true, true, []byte("four"), "five"}, history: historyID{6, 7}, seeded: true}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decodeState("state", data)
		if r, err := decodeState("state", resealState(data)); err == nil {
			if again, err := decodeState("state", r.encode()); err != nil || !reflect.DeepEqual(again, r) {
				t.Fatalf("%+v became %+v, %v", r, again, err)
			}
		}
	})
}
