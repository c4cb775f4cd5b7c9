package store

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
)

const statePath = "/data/zabra/state"

// lastWritten returns the newest segment, and where its last byte that is not zero lies.
func lastWritten(disk *vfs.Mem) (path string, offset int64) {
	segments := filesNamed(disk, "log.")
	path = segments[len(segments)-1]
	return path, int64(len(bytes.TrimRight(must(vfs.ReadFile(disk, path)), "\x00"))) - 1
}

func adoptedServer(disk *vfs.Mem) *server {
	o := tiny(disk)
	o.SegmentSize = 8192
	s := must(start(o, newScript(1)))
	check(s.RaiseLevel(feature.Highest))
	check(s.SetState(State{AcceptedEpoch: 1, CurrentEpoch: 1, Ensemble: 99}))
	s.commit(10)
	return s
}

func TestALostLastBlockIsDamageAndIsLeftAsItIs(t *testing.T) {
	for name, end := range map[string]func(*server, *vfs.Mem){
		"clean stop": func(s *server, _ *vfs.Mem) { s.stop() },
		"power cut":  func(s *server, disk *vfs.Mem) { check(s.Witness()); disk.Crash() },
	} {
		for _, fill := range []byte{0, 0x5a} {
			disk := vfs.NewMem(1)
			end(adoptedServer(disk), disk)
			path, last := lastWritten(disk)
			disk.Overwrite(path, last-300, bytes.Repeat([]byte{fill}, 400))
			before := must(vfs.ReadFile(disk, path))
			expectRefusal(t, tryOpen(tiny(disk)), true, path, "but was flushed through")
			if !bytes.Equal(before, must(vfs.ReadFile(disk, path))) {
				t.Errorf("%s: the refusal changed the log", name)
			}
		}
	}
}

func TestALaterLeaderMayCutWhatTheWitnessSaw(t *testing.T) {
	disk := vfs.NewMem(1)
	s := adoptedServer(disk)
	kept := s.Log().Last()
	check(s.propose())
	check(s.sync())
	check(s.Witness())
	check(s.SetState(State{AcceptedEpoch: 2, CurrentEpoch: 1}))
	for _, renewed := range []bool{false, true} {
		if renewed {
			check(s.propose())
			check(s.sync())
			check(s.Witness()) // between the promise and the cut
		}
		check(s.Log().TruncateAfter(kept))
		if err := tryOpen(tiny(disk.Clone())); err != nil {
			t.Error(err)
		}
	}
}

func TestATornEndStaysDoubtfulAfterItIsErased(t *testing.T) {
	disk := vfs.NewMem(1)
	s := adoptedServer(disk)
	check(s.Witness())
	disk.Kill()
	if must(start(tiny(disk.Clone()), nil)).State().Doubtful {
		t.Error("zeros after the last record are doubtful")
	}
	path, last := lastWritten(disk)
	disk.Overwrite(path, last+20, []byte("torn"))
	for range 2 {
		if !expectTree(t, tiny(disk), s).State().Doubtful {
			t.Error("it is not doubtful")
		}
		disk.Crash()
	}
}

func TestEitherCopyOfTheStateRecordWillDo(t *testing.T) {
	for name, harm := range map[string]func(*vfs.Mem, string){
		"flipped":    func(d *vfs.Mem, path string) { d.Flip(path, 33) },
		"unreadable": func(d *vfs.Mem, path string) { d.Spoil(path, 33) },
		"missing":    func(d *vfs.Mem, path string) { check(d.Remove(path)) },
	} {
		disk := vfs.NewMem(1)
		want := adoptedServer(disk)
		want.stop()
		// The second round shows that the first mended its file.
		for _, path := range []string{statePath, statePath + ".copy", statePath} {
			harm(disk, path)
			s := expectTree(t, tiny(disk), want)
			if !reflect.DeepEqual(s.State(), want.State()) {
				t.Errorf("%s %s: %+v", name, path, s.State())
			}
			s.stop()
		}
	}
}

func TestTheFirstLevelKeepsNoCopyThatCouldGoStale(t *testing.T) {
	disk := vfs.NewMem(1)
	adoptedServer(disk).stop()
	check(Create(context.Background(), tiny(disk), Seed{Tree: newScript(1).tree, Replace: true}))
	if files := filesNamed(disk, "state"); !slices.Equal(files, []string{statePath}) {
		t.Errorf("there are %q", files)
	}
}

func TestAnUnreadableSnapshotIsPassedOver(t *testing.T) {
	disk, want := populated(3, true)
	snapshots := filesNamed(disk, "snapshot.")
	disk.Spoil(snapshots[2], 60)
	expectTree(t, tiny(disk), want)
}

func scrub(s *server) (damage []error) {
	for pass, done := s.BeginScrub(), false; !done; {
		found := must(pass.Step())
		if done = found.Done; found.Damage != nil {
			damage = append(damage, found.Damage)
		}
		if found.NeedsSnapshot {
			s.snapshot()
			check(s.Purge())
		}
	}
	return damage
}

func TestAScrubMendsAnyFile(t *testing.T) {
	sound, want := populated(1, true)
	s := must(start(tiny(sound), want.script))
	check(s.RaiseLevel(feature.Highest))
	if damage := scrub(s); len(damage) > 0 {
		t.Fatal(damage)
	}
	s.stop()
	for _, path := range slices.Concat(filesNamed(sound, "state"), filesNamed(sound, "snapshot."), filesNamed(sound, "log.")) {
		for _, harm := range []func(*vfs.Mem, string, int64){(*vfs.Mem).Flip, (*vfs.Mem).Spoil} {
			for _, offset := range []int64{20, 66} {
				disk := sound.Clone()
				s := must(start(tiny(disk), want.script))
				harm(disk, path, offset)
				if first, second := scrub(s), scrub(s); len(first) != 1 || len(second) != 0 {
					t.Fatalf("byte %d of %s: found %v, and then %v", offset, path, first, second)
				}
				disk.Crash()
				expectTree(t, tiny(disk), want)
			}
		}
	}
}

func TestAMisfitIsSkippedAlikeLiveAndInReplay(t *testing.T) {
	disk := vfs.NewMem(1)
	o := tiny(disk)
	o.SkipMisfits = true
	s := must(start(o, nil))
	spanning := s.BeginSnapshot(s.tree)
	b := txnlog.Batch{First: 1, Last: 3, Payload: slices.Concat(createTxn("/a", []byte("first")), createTxn("/a", []byte("second")), createTxn("/b", nil))}
	check(s.Log().Append(b, b.Last))
	check(new(txnGroup).each(b, nil, func(txn *tree.Txn) error { _, _ = s.tree.TryApply(txn); return nil }))
	if err := spanning.Run(context.Background()); !errors.Is(err, ErrSpansMisfit) {
		t.Errorf("a snapshot that would replay the misfit: %v", err)
	}
	s.stop()
	if got := expectTree(t, o, s).tree; got.LastMisfit() != 2 || string(got.Peek("/a").Data()) != "first" {
		t.Errorf("misfit %v in\n%s", got.LastMisfit(), dump(got))
	}
}
