package replica

import (
	"fmt"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/replica/leader"
	"github.com/zabra/zabra/internal/replica/machine"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// This file is all that the three parts can reach of the member.

// logOwner is what the log reaches.
type logOwner struct{ c *Core }

func (o logOwner) Flushed(z wire.Zxid)            { o.c.node.Flushed(z) }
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

func (o logOwner) LearnerBehind(z wire.Zxid) bool {
	return slices.ContainsFunc(o.c.node.Status().Learners, func(l zab.Learner) bool { return l.Acked < z })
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
	return leader.New(leader.Options{
		Prepare: o.Prepare, Tick: o.Tick, ReapInterval: o.ReapInterval, MinVoters: o.MinVoters,
		BatchBytes: c.env.BatchBytes, Committed: o.Hooks.Committed, Now: c.env.Now, Logger: c.logger,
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
