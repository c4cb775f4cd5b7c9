package scenario

import (
	"fmt"
	"runtime"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/zabra/zabra/benchmarks/internal/results"
)

func hardware() (facts []results.Fact) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 {
		value := fmt.Sprintf("%s, %d cores, shared by the servers and the load generator", cpus[0].ModelName, runtime.NumCPU())
		facts = append(facts, results.Fact{Name: "Processor", Value: value})
	}
	if memory, err := proc.Meminfo(); err == nil && memory.MemTotal != nil {
		facts = append(facts, results.Fact{Name: "Memory", Value: fmt.Sprintf("%.1f GiB", float64(*memory.MemTotal)/(1<<20))})
	}
	return facts
}

func flushDirtyPages() { syscall.Sync() }
