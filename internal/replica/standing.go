package replica

import (
	"time"

	"github.com/zabra/zabra/wire"
)

// standing is how far a member has come with its leader. Each flag implies the one before.
type standing struct {
	established bool // zab has a leader
	inStep      bool // the tree holds all that the epoch began with
	serving     bool // and it is not stale

	leader   wire.ServerID // while established
	inStepAt wire.Zxid
	since    time.Time // when serving last changed
	lag      lag
	stale    bool
}

// comeIntoStep waits for the tree to hold all that the epoch began with: only
// then can writes be prepared, and is it known which requests to send again.
func (c *Core) comeIntoStep() {
	s := &c.standing
	if s.inStep || !s.established || c.machine.Applied() < s.inStepAt || c.err != nil {
		return
	}
	now := c.env.Now()
	s.inStep = true
	c.elections.end(now, s.leader, c.log.State().CurrentEpoch, c.role(c.node.Status()), c.machine.Applied())
	if s.leader == c.options.ID {
		c.leader, c.comparedAt = c.newLeader(), now
		c.receiveEarly()
	}
	c.forwarder.rewind(c.options.Clients.Connected)
	c.report(now, c.options.Leases.Collect())
	c.tellMembers()
	c.updateServing()
}

func (c *Core) loseLeader() {
	s := &c.standing
	s.established, s.inStep, c.leader = false, false, nil
	s.lag.loseLeader(c.env.Now())
	c.peers.early = nil
	c.rounds.forget()
	c.machine.ForgetWaiters()
	c.reports.retry()
	c.forwarder.pause()
	c.updateServing()
}

// updateServing sends the clients of a stale member away. It takes them back
// only at half that lag, so that they do not come and go.
func (c *Core) updateServing() {
	s, now, limit := &c.standing, c.env.Now(), c.options.SyncTimeout
	if s.stale {
		limit /= 2
	}
	s.stale = s.lag.at(now) > limit
	serving := s.inStep && !s.stale
	if serving == s.serving {
		return
	}
	s.serving, s.since, c.output = serving, now, true
	c.options.Clients.Serving(serving)
	if s.inStep && s.stale {
		c.logger.Warn("closing all clients, because this server is too far behind the leader", "lag", s.lag.at(now).Round(time.Millisecond))
		c.options.Clients.Dismiss()
	}
}
