package load

import (
	"net"
	"testing"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/limit"
	"github.com/zabra/zabra/benchmarks/internal/raw"
)

// BenchmarkAgainstNull is for profiling the generator itself.
func BenchmarkAgainstNull(b *testing.B) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	defer listener.Close()
	go func() { _ = limit.ServeNull(listener, AppendValue(nil, 100, 0, 1), nil) }()
	data := NewDataset(10_000, 1000, 100)
	data.Canned = true
	for b.Loop() {
		result, err := Run(b.Context(), raw.At(listener.Addr().String()), data, Spec{Sessions: 16, Depth: 64, Mix: Writes(0), Duration: time.Second})
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(result.PerSecond(), "replies/s")
	}
}
