package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/zookeeper/member"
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
		case n < 4:
			s.members = membersOf(pick(w, 2, 4), 0)
		case n < 11:
			s.members = membersOf(3, w.random.IntN(3))
		case n < 15:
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
	s.stepNodes, s.scrubInterval = pick(w, 1, 2, 0), pick(w, 0, 300*time.Millisecond)
	if w.chance(0.15) {
		s.firstLevel = feature.Base
	}
	if w.chance(0.25) {
		s.capacity, s.keepAll, s.keepChosen = pick[int64](w, 16<<10, 28<<10), w.chance(0.2), w.chance(0.3)
	}
	w = newWorld(seed, s)
	if s.reconfig {
		w.addJoiner()
		w.addJoiner()
	}
	for _, each := range w.servers {
		each.maxLevel = pick(w, each.maxLevel, feature.Highest)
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

// runRandom loads an ensemble and injects faults, then heals it and demands
// progress. Some ensembles then meet a disaster, and more faults after it.
func (w *world) runRandom() {
	for _, s := range w.servers {
		w.after(w.about(30*time.Millisecond), s.start)
	}
	w.weather(3 * time.Second)
	if voters := len(w.members.Voters()); voters < 3 || voters%2 == 0 || w.members.Grouped || w.reconfig || w.bug != noBug || w.chance(0.6) {
		return
	}
	w.calmDown()
	switch w.random.IntN(4) {
	case 0:
		if !w.damageEveryMember() {
			return
		}
	case 1:
		w.forceVote()
	case 2:
		w.restoreMajority()
	default:
		w.diverge(pick(w, w.leader(), pick(w, w.servers...)))
	}
	w.weather(time.Second)
}

func (w *world) weather(lasts time.Duration) {
	t := &storm{world: w, losesDisks: len(w.members.Voters()) >= 2 && !w.members.Grouped && w.chance(0.6)}
	for range 3 {
		t.every(250*time.Millisecond, t.actor())
	}
	t.every(pick(w, 150*time.Millisecond, 400*time.Millisecond), t.outbreak)
	w.run(lasts)
	t.over = true
	for _, s := range w.servers {
		if s.core != nil && s.core.Status().DiskFull {
			w.tally["full disks"]++
		}
		s.growDisk()
	}
	t.upgradeAll()
	w.heal()
}

// calmDown outlasts the faults that a storm has left planned, and the damage that it has left unseen.
func (w *world) calmDown() {
	w.run(3 * time.Second)
	for _, s := range w.servers {
		s.kill()
	}
	w.heal()
	w.run(2 * time.Second)
	w.heal()
}

// upgradeAll restarts the members that a raised level may have shut out.
func (t *storm) upgradeAll() {
	for _, s := range t.servers {
		s.maxLevel = feature.Highest
		if s.core != nil && s.announced < s.maxLevel {
			s.kill()
		}
	}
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
		if c == nil || c.ended || c.closing && c.server == nil {
			c = t.newClient(pick(t.world, 600*time.Millisecond, 1500*time.Millisecond, time.Minute))
		}
		s := pick(t.world, t.servers...)
		switch {
		case c.server == nil || t.chance(0.06):
			if !s.progress.Serving {
				return
			}
			c.connect(s)
		case !c.greeted || c.closing:
			return
		case t.chance(0.03):
			c.silent = true
			t.after(t.about(c.timeout), func() { c.silent = false })
		case c.silent:
			return
		case t.chance(0.15):
			c.useLock()
		case t.chance(0.2):
			c.watch(pick(t.world, t.anyPath(), "/", lockPath))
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
