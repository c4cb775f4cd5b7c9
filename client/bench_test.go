package client_test

import (
	"io"
	"log"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/rig/testbed"
)

// BenchmarkOneSession puts this client beside go-zookeeper/zk: 64 goroutines
// share one session with a server process, and read or write 100 bytes.
func BenchmarkOneSession(b *testing.B) {
	addr, ctx, data := startCluster(b, testbed.Options{}).Addrs()[0], b.Context(), make([]byte, 100)
	ours, err := client.Connect(ctx, addr, nil)
	if err != nil {
		b.Fatal(err)
	}
	defer ours.Close()
	theirs, _, err := zk.Connect([]string{addr}, 10*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		b.Fatal(err)
	}
	defer theirs.Close()
	if _, err := theirs.Create("/a", data, 0, zk.WorldACL(zk.PermAll)); err != nil {
		b.Fatal(err)
	}
	b.Run("get/zabra", from64(func() error { _, _, err := ours.Get(ctx, "/a"); return err }))
	b.Run("get/go-zookeeper", from64(func() error { _, _, err := theirs.Get("/a"); return err }))
	b.Run("set/zabra", from64(func() error { _, err := ours.Set(ctx, "/a", data, -1); return err }))
	b.Run("set/go-zookeeper", from64(func() error { _, err := theirs.Set("/a", data, -1); return err }))
}

func from64(request func() error) func(*testing.B) {
	return func(b *testing.B) {
		b.ReportAllocs()
		var started atomic.Int64
		var all sync.WaitGroup
		for range 64 {
			all.Go(func() {
				for started.Add(1) <= int64(b.N) {
					if err := request(); err != nil {
						b.Error(err)
						return
					}
				}
			})
		}
		all.Wait()
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "ops/s")
	}
}
