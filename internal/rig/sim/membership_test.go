package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// loseTheOnlyOtherCopy commits /kept on two members of three, wipes one of them
// and stops the other, which it returns.
func (w *world) loseTheOnlyOtherCopy(lose func(*server)) (holder, lost *server) {
	holder = w.leader()
	lost, stale := w.others(holder)[0], w.others(holder)[1]
	stale.kill()
	c := w.writeThrough(holder)
	c.add("/kept")
	c.wait()
	holder.kill()
	lose(lost)
	lost.start()
	stale.start()
	return holder, lost
}

func (s *server) damageLog() {
	s.afterClose = func() {}
	s.close()
	s.lost = true
	files := s.disk.Files()
	s.disk.Flip(files[slices.IndexFunc(files, func(path string) bool { return strings.Contains(path, "/log.") })], 110)
}

// ZOOKEEPER-261, 2325; Alagappan et al., FAST 2018.
func TestMemberThatLostDataDoesNotVote(t *testing.T) {
	for name, lose := range map[string]func(*server){
		"wiped":   (*server).wipe,
		"damaged": (*server).damageLog,
		"imported again": func(s *server) {
			s.wipe()
			s.importHistory(wire.NewZxid(1, 2))
		},
	} {
		t.Run(name, func(t *testing.T) {
			playRunning(t, calm(membersOf(3, 0)), func(w *world) {
				holder, lost := w.loseTheOnlyOtherCopy(lose)
				w.expectNoLeader("that lacks a committed write")
				lost.kill()
				lost.start()
				w.expectNoLeader("after a restart of the member that lost its data")
				w.expect(lost.core.Status().Repairing, "it waits for %q", lost.core.Status().Waiting)
				w.heal()
				holder.kill()
				w.writeThrough(lost) // it has its vote back
				w.expect(lost.has("/kept"), "the write is gone")
			})
		})
	}
}

func TestOperatorCanForceAVote(t *testing.T) {
	playRunning(t, calm(membersOf(3, 0)), func(w *world) {
		holder, lost := w.loseTheOnlyOtherCopy((*server).wipe)
		w.expectNoLeader("before the override")
		// The operator gives up what only the missing member has, so the checker must too.
		for _, s := range w.servers {
			s.foreign = true
		}
		stale := w.others(holder)[1]
		w.check.forgetAfter(stale.progress.Appended)
		lost.forceVote = true
		w.restart(lost)
		w.writeThrough(lost)
		w.restart(holder)
		w.expect(!holder.has("/kept"), "the returning member kept what the ensemble gave up")
	})
}

func TestForcedVotesYieldToTheSurvivor(t *testing.T) {
	playRunning(t, calm(membersOf(3, 0)), func(w *world) {
		survivor := w.leader()
		c := w.writeThrough(survivor)
		c.add("/kept")
		c.wait()
		w.settle()
		survivor.kill()
		w.awaitLeaderOtherThan(survivor) // in an epoch that the survivor has not seen
		w.check.forgetAfter(survivor.progress.Appended)
		for _, s := range w.others(survivor) {
			s.damageLog()
			s.start() // it gives up its data
			s.kill()
		}
		for _, s := range w.others(survivor) {
			s.forceVote, s.foreign = true, true
			s.start()
		}
		w.run(300 * time.Millisecond) // its links come up last
		survivor.start()
		for _, s := range w.servers {
			w.await("all to serve", func() bool { return s.progress.Serving })
			w.expect(s.has("/kept"), "server %d lacks what the survivor had", s.id)
		}
	})
}

func (s *server) importHistory(last wire.Zxid) {
	history := tree.New(s.storeOptions().Tree)
	setRoot(history, last, last.String())
	err := store.Create(context.Background(), s.storeOptions(), store.Seed{Tree: history})
	s.world.expect(err == nil, "cannot import: %v", err)
	s.foreign = true
}

func TestImportedMembersEndWithTheMostAdvancedHistory(t *testing.T) {
	const best = wire.Zxid(0x500000009)
	for name, histories := range map[string][]wire.Zxid{
		"different":  {best, best - 2, 0x400000020},
		"equal":      {best, best, best},
		"one of all": {best, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, calm(membersOf(3, 0)), func(w *world) {
				for i, last := range histories {
					if last != 0 {
						w.servers[i].importHistory(last)
					}
					w.servers[i].foreign = true
				}
				w.server(2).start()
				w.server(3).start()
				w.run(800 * time.Millisecond) // the member that matters is late
				w.server(1).start()
				for _, s := range w.servers {
					w.await("all to serve", func() bool { return s.progress.Serving })
					w.expect(string(s.tree.Peek("/").Data()) == best.String(), "server %d has %s", s.id, s.tree.Peek("/").Data())
				}
				w.heal()
			})
		})
	}
}

