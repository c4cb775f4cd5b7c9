package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/era"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/txnlog"
)

var votingState = State{AcceptedEpoch: 2, CurrentEpoch: 2, Ensemble: 99, Replica: []byte("members")}

// trio is three stopped members on one disk, with the same thirty batches.
type trio struct {
	disk    *vfs.Mem
	members []Options
	want    *server
}

func newTrio(disk *vfs.Mem) *trio {
	e, script := &trio{disk: disk}, newScript(1)
	for i := range 3 {
		o := tiny(disk)
		o.DataDir, o.LogDir, o.ID = fmt.Sprint("/data", i), fmt.Sprint("/logs", i), uint64(i+1)<<20
		s := must(start(o, script))
		check(s.SetState(votingState))
		s.commit(3 + i)
		s.snapshot()
		s.commit(27 - i)
		check(s.Witness())
		s.stop()
		e.members, e.want = append(e.members, o), s
	}
	return e
}

func filesIn(disk *vfs.Mem, dir, prefix string) []string {
	return slices.DeleteFunc(filesNamed(disk, prefix), func(path string) bool { return !strings.HasPrefix(path, dir) })
}

// flip damages a member's copy of a batch, at an offset from its payload.
func (e *trio) flip(member, batch, offset int) {
	for _, file := range filesIn(e.disk, e.members[member].LogDir, "log.") {
		if at := bytes.Index(must(vfs.ReadFile(e.disk, file)), e.want.script.batches[batch].Payload); at >= 0 {
			e.disk.Flip(file, int64(at+offset))
			return
		}
	}
	panic("no such batch")
}

func (e *trio) flipEach() { e.flip(0, 10, 3); e.flip(1, 25, -20); e.flip(2, 24, 0) }

func (e *trio) discardAll() {
	for _, o := range e.members {
		check(Discard(o, "rot"))
		check(tryOpen(o))
	}
}

func (e *trio) mend(t *testing.T, want ...MendOutcome) []MendResult {
	t.Helper()
	results := must(Mend(context.Background(), e.members))
	if !slices.EqualFunc(results, want, func(r MendResult, o MendOutcome) bool { return r.Outcome == o }) {
		t.Fatalf("got %+v, want %q", results, want)
	}
	return results
}

// whole checks that each member has all the writes, and its vote.
func (e *trio) whole() error {
	for _, o := range e.members {
		s, err := start(o, e.want.script)
		if err != nil {
			return err
		}
		if state := s.State(); state.Repairing || state.CurrentEpoch != 2 || state.Ensemble != 99 {
			return fmt.Errorf("%s has the state %+v", o.DataDir, state)
		}
		if err := errors.Join(s.verify(e.want.acked), s.Close()); err != nil {
			return err
		}
	}
	return nil
}

func image(disk *vfs.Mem, dirs ...string) (text string) {
	for _, dir := range dirs {
		for _, file := range filesIn(disk, dir, "") {
			text += file + string(must(vfs.ReadFile(disk, file)))
		}
	}
	return text
}

func TestMendRecoversEverything(t *testing.T) {
	for name, damage := range map[string]func(*trio){
		"a record each": (*trio).flipEach,
		"a zeroed end, a lost segment and a lost snapshot": func(e *trio) {
			last := slices.Max(filesIn(e.disk, "/logs0", "log."))
			check(overwrite(must(e.disk.Edit(last)), append(must(vfs.ReadFile(e.disk, last))[:64], make([]byte, 960)...)))
			check(e.disk.Remove(filesIn(e.disk, "/logs1", "log.")[1]))
			e.disk.Flip(filesIn(e.disk, "/data2", "snapshot.")[0], 60)
			for member := range 3 {
				e.flip(member, 0, 0)
			}
		},
	} {
		for _, started := range []bool{false, true} {
			t.Run(fmt.Sprint(name, started), func(t *testing.T) {
				e := newTrio(vfs.NewMem(1))
				if damage(e); started {
					e.discardAll()
				}
				results := e.mend(t, Mended, Mended, Mended)
				if lostItsEnd := name != "a record each"; results[0].Doubtful != lostItsEnd || results[1].Doubtful || must(ReadState(e.members[0])).Doubtful != lostItsEnd {
					t.Errorf("doubts: %+v", results)
				}
				before := image(e.disk, "/")
				if e.mend(t, Sound, Sound, Sound); image(e.disk, "/") != before {
					t.Error("sound members were changed")
				}
				if err := e.whole(); err != nil || len(filesNamed(e.disk, markerName)) > 0 {
					t.Errorf("%v, with the markers %q", err, filesNamed(e.disk, markerName))
				}
			})
		}
	}
}

