//go:build !race

package sim

// How many seeds the random test runs by default, and each scripted one.
const sampleSeeds, timings = 250, 8
