package disk

import "time"

// choreGrace is how long a chore may take before it counts as work that the member waits for.
const choreGrace = time.Second

// chore is a write that nothing waits for, not even an election. But on an idle
// member it is the only one that can show a hung disk.
type chore struct {
	began   time.Time // zero while there is none
	overdue func()    // ends the wait, once there is one
}

func (c *chore) underWay() bool { return !c.began.IsZero() }

func (c *chore) watch(now time.Time, owner Owner) {
	if c.underWay() && c.overdue == nil && now.Sub(c.began) >= choreGrace {
		c.overdue = owner.AwaitDisk()
	}
}

func (c *chore) end() {
	if c.overdue != nil {
		c.overdue()
	}
	*c = chore{}
}
