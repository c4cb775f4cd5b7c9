// Package latency sums up durations and counts for monitoring.
package latency

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Summary is the count, total and extremes of some durations.
type Summary struct {
	Count         int64
	Sum, Min, Max time.Duration
}

// Of summarizes n equal durations.
func Of(took time.Duration, n int64) Summary {
	return Summary{Count: n, Sum: took * time.Duration(n), Min: took, Max: took}
}

// Merge adds other's durations.
func (s *Summary) Merge(other Summary) {
	if other.Count == 0 {
		return
	}
	if s.Count == 0 || other.Min < s.Min {
		s.Min = other.Min
	}
	s.Count, s.Sum, s.Max = s.Count+other.Count, s.Sum+other.Sum, max(s.Max, other.Max)
}

// Mean is 0 for an empty summary.
func (s Summary) Mean() time.Duration { return s.Sum / time.Duration(max(1, s.Count)) }

// Distribution is a Summary with percentiles, good to 1% and to a microsecond.
// The zero value is empty and small. It is not safe for concurrent use.
type Distribution struct {
	Summary
	histogram *hdrhistogram.Histogram
}

const longest = time.Hour

func (d *Distribution) microseconds() *hdrhistogram.Histogram {
	if d.histogram == nil {
		d.histogram = hdrhistogram.New(1, longest.Microseconds(), 2)
	}
	return d.histogram
}

// Record adds n equal durations.
func (d *Distribution) Record(took time.Duration, n int64) {
	if n > 0 {
		d.Summary.Merge(Of(took, n))
		_ = d.microseconds().RecordValues(min(max(took, 0), longest).Microseconds(), n) // Fails only out of range.
	}
}

// Merge adds other's durations.
func (d *Distribution) Merge(other *Distribution) {
	if other.Count > 0 {
		d.Summary.Merge(other.Summary)
		d.microseconds().Merge(other.histogram)
	}
}

// Quantile takes a fraction, such as 0.99.
func (d *Distribution) Quantile(q float64) time.Duration {
	return min(d.Max, time.Duration(d.microseconds().ValueAtPercentile(100*q))*time.Microsecond)
}

// AtMost counts, for each of the ascending bounds, the durations up to it.
func (d *Distribution) AtMost(bounds []time.Duration) []uint64 {
	counts := make([]uint64, len(bounds))
	for _, bar := range d.microseconds().Distribution() {
		for i := len(bounds) - 1; bar.Count > 0 && i >= 0 && bar.From <= bounds[i].Microseconds(); i-- {
			counts[i] += uint64(bar.Count)
		}
	}
	return counts
}
