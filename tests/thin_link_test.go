package tests

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

const (
	megabit  = 1_000_000
	megabyte = 1_000_000
)

// startProxied starts three voters whose links can be throttled.
func startProxied(t *testing.T, keys settings) (c *testbed.Cluster, leader, follower *testbed.Server) {
	t.Helper()
	c = start(t, testbed.Options{Voters: 3, Proxied: true, Settings: keys})
	leader = leaderOf(t, c)
	return c, leader, c.Others(leader)[0]
}

// The link is full in both directions: reports of sessions would wait behind the
// writes, and news of their expiry behind the backlog.
func TestBulkDataOnAThinLinkExpiresNoBystander(t *testing.T) {
	t.Parallel()
	const backlog, writes = 15, 12
	watchedWrites := int32(5) // They take longer than either timeout.
	if *fullSize {
		watchedWrites = writes
	}
	// The follower may lag as it likes, so only its lease can cut a client off.
	c, leader, follower := startProxied(t, settings{"tickTime": "500", "initLimit": "600", "syncLimit": "600", "maxSessionTimeout": "40000"})
	awaitLevelRaised(t, c.Servers...)
	bystanders := []*holder{hold(t, follower, "/4s", 4*time.Second), hold(t, follower, "/6s", 6*time.Second)}
	onLeader, onFollower := connect(t, leader), connect(t, follower)
	onLeader.do(create("/backlog", ""), create("/bulk", ""))

	follower.Link.Throttle(5 * megabit)
	onLeader.do(slices.Repeat([]testbed.Request{set("/backlog", noise(megabyte))}, backlog)...)
	written := make(chan error, 1)
	go func() {
		_, err := onFollower.Pipeline(slices.Repeat([]testbed.Request{set("/bulk", noise(megabyte))}, writes)...)
		written <- err
	}()
	expiredAt := map[*holder]time.Time{}
	await(t, func() error {
		for _, h := range bystanders {
			if _, err := onLeader.Do(exists(h.lock)); errors.Is(err, wire.ErrNoNode) && expiredAt[h].IsZero() {
				expiredAt[h] = time.Now()
			}
		}
		if arrived := onLeader.do(exists("/bulk")).Stat.Version; arrived < watchedWrites {
			return fmt.Errorf("%d of %d writes have reached the leader", arrived, writes)
		}
		return nil
	})

	for _, h := range bystanders {
		if at, expired := expiredAt[h]; expired {
			t.Errorf("the holder of %s has expired", h.lock)
			h.wantCutOffBefore(at)
		} else if _, closed := h.closed(); closed {
			t.Errorf("the holder of %s was disconnected", h.lock)
		}
	}
	follower.Link.Unthrottle()
	check(t, <-written)
}

func TestLaggingFollowerSendsItsClientsAway(t *testing.T) {
	t.Parallel()
	const syncLimit, slack = 4 * time.Second, 10 * time.Second
	c, leader, follower := startProxied(t, withAdmin(settings{"syncLimit": "2"}))
	awaitLevelRaised(t, c.Servers...)
	writer, writes, data := connect(t, leader), newCrowd(t), noise(50_000)
	writer.do(create("/busy", ""))
	client, reader := hold(t, follower, "/lock", 40*time.Second), connect(t, follower)
	writes.repeat(&roamer{}, func() error {
		time.Sleep(50 * time.Millisecond) // Eight times what the link will carry.
		_, err := writer.Do(set("/busy", data))
		return err
	})

	follower.Link.Throttle(megabit)
	await(t, func() error {
		node, err := reader.Do(exists("/busy"))
		if age := time.Since(time.UnixMilli(node.Stat.Mtime)); err == nil && age > syncLimit+slack {
			t.Fatalf("%v serves data that is %v old; ready: %v", follower, age.Round(time.Millisecond), isReady(t, follower))
		}
		if isReady(t, follower) {
			return fmt.Errorf("%v is ready", follower)
		}
		return nil
	})
	client.awaitClosed()
	awaitLag(t, follower, func(lag time.Duration) bool { return lag > syncLimit })
	wantStatuses(t, follower, map[string]int{"/readyz": http.StatusServiceUnavailable, "/healthz": http.StatusOK})
	wantTurnedAway(t, follower, wire.Handshake{})

	follower.Link.Unthrottle()
	awaitReady(t, follower)
	awaitLag(t, follower, func(lag time.Duration) bool { return lag < syncLimit })
	connect(t, follower).do(create("/again", ""))
	writes.stop()
	wantIdentical(t, c.Servers...)
}

