package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// calm is the settings of a scripted scenario. The invariants are checked there too.
func calm(members member.Config) settings {
	s := baseSettings()
	s.members, s.network, s.disk = members, 200*time.Microsecond, time.Millisecond
	s.snapCount, s.keepSnapshots, s.segmentSize = 1_000_000, 1, 512
	return s
}

// play runs a script under several timings, on members that have not started.
func play(t *testing.T, s settings, script func(w *world)) {
	t.Helper()
	for seed := range uint64(timings) {
		if failure := attempt(func() { script(newWorld(seed, s)) }); failure != "" {
			t.Fatalf("seed %d: %s", seed, failure)
		}
	}
}

// playRunning runs a script on an ensemble that serves, and heals it afterwards.
func playRunning(t *testing.T, s settings, script func(w *world)) {
	t.Helper()
	play(t, s, func(w *world) {
		w.heal()
		w.run(time.Second) // for every link to be up
		script(w)
		w.heal()
	})
}

func (w *world) expectNoLeader(why string) {
	w.expect(!w.runUntil(10*time.Second, func() bool { return w.leader() != nil }), "there is a leader %s", why)
}

func (w *world) awaitLeaderOtherThan(old *server) *server {
	w.await("a new leader", func() bool { return w.leader() != nil && w.leader() != old })
	return w.leader()
}

func (w *world) others(s *server) []*server {
	return slices.DeleteFunc(slices.Clone(w.servers), func(each *server) bool { return each == s })
}

func (w *world) restart(s *server) {
	s.kill()
	s.start()
	w.await("a restarted member to serve", func() bool { return s.progress.Serving })
}

func (s *server) counters() replica.Counters { return s.core.Status().Counters }

func (s *server) has(path string) bool { return s.tree.Peek(path).Exists() }

func (c *client) wait() {
	c.world.await("an answer", c.idle)
	c.world.expect(c.server != nil, "a client lost its connection")
}

func (c *client) result() wire.Code {
	c.wait()
	return c.lastCode
}

func (c *client) add(path string) { c.create(wire.OpCreate, path, c.token(), 0) }

func (c *client) setMany(n int) {
	for range n {
		c.set("/", c.token())
		c.wait()
	}
}

// purgeLog leaves a member with a log that no longer reaches back to where it now ends.
func (w *world) purgeLog(s *server) {
	c, end := w.writeThrough(s), s.progress.Appended
	for s.core.Log().Store().Log().Base() <= end {
		c.setMany(4)
		s.do(func() { s.core.Log().RequestSnapshot() })
		w.run(50 * time.Millisecond)
	}
}

// strand leaves a leader down, with a write that only it has logged.
func (w *world) strand(leader *server) {
	c := w.writeThrough(leader)
	w.settle()
	w.strandWrite(c)
	w.awaitLeaderOtherThan(leader)
}

func (w *world) strandWrite(c *client) {
	leader := c.server
	w.isolate(leader)
	c.add("/stranded")
	w.await("the write to be flushed", func() bool { return leader.progress.Durable > leader.progress.Committed })
	leader.kill()
	w.run(2 * linkTimeout)
	clear(w.blocked)
}

func setRoot(t *tree.Tree, z wire.Zxid, data string) {
	t.Apply(&tree.Txn{Zxid: z, Op: wire.OpSetData, Effects: []tree.Effect{{Kind: tree.SetData, Path: "/", Data: []byte(data), Version: 1}}})
}
