package disk

import "time"

// choreGrace is how long a chore may take before it counts as work that the member waits for.
const choreGrace = time.Second

// Wait counts towards the limit on a stalled disk for as long as it is set.
type Wait struct{ done func() }

// Waiting reports whether it is set.
func (w *Wait) Waiting() bool { return w.done != nil }

// Set begins or ends the wait, unless that has been done.
func (w *Wait) Set(waiting bool, watcher interface{ AwaitDisk() (done func()) }) {
	switch {
	case waiting && w.done == nil:
		w.done = watcher.AwaitDisk()
	case !waiting && w.done != nil:
		w.done()
		w.done = nil
	}
}

// chore is a write that nothing waits for, not even an election. But on an idle
// member it is the only one that can show a hung disk.
type chore struct {
	began   time.Time // zero while there is none
	overdue Wait
}

func (c *chore) underWay() bool { return !c.began.IsZero() }

func (c *chore) watch(now time.Time, owner Owner) {
	c.overdue.Set(c.underWay() && now.Sub(c.began) >= choreGrace, owner)
}

func (c *chore) end() {
	c.began = time.Time{}
	c.overdue.Set(false, nil)
}
