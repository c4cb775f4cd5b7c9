package replica

import (
	"fmt"
	"time"
)

// reminder paces the log lines about a condition that lasts: as "not serving"
// does, it lets a brief one pass, and repeats itself now and then.
type reminder struct {
	checkedAt, loggedAt time.Time
	logged              string
}

// due returns the text to log now, if any.
func (r *reminder) due(now time.Time, holds bool, describe func() string) (text string, due bool) {
	if !holds || r.checkedAt.IsZero() {
		*r = reminder{checkedAt: now}
	}
	if now.Sub(r.checkedAt) < minWaitLogInterval {
		return "", false
	}
	r.checkedAt, text = now, describe()
	if text == r.logged && now.Sub(r.loggedAt) < maxWaitLogInterval {
		return "", false
	}
	r.loggedAt, r.logged = now, text
	return text, true
}

// reminders are about what an operator must act on, although the member may serve.
type reminders struct{ pendingEdit, noVote reminder }

func (c *Core) remind(now time.Time) {
	if cause, due := c.reminders.pendingEdit.due(now, c.members.EditPending(), c.whyEditWaits); due {
		c.logger.Warn("the edited server lines are not committed yet", "cause", cause)
	}
	id := c.options.ID
	lacksVote := c.standing.inStep && !c.members.Voters().Has(id) && !c.members.IsObserver(id)
	if remedy, due := c.reminders.noVote.due(now, lacksVote, c.howToGetVote); due {
		c.logger.Warn("this server follows without a vote, since the membership does not list it", "remedy", remedy)
	}
}

func (c *Core) howToGetVote() string {
	self, _ := c.options.Members.Find(c.options.ID)
	return fmt.Sprintf("add %s by reconfig, or add that line to the file of a member and restart that member", self)
}
