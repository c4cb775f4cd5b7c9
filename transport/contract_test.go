package transport

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"
)

// bulk is more than a loopback connection buffers, and shows any reordering.
var bulk = func() string {
	b := make([]byte, 12<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return string(b)
}()

func TestUnconsumedInputIsOfferedAgain(t *testing.T) {
	onEveryKind(t, func(t *testing.T, r *rig) {
		r.serve(func(p *probe, input []byte) int { return echo(p, input[:bytes.LastIndexByte(input, '\n')+1]) })
		c := r.dial()
		send(t, c, "one\ntw")
		expect(t, c, "one\n")
		send(t, c, "o\nthr")
		expect(t, c, "two\n")
		send(t, c, "ee\n")
		expect(t, c, "three\n")
	})
}

func TestLargeFrameIsNotCopiedForEachPiece(t *testing.T) {
	if testing.Short() {
		t.Skip("a test of size")
	}
	onEveryKind(t, func(t *testing.T, r *rig) {
		var start *byte
		probes := r.serve(func(p *probe, input []byte) int {
			if &input[0] != start {
				start = &input[0]
				p.bytes.Add(int64(len(input)))
			}
			if len(input) < len(bulk) {
				return 0
			}
			p.Write(fmt.Append(nil, string(input) == bulk))
			return len(input)
		})
		c := r.dial()
		send(t, c, bulk)
		expect(t, c, "true")
		if moved := await(t, probes, "accept").bytes.Load(); moved > 3*int64(len(bulk)) {
			t.Errorf("moved %d bytes to gather %d", moved, len(bulk))
		}
	})
}

func TestPauseStopsTheSenderAndNobodyElse(t *testing.T) {
	onEveryKind(t, func(t *testing.T, r *rig) {
		var resumed atomic.Bool
		var offers atomic.Int64
		probes := r.serve(func(p *probe, input []byte) int {
			if string(input) == "ping" {
				return echo(p, input)
			}
			if offers.Add(1); !resumed.Load() {
				p.Pause()
				return 0
			}
			p.bytes.Add(int64(len(input)))
			return len(input)
		})
		c := r.dial()
		p := await(t, probes, "accept")
		const repeats = 4
		sent := make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < repeats && err == nil; i++ {
				_, err = io.WriteString(c, bulk)
			}
			sent <- errors.Join(err, c.CloseWrite())
		}()
		for rounds := 0; rounds < 50 || offers.Load() == 0; rounds++ { // each proves that the pollers have run
			other := r.dial()
			send(t, other, "ping")
			expect(t, other, "ping")
			other.Close()
		}
		if n := offers.Load(); n != 1 || len(sent) > 0 {
			t.Fatalf("%d offers while paused; sender finished: %v", n, len(sent) > 0)
		}
		resumed.Store(true)
		p.Resume()
		check(t, await(t, sent, "the sender"))
		await(t, p.eof, "the end of input")
		if got := p.bytes.Load(); got != repeats*int64(len(bulk)) {
			t.Errorf("received %d bytes of %d", got, repeats*len(bulk))
		}
	})
}

func TestResumeDuringReceiveCancelsPause(t *testing.T) {
	onEveryKind(t, func(t *testing.T, r *rig) {
		r.serve(func(p *probe, input []byte) int {
			if len(input) == 0 {
				return 0
			}
			p.Resume()
			p.Pause()
			return echo(p, input[:1])
		})
		c := r.dial()
		for range 3 {
			send(t, c, "one byte a call")
			expect(t, c, "one byte a call")
		}
	})
}

func TestResumeWithoutPauseOffersAgain(t *testing.T) {
	onEveryKind(t, func(t *testing.T, r *rig) {
		probes := r.serve(func(p *probe, input []byte) int { p.Write(input); return 0 })
		c := r.dial()
		send(t, c, "x")
		expect(t, c, "x")
		p := await(t, probes, "accept")
		for range 100 {
			p.Resume()
			expect(t, c, "x")
		}
	})
}

func TestBacklogDrainsInEveryState(t *testing.T) {
	for _, state := range []string{"reading", "paused", "half-closed"} {
		t.Run(state, func(t *testing.T) {
			onEveryKind(t, func(t *testing.T, r *rig) {
				probes := r.serve(func(p *probe, input []byte) int {
					if state == "paused" {
						p.Pause()
					}
					return echo(p, input)
				})
				c := r.dial()
				send(t, c, "x")
				expect(t, c, "x")
				p := await(t, probes, "accept")
				if state == "half-closed" {
					check(t, c.CloseWrite())
					await(t, p.eof, "the end of input")
				}
				lent := []byte(bulk)
				if p.Write(lent) || p.Write([]byte("tail")) || len(p.drained) > 0 {
					t.Fatal("no backlog, though the client reads nothing")
				}
				clear(lent)
				expect(t, c, bulk+"tail")
				await(t, p.drained, "Drained")
			})
		})
	}
}

func TestHalfCloseStillGetsAnAnswer(t *testing.T) {
	onEveryKind(t, func(t *testing.T, r *rig) {
		probes := r.serve(func(p *probe, input []byte) int {
			select {
			case <-p.eof:
				defer p.Finish()
				return echo(p, input)
			default:
				return 0
			}
		})
		for range 30 {
			c := r.dial()
			send(t, c, "ruok")
			check(t, c.CloseWrite())
			p := await(t, probes, "accept")
			await(t, p.eof, "the end of input")
			p.Resume()
			expect(t, c, "ruok")
			expectEnd(t, c)
			await(t, p.closed, "Closed")
		}
	})
}

