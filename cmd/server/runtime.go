package main

import (
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// These settings are process-wide, so they belong here and not in engine.

// beyondAnyMachine is below the numbers by which Go and a cgroup say that there is no limit.
const beyondAnyMachine = 1 << 50

// findMemoryLimit returns GOMEMLIMIT or the container's limit, whichever is less, or 0.
func findMemoryLimit() int64 {
	limit := debug.SetMemoryLimit(-1)
	if container, err := memlimit.FromCgroup(); err == nil {
		limit = int64(min(uint64(limit), container))
	}
	if limit >= beyondAnyMachine {
		return 0
	}
	return limit
}

// prepareRuntime has the collector keep within the memory limit. Go follows a container's CPU limit by itself.
func prepareRuntime(logger *slog.Logger, memoryLimit int64, profiled bool) {
	provider := memlimit.FromCgroup
	if memoryLimit > 0 {
		provider = memlimit.Limit(uint64(memoryLimit))
	}
	if limit, err := memlimit.SetGoMemLimitWithOpts(memlimit.WithProvider(provider)); err == nil && limit > 0 {
		logger.Info("keeping within a memory limit", "bytes", limit)
	}
	if profiled {
		const oneContentionIn, oneSampleEachNanoseconds = 100, 100_000
		runtime.SetMutexProfileFraction(oneContentionIn)
		runtime.SetBlockProfileRate(oneSampleEachNanoseconds)
	}
}

// Go's default lets the heap double between collections. For a large tree that
// doubles the memory; for a small one it means collecting all the time.
const (
	leastHeadroom    = 32 << 20
	headroomPercent  = 20
	startingHeadroom = 256 << 20
	// mostPercent is a cap, because Go scales its least heap, of 4 MiB, by the percentage too.
	mostPercent = 800
)

func collectorPercent(liveBytes uint64) int {
	return int(min(max(100*leastHeadroom/max(liveBytes, 1), headroomPercent), mostPercent))
}

// startingPercent is for an import or a recovery, nearly all of whose memory stays in use.
func startingPercent(liveBytes uint64) int {
	return int(min(max(100*startingHeadroom/max(liveBytes, 1), 100), mostPercent))
}

// pacer sets the collector's headroom after every cycle, unless GOGC is set.
type pacer struct {
	mu      sync.Mutex
	percent func(liveBytes uint64) int
}

func paceCollector(percent func(liveBytes uint64) int) *pacer {
	p := &pacer{percent: percent}
	p.eachCycle()
	return p
}

func (p *pacer) eachCycle() {
	p.adjust()
	runtime.AddCleanup(new(*byte), (*pacer).eachCycle, p)
}

func (p *pacer) switchTo(percent func(liveBytes uint64) int) {
	p.mu.Lock()
	p.percent = percent
	p.mu.Unlock()
	p.adjust()
}

func (p *pacer) adjust() {
	if os.Getenv("GOGC") != "" {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(p.percent(live[0].Value.Uint64()))
}
