package txnlog

import (
	"fmt"
	"testing"
)

// BenchmarkCommit times an Append and its Sync. Maintain, which a server runs in
// the background, is left out.
func BenchmarkCommit(b *testing.B) {
	for _, size := range []int{200, 4 << 10, 64 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			l := must(Create(Options{Dir: b.TempDir()}, 0))
			defer l.Close()
			batch := batchAfter(0, 1, 1, size)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				check(l.Append(batch, batch.First-1))
				must(l.Sync())
				batch.First, batch.Last = batch.First+1, batch.Last+1
				if l.NeedsMaintenance() {
					b.StopTimer()
					check(l.Maintain())
					check(l.Purge(l.Last()))
					b.StartTimer()
				}
			}
		})
	}
}
