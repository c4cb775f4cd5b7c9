package transport

import (
	"fmt"
	"io"
	"runtime"
	"sync"
	"testing"
)

const benchRequest = 100

type echoHandler struct{ Conn }

func (h *echoHandler) Receive(input []byte) int {
	whole := len(input) - len(input)%benchRequest
	h.Write(input[:whole])
	return whole
}
func (h *echoHandler) EndOfInput() { h.Finish() }
func (h *echoHandler) Drained()    {}
func (h *echoHandler) Closed()     {}

// handOffHandler answers from another goroutine, as a server does a write.
type handOffHandler struct {
	echoHandler
	work chan<- Conn
}

func (h *handOffHandler) Receive(input []byte) int {
	h.work <- h.Conn
	return len(input)
}

func drive(b *testing.B, r *rig, conns, depth int) {
	var clients sync.WaitGroup
	start := make(chan struct{})
	for range conns {
		c := r.dial()
		clients.Go(func() {
			<-start
			batch := make([]byte, depth*benchRequest)
			for range b.N/(conns*depth) + 1 {
				_, err := c.Write(batch)
				if err == nil {
					_, err = io.ReadFull(c, batch)
				}
				if err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	b.ReportAllocs()
	b.ResetTimer()
	close(start)
	clients.Wait()
}

func BenchmarkEcho(b *testing.B) {
	for _, load := range [][2]int{{1, 1}, {64, 1}, {16, 64}} {
		for _, kind := range append(tcpKinds(), "tls") {
			b.Run(fmt.Sprintf("conns=%d/depth=%d/%s", load[0], load[1], kind), func(b *testing.B) {
				r := newRig(b, kind)
				r.Serve(func(c Conn) Handler { return &echoHandler{c} })
				drive(b, r, load[0], load[1])
			})
		}
	}
}

func BenchmarkHandOff(b *testing.B) {
	for _, kind := range tcpKinds() {
		b.Run(kind, func(b *testing.B) {
			work := make(chan Conn, 1)
			defer close(work)
			go func() {
				reply := make([]byte, benchRequest)
				for c := range work {
					c.Write(reply)
				}
			}()
			r := newRig(b, kind)
			r.Serve(func(c Conn) Handler { return &handOffHandler{echoHandler{c}, work} })
			drive(b, r, 1, 1)
		})
	}
}

// The figure includes the client's own socket, which is the same for each kind.
func BenchmarkIdleConnection(b *testing.B) {
	inUse := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc + stats.StackInuse)
	}
	for _, kind := range tcpKinds() {
		b.Run(kind, func(b *testing.B) {
			const conns = 2000
			r := newRig(b, kind)
			r.Serve(func(c Conn) Handler { return &echoHandler{c} })
			before := inUse()
			for range conns {
				c := r.dial()
				send(b, c, bulk[:benchRequest])
				expect(b, c, bulk[:benchRequest])
			}
			b.ReportMetric((inUse()-before)/conns, "B/conn")
		})
	}
}
