package sim

import (
	"testing"
	"time"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// Any member that meets a full disk fails these, since only planned faults may stop one.

const smallVolume, valueBytes = 128 << 10, 1000

func onSmallDisks(members member.Config) settings {
	s := calm(members)
	s.capacity, s.segmentSize, s.keepSnapshots, s.batchBytes = smallVolume, 8<<10, 3, 1
	return s
}

// value does not compress.
func (c *client) value() []byte {
	value := make([]byte, valueBytes)
	for i := range value {
		value[i] = byte(c.world.random.Uint32())
	}
	return value
}

// overwrite writes until it has sent this much, or is refused, and returns the last code.
func (c *client) overwrite(bytes int) (code wire.Code) {
	for ; bytes > 0 && code == wire.OK; bytes -= 8 * valueBytes {
		for range 8 {
			c.set("/", c.value())
		}
		code = c.result()
	}
	return code
}

func (c *client) expectCode(want wire.Code, what string) {
	got := c.result()
	c.world.expect(got == want, "%s gives %q, want %q", what, got, want)
}

func (w *world) awaitWritable(s *server) *client {
	c := w.writeThrough(s)
	for tries := 0; c.overwrite(1) != wire.OK; tries++ {
		w.expect(tries < 50, "writes are still refused")
		w.run(100 * time.Millisecond)
	}
	return c
}

func TestOverwritesFitTheSmallestDisk(t *testing.T) {
	for _, keepChosen := range []bool{false, true} {
		s := onSmallDisks(membersOf(3, 0))
		s.keepChosen = keepChosen
		play(t, s, func(w *world) {
			small := w.server(1)
			for _, large := range w.others(small) {
				large.growDisk()
			}
			w.heal()
			if w.leader() == small {
				small.kill()
				w.awaitLeaderOtherThan(small)
				w.heal()
			}
			bystander := w.writeThrough(small)
			w.expect(w.writeThrough(w.leader()).overwrite(3*smallVolume) == wire.OK, "a write was refused")
			bystander.setMany(1)
			w.expect(w.leader().counters().Snaps == 0, "the follower fell too far behind")
			w.heal()
		})
	}
}

func TestRetentionRefusesWritesAndLetsSessionsEnd(t *testing.T) {
	for _, keepAll := range []bool{false, true} {
		s := onSmallDisks(membersOf(3, 0))
		s.keepAll, s.keepChosen, s.keepSnapshots = keepAll, true, 1000
		playRunning(t, s, func(w *world) {
			leader := w.leader()
			c, leaver, silent := w.writeThrough(w.others(leader)[0]), w.writeThrough(leader), w.newClient(3*time.Second)
			silent.connect(leader)
			silent.create(wire.OpCreate, "/silent", nil, wire.ModeEphemeral)
			leaver.create(wire.OpCreate, "/leaver", nil, wire.ModeEphemeral)
			c.add("/old")
			w.expect(c.overwrite(2*smallVolume) == prepare.ErrShortage, "writes were not refused")
			w.expect(leader.has("/silent") && leader.has("/leaver"), "the sessions have ended too soon")

			c.submit(wire.OpDelete, pathBody("/old"))
			c.expectCode(wire.OK, "a delete")
			leaver.submit(wire.OpCloseSession, nil)
			silent.silent = true
			w.await("the sessions to end", func() bool { return !leader.has("/silent") && !leader.has("/leaver") })
			for _, s := range w.servers {
				w.expect(s.core.Status().RefusingWrites, "server %d was not told", s.id)
				w.expect(s.core.Log().Store().Log().Base() == 0, "server %d has purged", s.id)
				s.growDisk()
			}
			w.awaitWritable(leader)
		})
	}
}

// grow creates nodes until there are so many or one is refused, and returns their paths.
func (c *client) grow(nodes int) (paths []string) {
	for len(paths) < nodes {
		path := "/" + wire.Zxid(c.world.name()).String()
		if c.create(wire.OpCreate, path, c.value(), wire.ModePersistent); c.result() != wire.OK {
			break
		}
		paths = append(paths, path)
	}
	return paths
}

// Each size of tree ends in another state of the disk.
func TestTreeThatFillsTheDiskCanBeDeleted(t *testing.T) {
	for keepChosen, sureToFit := range map[bool]int{false: 40, true: 16} {
		for nodes := 4; nodes <= sureToFit; nodes += 6 {
			s := onSmallDisks(member.Config{})
			s.keepChosen = keepChosen
			failure := attempt(func() {
				w := newWorld(uint64(nodes), s)
				w.heal()
				c := w.writeThrough(w.leader())
				paths := c.grow(nodes)
				w.expect(len(paths) == nodes && c.overwrite(2*smallVolume) == wire.OK, "a write was refused")
				paths = append(paths, c.grow(smallVolume/valueBytes)...)
				w.expect(c.lastCode == prepare.ErrShortage, "the tree outgrew the disk")
				if w.chance(0.5) {
					w.restart(w.leader())
					c = w.writeThrough(w.leader())
				}
				for _, path := range paths[nodes/2:] {
					c.submit(wire.OpDelete, pathBody(path))
					c.expectCode(wire.OK, "a delete")
				}
				w.expect(w.awaitWritable(w.leader()).overwrite(smallVolume) == wire.OK, "a write was refused after the deletes")
			})
			if failure != "" {
				t.Errorf("%d nodes, with keepChosen %v: %s", nodes, keepChosen, failure)
			}
		}
	}
}

func TestQuorumGoesOnWithoutADiskThatWasFilled(t *testing.T) {
	for _, ofLeader := range []bool{false, true} {
		s := onSmallDisks(membersOf(3, 0))
		s.keepChosen = true
		playRunning(t, s, func(w *world) {
			victim := w.leader()
			if !ofLeader {
				victim = w.others(victim)[0]
			}
			victim.fillDisk(0)
			victim.filled = false // It must not stop.
			w.await("the member to notice", func() bool { return victim.core.Status().DiskFull })
			w.run(100 * time.Millisecond)
			w.expect(w.writeThrough(w.others(victim)[0]).overwrite(smallVolume) == wire.OK, "a write was refused")
			w.await("the member to step aside", func() bool { return !victim.progress.Serving })
			victim.growDisk()
		})
	}
}

func TestPowerCutAtEveryStepOfRecoveringAFullDisk(t *testing.T) {
	for calls, struck := 0, true; struck; calls++ {
		failure := attempt(func() {
			s := onSmallDisks(member.Config{})
			s.capacity, s.segmentSize = 0, 32<<10 // It does not look at its disk, like the first release.
			w := newWorld(uint64(calls), s)
			w.heal()
			only := w.leader()
			w.expect(w.writeThrough(only).overwrite(smallVolume/2) == wire.OK, "a write was refused")
			only.kill()
			only.disk.SetCapacity(smallVolume)
			only.capacity = smallVolume
			only.fillDisk(0)
			only.filled = false

			haltsAt := only.disk.Calls() + calls
			only.disk.HaltAfter(calls)
			only.start()
			w.await("the log to be purged", func() bool {
				struck = only.disk.Calls() > haltsAt
				return struck || only.core.Log().Store().Log().Base() > 0
			})
			only.cutPower()
			w.heal()
			w.expect(w.awaitWritable(only).overwrite(smallVolume) == wire.OK, "a write was refused")
		})
		if failure != "" {
			t.Fatalf("a crash after %d calls: %s", calls, failure)
		}
	}
}

// The leader does not wait for an observer, which has only its own log to hold it back.
func TestObserverOnASmallDiskMakesRoomAmidAFlood(t *testing.T) {
	play(t, onSmallDisks(membersOf(1, 1)), func(w *world) {
		leader, observer := w.server(1), w.server(2)
		leader.growDisk()
		w.heal()
		c := w.writeThrough(leader)
		observer.hungTo = w.now + time.Second
		w.expect(c.overwrite(2*smallVolume) == wire.OK, "a write was refused")
		w.await("the observer to hold batches back", func() bool { return observer.progress.Applied < observer.progress.Committed })
		w.settle()
	})
}

func TestFullDiskRecoversWithTheSnapshotsThatAreKept(t *testing.T) {
	s := onSmallDisks(member.Config{})
	s.capacity, s.keepChosen = 0, true
	play(t, s, func(w *world) {
		w.heal()
		only := w.leader()
		w.expect(w.writeThrough(only).overwrite(smallVolume/2) == wire.OK, "a write was refused")
		only.kill()
		only.capacity = smallVolume
		only.disk.SetCapacity(smallVolume)
		only.fillDisk(smallVolume / 10)
		only.filled = false
		only.start()
		w.expect(w.writeThrough(only).overwrite(smallVolume) == wire.OK, "a write was refused")
	})
}

func TestRoomIsMadeForOneLargeWrite(t *testing.T) {
	playRunning(t, onSmallDisks(member.Config{}), func(w *world) {
		c := w.writeThrough(w.leader())
		for range 4 { // at several points between two snapshots
			w.expect(c.overwrite(smallVolume/2) == wire.OK, "a write was refused")
			c.set("/", make([]byte, smallVolume/2))
			c.expectCode(wire.OK, "the large write")
			c = w.awaitWritable(w.leader())
		}
	})
}

func TestManySnapshotsToKeepRefuseNothingOnAnEmptyDisk(t *testing.T) {
	s := onSmallDisks(member.Config{})
	s.capacity, s.keepChosen, s.keepSnapshots = 64*smallVolume, true, 30
	failure := attempt(func() {
		const nodesPerSecond = 5
		w := newWorld(0, s)
		w.heal()
		c := w.writeThrough(w.leader())
		for created := 0; created < 250; created += nodesPerSecond {
			taken := len(c.grow(nodesPerSecond)) == nodesPerSecond && c.overwrite(16*valueBytes) == wire.OK
			w.expect(taken, "a disk of %d bytes takes only a tree of %d", s.capacity, created*valueBytes)
			w.run(time.Second)
		}
	})
	if failure != "" {
		t.Error(failure)
	}
}
