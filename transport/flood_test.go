package transport

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

// Each flood is paused and resumed from other goroutines at random, and must
// come back intact, while a quiet client goes on being answered.
func TestFloods(t *testing.T) {
	onEveryKind(t, func(t *testing.T, r *rig) {
		r.serve(func(p *probe, input []byte) int {
			if len(input) > 4*readSize {
				t.Errorf("offered %d bytes at once", len(input))
			}
			if !p.Write(input) {
				p.Pause()
				go func() {
					select {
					case <-p.drained:
						p.Resume()
					case <-p.closed:
					}
				}()
			} else if len(input) > 0 && input[0]%4 == 0 {
				p.Pause()
				go p.Resume()
			}
			return len(input)
		})
		var floods sync.WaitGroup
		flood := bulk[:4<<20]
		for range 6 {
			c := r.dial()
			floods.Go(func() { _, _ = io.WriteString(c, flood) })
			floods.Go(func() {
				var got strings.Builder
				if _, err := io.CopyN(&got, c, int64(len(flood))); err != nil || got.String() != flood {
					t.Errorf("a flood came back changed after %d bytes: %v", got.Len(), err)
				}
			})
		}
		quiet := r.dial()
		for range 20 {
			send(t, quiet, "ping")
			expect(t, quiet, "ping")
		}
		floods.Wait()
	})
}

func TestEndlessFloodStarvesNobody(t *testing.T) {
	onEveryKind(t, func(t *testing.T, r *rig) {
		r.serve(func(p *probe, input []byte) int {
			if string(input) == "ping" {
				return echo(p, input)
			}
			for start := time.Now(); time.Since(start) < 200*time.Microsecond; { // slower than the sender
			}
			return len(input)
		})
		var floods sync.WaitGroup
		defer floods.Wait()
		for range 4 {
			c := r.dial()
			defer func() { _ = c.SetWriteDeadline(time.Unix(1, 0)) }()
			floods.Go(func() {
				for zeros := make([]byte, 1<<20); ; {
					if _, err := c.Write(zeros); err != nil {
						if !errors.Is(err, os.ErrDeadlineExceeded) {
							t.Error(err)
						}
						return
					}
				}
			})
		}
		for range 4 {
			quiet := r.dial()
			send(t, quiet, "ping")
			expect(t, quiet, "ping")
		}
	})
}

// Writers that race with Close must never reach the next owner of the descriptor.
func TestLateWritesReachNobodyElse(t *testing.T) {
	onEveryKind(t, func(t *testing.T, r *rig) {
		probes := r.serve(ignore)
		var old []*probe
		for i := range 100 {
			c := r.dial()
			p := await(t, probes, "accept")
			for _, gone := range old {
				gone.Write([]byte("stale"))
			}
			mark := fmt.Sprintf("%05d", i)
			p.Write([]byte(mark))
			expect(t, c, mark)
			go p.Close()
			p.Write([]byte("racing"))
			await(t, p.closed, "Closed")
			c.Close()
			old = append(old, p)
		}
	})
}
