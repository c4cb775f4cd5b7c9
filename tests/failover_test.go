package tests

import (
	"fmt"
	"os"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// Clients of the other members keep their connections and watches, and each of
// their writes in flight takes effect exactly once.
func TestLosingTheLeaderIsOnlyAPause(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*testing.T, *testbed.Server){
		"killed":     func(_ *testing.T, s *testbed.Server) { s.Kill() },
		"terminated": func(t *testing.T, s *testbed.Server) { check(t, s.Terminate(t.Context())) },
		"frozen":     func(t *testing.T, s *testbed.Server) { check(t, s.Pause()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, testbed.Options{Voters: 3, Observers: 1})
			leader := leaderOf(t, c)
			survivors, writers := c.Others(leader), newCrowd(t)
			watcher := connect(t, survivors[0])
			watcher.refused(wire.ErrNoNode, testbed.Read(wire.OpExists, "/after", true))
			for _, s := range survivors {
				client := connect(t, s)
				l := newLedger(client, "/on "+s.String())
				writers.repeat(&roamer{}, func() error {
					defer writers.done.Add(ledgerDepth)
					return l.extend(client.Pipeline)
				})
			}
			writers.awaitProgress(500)
			before := watcher.do(testbed.Sync()).Zxid.Epoch()
			stop(t, leader)
			if after := connect(t, survivors[1]).do(create("/after", "")).Zxid.Epoch(); after <= before {
				t.Errorf("the epoch went from %d to %d", before, after)
			}
			writers.awaitProgress(500)
			writers.stop()
			watcher.wantEvents(testbed.Event{Type: wire.EventCreated, Path: "/after"})
			wantIdentical(t, survivors...)
		})
	}
}

func TestLostMemberRepairsItself(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(*testing.T, *testbed.Server){
		"wiped":             func(t *testing.T, s *testbed.Server) { check(t, s.Wipe()) },
		"damaged snapshots": func(t *testing.T, s *testbed.Server) { damage(t, dataFiles(t, s.DataDir, "snap")) },
		"damaged log":       func(t *testing.T, s *testbed.Server) { damage(t, dataFiles(t, s.DataDir, "log")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, testbed.Options{Voters: 3, Settings: churn()})
			load := startWriteLoad(t, c.Servers...)
			load.awaitProgress(3000)
			victim := leaderOf(t, c)
			check(t, victim.Terminate(t.Context()))
			harm(t, victim)
			launch(t, victim)
			load.awaitProgress(100)

			// Its vote counts again.
			c.Others(victim)[0].Kill()
			load.finish(victim, c.Others(victim)[1])
		})
	}
}

// damage flips a byte early in each file, and every so often after that.
func damage(t *testing.T, files []string) {
	t.Helper()
	if len(files) == 0 {
		t.Fatal("there is no file to damage")
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		check(t, err)
		for at := 70; at < len(content); at += 1000 {
			content[at] ^= 0x10
		}
		check(t, os.WriteFile(file, content, 0o600))
	}
}

// A write that two of three have is safe only while the one that forgot it keeps
// from making a quorum with the one that never had it.
func TestWipedMemberDoesNotVote(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Options{Voters: 3})
	keeper := leaderOf(t, c)
	wiped, behind := c.Others(keeper)[0], c.Others(keeper)[1]
	connect(t, wiped).do(create("/a", "old"))
	connect(t, behind).do(set("/a", "older"))
	check(t, behind.Terminate(t.Context()))
	connect(t, keeper).do(set("/a", "acknowledged"))
	keeper.Kill()
	wiped.Kill()
	check(t, wiped.Wipe())

	for _, s := range []*testbed.Server{behind, wiped} {
		check(t, s.Start())
		awaitWord(t, s, "ruok", "imok")
	}
	awaitLog(t, wiped, "repair")
	wantTurnedAway(t, behind, wire.Handshake{})
	check(t, c.Start(t.Context()))
	connect(t, wiped).wantData("/a", "acknowledged")
	wantIdentical(t, c.Servers...)
}

// Members with history restart first, with the longer list, and then the new ones start.
func TestGrowthByRollingRestart(t *testing.T) {
	t.Parallel()
	c := plan(t, testbed.Options{Voters: 5, Settings: churn()})
	grow := func(size int) {
		for _, s := range c.Servers {
			s.Members = c.Servers[:size]
		}
		for _, s := range c.Servers[:size] {
			if s.Running() {
				check(t, s.Terminate(t.Context()))
				check(t, s.Start())
				awaitWord(t, s, "ruok", "imok")
			}
		}
		for _, s := range c.Servers[:size] {
			if !s.Running() {
				launch(t, s)
			}
		}
	}
	grow(1)
	owner := connect(t, c.Servers[0])
	owner.do(testbed.Create("/ephemeral", nil, wire.ModeEphemeral))
	load := startWriteLoad(t, c.Servers...)
	for _, size := range []int{3, 5} {
		load.awaitProgress(1000)
		grow(size)
		owner = owner.resumeOn(c.Servers[size-1])
		owner.do(set("/ephemeral", "still mine"))
		awaitMembers(t, c.Servers[size-1], c.Servers[:size]...)
	}
	c.Servers[0].Kill()
	c.Servers[1].Kill()
	load.finish(c.Servers[2:]...)
}

// ZooKeeper's leader answers a sync by itself, so one that has been replaced
// without knowing it serves stale data.
func TestDeposedLeaderAnswersNoSync(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Options{Voters: 3, Proxied: true})
	deposed := leaderOf(t, c)
	reader := connect(t, deposed)
	reader.do(create("/a", "stale"))
	check(t, deposed.Pause())
	c.Partition(deposed)
	connect(t, leaderOf(t, c)).do(set("/a", "fresh"))

	check(t, reader.Send(testbed.Sync(), testbed.GetData("/a")))
	check(t, deposed.Resume())
	reader.wantClosed()
	c.Heal()
	reader.resumeOn(deposed).wantData("/a", "fresh")
}

func TestTerminatedLeaderHandsOver(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Options{Voters: 3})
	leader := leaderOf(t, c)
	check(t, leader.Terminate(t.Context()))
	awaitLog(t, leaderOf(t, c), fmt.Sprintf("leader %d handed over", leader.ID))
}
