package sim

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/zabra/zabra/internal/member"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

// serverLine is the value of a member's server line. Nothing dials it.
func serverLine(id wire.ServerID, role string) string {
	return fmt.Sprintf("host%d.invalid:2888:3888:%s;2181", id, role)
}

// membersOf numbers the voters from 1, and the observers after them.
func membersOf(voters, observers int, more ...string) member.Config {
	lines := map[string]string{}
	for id := 1; id <= voters+observers; id++ {
		role := "participant"
		if id > voters {
			role = "observer"
		}
		lines["server."+strconv.Itoa(id)] = serverLine(wire.ServerID(id), role)
	}
	for pair := range slices.Chunk(more, 2) {
		lines[pair[0]] = pair[1]
	}
	members, err := member.Parse(lines)
	if err != nil {
		panic(err)
	}
	return members
}

// addJoiner adds a machine whose file lists itself and the first members.
func (w *world) addJoiner() *server {
	id := wire.ServerID(len(w.servers) + 1)
	file, _ := w.members.Reconfigure(member.Change{Joining: fmt.Sprintf("server.%d=%s", id, serverLine(id, "participant")), FromVersion: -1}, 1)
	return w.addServer(file)
}

// randomWorld picks the shape of an ensemble and its settings from a seed.
func randomWorld(seed uint64, s settings) *world {
	w := newWorld(^seed, settings{}) // only for its random numbers
	if s.members.Members == nil {
		switch n := w.random.IntN(20); {
		case n < 1:
		case n < 2:
			s.members = membersOf(1, 1)
		case n < 3:
			s.members = membersOf(5, 0, "group.1", "1:2:3", "group.2", "4", "group.3", "5", "weight.1", "2", "weight.3", "0")
		case n < 10:
			s.members = membersOf(3, w.random.IntN(3))
		case n < 14:
			s.members = membersOf(5, w.random.IntN(2))
		default:
			s.members, s.reconfig, s.frozenFiles = membersOf(3, 0), true, w.chance(0.5)
		}
	}
	s.network = pick(w, 100*time.Microsecond, 2*time.Millisecond, 15*time.Millisecond)
	s.disk = pick(w, 200*time.Microsecond, 4*time.Millisecond, 30*time.Millisecond)
	s.snapCount, s.keepSnapshots = pick(w, 20, 50, 1000), pick(w, 1, 1, 3)
	s.segmentSize, s.batchBytes = pick[int64](w, 512, 1024, 4096), pick(w, 1, 200, 0)
	s.epochLength, s.flushDelay = pick[uint32](w, 0, 0, 0, 23), pick(w, 0, 0, 0, 5*time.Millisecond)
	w = newWorld(seed, s)
	if s.reconfig {
		w.addJoiner()
		w.addJoiner()
	}
	return w
}

// storm is the first part of a random run: load and faults.
type storm struct {
	*world
	over   bool
	actors []func()
	// losesDisks allows wipes and damage, which need three voters to outlast.
	losesDisks bool
}

// runRandom loads an ensemble and injects faults, then heals it and demands progress.
func (w *world) runRandom() {
	voters := len(w.members.Voters())
	t := &storm{world: w, losesDisks: voters >= 3 && !w.members.Grouped && w.chance(0.6)}
	for _, s := range w.servers {
		w.after(w.about(30*time.Millisecond), s.start)
	}
	for range 3 {
		t.every(250*time.Millisecond, t.actor())
	}
	t.every(pick(w, 150*time.Millisecond, 400*time.Millisecond), t.outbreak)
	w.run(3 * time.Second)
	t.over = true
	w.heal()
}

func (t *storm) every(mean time.Duration, do func()) {
	t.after(t.about(mean), func() {
		if !t.over {
			do()
			t.every(mean, do)
		}
	})
}

// actor returns what one application does from time to time.
func (t *storm) actor() func() {
	var c *client
	var act func()
	act = func() {
		if t.over {
			return
		}
		if c == nil || c.ended {
			c = t.newClient(pick(t.world, 600*time.Millisecond, time.Minute))
		}
		s := pick(t.world, t.servers...)
		switch {
		case c.server == nil || t.chance(0.06):
			if !s.progress.Serving {
				return
			}
			c.connect(s)
		case !c.greeted:
			return
		case t.chance(0.02):
			c.silent = true
		case t.chance(0.02):
			c.submit(wire.OpCloseSession, nil)
		case t.reconfig && t.chance(0.15):
			t.changeMembers(c)
		case t.chance(0.2):
			c.server.sync()
		default:
			for range 1 + t.random.IntN(4) {
				c.writeAnything()
			}
		}
		if t.chance(0.6) {
			t.after(t.about(2*(t.network+t.disk)), act)
		}
	}
	t.actors = append(t.actors, act)
	return act
}

