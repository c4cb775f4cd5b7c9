package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/wire"
)

// ZOOKEEPER-1419, 1732.
func TestHistoryOutranksServerID(t *testing.T) {
	playRunning(t, calm(membersOf(5, 0)), func(w *world) {
		w.server(4).kill()
		w.server(5).kill()
		w.writeThrough(w.server(1))
		w.run(time.Second)
		for _, s := range w.servers {
			s.kill()
		}
		for _, id := range []wire.ServerID{2, 4, 5} {
			w.server(id).start()
		}
		w.expect(w.awaitLeaderOtherThan(nil).id == 2, "a stale member leads")
		epoch := w.leader().progress.Epoch
		w.restart(w.server(3))
		w.expect(w.leader().progress.Epoch == epoch, "a latecomer unseated the leader")
	})
}

// ZOOKEEPER-1465, 2678. The time is simulated: the test shows that no timer is involved.
func TestFailoverWaitsForNothingAndKeepsConnections(t *testing.T) {
	for name, stop := range map[string]func(*server){
		"kill":      (*server).kill,
		"terminate": func(s *server) { s.terminate(func() {}) },
	} {
		t.Run(name, func(t *testing.T) {
			playRunning(t, calm(membersOf(5, 1)), func(w *world) {
				leader := w.leader()
				s := w.others(leader)[0]
				c, tree, began := w.writeThrough(s), s.tree, w.now
				for range 20 {
					c.set("/", c.token())
					w.run(100 * time.Microsecond)
				}
				stop(leader)
				w.awaitLeaderOtherThan(leader)
				c.setMany(1)
				w.expect(w.now-began < 40*time.Millisecond, "writes paused for %v", w.now-began)
				w.expect(s.tree == tree && w.leader().counters().Snapshots == 0, "the tree was copied")
			})
		})
	}
}

func TestMemberThatLosesItsLeaderAloneDisturbsNobody(t *testing.T) {
	playRunning(t, calm(membersOf(3, 0)), func(w *world) {
		leader := w.leader()
		epoch, s := leader.progress.Epoch, w.others(leader)[0]
		w.blocked[route{leader.id, s.id}] = true
		w.run(5 * time.Second)
		w.expect(strings.Contains(s.core.Status().Waiting, "follows"), "it waits for %q", s.core.Status().Waiting)
		w.heal()
		w.expect(leader.progress.Leading && leader.progress.Epoch == epoch, "there was an election")
	})
}

func TestBestMemberWithoutAQuorumIsPassedOver(t *testing.T) {
	play(t, calm(membersOf(5, 0)), func(w *world) {
		w.heal()
		w.isolate(w.server(5))
		delete(w.blocked, route{5, 4})
		delete(w.blocked, route{4, 5})
		w.writeThrough(w.server(1))
		w.awaitLeaderOtherThan(w.server(5))
	})
}

// ZOOKEEPER-1675, 2136.
func TestDeposedLeaderAnswersNoSync(t *testing.T) {
	playRunning(t, calm(membersOf(3, 0)), func(w *world) {
		old := w.leader()
		w.isolate(old)
		old.pausedTo = w.now + 2*time.Second
		w.writeThrough(w.awaitLeaderOtherThan(old))
		w.expect(old.progress.Leading, "it should not know yet")
		old.sync()
		w.run(5 * time.Second)
		w.expect(len(old.syncs) == 1, "the sync was answered")
	})
}

// ZOOKEEPER-769, 790, 2959.
func TestObserversMakeNoQuorum(t *testing.T) {
	playRunning(t, calm(membersOf(3, 2)), func(w *world) {
		leader := w.leader()
		c := w.newClient(200 * time.Millisecond)
		c.connect(leader)
		c.wait()
		c.silent = true
		last := leader.progress.Appended
		for _, s := range w.others(leader)[:2] {
			s.kill()
		}
		w.run(10 * time.Millisecond)
		w.expectNoLeader("with one voter of three")
		w.expect(leader.progress.Appended == last, "a session was expired without a quorum")
	})
}

func TestGroupsDecideTheQuorum(t *testing.T) {
	members := membersOf(5, 0, "group.1", "1:2:3", "group.2", "4", "group.3", "5")
	playRunning(t, calm(members), func(w *world) {
		for _, s := range w.servers[:3] {
			s.kill()
		}
		w.writeThrough(w.server(4)) // two servers of five, but two groups of three
		w.heal()
		w.server(4).kill()
		w.server(5).kill()
		w.run(10 * time.Millisecond)
		w.expectNoLeader("in one group of three")
	})
}