func awaitLag(t *testing.T, s *testbed.Server, wanted func(time.Duration) bool) {
	t.Helper()
	await(t, func() error {
		seconds, err := gauge(t, s, "lag_seconds")
		if err == nil && !wanted(time.Duration(seconds*float64(time.Second))) {
			return fmt.Errorf("lag_seconds of %v is %v", s, seconds)
		}
		return err
	})
}

func TestCopyOutlastsStallsOfItsLink(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"log purged": func(t *testing.T) { copyOverStallingLink(t, true) },
		"log whole":  func(t *testing.T) { copyOverStallingLink(t, false) },
	})
}

func copyOverStallingLink(t *testing.T, purged bool) {
	const (
		nodeSize = 50_000
		stall    = 1500 * time.Millisecond // longer than zabra.peer.timeout
	)
	// Stalls come by bytes, so that there are as many on a slow machine.
	size, betweenStalls := int64(8*megabyte), int64(2_200_000)
	if *fullSize {
		size, betweenStalls = 30*megabyte, 16_875_000 // a stall every 15 s
	}
	var keys settings
	if purged {
		keys = churn()
	}
	c, leader, wiped := startProxied(t, keys)
	awaitLevelRaised(t, c.Servers...)
	check(t, wiped.Terminate(t.Context()))
	check(t, wiped.Wipe())
	writer := connect(t, leader)
	for i := range size / nodeSize {
		writer.do(create(fmt.Sprint("/node", i), noise(nodeSize)))
	}
	if purged {
		writeUntilPurged(writer, leader)
	}

	wiped.Link.Throttle(10 * megabit)
	began, before, stalls := time.Now(), wiped.Link.Received(), int64(0)
	received := func() int64 { return wiped.Link.Received() - before }
	check(t, wiped.Start())
	await(t, func() error {
		// Even one fresh start wastes all that came before the first stall.
		if received() >= size+betweenStalls {
			t.Fatalf("the copy of %d bytes has taken %d, over %d stalls and %v", size, received(), stalls, time.Since(began))
		}
		if received() >= (stalls+1)*betweenStalls {
			stalls++
			c.Partition(wiped)
			time.Sleep(stall)
			c.Heal()
		}
		if status, _ := wiped.Status(); status.Zxid < writer.LastZxid {
			return fmt.Errorf("%v has received %d bytes of %d", wiped, received(), size)
		}
		return nil
	})
	t.Logf("the copy of %d bytes took %d, over %d stalls and %v", size, received(), stalls, time.Since(began))
	if stalls < size/betweenStalls {
		t.Errorf("the copy met only %d stalls", stalls)
	}
	wiped.Link.Unthrottle()
	wantIdentical(t, c.Servers...)
}

// writeUntilPurged writes until a server with churn has dropped the start of its log.
func writeUntilPurged(c session, s *testbed.Server) {
	c.t.Helper()
	oldest := dataFiles(c.t, s.DataDir, "log.")[0]
	await(c.t, func() error {
		if _, err := os.Stat(oldest); errors.Is(err, os.ErrNotExist) {
			return nil
		}
		c.do(slices.Repeat([]testbed.Request{set("/", "")}, 20)...)
		return errors.New(oldest + " is still there")
	})
}
