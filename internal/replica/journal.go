package replica

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/zabra/zabra/wire"
)

const (
	keptElections = 16
	// A member without a leader says what it waits for whenever that changes,
	// but not more often than the first of these, nor less often than the second.
	minWaitLogInterval = time.Second
	maxWaitLogInterval = 30 * time.Second
)

// journal is what a member tells its operator about elections.
type journal struct {
	since, lastContact time.Time
	elections          []Election
	electing           bool
	loggedAt           time.Time
	loggedWait         string
}

func (c *Core) beginElection(cause string) {
	if !c.standalone() || len(c.elections) > 0 {
		c.logger.Info("looking for a leader", "cause", cause, "zxid", c.last)
	}
	if c.electing {
		return
	}
	c.electing, c.loggedAt, c.loggedWait = true, c.env.Now(), ""
	c.counters.Elections++
	if len(c.elections) == keptElections {
		c.elections = slices.Delete(c.elections, 0, 1)
	}
	c.elections = append(c.elections, Election{Began: c.loggedAt, Cause: cause})
}

func (c *Core) endElection() {
	now, e := c.env.Now(), &c.elections[len(c.elections)-1]
	c.electing, c.since, c.lastContact = false, now, now
	e.Took, e.Leader, e.Epoch = now.Sub(e.Began), c.leader, c.state.CurrentEpoch
	if hook := c.options.Hooks.Elected; hook != nil {
		hook(e.Took)
	}
	if !c.standalone() {
		c.logger.Info("serving", "role", c.role(c.node.Status()), "leader", c.leader, "epoch", e.Epoch, "zxid", c.applied, "after", e.Took)
	}
}

func (c *Core) logWaiting(now time.Time) {
	quiet := now.Sub(c.loggedAt)
	if quiet < minWaitLogInterval || !c.logger.Enabled(context.Background(), slog.LevelWarn) {
		return
	}
	if waiting := c.waiting(c.node.Status()); waiting != c.loggedWait || quiet >= maxWaitLogInterval {
		c.loggedAt, c.loggedWait = now, waiting
		c.logger.Warn("not serving", "waiting_for", waiting, "for", now.Sub(c.since).Round(time.Millisecond))
	}
}

// noteContact records the last time at which this member knew its leader to be alive.
func (c *Core) noteContact(now time.Time) {
	heard := func(id wire.ServerID) time.Time {
		if id == c.options.ID {
			return now
		}
		return c.env.Links.LastHeard(id)
	}
	advance := func(id wire.ServerID) {
		at := heard(id)
		if at.After(c.lastContact) && (c.leading == nil ||
			c.members.voters.IsQuorum(func(voter wire.ServerID) bool { return !heard(voter).Before(at) })) {
			c.lastContact = at
		}
	}
	advance(c.leader)
	if c.leading != nil {
		for _, id := range c.linked {
			advance(id)
		}
	}
}