// ZOOKEEPER-1343, 2307, 4269.
func TestLeaderRaisesItsEpochForAHigherPromise(t *testing.T) {
	playRunning(t, calm(membersOf(3, 0)), func(w *world) {
		s := w.others(w.leader())[0]
		state := s.core.Log().Store().State()
		state.AcceptedEpoch += 5
		w.expect(s.core.Log().Store().SetState(state) == nil, "cannot store the promise")
		w.restart(s)
		w.expect(s.progress.Epoch == state.AcceptedEpoch+1, "it serves in epoch %d", s.progress.Epoch)
	})
}

// ZOOKEEPER-1277.
func TestNewEpochBeforeTheCounterOverflows(t *testing.T) {
	for _, voters := range []int{0, 3} {
		s := calm(membersOf(voters, 0))
		s.epochLength = 10
		playRunning(t, s, func(w *world) {
			c := w.writeThrough(w.server(1))
			for range 45 { // in one parcel, which the limit must split
				c.set("/", c.token())
			}
			c.wait()
			for z := range w.check.batches {
				w.expect(z.Counter() <= 10, "%v is past the end of its epoch", z)
			}
		})
	}
}

// ZOOKEEPER-2247.
func TestStalledFlushEndsLeadership(t *testing.T) {
	playRunning(t, calm(membersOf(3, 0)), func(w *world) {
		old := w.leader()
		old.stalledTo = w.now + 10*stallLimit
		c := w.writeThrough(w.others(old)[0]) // the followers are a quorum by themselves
		w.awaitLeaderOtherThan(old)
		c.setMany(1)
		elections := old.core.Status().Elections
		w.expect(strings.Contains(elections[len(elections)-1].Cause, "stalled"), "the cause was %+v", elections)
	})
}

// ZOOKEEPER-3109.
func TestCandidateGivesUpAsSoonAsItsVoterLeaves(t *testing.T) {
	playRunning(t, calm(membersOf(3, 0)), func(w *world) {
		w.server(3).kill()
		w.server(1).kill()
		w.server(1).start()
		phase := func() string { return w.server(2).core.Status().Phase }
		w.await("an election", func() bool { return phase() == "election" })
		w.await("a candidate", func() bool { return phase() == "discovery" })
		w.server(1).kill()
		w.expect(w.runUntil(20*time.Millisecond, func() bool { return phase() == "election" }), "it still waits")
	})
}

// ZOOKEEPER-3769.
func TestGarbageEndsOnlyItsLink(t *testing.T) {
	playRunning(t, calm(membersOf(3, 0)), func(w *world) {
		leader := w.leader()
		epoch, s := leader.progress.Epoch, w.others(leader)[0]
		for _, garbage := range [][]byte{{}, {1, 2, 3}, {0x80}, slices.Repeat([]byte{0xff}, 64)} {
			link := leader.end(s.id)
			s.Send(leader.id, garbage)
			w.await("the link to close", func() bool { return link.closed })
			w.writeThrough(s)
			w.run(time.Second)
		}
		w.expect(leader.progress.Leading && leader.progress.Epoch == epoch, "there was an election")
	})
}

func TestTransferToAMemberThatCannotCatchUpIsAbandoned(t *testing.T) {
	playRunning(t, calm(membersOf(3, 0)), func(w *world) {
		leader := w.leader()
		epoch, to := leader.progress.Epoch, w.others(leader)[0]
		to.stalledTo = w.now + stallLimit*3/4
		c := w.writeThrough(leader)
		leader.do(func() { w.expect(leader.core.HandOver(to.id) == nil, "the transfer was refused") })
		c.setMany(1)
		w.expect(leader.progress.Epoch == epoch, "there was an election")

		w.settle()
		leader.do(func() { w.expect(leader.core.HandOver(to.id) == nil, "the transfer was refused") })
		w.expect(w.awaitLeaderOtherThan(leader) == to, "the lowest id was named, and another leads")
	})
}

// The stored epoch ranks histories before the zxid does. Otherwise the first
// stranded write would be committed by one leader, and cut off by the next.
func TestEpochOutranksZxid(t *testing.T) {
	playRunning(t, calm(membersOf(3, 0)), func(w *world) {
		first, c := w.leader(), w.writeThrough(w.server(2))
		w.strand(first)
		second := w.leader()
		w.settle()
		w.expect(c.server == second, "server %d leads", second.id)
		w.strandWrite(c)
		first.start()
		w.awaitLeaderOtherThan(second)
		w.settle()
		first.kill()
		w.restart(second)
	})
}
