//go:build interop

package tests

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/zabra/zabra/internal/rig/testbed"
)

var (
	leaderKills = flag.Int("kills", 0, "count how often a lone seat makes the ensemble wait, in so many kills of ZooKeeper's leader")
	everyFault  = flag.Bool("every-fault", false, "kill and cut off every kind of server at every step of a move")
	timeMove    = flag.Bool("pauses", false, "time the pauses of a move, and of ZooKeeper's own rolling restart")
)

// A short tick lets ZooKeeper notice a partition soon.
func quickTicks() settings {
	return settings{"tickTime": "500", "initLimit": "20", "syncLimit": "14", "snapCount": "5000", "maxSessionTimeout": "120000"}
}

func TestInteropLiveMoveUnderFaults(t *testing.T) {
	m := startMove(t, testbed.Options{Voters: *seatVoters, Proxied: true, Settings: quickTicks()})
	rec, load := m.startRecorder(), startWriteLoad(t, m.Servers...)
	for _, s := range m.Servers {
		s.Options.Args = []string{"--set", "syncLimit=6"} // The seats give up on a leader before it gives up on them.
	}
	settle := func(after string) {
		t.Log(after)
		check(t, m.Start(t.Context()))
		rec.awaitProgress(50)
	}
	crash := func(s *testbed.Server) {
		s.Kill()
		rec.awaitProgress(50)
		settle("killed " + s.String())
	}
	isolate := func(s *testbed.Server) {
		m.Partition(s)
		awaitMode(t, s, "")
		rec.awaitProgress(50)
		m.Heal()
		settle("cut off " + s.String())
	}

	// A seat may be ahead of the survivors, and the ensemble then waits for the leader's return.
	crashLeader := func() {
		m.leader().Kill()
		settle("killed ZooKeeper's leader")
	}
	isolateLeader := func() {
		leader := m.leader()
		m.Partition(leader)
		awaitMode(t, leader, "")
		m.Heal()
		settle("cut off ZooKeeper's leader")
	}
	tryEveryFault := func(zabra *testbed.Server, armed bool) {
		if !*everyFault {
			return
		}
		followers := m.zooKeeperFollowers()
		for _, s := range append(followers[:min(len(followers), 1)], zabra) {
			crash(s)
			isolate(s)
		}
		if !armed {
			crashLeader()
			isolateLeader()
		}
	}

	// While seats are a minority.
	var seat *testbed.Server
	for range *seatVoters / 2 {
		seat = m.zooKeeperFollowers()[0]
		m.replace(seat)
		tryEveryFault(seat, false)
	}
	crash(seat)
	crash(m.zooKeeperFollowers()[0])
	isolate(seat)
	crashLeader()
	seat.Kill()
	check(t, os.RemoveAll(filepath.Join(seat.DataDir, "zabra")))
	settle("wiped a seat")
	awaitLog(t, seat, "storing the tree of ZooKeeper's leader")

	// Once they are a quorum.
	for _, s := range m.zooKeeperFollowers() {
		m.replace(s)
		tryEveryFault(s, true)
	}
	crash(seat)
	wantSeated(t, m.Servers...)
	old := m.leader()
	m.Partition(old)
	awaitLog(t, seat, "left ZooKeeper for good")
	awaitMode(t, old, "")
	rec.awaitProgress(50)
	m.Heal()

	// The old leader is fenced, also after a restart, and while the others restart.
	old.Kill()
	check(t, old.Start())
	for _, s := range m.Others(old) {
		s.Kill()
	}
	launch(t, m.Others(old)...)
	rec.awaitProgress(50)
	wantIdleFor(t, 3*time.Second, old)
	m.replace(old)
	rec.awaitProgress(50)
	rec.wantLinearizable()
	t.Logf("with the %d reads of ZooKeeper's servers, linearizable is %v", len(rec.setAside), porcupine.CheckOperations(registerModel(), slices.Concat(rec.history, rec.setAside)))
	load.finish(m.Servers...)
}

func TestInteropLoneSeatSeldomMakesTheEnsembleWait(t *testing.T) {
	if *leaderKills == 0 {
		t.Skip("a measurement: give -kills")
	}
	m := startMove(t, testbed.Options{Voters: 3, Settings: settings{"snapCount": "2000"}}) // for quick restarts
	load, seat, waits := startWriteLoad(t, m.Servers...), m.zooKeeperFollowers()[0], 0
	m.replace(seat)
	for kill := range *leaderKills {
		m.awaitAdvice(seat, "Next: replace the follower")
		load.awaitProgress(500)
		leader, survivor := m.leader(), m.zooKeeperFollowers()[0]
		leader.Kill()
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		if _, err := m.Leader(ctx); err != nil {
			waits++
			answer, _ := seat.Word("zmbr")
			t.Logf("%v was not elected: %s", survivor, answer)
		}
		cancel()
		t.Logf("the ensemble has waited after %d of %d kills", waits, kill+1)
		check(t, m.Start(t.Context()))
	}
	load.stopAndAudit(seat)
	wantSameData(t, m.Servers...)
}

func TestInteropPausesOfAMove(t *testing.T) {
	if !*timeMove {
		t.Skip("a measurement: give -pauses")
	}
	for _, ending := range []string{"stopped", "killed"} {
		t.Run(ending, func(t *testing.T) {
			m := startMove(t, testbed.Options{Voters: *seatVoters})
			m.fill()
			longest := m.timePauses()
			for _, kind := range []testbed.Kind{testbed.ZooKeeper, testbed.Zabra} {
				longest()
				leader := m.leader()
				for _, s := range append(m.Others(leader), leader) {
					if s == leader && ending == "killed" {
						s.Kill()
					} else {
						check(t, s.Terminate(t.Context()))
					}
					s.Options.Kind = kind
					launch(t, s)
				}
				t.Logf("restarting each server as %v: writes paused for at most %v", kind, longest())
			}
		})
	}
}
