package client_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

var faultRounds = flag.Int("rounds", 1, "how many times the ensemble test goes through its faults")

func TestEnsemble(t *testing.T) { testEnsemble(t, testbed.Zabra) }

// testEnsemble's parts share three servers, which are slow to start if they are ZooKeeper.
func testEnsemble(t *testing.T, kind testbed.Kind) {
	t.Parallel()
	cluster := startCluster(t, testbed.Options{
		Kind: kind, Voters: 3,
		Settings: map[string]string{
			"tickTime": "250", "initLimit": "80", "syncLimit": "20", "maxSessionTimeout": "60000",
			"reconfigEnabled": "true", "skipACL": "yes", "localSessionsEnabled": "true", "localSessionsUpgradingEnabled": "true",
		},
		Properties: map[string]string{"readonlymode.enabled": "true"},
	})
	for round := range *faultRounds {
		t.Run("faults", func(t *testing.T) { faults(newFixture(t, kind, cluster.Addrs()...), cluster, uint64(round)) })
	}
	t.Run("readOnly", func(t *testing.T) { readOnly(newFixture(t, kind, cluster.Addrs()...), cluster) })
	t.Run("reconfig", func(t *testing.T) { reconfig(newFixture(t, kind, cluster.Addrs()...), cluster) })
}

// storm is a workload of lock holders that count up a node, and of watchers that follow it.
type storm struct {
	*fixture
	working context.Context
	proxied []string

	mu     sync.Mutex
	holder context.Context // the latest
	token  client.Zxid
	turns  int

	oneShotSaw, persistentSaw atomic.Int32 // versions of the counter
}

func faults(f *fixture, cluster *testbed.Cluster, seed uint64) {
	working, stop := context.WithCancel(f.ctx)
	var workers, watchers sync.WaitGroup
	watching, stopWatching := context.WithCancel(f.ctx)
	defer func() { stop(); stopWatching(); workers.Wait(); watchers.Wait() }()
	s := &storm{fixture: f, working: working}
	var proxies []*testbed.Proxy
	for _, addr := range f.addrs {
		proxies = append(proxies, f.proxy(addr))
		s.proxied = append(s.proxied, proxies[len(proxies)-1].Addr())
	}
	f.create(f.direct, "/counter", "0")
	// Watchers have sessions that outlast every fault, since expiry would excuse a missed event.
	durable := func() *client.Client {
		c := f.connect(&client.Options{SessionTimeout: time.Minute}, s.proxied...)
		_, err := c.Create(f.ctx, "/watcher", nil, client.EphemeralSequential) // A local session could not move.
		f.ok(err)
		return c
	}
	oneShot, persistent := durable(), durable()
	cache, err := durable().Cache(f.ctx, "/")
	f.ok(err)
	watchers.Go(func() { s.followOneShot(watching, oneShot) })
	watchers.Go(func() { s.followPersistent(watching, persistent) })
	for range 4 {
		workers.Go(s.work)
	}

	random := rand.New(rand.NewPCG(seed, 0))
	for _, fault := range []string{"cut", "delay", "kill", "blackhole", "cut", "kill", "cut"} {
		s.awaitTurns(5)
		switch proxy := proxies[random.IntN(len(proxies))]; fault {
		case "cut":
			for _, proxy := range proxies {
				proxy.Cut()
			}
		case "delay":
			proxy.Delay(10 * time.Millisecond)
			s.awaitTurns(5)
			proxy.Heal()
		case "blackhole":
			proxy.Blackhole()
			s.awaitTurns(10)
			proxy.Cut()
			proxy.Heal()
		case "kill":
			leader, err := cluster.Leader(f.ctx)
			f.ok(err)
			leader.Kill()
			s.awaitTurns(5)
			f.ok(leader.Restart(f.ctx))
		}
	}
	s.awaitTurns(5)
	stop()
	workers.Wait()

	var last client.Stat
	f.eventually("a last write", func() bool {
		last, err = f.connect(nil).Set(f.ctx, "/counter", []byte("end"), client.AnyVersion)
		return err == nil
	})
	f.ok(errors.Join(oneShot.Err(), persistent.Err()))
	f.eventually("the one-shot watcher", func() bool { return s.oneShotSaw.Load() >= last.Version })
	f.eventually("the persistent watcher", func() bool { return s.persistentSaw.Load() >= last.Version })
	f.eventually("the cache", func() bool {
		_, cached, _ := cache.Get("/counter")
		return cached.Version >= last.Version
	})
	f.Logf("%d turns with the lock, %d writes", s.turns, last.Version)
}

func (s *storm) awaitTurns(n int) {
	s.Helper()
	turns := func() int {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.turns
	}
	goal := turns() + n
	s.eventually("the lock to change hands", func() bool { return turns() >= goal })
}

func (s *storm) work() {
	for s.working.Err() == nil {
		c, err := client.Connect(s.working, strings.Join(s.proxied, ",")+s.root, &client.Options{SessionTimeout: 1500 * time.Millisecond})
		if err != nil {
			continue
		}
		for c.Err() == nil && s.working.Err() == nil {
			if lock, err := c.Lock(s.working, "/lock"); err == nil {
				s.hold(c, lock)
				_ = lock.Unlock(s.working)
			}
		}
		c.Close()
	}
}

