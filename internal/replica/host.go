package replica

import (
	"github.com/zabra/zabra/internal/replica/disk"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// zabHost passes what zab asks for to the part that owns it.
type zabHost struct{ c *Core }

func (h zabHost) Send(to wire.ServerID, header, payload []byte) { h.c.peers.send(to, header, payload) }
func (h zabHost) SendExpress(to wire.ServerID, message []byte) {
	h.c.peers.sendExpress(to, message, nil)
}
func (h zabHost) Drop(peer wire.ServerID, cause error) { h.c.peers.drop(peer, cause) }

func (h zabHost) Append(b zab.Batch, committed wire.Zxid) zab.Voters {
	c := h.c
	if c.env.Witness != nil && c.err == nil {
		c.env.Witness(c.log.Last(), b)
	}
	voters, err := c.inspect(b)
	if err != nil {
		c.fail("append to the log", err)
	}
	c.log.Append(b, committed)
	return voters
}

func (h zabHost) BeginSave(s zab.State, done func()) {
	c := h.c
	if s.Repairing && !c.log.State().Repairing {
		c.logger.Warn("this server's data is lost or wrong; it has no vote until it has copied the leader's")
	}
	c.log.BeginSave(s, func() {
		c.env.Links.SetEnsemble(disk.FoundedEnsemble(s))
		done()
	})
}

func (h zabHost) BeginTruncate(last wire.Zxid, done func()) {
	h.c.log.BeginTruncate(last, done)
	h.c.members.Truncated(last)
}

func (h zabHost) FindFloor(learner wire.ServerID, z wire.Zxid) (zab.BatchEnd, zab.Lookup) {
	return h.c.log.FindFloor(learner, z)
}

func (h zabHost) FindNext(learner wire.ServerID, after wire.Zxid) (zab.Batch, zab.Lookup) {
	return h.c.log.FindNext(learner, after)
}

func (h zabHost) Fetch(leader wire.ServerID) { h.c.log.Fetch(leader, h.c.machine.Tree().Counts()) }

func (h zabHost) Looking(cause string) {
	c := h.c
	c.loseLeader()
	c.log.SuspendFetch()
	c.log.ForgetLearners()
	c.elections.begin(c.env.Now(), cause, c.log.Last())
}

func (h zabHost) Established(leader wire.ServerID, _ wire.Epoch) {
	c := h.c
	c.log.CancelFetch()
	c.standing.established, c.standing.leader, c.standing.inStepAt = true, leader, c.node.Committed()
}

func (h zabHost) Joined(learner wire.ServerID, how zab.Method) {
	h.c.logger.Info("synchronizing a learner", "learner", learner, "by", how)
	h.c.log.LearnerJoined(learner)
	h.c.catchUps.count(how)
}

func (h zabHost) Left(learner wire.ServerID) {
	c := h.c
	c.log.LearnerLeft(learner)
	c.peers.forgetEarly(learner)
	c.away.left(learner, c.env.Now())
	if c.leader != nil {
		c.leader.Drop(learner)
	}
}

func (h zabHost) Confirmed(ticket uint64, z wire.Zxid) { h.c.rounds.confirm(ticket, z) }
