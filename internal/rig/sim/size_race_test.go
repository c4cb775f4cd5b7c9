//go:build race

package sim

// The race detector makes a run ten times slower, and has one goroutine to watch.
const sampleSeeds, timings = 15, 1
