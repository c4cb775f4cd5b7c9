//go:build interop

package tests

import (
	"flag"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
)

var (
	seatVoters = flag.Int("voters", 3, "the size of the ZooKeeper ensemble that is replaced")
	seatNodes  = flag.Int("nodes", 0, "how many nodes that ensemble holds beforehand")
)

// move is a ZooKeeper ensemble whose servers are replaced one at a time.
type move struct {
	*testbed.Cluster
	t        *testing.T
	replaced *sync.Map // of addresses
}

func planMove(t *testing.T, options testbed.Options) move {
	t.Helper()
	for _, build := range []func() (string, error){testbed.ServerBinary, testbed.ControlBinary} {
		_, err := build()
		check(t, err)
	}
	options.Kind = testbed.ZooKeeper
	if *seatNodes > 0 {
		options.JVMFlags = []string{"-Xmx2g"}
	}
	m := move{plan(t, options), t, new(sync.Map)}
	for _, s := range m.Servers {
		s.Options.Settings["zabra.migration.follow"] = "true"
		s.Options.Settings["preAllocSize"] = "1024"
		s.Options.Settings["extendedTypesEnabled"] = "true"
	}
	t.Cleanup(func() {
		for _, s := range m.Servers {
			for _, alarm := range []string{"tree differs", "does not fit", "out of place", "out of order"} {
				if strings.Contains(s.Log(), alarm) {
					t.Errorf("%v has logged %q", s, alarm)
				}
			}
		}
	})
	return m
}

func startMove(t *testing.T, options testbed.Options) move {
	t.Helper()
	m := planMove(t, options)
	check(t, m.Start(t.Context()))
	return m
}

func (m move) leader() *testbed.Server { return leaderOf(m.t, m.Cluster) }

// zooKeeperFollowers lists those that are yet to be replaced.
func (m move) zooKeeperFollowers() (followers []*testbed.Server) {
	for _, s := range m.Others(m.leader()) {
		if s.Options.Kind == testbed.ZooKeeper && !s.Observer {
			followers = append(followers, s)
		}
	}
	return followers
}

func (m move) replace(s *testbed.Server) {
	m.t.Helper()
	if s.Running() {
		check(m.t, s.Terminate(m.t.Context()))
	}
	s.Options.Kind = testbed.Zabra
	m.replaced.Store(s.Addr, true)
	launch(m.t, s)
}

// startRecorder checks every write, but only Zabra's reads. ZooKeeper's leader
// answers its own clients' sync without asking anyone, even while it is cut off.
func (m move) startRecorder() *recorder {
	return startRecorderThatTrusts(m.t, m.Cluster, func(addr string) bool {
		_, isZabra := m.replaced.Load(addr)
		return isZabra
	})
}

// addTrialObserver starts a Zabra that no other server's file lists.
func (m move) addTrialObserver() *testbed.Server {
	m.t.Helper()
	listed := m.Servers
	s, err := m.Add()
	check(m.t, err)
	for _, other := range listed {
		other.Members = listed
	}
	s.Observer, s.Options = true, listed[0].Options
	s.Options.Kind = testbed.Zabra
	launch(m.t, s)
	return s
}

func wantSeated(t *testing.T, servers ...*testbed.Server) {
	t.Helper()
	for _, s := range servers {
		if strings.Contains(s.Log(), "left ZooKeeper for good") {
			t.Fatalf("%v has cut over too soon", s)
		}
	}
}

// wantSameData is wantIdentical without /zookeeper/config, which each of ZooKeeper's servers stamps for itself.
func wantSameData(t *testing.T, servers ...*testbed.Server) {
	t.Helper()
	dump := func(s *testbed.Server) (nodes []string) {
		for _, node := range connect(t, s).dump() {
			if !strings.HasPrefix(node, configNode+" ") {
				nodes = append(nodes, node)
			}
		}
		return nodes
	}
	want := dump(servers[0])
	for _, s := range servers[1:] {
		wantSameTree(t, dump(s), want)
	}
}

// fill adds -nodes nodes.
func (m move) fill() {
	const perParent = 1000
	c := connect(m.t, m.Servers[0])
	c.Timeout = testbed.Patience
	for parent := range *seatNodes / perParent {
		steps := []testbed.Request{create(fmt.Sprint("/bulk", parent), "")}
		for child := range perParent - 1 {
			steps = append(steps, create(fmt.Sprintf("/bulk%d/%d", parent, child), "some data"))
		}
		c.do(testbed.Multi(steps...))
	}
}

func (m move) awaitAdvice(via *testbed.Server, texts ...string) {
	m.t.Helper()
	await(m.t, func() error {
		out, _, _ := tryZabractl(m.t, "status", "--server", via.Addr)
		for _, text := range texts {
			if !strings.Contains(out, text) {
				return fmt.Errorf("zabractl status lacks %q:\n%s", text, out)
			}
		}
		return nil
	})
}

// holdLocks starts a Curator and a kazoo client. The result checks that they kept their locks and watches.
func (m move) holdLocks() (release func()) {
	t, addrs := m.t, strings.Join(m.Addrs(), ",")
	curator := startProgram(t, "", append(java(t, []string{"curator-recipes", "curator-framework"}, "testdata/LockHolder.java"), addrs)...)
	kazoo := startProgram(t, "", "/usr/bin/python3", "testdata/kazoo_holder.py", addrs)
	for _, path := range []string{"/curator-holds", "/kazoo-holds"} {
		await(t, func() error { _, err := ask(m.Servers[0], exists(path)); return err })
	}
	return func() {
		connect(t, m.Servers[0]).do(create("/release", ""))
		curator.wantOutput("the watch fired, the lock is held: true, the session was lost: false")
		kazoo.wantOutput("the watch fired, the lock is held: True, the session was lost: False")
	}
}

// timePauses keeps writing. The result returns the longest time between two answers since it was last called.
func (m move) timePauses() (longest func() time.Duration) {
	var most atomic.Int64
	crowd, r, answered := newCrowd(m.t), newRoamer(m.t, m.Addrs(), 0), time.Now()
	connect(m.t, m.Servers[0]).do(create("/pulse", ""))
	check(m.t, r.reconnect())
	crowd.repeat(r, func() error {
		if _, err := r.pipeline(set("/pulse", "")); err != nil {
			return r.reconnect()
		}
		most.Store(max(most.Load(), int64(time.Since(answered))))
		answered = time.Now()
		crowd.done.Add(1)
		time.Sleep(time.Millisecond)
		return nil
	})
	return func() time.Duration {
		crowd.awaitProgress(10)
		return time.Duration(most.Swap(0)).Round(time.Millisecond)
	}
}
