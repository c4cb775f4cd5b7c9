package sim

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/era"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/migrate"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// A disaster strikes an ensemble of three or five voters that is at rest, and
// goes beyond what it promises to survive. Each plays the operator too, and ends
// with every member serving.

// stopAll ends every client, and stops every member cleanly.
func (w *world) stopAll() {
	w.endClients()
	for _, s := range w.servers {
		s.stop()
	}
}

func (s *server) stop() {
	if s.core != nil {
		s.terminate(func() {})
		s.world.await("a member to stop", func() bool { return s.core == nil })
	}
}

// endClients is for a history that goes back in time, where sessions would return from the dead.
func (w *world) endClients() {
	for _, c := range w.clients {
		c.disconnect()
		c.ended, c.closing = true, true
	}
	for _, s := range w.servers {
		s.syncs = nil
	}
}

func (w *world) voters() []*server { return w.servers[:len(w.members.Voters())] }

// damageEveryMember harms each log, and has the operator mend them from each other.
// It reports false if no good copy of some record was left.
func (w *world) damageEveryMember() (recovered bool) {
	w.stopAll()
	committed := w.check.committed
	var options []store.Options
	for _, s := range w.servers {
		s.damage(s.segments())
		options = append(options, s.storeOptions())
	}
	for round := range 2 {
		for _, s := range w.servers {
			s.start()
		}
		if w.runUntil(3*stallLimit, func() bool { return w.leader() != nil }) {
			w.heal()
			w.expect(w.check.holds(w.check.committed, committed), "the history has lost %v", committed)
			return true
		}
		w.stopAll()
		if round == 0 {
			_, err := store.Mend(context.Background(), options)
			w.logf("mend: %v", err)
			w.tally["mends"]++
		}
	}
	w.tally["mends without a good copy"]++
	return false
}

// forceVote loses writes: all who hold them are wiped or away, and a stale member leads.
func (w *world) forceVote() {
	voters := slices.Clone(w.voters())
	w.random.Shuffle(len(voters), func(i, j int) { voters[i], voters[j] = voters[j], voters[i] })
	stale, wiped := voters[0], voters[1:len(voters)/2+1]
	stale.stop()
	known := stale.progress
	w.writeThrough(wiped[0])
	w.settle()
	w.stopAll()

	w.check.forgetAfter(known.Appended)
	var away []*server
	for _, s := range w.servers {
		s.lost, s.foreign = s != stale || s.lost, true
		if s != stale && !slices.Contains(wiped, s) {
			away, s.keptAway = append(away, s), true
		}
	}
	for _, s := range wiped {
		s.wipe()
		s.forceVote = true
		s.start()
	}
	stale.start()
	w.writeThrough(stale)
	for _, s := range wiped {
		w.writeThrough(s)
		s.forceVote = false
	}
	w.expect(!era.Same(stale.progress.Epoch, known.Epoch), "a forced vote went from epoch %d to %d", known.Epoch, stale.progress.Epoch)
	for _, s := range away {
		held := s.segments()
		s.keptAway = false
		w.writeThroughRestarted(s)
		w.expect(slices.Contains(s.disk.Files(), held[len(held)-1]), "server %d deleted the last copy of writes that were given up", s.id)
	}
	w.tally["forced votes"]++
}

func (w *world) writeThroughRestarted(s *server) {
	s.start()
	w.writeThrough(s)
}

// restoreMajority restores an older backup on just a quorum, while the others run with their old data.
func (w *world) restoreMajority() {
	leader := w.leader()
	var backup bytes.Buffer
	sender := leader.core.Log().Store().NewBackup(leader.tree, &backup)
	w.expect(sender.Run(context.Background()) == nil, "cannot take a backup")
	sender.Close()
	w.writeThrough(leader)
	w.stopAll()

	w.check = newChecker(w)
	majority, rest := w.servers[:len(w.voters())/2+1], w.servers[len(w.voters())/2+1:]
	restore := func(s *server) {
		t, err := store.LoadBackup(bytes.NewReader(backup.Bytes()), "the backup", s.storeOptions())
		w.expect(err == nil, "cannot load the backup: %v", err)
		zxid, _ := migrate.RestoredZxid(t, 0)
		err = store.Create(context.Background(), s.storeOptions(), migrate.RestoredSeed(t, zxid))
		w.expect(err == nil, "cannot restore: %v", err)
	}
	for _, s := range w.servers {
		s.lost, s.foreign = true, true
	}
	for _, s := range majority {
		s.wipe()
		restore(s)
	}
	for _, s := range w.servers {
		w.after(w.about(300*time.Millisecond), s.start)
	}
	for _, s := range majority {
		w.writeThrough(s)
	}
	w.run(time.Second)
	for _, s := range rest {
		w.expect(!s.progress.Serving, "server %d serves with the old data", s.id)
		s.wipe()
		if w.chance(0.5) {
			restore(s)
		}
		w.writeThroughRestarted(s)
	}
	w.tally["restores"]++
}

// diverge gives one member a node that the others lack, and writes to it there.
func (w *world) diverge(odd *server) {
	c := w.writeThrough(odd)
	w.settle()
	odd.foreign = true
	odd.tree.Apply(&tree.Txn{Zxid: odd.tree.Applied(), Effects: []tree.Effect{{Kind: tree.Create, Path: "/odd", ACL: appendACL(nil, wire.PermAll)}}})
	if w.chance(0.5) {
		c.set("/odd", c.token())
	} else {
		c.create(wire.OpCreate, pick(w, "/odd", "/odd/child"), c.token(), wire.ModePersistent)
	}
	tampered := odd.tree
	w.await("the repair", func() bool {
		for _, s := range w.servers {
			w.expect(s == odd || !s.core.Status().Repairing, "the healthy server %d gives up its data", s.id)
		}
		odd.foreign = odd.tree == tampered // It may serve again before it is found out.
		return !odd.foreign && odd.progress.Serving
	})
	w.tally["divergences"]++
}

// forgetAfter drops what an operator has given up.
func (c *checker) forgetAfter(z wire.Zxid) { c.committed, c.applied = z, z }