func TestFinishDeliversDespiteUnreadInput(t *testing.T) {
	onEveryKind(t, func(t *testing.T, r *rig) {
		probes := r.serve(func(p *probe, _ []byte) int {
			if p.bytes.Add(1) > 1 {
				t.Error("Receive after Finish")
			}
			p.Pause()
			p.Write([]byte(bulk))
			p.Finish()
			p.Write([]byte("too late"))
			return 0
		})
		c := r.dial()
		send(t, c, bulk) // before reading anything
		expect(t, c, bulk)
		expectEnd(t, c)
		c.Close()
		await(t, await(t, probes, "accept").closed, "Closed")
	})
}

func TestFinishDeliversToAClientThatTalksOn(t *testing.T) {
	onEveryKind(t, func(t *testing.T, r *rig) {
		const piece, reply = 32 << 10, 1 << 20
		r.serve(func(p *probe, _ []byte) int {
			p.Write([]byte(bulk[:reply]))
			p.Finish()
			return 0
		})
		c := r.dial()
		for at := 0; at < reply; at += piece {
			send(t, c, "ping")
			expect(t, c, bulk[at:at+piece])
		}
		expectEnd(t, c)
	})
}

func TestFinishDoesNotWaitForEverForTheClient(t *testing.T) {
	t.Parallel()
	var probes []*probe
	for _, kind := range append(tcpKinds(), "tls", "memory") {
		r := newRig(t, kind)
		accepted := r.serve(ignore)
		r.dial()
		probes = append(probes, await(t, accepted, "accept"))
		probes[len(probes)-1].Finish()
	}
	for _, p := range probes {
		await(t, p.closed, "Closed")
	}
}

func TestCloseFromEitherSide(t *testing.T) {
	onEveryKind(t, func(t *testing.T, r *rig) {
		probes := r.serve(echo)
		c := r.dial()
		p := await(t, probes, "accept")
		if got, want := p.RemoteAddr().String(), c.LocalAddr().String(); got != want {
			t.Errorf("RemoteAddr is %s, want %s", got, want)
		}
		p.Close()
		await(t, p.closed, "Closed")
		p.Write([]byte("x"))
		p.Resume()
		p.Finish()
		p.Close()
		expectEnd(t, c)

		c = r.dial()
		p = await(t, probes, "accept")
		p.Write([]byte(bulk))
		c.Close()
		await(t, p.closed, "Closed, after the client left a backlog")
	})
}

func TestAcceptMayWriteOrRefuse(t *testing.T) {
	onEveryKind(t, func(t *testing.T, r *rig) {
		var accepted atomic.Int64
		r.Serve(func(c Conn) Handler {
			if accepted.Add(1) > 1 {
				return nil
			}
			c.Write([]byte("hello"))
			c.Finish()
			return &echoHandler{c}
		})
		c := r.dial()
		expect(t, c, "hello")
		expectEnd(t, c)
		if refused, err := r.connect(); err == nil { // TLS fails sooner
			defer refused.Close()
			expectEnd(t, refused)
		}
	})
}

func TestListenerCloseTellsEveryHandler(t *testing.T) {
	onEveryKind(t, func(t *testing.T, r *rig) {
		probes := r.serve(func(p *probe, input []byte) int { p.Pause(); return echo(p, input) })
		var all []*probe
		for i := range 6 {
			c := r.dial()
			all = append(all, await(t, probes, "accept"))
			if i%2 == 0 {
				send(t, c, "x")
				expect(t, c, "x")
			}
			if i%3 == 0 {
				all[i].Write([]byte(bulk))
			}
		}
		check(t, r.Close())
		for i, p := range all {
			select {
			case <-p.closed:
			default:
				t.Errorf("handler %d was not told", i)
			}
		}
		if c, err := r.connect(); err == nil {
			c.Close()
			t.Error("still accepting")
		}
	})
}

func TestCloseBeforeServe(t *testing.T) {
	onEveryKind(t, func(t *testing.T, r *rig) { check(t, r.Close()) })
}

func TestHandlerThatTakesItsInputInSlicesIsGivenNoMoreMeanwhile(t *testing.T) {
	onEveryKind(t, func(t *testing.T, r *rig) {
		const slice = 8 << 10
		left := 0
		probes := r.serve(func(p *probe, input []byte) int {
			if left > 0 && len(input) != left {
				t.Errorf("%d bytes were left, and %d are offered", left, len(input))
			}
			taken := min(len(input), slice)
			if left = len(input) - taken; left > 0 {
				p.Pause()
				p.Resume()
			}
			p.bytes.Add(int64(taken))
			return taken
		})
		c, sent := r.dial(), bulk[:1<<20]
		p := await(t, probes, "accept")
		send(t, c, sent)
		check(t, c.CloseWrite())
		if await(t, p.eof, "the end of input"); p.bytes.Load() != int64(len(sent)) {
			t.Errorf("it took %d bytes of %d", p.bytes.Load(), len(sent))
		}
	})
}
