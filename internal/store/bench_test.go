package store

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/tree"
)

func BenchmarkMillionNodes(b *testing.B) {
	o := Options{DataDir: b.TempDir()}
	s, recovered, err := Open(o)
	check(err)
	var txn tree.Txn
	random, data := rand.NewChaCha8([32]byte{}), make([]byte, 100)
	for i := range 1_000_000 {
		path := fmt.Sprintf("/parent-%04d", i/1000)
		if i%1000 > 0 {
			path += fmt.Sprintf("/child-%07d", i)
		}
		must(random.Read(data[:50]))
		must(tree.DecodeTxn(createTxn(path, data), 0, &txn))
		recovered.Tree.Apply(&txn)
	}
	b.Run("snapshot", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			check(s.BeginSnapshot(recovered.Tree).Run(context.Background()))
		}
	})
	check(s.Close())
	recovered = nil
	b.Run("open", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			b.StopTimer()
			runtime.GC()
			b.StartTimer()
			check(tryOpen(o))
		}
	})
}

func BenchmarkOpenBlank(b *testing.B) {
	for b.Loop() {
		check(tryOpen(Options{DataDir: b.TempDir()}))
	}
}

// BenchmarkSimulatedRestart is what storage costs the simulator.
func BenchmarkSimulatedRestart(b *testing.B) {
	script := newScript(1)
	b.ReportAllocs()
	for b.Loop() {
		disk := vfs.NewMem(1)
		s := must(start(tiny(disk), script))
		s.commit(10)
		s.snapshot()
		disk.Crash()
		must(start(tiny(disk), script))
	}
}
