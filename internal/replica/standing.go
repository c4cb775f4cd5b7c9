package replica

import (
	"time"

	"github.com/zabra/zabra/internal/era"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// standing is how far a member has come with its leader. Each flag implies the one before.
type standing struct {
	established bool // zab has a leader
	inStep      bool // the tree holds all that the epoch began with
	serving     bool // and it is neither stale nor suspect

	leader   wire.ServerID // while established
	inStepAt wire.Zxid
	since    time.Time // when serving last changed
	foundAt  time.Time // when its election found a leader, if a hook wants to know
	lag      lag
	stale    bool
	warned   bool // of the risks that its first election took
}

// comeIntoStep waits for the tree to hold all that the epoch began with: only
// then can writes be prepared, and is it known which requests to send again.
func (c *Core) comeIntoStep() {
	s, synchronized := &c.standing, c.options.Hooks.Synchronized
	if synchronized != nil && s.foundAt.IsZero() && c.node.Status().Phase != zab.Election {
		s.foundAt = c.env.Now()
	}
	if s.inStep || !s.established || c.machine.Applied() < s.inStepAt || c.err != nil {
		return
	}
	now := c.env.Now()
	s.inStep = true
	c.elections.end(now, s.leader, c.log.State().CurrentEpoch, c.role(c.node.Status()), c.machine.Applied())
	c.warnOfRisks()
	c.noteDiskFull(false) // until this leader says so
	if s.leader == c.options.ID {
		c.leader, c.comparedAt = c.newLeader(), now
		c.receiveEarly()
	} else if synchronized != nil {
		synchronized(now.Sub(s.foundAt))
	}
	c.tellRoom()
	c.forwarder.rewind(c.options.Clients.Connected)
	c.report(now, c.options.Leases.Collect())
	c.pursueEdit()
	c.tellMembers()
	c.updateServing()
}

// warnOfRisks says what the first election of this process may have lost.
func (c *Core) warnOfRisks() {
	if c.standing.warned {
		return
	}
	c.standing.warned = true
	if c.node.Status().VotedInDoubt {
		c.logger.Warn("this server voted without all voters, although its log had a torn end; a write that only it and an absent or damaged one held is given up, and stays in quarantine there")
	}
	if epoch := c.log.State().CurrentEpoch; c.options.ForceVote && !era.Same(epoch, c.standing.inStepAt.Epoch()) {
		c.logger.Warn("a forced vote has given up any write after this zxid; a member that returns with some keeps them in quarantine", "zxid", c.standing.inStepAt, "epoch", epoch)
	}
}

func (c *Core) loseLeader() {
	s := &c.standing
	s.established, s.inStep, s.foundAt, c.leader = false, false, time.Time{}, nil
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
	serving := s.inStep && !s.stale && !c.digests.Suspect()
	if serving == s.serving {
		return
	}
	s.serving, s.since, c.output = serving, now, true
	c.options.Clients.Serving(serving)
	if s.inStep && s.stale {
		c.logger.Warn("closing all clients, because this server is too far behind the leader", "lag", s.lag.at(now).Round(time.Millisecond))
	}
	if s.inStep && !serving {
		c.options.Clients.Dismiss()
	}
}
