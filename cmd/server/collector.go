package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// Go's default lets the heap double between collections. For a large tree that
// doubles the memory; for a small one it means collecting all the time.
const (
	leastHeadroom    = 32 << 20
	startingHeadroom = 256 << 20
	// A large heap is collected once it has grown by earlyPercent, and may grow to headroomPercent meanwhile.
	earlyPercent, headroomPercent = 15, 50
	// mostPercent is a cap, because Go scales its least heap, of 4 MiB, by the percentage too.
	mostPercent = 800
)

func percentFor(liveBytes, leastBytes, leastPercent uint64) int {
	return int(min(max(100*leastBytes/max(liveBytes, 1), leastPercent), mostPercent))
}

func collectorPercent(liveBytes uint64) int {
	return percentFor(liveBytes, leastHeadroom, headroomPercent)
}

// frugalPercent is for work that no client waits for.
func frugalPercent(liveBytes uint64) int { return percentFor(liveBytes, leastHeadroom, earlyPercent) }

// startingPercent is for an import or a recovery, nearly all of whose memory stays in use.
func startingPercent(liveBytes uint64) int { return percentFor(liveBytes, startingHeadroom, 100) }

func dueEarly(liveBytes, allocatedSince uint64) bool {
	return collectorPercent(liveBytes) == headroomPercent && allocatedSince >= max(leastHeadroom/2, liveBytes/100*earlyPercent)
}

// pacer sets the collector's headroom after every cycle, unless GOGC is set.
type pacer struct {
	mu      sync.Mutex
	percent func(liveBytes uint64) int
}

func paceCollector(percent func(liveBytes uint64) int) *pacer {
	p := &pacer{percent: percent}
	if pacedByUs() {
		p.eachCycle()
	}
	return p
}

func pacedByUs() bool { return os.Getenv("GOGC") == "" }

func (p *pacer) eachCycle() {
	p.adjust()
	runtime.AddCleanup(new(*byte), (*pacer).eachCycle, p)
}

func (p *pacer) adjust() {
	p.mu.Lock()
	defer p.mu.Unlock()
	debug.SetGCPercent(p.percent(measureHeap().live))
}

// serve changes to the pace for serving, and begins the cycles of a large heap. Go would
// begin each at the last moment, and any burst of requests would then have to help
// with the marking, which holds up all writes for as long as that takes.
func (p *pacer) serve(ctx context.Context) {
	if !pacedByUs() {
		return
	}
	p.mu.Lock()
	p.percent = collectorPercent
	p.mu.Unlock()
	p.adjust()

	const interval = 50 * time.Millisecond
	var afterCycle heapUsage
	for tick := time.Tick(interval); ctx.Err() == nil; <-tick {
		switch now := measureHeap(); {
		case now.cycles != afterCycle.cycles:
			afterCycle = now
		case dueEarly(now.live, now.allocated-afterCycle.allocated):
			runtime.GC()
			afterCycle = measureHeap()
		}
	}
}

type heapUsage struct{ cycles, live, allocated uint64 }

func measureHeap() heapUsage {
	samples := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return heapUsage{samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64()}
}
