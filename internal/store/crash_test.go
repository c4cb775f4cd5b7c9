package store

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"syscall"
	"testing"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

var seeds = flag.Uint64("seeds", 2, "workloads to interrupt at every call")

// atEveryCall runs work once for each of its storage calls and each fault. Then
// the process is gone, and survey looks at what it left.
func atEveryCall(t *testing.T, setUp func(seed uint64, disk *vfs.Mem) (work func() error, survey func() error)) {
	for _, fault := range []string{"power cut", "kill", "error", "error and power cut"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			for seed := range *seeds {
				for call, reached := 0, true; reached; call++ {
					disk := vfs.NewMem(seed<<32 | uint64(call))
					work, survey := setUp(seed, disk)
					if fault == "power cut" || fault == "kill" {
						disk.HaltAfter(call)
					} else {
						disk.FailAfter(call, syscall.EIO)
					}
					before := disk.Calls()
					err := work()
					if reached = disk.Calls()-before > call; err != nil && (!reached || IsCorruption(err)) {
						t.Fatalf("seed %d, call %d: %v", seed, call, err)
					}
					if fault == "kill" || fault == "error" {
						disk.Kill()
					} else {
						disk.Crash()
					}
					if err := survey(); err != nil {
						t.Fatalf("seed %d, call %d: %v", seed, call, err)
					}
				}
			}
		})
	}
}

// life is a server's run from a blank disk, with a restart in the middle.
type life struct {
	options        Options
	random         *rand.Rand
	script         *script
	server         *server
	state, attempt State
}