// ZOOKEEPER-3829.
func TestGrowthByRollingRestart(t *testing.T) {
	playRunning(t, calm(membersOf(0, 0)), func(w *world) {
		c := w.writeThrough(w.server(1))
		c.add("/kept")
		c.wait()
		for _, size := range []int{3, 4, 5} {
			members := membersOf(size, 0)
			for _, s := range w.servers {
				s.file = members
				s.kill()
				s.start()
				w.run(2 * time.Second)
			}
			for len(w.servers) < size {
				w.addServer(members)
			}
			w.heal()
			for _, s := range w.servers {
				w.expect(s.has("/kept") && string(s.tree.Peek(tree.ConfigPath).Data()) == members.Text(), "server %d of %d is not in step", s.id, size)
			}
		}
	})
}

func TestLoneSurvivorGrowsAgainWithTheOldIDs(t *testing.T) {
	playRunning(t, calm(membersOf(3, 0)), func(w *world) {
		survivor, members := w.server(1), membersOf(3, 0)
		c := w.writeThrough(survivor)
		c.add("/kept")
		c.wait()
		w.settle()
		survivor.kill()
		for _, s := range w.others(survivor) {
			s.wipe()
		}
		survivor.file = membersOf(0, 0)
		w.restart(survivor)
		survivor.kill()
		survivor.file = members
		w.heal()
		w.expect(w.server(3).has("/kept"), "the write is gone")
	})
}

func TestMemberThatRanStandaloneCannotEraseTheOthersWrites(t *testing.T) {
	play(t, calm(membersOf(3, 0)), func(w *world) {
		w.heal()
		stray := w.others(w.leader())[0]
		stray.kill()
		elsewhere := newWorld(w.random.Uint64(), calm(membersOf(0, 0)))
		alone := elsewhere.server(1)
		alone.disk, alone.foreign = stray.disk, true
		alone.start()
		elsewhere.run(time.Second)
		alone.kill()

		c := w.writeThrough(w.leader())
		c.add("/kept")
		c.wait()
		w.settle()
		stray.disk, stray.lost, stray.foreign = alone.disk, true, true
		stray.start()
		w.run(5 * time.Second)
		w.expect(!stray.progress.Serving && w.leader().has("/kept"), "the write is gone")
	})
}

func TestMemberOfAnotherEnsembleIsTurnedAway(t *testing.T) {
	play(t, calm(membersOf(3, 0)), func(w *world) {
		w.heal()
		elsewhere := newWorld(w.random.Uint64(), w.settings)
		elsewhere.heal()
		elsewhere.server(1).kill()
		s := w.server(1)
		s.kill()
		s.disk, s.lost, s.foreign = elsewhere.server(1).disk, true, true
		s.start()
		w.writeThrough(w.server(2))
		w.run(5 * time.Second)
		w.expect(!s.progress.Serving, "it joined")
	})
}

func dynamic(voters int) settings {
	s := calm(membersOf(voters, 0))
	s.reconfig, s.frozenFiles = true, true
	return s
}

func joining(role string, ids ...wire.ServerID) string {
	var lines []string
	for _, id := range ids {
		lines = append(lines, fmt.Sprintf("server.%d=%s", id, serverLine(id, role)))
	}
	return strings.Join(lines, ",")
}

func (c *client) change(joining, leaving string) {
	c.reconfigure(joining, leaving)
	c.world.expect(c.result() == wire.OK, "reconfig: %v", c.lastCode)
	c.world.settle()
}

func (s *server) expectRole(role replica.Role, voter bool) {
	status := s.core.Status()
	s.world.expect(status.Role == role && status.Voter == voter, "server %d is a %s, and voter is %v", s.id, status.Role, status.Voter)
}

