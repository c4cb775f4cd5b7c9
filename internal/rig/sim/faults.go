package sim

import (
	"slices"
	"syscall"
	"time"

	"github.com/zabra/zabra/internal/feature"
)

// outbreak is a fault amid writes, often with more on its heels: the dangerous
// moments are those in which the ensemble is recovering from the last one.
func (t *storm) outbreak() {
	pick(t.world, t.actors...)()
	delay := t.about(t.network + t.disk)
	for more := true; more; more = t.chance(0.5) {
		t.after(delay, t.fault)
		delay += t.about(4*(t.network+t.disk)) + pick(t.world, 0, 0, linkTimeout)
	}
}

func (t *storm) fault() {
	s := pick(t.world, t.servers...)
	if leader := t.leader(); leader != nil && t.chance(0.45) {
		s = leader
	}
	if t.over || s.core == nil {
		return
	}
	other, lasts := pick(t.world, t.servers...), t.about(pick(t.world, 50*time.Millisecond, 700*time.Millisecond))
	faults := []struct {
		name   string
		inject func()
	}{
		{"kill", func() { s.kill(); t.after(t.downtime(), s.start) }},
		{"power cut", func() { s.cutPower(); t.after(t.downtime(), s.start) }},
		{"terminate", func() { t.restartCleanly(s, func() {}) }},
		{"crash at a storage call", func() { s.disk.HaltAfter(t.random.IntN(12)) }},
		{"disk error", func() { s.disk.FailAfter(t.random.IntN(12), syscall.EIO) }},
		{"stalled flush", func() { s.stalledTo = t.now + 3*lasts }},
		{"hung disk", func() { s.hungTo = t.now + 4*lasts }},
		{"slow disk", func() { s.syncTime = lasts / 4; t.after(3*lasts, func() { s.syncTime = 0 }) }},
		{"filled disk", func() { s.fillDisk(pick[int64](t.world, 0, 300, 2000)) }},
		{"hung audit log", func() { s.congestedTo = t.now + 3*lasts }},
		{"thin link", func() { t.throttle(4*lasts, s) }},
		{"upgrade", func() { t.restartCleanly(s, func() { s.maxLevel = feature.Highest }) }},
		{"pause", func() { s.pausedTo = max(s.pausedTo, t.now+lasts) }},
		{"dropped link", func() { s.Drop(other.id, errClosed) }},
		{"one-way partition", func() { t.block(lasts, pick(t.world, route{s.id, other.id}, route{other.id, s.id})) }},
		{"partition", func() { t.split(lasts, s, other) }},
		{"transfer", func() { s.later(0, func() { s.do(func() { _ = s.core.HandOver(other.id) }) }) }},
		{"doomed writes", func() { t.doomWrites(s, other, lasts) }},
		{"blackout", t.blackout},
		{"lost disk", func() { t.loseDisk(s) }},
	}
	f := pick(t.world, faults...)
	t.logf("%s on server %d (other %d, for %v)", f.name, s.id, other.id, lasts)
	f.inject()
}

func (t *storm) block(lasts time.Duration, r route) {
	t.blocked[r] = true
	t.after(lasts, func() { delete(t.blocked, r) })
}

// throttle limits one direction of all a member's links, to a few messages a second.
func (t *storm) throttle(lasts time.Duration, s *server) {
	inbound, rate := t.chance(0.5), pick(t.world, 300, 3000)
	for _, other := range t.servers {
		r := route{s.id, other.id}
		if inbound {
			r = route{other.id, s.id}
		}
		t.bandwidth[r] = rate
		t.after(lasts, func() { delete(t.bandwidth, r) })
	}
}

// split parts one or two members from the rest.
func (t *storm) split(lasts time.Duration, minority ...*server) {
	minority = minority[:1+t.random.IntN(len(minority))]
	for _, in := range minority {
		for _, out := range t.servers {
			if !slices.Contains(minority, out) {
				t.block(lasts, route{in.id, out.id})
				t.block(lasts, route{out.id, in.id})
			}
		}
	}
}

// doomWrites has a member take writes just as it loses the quorum, so that logs diverge.
func (t *storm) doomWrites(s, other *server, lasts time.Duration) {
	t.split(lasts+linkTimeout, s, other)
	c := t.newClient(time.Minute)
	if len(s.attached) > 0 && s.attached[0].greeted {
		s.attached[0].writeAnything()
	}
	c.connect(s)
}

func (t *storm) blackout() {
	if !t.chance(0.4) {
		return
	}
	for _, s := range t.servers {
		if s.core != nil {
			s.cutPower()
			t.after(t.downtime(), s.start)
		}
	}
}

// restartCleanly stops a member, and does something to it before it returns.
func (t *storm) restartCleanly(s *server, meanwhile func()) {
	s.terminate(func() {
		meanwhile()
		t.after(t.downtime(), s.start)
	})
}
