package zabratest_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/engine"
	"github.com/zabra/zabra/zabratest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func forBothSizes(t *testing.T, test func(context.Context, *testing.T, *zabratest.Cluster)) {
	for name, start := range map[string]func(testing.TB, ...string) *zabratest.Cluster{
		"standalone": zabratest.Start, "ensemble": zabratest.StartEnsemble,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			test(ctx, t, start(t, "extendedTypesEnabled = true"))
		})
	}
}

func TestDisconnectKeepsALockAndExpireFreesIt(t *testing.T) {
	forBothSizes(t, func(ctx context.Context, t *testing.T, cluster *zabratest.Cluster) {
		c := cluster.Connect(t)
		lock, err := c.Lock(ctx, "/lock")
		must(t, err)
		must(t, cluster.Disconnect(c.SessionID()))
		<-lock.Context().Done()
		must(t, lock.Confirm(ctx))

		must(t, cluster.Expire(ctx, c.SessionID()))
		_, err = cluster.Connect(t).Lock(ctx, "/lock")
		must(t, err)
		if <-c.Done(); !errors.Is(c.Err(), client.ErrSessionExpired) {
			t.Errorf("the session ended with %v", c.Err())
		}
		if cluster.Disconnect(12345) == nil {
			t.Error("an unknown session was disconnected")
		}
	})
}

func TestRestartKeepsDataSessionsAndAddresses(t *testing.T) {
	forBothSizes(t, func(ctx context.Context, t *testing.T, cluster *zabratest.Cluster) {
		c := cluster.Connect(t)
		_, err := c.Do(ctx, client.CreateOp{Path: "/ttl", TTL: time.Hour}) // which needs the setting
		must(t, err)
		w, err := c.Watch(ctx, "/")
		must(t, err)
		for _, m := range cluster.Members() {
			must(t, m.Stop())
			must(t, m.Stop())
		}
		for _, m := range cluster.Members() {
			must(t, m.Start())
			must(t, m.Start())
		}
		must(t, cluster.WaitReady(ctx))
		if _, err := w.Next(ctx); !errors.Is(err, client.ErrEventsMissed) {
			t.Fatalf("the watch gave %v, and not the gap of a reconnection", err)
		}
		_, _, err = cluster.Connect(t).Get(ctx, "/ttl")
		must(t, err)
	})
}

func TestClosedClusterStaysClosed(t *testing.T) {
	cluster := zabratest.Start(t)
	must(t, cluster.Close())
	if err := cluster.Members()[0].Start(); !errors.Is(err, engine.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestBadSettingIsNamed(t *testing.T) {
	_, err := zabratest.New(t.Context(), zabratest.Options{Size: 3, Settings: map[string]string{"tickTime": "soon"}})
	if err == nil || !strings.Contains(err.Error(), "tickTime") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkStart measures from nothing to a first session.
func BenchmarkStart(b *testing.B) {
	for name, size := range map[string]int{"standalone": 1, "ensemble": 3} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				cluster, err := zabratest.New(b.Context(), zabratest.Options{Size: size})
				must(b, err)
				c, err := client.Connect(b.Context(), cluster.Addr(), nil)
				must(b, err)
				b.StopTimer()
				must(b, errors.Join(c.Close(), cluster.Close()))
				b.StartTimer()
			}
		})
	}
}
