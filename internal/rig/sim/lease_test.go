package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/wire"
)

// lockTimeout is below stallLimit, so that a session could expire before its member gives up.
const lockTimeout = 900 * time.Millisecond

// roomy keeps the flushes of new segments out of a scenario.
func roomy(voters, observers int) settings {
	s := calm(membersOf(voters, observers))
	s.segmentSize = 1 << 20
	return s
}

func (w *world) aFollower() *server { return w.others(w.leader())[0] }

// keepDoing has a client of s act every 20 ms, whenever it is connected.
func (w *world) keepDoing(s *server, act func(*client)) (c *client, stop func()) {
	c = w.newClient(time.Hour)
	stopped := false
	var again func()
	again = func() {
		switch {
		case stopped:
			return
		case c.server == nil && s.progress.Serving:
			c.connect(s)
		case c.server != nil && c.greeted:
			act(c)
		}
		w.after(20*time.Millisecond, again)
	}
	again()
	return c, func() { stopped = true }
}

func (w *world) keepWriting(s *server, size int) (stop func()) {
	_, stop = w.keepDoing(s, func(c *client) { c.set("/", make([]byte, size)) })
	return stop
}

// contest gives the lock to a client of s, and has a client of another member ask for it again and again.
func (w *world) contest(s *server) (holder, rival *client, stop func()) {
	holder = w.newClient(lockTimeout)
	holder.connect(s)
	holder.wait()
	holder.useLock()
	w.await("the lock", func() bool { return holder.holdsLock })
	rival, stop = w.keepDoing(w.others(s)[0], func(c *client) {
		if c.idle() && !c.holdsLock {
			c.useLock()
		}
	})
	return holder, rival, stop
}

func (w *world) awaitTakeover(holder, rival *client) {
	w.await("the rival to get the lock", func() bool { return rival.holdsLock })
	w.expect(w.check.expired[holder.session] && !holder.trusting(), "the lock has two owners")
}

func TestHungDiskUnderALockHolder(t *testing.T) {
	for fault, until := range map[string]func(*server) *time.Duration{
		"data":      func(s *server) *time.Duration { return &s.hungTo },
		"audit log": func(s *server) *time.Duration { return &s.congestedTo },
	} {
		for role, choose := range map[string]func(*world) *server{"follower": (*world).aFollower, "leader": (*world).leader} {
			t.Run(fault+" of the "+role, func(t *testing.T) {
				playRunning(t, roomy(3, 0), func(w *world) {
					s := choose(w)
					holder, rival, stop := w.contest(s)
					defer stop()
					*until(s) = w.now + time.Hour
					gaveUp := w.runUntil(stallLimit+200*time.Millisecond, func() bool { return s.core.Status().Role == replica.Looking })
					w.expect(gaveUp && holder.server == nil, "it gave up its role: %v, and its client: %v", gaveUp, holder.server == nil)
					w.awaitTakeover(holder, rival)
					w.expect(!s.progress.Serving, "it serves again while its disk hangs")
					*until(s) = 0
				})
			})
		}
	}
}

func TestThinLinkUnderALockHolder(t *testing.T) {
	for _, level := range []wire.FeatureLevel{feature.Base, feature.Highest} {
		for direction, toLeader := range map[string]bool{"to the leader": true, "from the leader": false} {
			t.Run(fmt.Sprint(direction, " at level ", level), func(t *testing.T) {
				s := roomy(3, 0)
				s.firstLevel, s.strictLeases = level, true
				playRunning(t, s, func(w *world) {
					leader, follower := w.leader(), w.aFollower()
					thin, bulk := route{leader.id, follower.id}, w.writeThrough(follower)
					if toLeader {
						thin = route{follower.id, leader.id}
					}
					holder, rival, stop := w.contest(follower)
					defer stop()
					w.bandwidth[thin] = 40_000
					for range 12 {
						bulk.set("/", make([]byte, 10_000))
					}
					w.run(stallLimit * 3 / 4)
					w.expect(!bulk.idle(), "the link is not congested")
					if level >= feature.Leases {
						w.expect(holder.server != nil && holder.trusting() && !rival.holdsLock, "reports queue behind bulk data")
						return
					}
					w.expect(holder.server == nil && w.tally["overdue replies"] > 0, "the holder was not sent away")
					w.awaitTakeover(holder, rival)
				})
			})
		}
	}
}

