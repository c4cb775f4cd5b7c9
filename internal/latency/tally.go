package latency

// Tally is a Summary of numbers that are not durations.
type Tally struct{ Count, Sum, Min, Max int64 }

// Add takes one more number.
func (t *Tally) Add(n int64) {
	if t.Count == 0 || n < t.Min {
		t.Min = n
	}
	t.Count, t.Sum, t.Max = t.Count+1, t.Sum+n, max(t.Max, n)
}