// ZOOKEEPER-2172. No config file changes here: the membership lives in the data.
func TestReconfigAddsPromotesDemotesAndRemoves(t *testing.T) {
	play(t, dynamic(3), func(w *world) {
		four, five := w.addJoiner(), w.addJoiner()
		w.heal()
		four.expectRole(replica.Follower, false)
		c := w.writeThrough(four)
		c.change(joining("participant", 4)+","+joining("observer", 5), "")
		four.expectRole(replica.Follower, true)
		five.expectRole(replica.Observer, false)

		leader := w.leader()
		c.change(joining("participant", 5)+","+joining("observer", leader.id), "")
		w.awaitLeaderOtherThan(leader)
		c.setMany(1)
		w.settle()
		leader.expectRole(replica.Observer, false)

		c.change("", "1,2,3")
		w.await("a new voter to lead", func() bool { return w.leader() != nil && w.leader().id > 3 })
		w.run(time.Second)
		for _, s := range w.servers {
			s.cutPower()
		}
		four.start()
		five.start()
		w.writeThrough(five)
		w.expect(len(five.core.Status().Members.Members) == 2, "the members are %v", five.core.Status().Members.Lines())
	})
}

func TestJoinersCannotFoundASecondEnsemble(t *testing.T) {
	play(t, dynamic(3), func(w *world) {
		w.heal()
		w.server(2).kill()
		w.server(3).kill()
		four := w.addJoiner()
		four.start()
		w.addJoiner().start()
		w.run(10 * time.Millisecond)
		w.expectNoLeader("with one voter of three")
	})
}

func TestReconfigRefusals(t *testing.T) {
	refused := func(w *world, want wire.Code, joining, leaving string) {
		c := w.writeThrough(w.leader())
		c.reconfigure(joining, leaving)
		w.expect(c.result() == want, "got %v, want %v", c.lastCode, want)
	}
	playRunning(t, calm(membersOf(3, 0)), func(w *world) { refused(w, wire.ErrReconfigDisabled, "", "") })
	playRunning(t, dynamic(0), func(w *world) { refused(w, wire.ErrUnimplemented, "", "") })
	playRunning(t, dynamic(3), func(w *world) {
		refused(w, wire.ErrBadArguments, "", "1,2")
		refused(w, wire.ErrNewConfigNoQuorum, joining("participant", 7, 8, 9), "")
		c := w.writeThrough(w.leader())
		c.reconfigure("", "")
		c.reconfigure("", "")
		w.expect(c.result() == wire.ErrReconfigInProgress, "the second of two got %v", c.lastCode)
	})
}

func TestPendingReconfigNeedsBothQuorums(t *testing.T) {
	for name, stalled := range map[string][]wire.ServerID{"old": {1, 2}, "new": {4, 5}} {
		t.Run(name, func(t *testing.T) {
			play(t, dynamic(3), func(w *world) {
				w.addJoiner()
				w.addJoiner()
				w.heal()
				c := w.writeThrough(w.server(3))
				w.run(time.Second)
				for _, id := range stalled {
					w.server(id).stalledTo = w.now + time.Second
				}
				c.reconfigure(joining("participant", 4, 5), "1,2")
				w.expect(!w.runUntil(time.Second, c.idle), "it was committed without the %s voters", name)
				w.expect(c.result() == wire.OK, "reconfig: %v", c.lastCode)
			})
		})
	}
}

func TestPowerCutAtEveryMomentOfAReconfig(t *testing.T) {
	for steps := 0; steps < 120; steps += 16 / timings {
		if failure := attempt(func() {
			w := newWorld(uint64(steps), dynamic(3))
			w.addJoiner()
			w.addJoiner()
			w.heal()
			c := w.writeThrough(w.server(1))
			c.reconfigure(joining("participant", 4, 5), "2,3")
			c.set("/", c.token())
			left := steps
			w.await("its moment", func() bool { left--; return left < 0 })
			for _, s := range w.servers {
				s.cutPower()
			}
			w.heal()
		}); failure != "" {
			t.Fatalf("after %d events: %s", steps, failure)
		}
	}
}

// The new voters crash before they record that the change is committed, and
// the old ones are mostly gone. One that remains tells them.
func TestNewVotersLearnThatTheOldOnesHaveLeft(t *testing.T) {
	play(t, dynamic(3), func(w *world) {
		four, five := w.addJoiner(), w.addJoiner()
		w.heal()
		w.run(time.Second)
		c := w.writeThrough(w.server(1))
		c.reconfigure(joining("participant", 4, 5), "1,2,3")
		c.wait()
		for _, s := range w.others(w.server(1)) {
			s.cutPower()
		}
		four.start()
		five.start()
		w.writeThrough(four)
	})
}
