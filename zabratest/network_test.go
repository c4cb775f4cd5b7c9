package zabratest_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/zabratest"
)

func connectTo(ctx context.Context, t *testing.T, m *zabratest.Member) *client.Client {
	c, err := client.Connect(ctx, m.Addr(), &client.Options{SessionTimeout: 40 * time.Second, RetryReads: true})
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func TestMajorityGoesOnWithoutItsLeader(t *testing.T) {
	for _, fault := range []string{"partition", "pause"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cluster := zabratest.StartProxied(t)
			old, err := cluster.Leader(ctx)
			must(t, err)
			left := connectTo(ctx, t, old)
			begin, end := old.Pause, old.Resume
			if fault == "partition" {
				begin, end = func() error { return cluster.Partition(old) }, cluster.Heal
			}

			must(t, begin())
			read := left.Go(ctx, client.GetOp{Path: "/"})
			next, err := cluster.Leader(ctx)
			must(t, err)
			if next == old {
				t.Fatal("the member that is cut off still counts as the leader")
			}
			_, err = connectTo(ctx, t, next).Create(ctx, "/meanwhile", nil, client.Persistent)
			must(t, err)
			if fault == "partition" {
				<-read.Done() // Its clients still hear from it.
			} else {
				select {
				case <-read.Done():
					t.Error("a paused member has answered, or hung up")
				default:
				}
			}

			must(t, end())
			must(t, left.Sync(ctx))
			_, _, err = left.Get(ctx, "/meanwhile")
			must(t, err)
		})
	}
}

func TestFaultsSayWhatTheyNeed(t *testing.T) {
	cluster := zabratest.Start(t)
	for _, err := range []error{cluster.Partition(), cluster.Members()[0].Pause()} {
		if err == nil || !strings.Contains(err.Error(), "StartProxied") {
			t.Errorf("got %v", err)
		}
	}
	_, err := zabratest.New(t.Context(), zabratest.Options{Size: 3, Proxied: true, Settings: map[string]string{"reconfigEnabled": "True"}})
	if err == nil || !strings.Contains(err.Error(), "reconfigEnabled") {
		t.Errorf("got %v", err)
	}
}

func TestLockRidesOutARollingRestart(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cluster := zabratest.StartEnsemble(t)
	c, err := client.Connect(ctx, cluster.Addr(), &client.Options{SessionTimeout: 40 * time.Second, RideOutReconnections: true, RetryReads: true})
	must(t, err)
	defer c.Close()
	lock, err := c.Lock(ctx, "/lock")
	must(t, err)
	held := lock.Context()
	for _, m := range cluster.Members() {
		must(t, errors.Join(m.Stop(), c.Sync(ctx), m.Start(), cluster.WaitReady(ctx)))
	}
	must(t, context.Cause(held))
}
