package main

import (
	"log/slog"
	"runtime"
	"runtime/debug"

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
