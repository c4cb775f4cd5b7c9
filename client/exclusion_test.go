package client_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/rig/testbed"
)

// capacities is how much weight each path may have in its holders.
var capacities = map[string]int{"/mutex": 1, "/semaphore": 2, "/rw": 100}

type holding struct {
	path   string
	weight int
	server *testbed.Server
	lasts  context.Context
}

// ledger counts the moments at which a path has had too many holders.
type ledger struct {
	mu              sync.Mutex
	holdings        []holding
	turns, overlaps map[string]int
}

func newLedger() *ledger { return &ledger{turns: map[string]int{}, overlaps: map[string]int{}} }

func (l *ledger) enter(h holding) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holdings = slices.DeleteFunc(append(l.holdings, h), func(h holding) bool { return h.lasts.Err() != nil })
	if l.turns[h.path]++; l.weight(h.path, nil) > capacities[h.path] {
		l.overlaps[h.path]++
	}
}

// weight counts the holders on one server, or with nil, on all.
func (l *ledger) weight(path string, server *testbed.Server) (sum int) {
	for _, h := range l.holdings {
		if h.path == path && h.lasts.Err() == nil && (server == nil || h.server == server) {
			sum += h.weight
		}
	}
	return sum
}

func (l *ledger) counts() (turns, overlaps map[string]int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.turns), maps.Clone(l.overlaps)
}

// contest has a client on each server, and on each client every kind of contender.
type contest struct {
	*fixture
	working context.Context
	// careful holders stop when their contexts end. careless ones go on until they
	// reach a server, which shows that the faults are real and that a ledger notices.
	careful, careless *ledger
	// Holders on the victim do not let go, so that a fault finds them holding.
	victim atomic.Pointer[testbed.Server]
}

func TestHoldersExcludeEachOtherUnderFaults(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, testbed.Options{
		Voters: 3, Proxied: true, Settings: map[string]string{"tickTime": "100", "initLimit": "200", "syncLimit": "100", "maxSessionTimeout": "60000"},
	})
	f := newFixture(t, testbed.Zabra, cluster.Addrs()...)
	working, stop := context.WithCancel(f.ctx)
	var workers sync.WaitGroup
	defer func() { stop(); workers.Wait() }()
	c := &contest{fixture: f, working: working, careful: newLedger(), careless: newLedger()}
	for _, server := range cluster.Servers {
		c.enrol(&workers, server)
	}
	for range *faultRounds {
		for _, fault := range []string{"partition the leader", "pause the leader", "kill a follower"} {
			victim, err := cluster.Leader(f.ctx)
			f.ok(err)
			switch fault {
			case "partition the leader":
				c.strike(fault, victim, func() { cluster.Partition(victim) })
				cluster.Heal()
			case "pause the leader":
				c.strike(fault, victim, func() { f.ok(victim.Pause()) })
				f.ok(victim.Resume())
			case "kill a follower":
				victim = cluster.Others(victim)[0]
				c.strike(fault, victim, victim.Kill)
				f.ok(victim.Restart(f.ctx))
			}
		}
	}
}

// strike waits until the victim's client holds every path, and after the fault, until others have.
func (c *contest) strike(name string, victim *testbed.Server, fault func()) {
	c.victim.Store(victim)
	defer c.victim.Store(nil)
	c.eventually("the victim to hold everything", func() bool {
		c.careful.mu.Lock()
		defer c.careful.mu.Unlock()
		return c.careful.weight("/mutex", victim) > 0 && c.careful.weight("/semaphore", victim) > 1 && c.careful.weight("/rw", victim) > 0
	})
	_, before := c.careless.counts()
	fault()
	for path := range capacities {
		c.eventually(fmt.Sprint("others to take ", path, " after: ", name), func() bool {
			_, now := c.careless.counts()
			return now[path] > before[path]+1
		})
	}
	if turns, overlaps := c.careful.counts(); len(overlaps) > 0 {
		c.Fatalf("%s: too many holders: %v, in turns: %v", name, overlaps, turns)
	}
}

func (c *contest) enrol(workers *sync.WaitGroup, server *testbed.Server) {
	session := c.connect(&client.Options{SessionTimeout: 1500 * time.Millisecond, RenewSession: true, RideOutReconnections: true}, server.Addr)
	for _, kind := range []struct {
		take   taker
		path   string
		weight int
	}{
		{session.Lock, "/mutex", 1}, {session.TryLock, "/mutex", 1}, {session.ReadLock, "/rw", 1}, {session.WriteLock, "/rw", 100},
		{semaphore(session, 2), "/semaphore", 1}, {semaphore(session, 2), "/semaphore", 1},
	} {
		workers.Go(func() {
			for c.working.Err() == nil {
				if lock, err := kind.take(c.working, kind.path); err == nil {
					c.hold(session, holding{kind.path, kind.weight, server, lock.Context()})
					_ = lock.Unlock(c.working)
				}
				c.rest()
			}
		})
	}
	workers.Go(func() {
		for c.working.Err() == nil {
			_ = session.Lead(c.working, "/mutex", nil, func(leading context.Context, _ client.Zxid) error {
				c.hold(session, holding{"/mutex", 1, server, leading})
				return nil
			})
		}
	})
}

func (c *contest) hold(session *client.Client, h holding) {
	held := h.lasts
	var release context.CancelFunc
	h.lasts, release = context.WithCancel(held)
	defer release()
	c.careful.enter(h)
	h.lasts, release = context.WithCancel(c.working)
	defer release()
	c.careless.enter(h)
	for c.rest(); c.victim.Load() == h.server && held.Err() == nil && c.working.Err() == nil; {
		c.rest()
	}
	for held.Err() != nil && session.Sync(c.working) != nil && c.working.Err() == nil {
		c.rest()
	}
}

// rest is a holder's work. It gives others time to overlap.
func (*contest) rest() { time.Sleep(10 * time.Millisecond) }
