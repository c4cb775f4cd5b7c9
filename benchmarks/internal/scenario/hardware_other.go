//go:build !linux

package scenario

import "github.com/zabra/zabra/benchmarks/internal/results"

// hardware is read from /proc, which only Linux has.
func hardware() []results.Fact { return nil }

func flushDirtyPages() {}