func (l *life) run() error {
	for range 2 {
		s, err := start(l.options, l.script)
		if err != nil {
			return err
		}
		l.server = s
		for range 3 {
			if err := s.propose(); err != nil {
				return err
			}
		}
		s.apply(8)
		// Every kind of step comes once, in a random order.
		for _, kind := range l.random.Perm(10) {
			if err := l.step(kind); err != nil {
				return err
			}
		}
		if err := s.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (l *life) step(kind int) error {
	s := l.server
	switch kind {
	case 0, 1, 2, 3:
		return s.propose()
	case 4, 5:
		s.apply(l.random.IntN(12))
		return s.sync()
	case 6:
		return s.Log().Mark(s.committed)
	case 7:
		return s.Log().Maintain()
	case 8:
		l.attempt.AcceptedEpoch++
		l.attempt.Replica = bytes.Repeat([]byte("m"), 1+int(l.attempt.AcceptedEpoch)/2*70)
		if err := s.SetState(l.attempt); err != nil {
			return err
		}
		l.state = l.attempt
		return nil
	}
	snapshot := s.BeginSnapshot(s.tree)
	if err := s.amidWrites(l.random, snapshot.Step); err != nil {
		return err
	}
	return s.Purge()
}

// survey also checks that what one recovery yields survives a power cut.
func (l *life) survey(disk *vfs.Mem) error {
	var acked wire.Zxid
	if l.server != nil && !l.options.NoSync {
		acked = l.server.acked
	}
	for range 2 {
		s, err := start(l.options, l.script)
		if err != nil {
			return err
		}
		if got := undoubted(s.State()); !reflect.DeepEqual(got, l.state) && !reflect.DeepEqual(got, l.attempt) {
			return fmt.Errorf("state %v, want %v or %v", got, l.state, l.attempt)
		}
		if l.server != nil && s.tree.Applied() > l.server.committed {
			return fmt.Errorf("applied %v, but only %v is committed", s.tree.Applied(), l.server.committed)
		}
		if err := s.verify(acked); err != nil {
			return err
		}
		if left := filesNamed(disk, unfinishedPrefix); len(left) > 0 {
			return fmt.Errorf("left %q", left)
		}
		acked, l.state, l.attempt = s.acked, undoubted(s.State()), undoubted(s.State())
		disk.Crash()
	}
	return nil
}

func newLife(seed uint64, disk *vfs.Mem) *life {
	l := &life{options: tiny(disk), random: rand.New(rand.NewPCG(seed, 3)), script: newScript(seed)}
	l.options.KeepSnapshots, l.options.NoSync = 1, seed%2 == 1
	return l
}

func TestAFaultAtEveryCall(t *testing.T) {
	atEveryCall(t, func(seed uint64, disk *vfs.Mem) (work, survey func() error) {
		l := newLife(seed, disk)
		return l.run, func() error { return l.survey(disk) }
	})
}

func TestAFullDiskLosesNothing(t *testing.T) {
	for capacity := int64(10); capacity < 2400; capacity += 37 {
		disk := vfs.NewMem(uint64(capacity))
		disk.SetCapacity(capacity)
		l := newLife(uint64(capacity*2), disk)
		expectRefusal(t, l.run(), false, syscall.ENOSPC.Error(), "/zabra/")
		disk.Kill()
		if err := tryOpen(l.options); err != nil && !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("capacity %d, still full: %v", capacity, err)
		}
		disk.SetCapacity(0)
		if err := l.survey(disk); err != nil {
			t.Fatalf("capacity %d: %v", capacity, err)
		}
	}
}

func TestWithoutSyncsAnEpochStillImpliesItsHistory(t *testing.T) {
	for seed := range uint64(10) {
		disk := vfs.NewMem(seed)
		o := tiny(disk)
		o.NoSync = true
		s := must(start(o, newScript(seed)))
		s.commit(5)
		check(s.SetState(State{AcceptedEpoch: 1, CurrentEpoch: 1}))
		disk.Crash()
		expectTree(t, o, s)
	}
}

// transfer returns a leader, and what it sent while it was being written to.
func transfer(seed uint64) (*server, *Sender, []byte) {
	leader := must(start(tiny(vfs.NewMem(1)), newScript(seed)))
	leader.commit(10)
	check(leader.propose())
	leader.apply(1)
	var stream bytes.Buffer
	sender := leader.NewBackup(leader.tree, &stream)
	defer sender.Close()
	check(leader.amidWrites(rand.New(rand.NewPCG(seed, 4)), sender.Step))
	return leader, sender, stream.Bytes()
}

func TestAdoptionIsAtomic(t *testing.T) {
	atEveryCall(t, func(seed uint64, disk *vfs.Mem) (work, survey func() error) {
		leader, sender, stream := transfer(seed)
		follower := must(start(tiny(disk), newScript(seed+100))) // a history that diverges
		follower.commit(4)
		follower.snapshot()
		follower.commit(2)
		adopted := false
		work = func() error {
			staged, err := follower.Stage(bytes.NewReader(stream), LoadOnAdopt)
			if err != nil {
				return err
			}
			defer staged.Abort()
			_, err = follower.Adopt(staged, State{Ensemble: 5, Replica: make([]byte, seed%2)})
			adopted = err == nil
			return err
		}
		return work, func() error {
			s, err := start(tiny(disk), follower.script)
			if err != nil {
				return err
			}
			if found := must(s.dirs.takeInventory()); len(found.logs) != 1 || len(found.snapshots) != 1 {
				return fmt.Errorf("histories left: %v", found)
			}
			if s.State().Ensemble != 5 && !adopted {
				return s.verify(follower.acked)
			}
			s.script = leader.script
			return s.verify(sender.Last())
		}
	})
}

func TestCreateIsAtomic(t *testing.T) {
	_, source := populated(0, false)
	atEveryCall(t, func(seed uint64, disk *vfs.Mem) (work, survey func() error) {
		o, replace, created := tiny(disk), seed%2 == 1, false
		if replace {
			check(tryOpen(o))
		}
		work = func() error {
			err := Create(context.Background(), o, Seed{Tree: source.tree, State: State{Provenance: "import"}, Replace: replace})
			created = err == nil
			return err
		}
		return work, func() error {
			exists := must(Exists(o))
			s, err := start(o, source.script)
			if err != nil {
				return err
			}
			if created || exists && !replace || s.State().Provenance != "" {
				return s.verify(source.acked)
			}
			if exists != replace || s.Log().Last() != 0 {
				return fmt.Errorf("exists=%v, with a log through %v", exists, s.Log().Last())
			}
			return nil
		}
	})
}
