package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/replica"
)

// methods sets up each way of synchronizing. It returns the member that will
// need it, which is down, and counts says how often a leader has used it.
var methods = map[string]struct {
	setUp func(w *world) *server
	count func(replica.Counters) uint64
}{
	"DIFF": {func(w *world) *server {
		s := w.others(w.leader())[0]
		s.kill()
		w.writeThrough(w.leader()).setMany(5)
		return s
	}, func(c replica.Counters) uint64 { return c.Diffs }},
	"TRUNC": {func(w *world) *server {
		s := w.leader()
		w.strand(s)
		return s
	}, func(c replica.Counters) uint64 { return c.Truncs }},
	"TRUNC+DIFF": {func(w *world) *server {
		s := w.leader()
		w.strand(s)
		w.writeThrough(w.leader()).setMany(3)
		return s
	}, func(c replica.Counters) uint64 { return c.TruncDiffs }},
	"SNAP": {func(w *world) *server {
		s := w.others(w.leader())[0]
		s.kill()
		w.purgeLog(w.leader())
		return s
	}, func(c replica.Counters) uint64 { return c.Snaps }},
}

// ZOOKEEPER-1154, 1156, 1489, 1549, 2418, 2845, 4925.
func TestEachMethodOfSynchronization(t *testing.T) {
	for name, method := range methods {
		t.Run(name, func(t *testing.T) {
			playRunning(t, calm(membersOf(3, 0)), func(w *world) {
				s := method.setUp(w)
				before := method.count(w.leader().counters())
				w.restart(s)
				w.expect(method.count(w.leader().counters()) == before+1, "the leader did not use %s: %+v", name, w.leader().counters())
				w.writeThrough(s)
				w.restart(s)
				w.expect(!s.has("/stranded"), "a write that was never committed came back")
			})
		})
	}
}

// ZOOKEEPER-1653, 2355, 2872, 3023, 3642, 3911, 4643, 4646, 4785, 5094. The
// learner is needed for a quorum, and loses power at each of its storage calls in
// turn. Then the leader does, and the two that are left must still have everything.
func TestPowerCutAtEveryStepOfSynchronization(t *testing.T) {
	for name, method := range methods {
		t.Run(name, func(t *testing.T) {
			for calls, finished := 0, false; !finished; calls++ {
				failure := attempt(func() {
					w := newWorld(uint64(calls), calm(membersOf(3, 0)))
					w.heal()
					w.run(time.Second)
					learner := method.setUp(w)
					leader := w.leader()
					for _, s := range w.others(leader) {
						s.cutPower()
					}
					w.await("the leader to step down", func() bool { return w.leader() == nil })
					learner.start()
					learner.disk.HaltAfter(calls)
					w.await("the learner to die or to serve", func() bool { return learner.core == nil || learner.progress.Serving })
					finished = learner.core != nil
					learner.cutPower()
					leader.cutPower()
					for _, s := range w.others(leader) {
						s.start()
					}
					w.writeThrough(learner)
					w.heal()
				})
				if failure != "" {
					t.Fatalf("after %d calls: %s", calls, failure)
				}
			}
		})
	}
}

// ZOOKEEPER-1551, 3104, 4394, 4685.
func TestJoiningUnderLoad(t *testing.T) {
	playRunning(t, calm(membersOf(3, 1)), func(w *world) {
		leader := w.leader()
		late := []*server{w.others(leader)[0], w.server(4)}
		for _, s := range late {
			s.kill()
		}
		w.purgeLog(leader)
		c := w.writeThrough(leader)
		for _, s := range late {
			s.start()
		}
		for !late[0].progress.Serving || !late[1].progress.Serving {
			c.writeAnything()
			w.run(500 * time.Microsecond)
			w.expect(w.now < time.Minute, "they never caught up")
		}
		w.expect(leader.counters().Snaps == 2, "each should need one snapshot: %+v", leader.counters())
	})
}

func TestLeaderThatCannotReadItsLogForASnapshotStops(t *testing.T) {
	playRunning(t, calm(membersOf(3, 0)), func(w *world) {
		learner, leader := methods["SNAP"].setUp(w), w.leader()
		c := w.writeThrough(leader)
		w.run(time.Second)
		for _, s := range w.others(leader) {
			s.stalledTo = w.now + time.Second // the log runs ahead of the tree, so the sender must search it
		}
		c.set("/", c.token())
		w.run(10 * time.Millisecond)
		leader.disk.HaltAfter(0)
		learner.start()
		w.expect(w.runUntil(200*time.Millisecond, func() bool { return leader.core == nil }), "it carries on")
	})
}

func TestSlowFollowerIsFedFromTheLog(t *testing.T) {
	s := calm(membersOf(3, 0))
	s.segmentSize, s.snapCount = 1<<20, 4 // so the log that it needs is due for purging
	w := newWorld(1, s)
	if failure := attempt(func() {
		w.heal()
		leader := w.leader()
		slow := w.others(leader)[0]
		c := w.writeThrough(leader)
		slow.stalledTo = w.now + stallLimit/2
		for range 40 {
			c.set("/", make([]byte, 256<<10))
			c.wait()
		}
		sent := slow.progress.Appended - slow.progress.Durable
		w.expect(sent <= 17, "%d writes of 256 KiB were sent to a follower that acknowledged none", sent)
		w.expect(leader.core.Status().Outstanding == 0, "the leader keeps batches for it")
		w.heal()
		w.run(time.Second)
		w.expect(leader.core.Log().Store().Log().Base() > 0, "the log was never purged")
		w.expect(leader.counters().Diffs == 2 && leader.counters().Snaps == 0, "it had to synchronize again: %+v", leader.counters())
	}); failure != "" {
		t.Fatal(failure)
	}
}

// ClickHouse 48595.
func TestMemberWithAnotherTreeRepairsItself(t *testing.T) {
	for id := range 4 {
		t.Run(fmt.Sprint("server ", id+1), func(t *testing.T) {
			playRunning(t, calm(membersOf(3, 1)), func(w *world) {
				s := w.servers[id]
				s.foreign = true
				setRoot(s.tree, s.tree.Applied(), "tampered")
				w.await("the repair", func() bool { return !s.foreign })
				w.expect(s.counters().DigestMismatches > 0, "the mismatch was not counted")
				w.settle()
			})
		})
	}
}