func (s *storm) hold(c *client.Client, lock *client.Lock) {
	held := lock.Context()
	s.mu.Lock()
	if held.Err() == nil {
		if s.holder != nil && s.holder.Err() == nil {
			s.Errorf("two holders, with tokens %v and %v", s.token, lock.Token())
		}
		if lock.Token() <= s.token {
			s.Errorf("token %v came after %v", lock.Token(), s.token)
		}
		s.holder, s.token = held, lock.Token()
		s.turns++
	}
	s.mu.Unlock()

	// Under the lock nobody else writes, so the version cannot have moved on.
	data, stat, err := c.Get(held, "/counter")
	if err != nil {
		return
	}
	n, _ := strconv.Atoi(string(data))
	_, err = c.Multi(held, client.CheckOp{Path: lock.Path(), Version: client.AnyVersion},
		client.SetOp{Path: "/counter", Data: fmt.Append(nil, n+1), Version: stat.Version})
	if errors.Is(err, client.ErrBadVersion) || n != int(stat.Version) {
		s.Errorf("the counter is %d at version %d, and changed under the lock: %v", n, stat.Version, err)
	}
}

func (s *storm) followOneShot(ctx context.Context, c *client.Client) {
	for ctx.Err() == nil && c.Err() == nil {
		_, stat, w, err := c.GetWatch(ctx, "/counter")
		if err != nil {
			continue
		}
		if before := s.oneShotSaw.Swap(stat.Version); stat.Version < before {
			s.Errorf("version %d was read after %d", stat.Version, before)
		}
		_, _ = w.Next(ctx)
	}
}

// followPersistent counts events, and reads only when told of a gap.
func (s *storm) followPersistent(ctx context.Context, c *client.Client) {
	var w *client.Watch
	for w == nil && ctx.Err() == nil {
		w, _ = c.Watch(ctx, "/counter")
	}
	for err := client.ErrEventsMissed; ctx.Err() == nil && c.Err() == nil; {
		if err == nil {
			s.persistentSaw.Add(1)
		} else if _, stat, failed := c.Get(ctx, "/counter"); failed != nil {
			continue
		} else if err = s.skipThrough(w); err == nil {
			s.persistentSaw.Store(stat.Version)
		} else {
			continue
		}
		_, err = w.Next(ctx)
	}
}

// skipThrough drops the queued events. It fails if there were any, since some
// may be newer than the read that came before.
func (s *storm) skipThrough(w *client.Watch) (err error) {
	over, cancel := context.WithDeadline(s.ctx, time.Time{})
	defer cancel()
	for {
		if _, next := w.Next(over); next != nil && !errors.Is(next, client.ErrEventsMissed) {
			return err
		}
		err = client.ErrEventsMissed
	}
}

func readOnly(f *fixture, cluster *testbed.Cluster) {
	f.create(f.direct, "/a", "kept")
	survivor := cluster.Servers[0]
	f.ok(f.connect(nil, survivor.Addr).Sync(f.ctx))
	for _, s := range cluster.Others(survivor) {
		s.Kill()
	}
	f.eventually("read-only mode", func() bool { return survivor.Mode() == "read-only" })
	seen := make(states, 1000)
	c := f.connect(&client.Options{AllowReadOnly: true, OnState: func(s client.State) { seen <- s }})
	f.awaitState(seen, client.StateReadOnly)
	data, _, err := c.Get(f.ctx, "/a")
	f.equal([]any{string(data), err}, []any{"kept", nil})
	_, err = c.Set(f.ctx, "/a", nil, client.AnyVersion)
	f.is(err, client.ErrReadOnly)

	f.ok(cluster.Start(f.ctx))
	f.awaitState(seen, client.StateConnected)
	f.eventually("a write", func() bool {
		_, err = c.Set(f.ctx, "/a", nil, client.AnyVersion)
		return err == nil
	})
}

func reconfig(f *fixture, cluster *testbed.Cluster) {
	leader, err := cluster.Leader(f.ctx)
	f.ok(err)
	c, follower := f.connect(nil, leader.Addr), cluster.Others(leader)[0]
	line := fmt.Sprint("server.", follower.ID, "=")
	text, _, w, err := c.ConfigWatch(f.ctx)
	f.equal([]any{strings.Contains(text, line), err}, []any{true, nil})

	leaving := client.MembershipChange{Leaving: []wire.ServerID{follower.ID}}
	_, _, err = c.Reconfig(f.ctx, leaving, 12345)
	f.is(err, client.ErrBadVersion)
	_, _, err = c.Reconfig(f.ctx, client.MembershipChange{Members: []string{line}, Joining: []string{line}}, client.AnyVersion)
	f.is(err, client.ErrBadArguments)
	text, _, err = c.Reconfig(f.ctx, leaving, client.AnyVersion)
	f.equal([]any{strings.Count(text, "server."), strings.Contains(text, line), err}, []any{2, false, nil})
	f.event(w, client.EventDataChanged, "/zookeeper/config")
}
