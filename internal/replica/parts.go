package replica

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/replica/leader"
	"github.com/zabra/zabra/internal/replica/machine"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// This file is all that the three parts can reach of the member.

// logOwner is what the log reaches.
type logOwner struct{ c *Core }

func (o logOwner) Flushed(z wire.Zxid) {
	if o.c.seat != nil {
		o.c.seat.Flushed(z)
	} else {
		o.c.node.Flushed(z)
	}
}

func (o logOwner) Failed(doing string, err error) { o.c.fail(doing, err) }
func (o logOwner) AwaitDisk() (done func())       { return o.c.node.AwaitDisk() }

func (o logOwner) Replaced(recovered *store.Recovered) {
	if err := o.c.install(recovered); err != nil {
		o.c.fail("adopt the leader's snapshot", err)
		return
	}
	o.c.node.Restored(o.c.log.Last(), o.c.members.Memberships()[0])
}

func (o logOwner) FetchFailed(leader wire.ServerID, err error) {
	o.c.node.Resign(fmt.Sprintf("cannot copy the snapshot of leader %d: %v", leader, err))
}

func (o logOwner) RoomChanged() { o.c.tellRoom() }

func (o logOwner) Unload() { o.c.machine.Unload() }

// LearnerBehind also holds the log for a member that may only be restarting.
func (o logOwner) LearnerBehind(z wire.Zxid) bool {
	c, learners := o.c, o.c.node.Status().Learners
	expected := func(m member.Member) bool {
		present := m.ID == c.options.ID || slices.ContainsFunc(learners, func(l zab.Learner) bool { return l.ID == m.ID })
		return !present && c.away.within(m.ID, c.env.Now(), c.options.InitTimeout)
	}
	return slices.ContainsFunc(learners, func(l zab.Learner) bool { return l.Acked < z }) ||
		c.leader != nil && slices.ContainsFunc(c.members.Committed().Members, expected)
}

// absences says since when a leader's learners have been away.
type absences struct {
	termBegan time.Time
	leftAt    map[wire.ServerID]time.Time
}

func (a *absences) left(id wire.ServerID, now time.Time) {
	if a.leftAt != nil {
		a.leftAt[id] = now
	}
}

func (a *absences) within(id wire.ServerID, now time.Time, limit time.Duration) bool {
	return now.Sub(cmp.Or(a.leftAt[id], a.termBegan)) < limit
}

// sessionChanged is what the machine reaches.
func (c *Core) sessionChanged(txn *tree.Txn) {
	if prepare.IsHandshake(txn.Op) {
		c.forwarder.noteHandshake(txn.Conn)
	}
	if c.leader != nil {
		c.leader.SessionChanged(txn)
	}
}

// digestPeers is what the machine's digests reach.
type digestPeers struct{ c *Core }

func (p digestPeers) ShareDigest(d machine.Digest) {
	p.c.peers.tellAll(message{kind: msgDigest, zxid: d.Zxid, number: d.Sum})
}

func (p digestPeers) IsQuorum(agrees func(wire.ServerID) bool) bool {
	return p.c.members.Voters().IsQuorum(agrees)
}

func (p digestPeers) Outvoted(at wire.Zxid) {
	p.c.node.Distrust(fmt.Sprintf("a quorum holds another tree than this server at zxid %v", at))
}

func (p digestPeers) Vindicated(at wire.Zxid) {
	p.c.logger.Warn("a quorum holds the same tree as this server, so the transaction that it passed over was wrong", "zxid", at)
	p.c.log.RequestSnapshot() // so that no replay meets it again
	p.c.updateServing()
}

// compareInterval is how often a leader has the members compare their trees.
const compareInterval = time.Second

func (c *Core) compareTrees(now time.Time) {
	if now.Sub(c.comparedAt) >= compareInterval && len(c.peers.linked) > 0 {
		c.comparedAt = now
		c.peers.tellAll(message{kind: msgCompareAt, zxid: c.log.Last()})
		c.digests.CompareAt(c.log.Last())
	}
}

func (c *Core) newLeader() *leader.Leader {
	o := &c.options
	c.away = absences{termBegan: c.env.Now(), leftAt: map[wire.ServerID]time.Time{}}
	return leader.New(leader.Options{
		Prepare: o.Prepare, Tick: o.Tick, ReapInterval: o.ReapInterval, MinVoters: o.MinVoters,
		BatchBytes: c.env.BatchBytes, Prepared: o.Hooks.Prepared, Committed: o.Hooks.Committed, Now: c.env.Now, Logger: c.logger,
	}, leader.Env{
		Tree: c.machine.Tree(), Broadcast: c.node, Log: c.log, Ensemble: ensemble{c}, Members: &c.members, Counters: &c.proposals,
	})
}

// ensemble is what the leader reaches, besides the other parts.
type ensemble struct{ c *Core }

func (e ensemble) Taken(origin wire.ServerID, bundle uint64) {
	if c := e.c; origin == c.options.ID {
		c.forwarder.noteTaken(bundle, c.log.Last())
	} else {
		c.peers.tell(origin, message{kind: msgTaken, number: bundle, zxid: c.log.Last()})
	}
}

func (e ensemble) CommonLevel() wire.FeatureLevel {
	c := e.c
	if c.members.Changing() {
		return feature.Base
	}
	level := c.maxLevel()
	for _, m := range c.members.Committed().Members {
		if m.ID != c.options.ID {
			level = min(level, c.env.Links.Level(m.ID))
		}
	}
	return level
}