func TestMendLeavesWhatItCannotMend(t *testing.T) {
	e := newTrio(vfs.NewMem(1))
	for member := range 3 {
		e.flip(member, 12, 0)
	}
	before := image(e.disk, "/")
	results, lost := e.mend(t, NotMended, NotMended, NotMended), e.want.script.batches[12]
	if missing, ok := errors.AsType[*MissingError](results[0].Err); !ok || missing.Gap != (Gap{lost.First - 1, lost.Last}) || image(e.disk, "/") != before {
		t.Errorf("got %v, or files have changed", results[0].Err)
	}
}

func TestMendGivesNoVoteWithoutTheEpochs(t *testing.T) {
	e := newTrio(vfs.NewMem(1))
	e.flipEach()
	e.discardAll()
	for _, file := range filesIn(e.disk, "/data0", "state") {
		e.disk.Flip(file, 33)
	}
	check(e.disk.Remove(filesIn(e.disk, "/data1", markerName)[0])) // as an earlier release leaves it
	s := must(start(e.members[2], nil))
	check(s.SetState(State{AcceptedEpoch: era.Next(2), Repairing: true, Ensemble: 99}))
	s.stop()
	e.mend(t, MendedWithoutVote, MendedWithoutVote, LeftAlone)
	e.mend(t, LeftAlone, LeftAlone, LeftAlone)
	for _, o := range e.members[:2] {
		if state := expectTree(t, o, e.want).State(); !state.Repairing || state.CurrentEpoch != 0 {
			t.Errorf("state %+v", state)
		}
	}
}

func TestMendRefusesStrangers(t *testing.T) {
	for ensemble, want := range map[uint64]string{98: "belongs to ensemble", 99: "disagree"} {
		e := newTrio(vfs.NewMem(1))
		e.flipEach()
		s, b := must(start(tiny(e.disk), nil)), e.want.script.batches[0]
		check(s.SetState(State{Ensemble: ensemble}))
		check(s.Log().Append(txnlog.Batch{First: b.First, Last: b.Last, Payload: createTxn("/other", nil)}, 0))
		s.stop()
		_, err := Mend(context.Background(), append(e.members, tiny(e.disk)))
		expectRefusal(t, err, false, want)
	}
}

func TestAFaultInMendLosesNothing(t *testing.T) {
	base := newTrio(vfs.NewMem(1))
	base.members = base.members[:2]
	base.flip(0, 10, 3)
	base.flip(1, 25, -20)
	check(Discard(base.members[0], "rot"))
	for _, fault := range []func(*vfs.Mem, int){(*vfs.Mem).HaltAfter, failWithEIO} {
		for call, reached := 0, true; reached; call++ {
			e := &trio{disk: base.disk.Clone(), members: slices.Clone(base.members), want: base.want}
			for i := range e.members {
				e.members[i].FS = e.disk
			}
			before := e.disk.Calls()
			fault(e.disk, call)
			_, _ = Mend(context.Background(), e.members)
			reached = e.disk.Calls()-before > call
			e.disk.Crash()
			results, err := Mend(context.Background(), e.members)
			if err := errors.Join(err, e.whole()); err != nil {
				t.Fatalf("call %d: %+v: %v", call, results, err)
			}
		}
	}
}
