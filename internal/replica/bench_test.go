package replica

import (
	"testing"
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/wire"
)

// benchmarkWrites sets 100 bytes, in bursts, with up to depth writes unanswered.
func benchmarkWrites(b *testing.B, s *server, burst, depth int) {
	w := s.openSession(1, time.Hour)
	w.create("/node", persistent)
	body := wire.AppendBuffer(wire.AppendString(nil, "/node"), make([]byte, 100))
	body = wire.AppendInt32(body, int32(-1))
	var requests []byte
	b.ReportAllocs()
	b.ResetTimer()
	for sent := 0; sent < b.N; sent += burst {
		requests = requests[:0]
		for range burst {
			requests = w.append(requests, wire.OpSetData, body)
		}
		s.Submit(requests)
		w.awaitAllBut(depth - burst)
	}
	w.await()
}

func standalone(b *testing.B, noSync bool) *server {
	return startServer(b, Options{Store: store.Options{DataDir: b.TempDir(), NoSync: noSync}})
}

func BenchmarkLoneWrite(b *testing.B)       { benchmarkWrites(b, standalone(b, false), 1, 1) }
func BenchmarkLoneWriteNoSync(b *testing.B) { benchmarkWrites(b, standalone(b, true), 1, 1) }
func BenchmarkPipelinedWrites(b *testing.B) { benchmarkWrites(b, standalone(b, false), 64, 4096) }