func TestStaleFollowerStopsServingAndComesBack(t *testing.T) {
	playRunning(t, roomy(3, 0), func(w *world) {
		leader, s := w.leader(), w.aFollower()
		c, elections := w.writeThrough(s), s.counters().Elections
		w.bandwidth[route{leader.id, s.id}] = 20_000
		defer w.keepWriting(leader, 1000)()
		w.await("it to stop serving", func() bool { return !s.progress.Serving })
		lag := s.core.Status().Lag
		w.expect(stallLimit < lag && lag < stallLimit+200*time.Millisecond, "it stopped at a lag of %v", lag)
		w.expect(c.server == nil, "it kept its client")
		clear(w.bandwidth)
		w.await("it to serve again", func() bool { return s.progress.Serving })
		w.expect(s.core.Status().Lag <= stallLimit/2, "it came back at a lag of %v", s.core.Status().Lag)
		w.expect(s.counters().Elections == elections, "it lost its leader on the way")
	})
}

// slowFlush is below stallLimit, and two of them are above the grace that a leader's disk has.
const slowFlush = stallLimit * 3 / 4

func TestLeaderWithTheOnlySlowDiskHandsOver(t *testing.T) {
	playRunning(t, roomy(3, 0), func(w *world) {
		old, began := w.leader(), w.now
		defer w.keepWriting(w.aFollower(), 10)()
		old.syncTime = slowFlush
		w.awaitLeaderOtherThan(old)
		elections := old.core.Status().Elections
		cause := elections[len(elections)-1].Cause
		w.expect(strings.Contains(cause, "far slower") && w.now-began < 3*slowFlush, "it left after %v, because %s", w.now-began, cause)
	})
}

func TestEquallySlowDisksCauseNoElection(t *testing.T) {
	playRunning(t, roomy(3, 0), func(w *world) {
		leader := w.leader()
		epoch := leader.progress.Epoch
		defer w.keepWriting(leader, 10)()
		for _, s := range append(w.others(leader), leader) {
			s.syncTime = slowFlush
			w.run(time.Duration(w.random.Int64N(int64(slowFlush)))) // so that they are out of phase
		}
		before := leader.counters()
		w.run(10 * slowFlush)
		flushes := leader.counters().Flushes - before.Flushes
		w.expect(w.leader() == leader && leader.progress.Epoch == epoch, "there was an election: %+v", leader.core.Status().Elections)
		w.expect(flushes <= 11 && leader.counters().Commits > before.Commits, "%d flushes: %+v", flushes, leader.counters())
	})
}

func TestSnapshotCopyOutlastsStallsOfTheLink(t *testing.T) {
	playRunning(t, calm(membersOf(3, 0)), func(w *world) {
		leader, s := w.leader(), w.aFollower()
		s.kill()
		c := w.writeThrough(leader)
		for i := range 40 {
			noise := make([]byte, 2000) // which does not compress
			for at := range noise {
				noise[at] = byte(w.random.Uint32())
			}
			c.create(wire.OpCreate, fmt.Sprint("/", i), noise, wire.ModePersistent)
			c.wait()
		}
		w.purgeLog(leader)
		way := route{leader.id, s.id}
		w.bandwidth[way] = 20_000
		s.start()
		stalls := 0
		for ; !w.runUntil(time.Second, func() bool { return s.progress.Serving }); stalls++ {
			w.expect(stalls < 20, "the copy never ends")
			w.blocked[way] = true
			w.await("the link to end", func() bool { return s.end(leader.id) == nil })
			w.run(linkTimeout)
			clear(w.blocked)
		}
		w.expect(stalls >= 2 && w.tally["fetches"] == 1, "%d fetches, over %d stalls", w.tally["fetches"], stalls)
	})
}