// changeMembers asks for a whole new membership: any voters, and perhaps an observer.
func (t *storm) changeMembers(c *client) {
	voters := 2 + t.random.IntN(4)
	if t.losesDisks {
		voters = max(voters, 3)
	}
	var joining, leaving []string
	for i, at := range t.random.Perm(len(t.servers)) {
		id := t.servers[at].id
		switch {
		case i < voters:
			joining = append(joining, fmt.Sprintf("server.%d=%s", id, serverLine(id, "participant")))
		case t.chance(0.3):
			joining = append(joining, fmt.Sprintf("server.%d=%s", id, serverLine(id, "observer")))
		default:
			leaving = append(leaving, fmt.Sprint(id))
		}
	}
	t.logf("reconfig %v", joining)
	c.reconfigure(strings.Join(joining, ","), strings.Join(leaving, ","))
	if t.chance(0.5) {
		t.after(t.about(2*(t.network+t.disk)), t.fault)
	}
}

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

// mayLose keeps within what the design promises to survive: one loss at a time,
// of a member that the others remember.
func (t *storm) mayLose(s *server) bool {
	return t.losesDisks && !t.over && !slices.ContainsFunc(t.servers, func(other *server) bool {
		return other.lost || other != s && (other.core == nil || !slices.Contains(other.core.Status().Roster, s.id))
	})
}

func (t *storm) loseDisk(s *server) {
	if t.chance(0.5) {
		t.restartCleanly(s, func() {
			if t.mayLose(s) {
				s.damage()
			}
		})
	} else if t.mayLose(s) {
		s.wipe()
		t.after(t.downtime(), s.start)
		if leader := t.leader(); leader != nil && t.chance(0.5) { // perhaps the only other copy
			leader.kill()
			t.after(t.about(2*time.Second), leader.start)
		}
	}
}

func (s *server) wipe() {
	s.cutPower()
	s.disk, s.lost = vfs.NewMem(s.world.random.Uint64()), true
	s.world.tally["wiped disks"]++
}

// damage flips one byte of a member that stopped cleanly.
func (s *server) damage() {
	w := s.world
	path := pick(w, s.disk.Files()...)
	if data, err := vfs.ReadFile(s.disk, path); err == nil && len(data) > 0 {
		offset := w.random.IntN(len(data))
		w.logf("flip %s at %d on server %d", path, offset, s.id)
		s.disk.Flip(path, int64(offset))
		s.lost = true
		w.tally["damaged files"]++
	}
}

// heal ends all faults. Then every member must serve, answer all that it was
// asked, take a write, and end with the same tree.
func (w *world) heal() {
	w.logf("heal")
	clear(w.blocked)
	for _, s := range w.servers {
		s.start()
	}
	for _, c := range w.clients {
		c.silent = false
	}
	for _, s := range w.servers {
		w.writeThrough(s)
	}
	w.settle()
}

// writeThrough opens a session on a member and writes, even if a planned fault still strikes it.
func (w *world) writeThrough(s *server) *client {
	c, wrote := w.newClient(time.Hour), false
	w.await(fmt.Sprint("a write through server ", s.id), func() bool {
		switch {
		case c.server == nil && s.progress.Serving:
			c.connect(s)
			wrote = false
		case c.server != nil && c.idle() && !wrote:
			c.set("/", c.token())
			wrote = true
		}
		return wrote && c.server != nil && c.idle()
	})
	return c
}

// settle waits until the running members are in step, and compares them in full.
func (w *world) settle() {
	w.await("the members to agree, and to answer everything", func() bool {
		return !slices.ContainsFunc(w.servers, func(s *server) bool {
			return s.core != nil && (!s.progress.Serving || s.progress.Applied != w.check.committed || len(s.syncs) > 0)
		}) && !slices.ContainsFunc(w.clients, func(c *client) bool { return !c.idle() })
	})
	var first []any
	for _, s := range w.servers {
		if s.core == nil {
			continue
		}
		contents := []any{slices.Collect(s.tree.Walk()), s.tree.Sessions()}
		if first == nil {
			first = contents
		} else if !reflect.DeepEqual(first, contents) {
			w.failf("invariant 5: server %d ends with another tree", s.id)
		}
	}
}
