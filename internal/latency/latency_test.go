package latency

import (
	"slices"
	"testing"
	"time"
)

func TestMergedDistribution(t *testing.T) {
	var fast, slow, all Distribution
	fast.Record(100*time.Microsecond, 98)
	slow.Record(time.Second, 2)
	for _, part := range []*Distribution{{}, &slow, &fast} {
		all.Merge(part)
	}
	if want := (Summary{100, 2009800 * time.Microsecond, 100 * time.Microsecond, time.Second}); all.Summary != want {
		t.Errorf("got %+v, want %+v", all.Summary, want)
	}
	if median, p99 := all.Quantile(0.5), all.Quantile(0.99); median != 100*time.Microsecond || p99 != time.Second {
		t.Errorf("median %v, p99 %v", median, p99)
	}
	got := all.AtMost([]time.Duration{time.Microsecond, time.Millisecond, time.Minute})
	if want := []uint64{0, 98, 100}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