func TestLevelRisesOnceEveryMemberHasAnnouncedIt(t *testing.T) {
	for name, last := range map[string]wire.ServerID{"a voter is last": 1, "an observer is last": 4} {
		t.Run(name, func(t *testing.T) {
			s := calm(membersOf(3, 1))
			s.firstLevel = feature.Base
			playRunning(t, s, func(w *world) {
				laggard := w.server(last)
				for _, each := range w.others(laggard) {
					each.maxLevel = feature.Highest
					w.restart(each)
				}
				if laggard == w.leader() {
					w.restart(laggard)
				}
				w.run(stallLimit)
				w.expect(w.tally["levels raised"] == 0, "it rose above what a member announces")
				laggard.kill()
				w.run(2 * stallLimit)
				w.expect(w.leader() != nil && w.tally["levels raised"] == 0, "it rose while a member was away")
				laggard.maxLevel = feature.Highest
				laggard.start()
				w.await("the level to rise", func() bool {
					return !slices.ContainsFunc(w.servers, func(s *server) bool { return s.tree.FeatureLevel() < feature.Highest })
				})
			})
		})
	}
}

func TestSessionEndsInStepsAcrossAChangeOfLeader(t *testing.T) {
	s := calm(membersOf(3, 0))
	s.stepNodes = 1
	playRunning(t, s, func(w *world) {
		const nodes = 30
		old, follower := w.leader(), w.aFollower()
		c := w.writeThrough(follower)
		for range nodes {
			c.create(wire.OpCreate, "/e", c.token(), wire.ModeEphemeralSequential)
		}
		c.wait()
		owned := func() int { return len(follower.tree.PeekEphemerals(c.session)) }
		c.submit(wire.OpCloseSession, nil)
		w.await("the first steps", func() bool { return owned() < nodes-3 })
		old.kill()
		w.awaitLeaderOtherThan(old)
		w.expect(owned() > 0, "it had ended under the old leader")

		late := w.newClient(time.Hour)
		late.session, late.opened, late.closing = c.session, true, true // so that no step fences it
		late.connect(w.leader())
		w.await("an answer to the resume", late.idle)
		w.expect(late.lastCode == wire.ErrSessionExpired, "resuming it gives %v", late.lastCode)
		w.await("the close", func() bool { _, open := follower.tree.Session(c.session); return !open })
		w.expect(owned() == 0 && c.server == nil, "%d nodes are left", owned())
	})
}

func TestAnswerWithoutALeaseIsCaught(t *testing.T) {
	s := baseSettings()
	s.members, s.bug = membersOf(3, 2), answerWithoutLease
	for seed := range uint64(500) {
		if failure := attempt(randomWorld(seed, s).runRandom); strings.Contains(failure, "invariant 7") {
			t.Logf("seed %d: %s", seed, failure)
			return
		}
	}
	t.Error("no seed broke invariant 7")
}

func TestLeaderWhoseTreeLagsRevivesNoSession(t *testing.T) {
	s := calm(membersOf(3, 0))
	s.batchBytes = 1 // so that the handshake is answered before the close is applied
	playRunning(t, s, func(w *world) {
		leader := w.leader()
		leader.congestedTo = w.now + 1500*time.Millisecond
		c := w.newClient(600 * time.Millisecond)
		c.connect(w.others(leader)[0])
		c.wait()
		c.connect(leader)
		w.await("the handshake to be applied", func() bool { return c.greeted })
		leader.congestedTo = w.now + 100*time.Millisecond
		w.run(time.Second)
		w.expect(c.ended, "the session has not expired")
	})
}

func TestResumeWithAShorterTimeoutSparesTheOldLease(t *testing.T) {
	playRunning(t, calm(membersOf(3, 0)), func(w *world) {
		leader := w.leader()
		lagging := w.others(leader)[0]
		first, second := w.newClient(time.Minute), w.newClient(300*time.Millisecond)
		first.connect(lagging)
		first.wait()
		lagging.congestedTo = w.now + time.Second // It does not learn that the session has moved.
		second.session, second.opened, second.silent = first.session, true, true
		second.connect(leader)
		second.wait()
		w.run(800 * time.Millisecond)
		w.expect(!w.check.expired[first.session], "the session has expired")
	})
}

func TestIdleMemberWithAHungDiskGivesUp(t *testing.T) {
	playRunning(t, calm(membersOf(3, 0)), func(w *world) {
		s := w.others(w.leader())[0]
		w.writeThrough(s)
		w.settle()
		s.hungTo = w.now + 4*stallLimit
		w.expect(w.runUntil(2*stallLimit, func() bool { return !s.progress.Serving }), "it still serves")
	})
}
