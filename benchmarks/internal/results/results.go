// Package results is the record of measurements that a report is made from. It
// keeps every sample, and nothing that can be computed from them.
package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

// The two servers that are compared.
const (
	Zabra     = "Zabra"
	ZooKeeper = "ZooKeeper"
)

// Scenario is one run of one scenario. It is replaced whole, so that the
// figures in it always come from the same run.
type Scenario struct {
	Name     string    `json:"name"`
	About    string    `json:"about"`
	Started  time.Time `json:"started"`
	Seconds  float64   `json:"seconds"`
	Setup    []Fact    `json:"setup"`
	Failures []string  `json:"failures,omitempty"`
	Series   []Series  `json:"series"`
}

// Fact is one line about the hardware, versions or settings.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Metric is something measured.
type Metric struct {
	Name string `json:"metric"`
	// Unit is "/s" if more is better, "µs" for every time, "B" for every size,
	// and empty for a count.
	Unit string `json:"unit"`
	// At places the metric on a chart's axis, as a percentage. In Name, {} stands for it.
	At float64 `json:"at,omitempty"`
}

func (m Metric) String() string { return strings.ReplaceAll(m.Name, "{}", fmt.Sprint(m.At)) }

// The units.
const (
	PerSecond    = "/s"
	Microseconds = "µs"
	Bytes        = "B"
)

// Subject is what was measured: a server or a limit, perhaps in one of several setups.
type Subject struct {
	Server  string `json:"server"`
	Variant string `json:"variant,omitempty"`
}

func (s Subject) String() string {
	if s.Variant == "" {
		return s.Server
	}
	return s.Server + ", " + s.Variant
}

// Series is one sample from each round. It is never empty.
type Series struct {
	Subject
	Metric
	Samples []float64 `json:"samples"`
}

// Median returns the middle sample, or the mean of the middle two.
func Median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Find returns a series, or nil. A nil Scenario has none.
func (s *Scenario) Find(subject Subject, metric Metric) *Series {
	for i := 0; s != nil && i < len(s.Series); i++ {
		if series := &s.Series[i]; series.Subject == subject && series.Metric == metric {
			return series
		}
	}
	return nil
}

// Add adds one sample.
func (s *Scenario) Add(subject Subject, metric Metric, value float64) {
	if series := s.Find(subject, metric); series != nil {
		series.Samples = append(series.Samples, value)
		return
	}
	s.Series = append(s.Series, Series{subject, metric, []float64{value}})
}

// Set is the latest run of each scenario.
type Set []*Scenario

// Get returns a scenario, or nil.
func (set Set) Get(name string) *Scenario {
	if i := slices.IndexFunc(set, func(s *Scenario) bool { return s.Name == name }); i >= 0 {
		return set[i]
	}
	return nil
}

// With returns the set with s in place of any earlier run, sorted by order.
func (set Set) With(s *Scenario, order []string) Set {
	var merged Set
	for _, name := range order {
		if name == s.Name {
			merged = append(merged, s)
		} else if old := set.Get(name); old != nil {
			merged = append(merged, old)
		}
	}
	return merged
}

// Setup returns the facts that the scenarios share. It fails if they differ in
// one, because figures from two machines or commits make no report.
func (set Set) Setup() (facts []Fact, err error) {
	for _, s := range set {
		for _, fact := range s.Setup {
			if i := slices.IndexFunc(facts, func(f Fact) bool { return f.Name == fact.Name }); i < 0 {
				facts = append(facts, fact)
			} else if facts[i] != fact {
				return nil, fmt.Errorf("these results are not of one run: %s is %q for %s, but %q before it", fact.Name, fact.Value, s.Name, facts[i].Value)
			}
		}
	}
	return facts, nil
}

// Load reads a file of results. A file that does not exist holds none.
func Load(path string) (Set, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var set Set
	if err := json.Unmarshal(text, &set); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, s := range set {
		if s == nil || slices.ContainsFunc(s.Series, func(series Series) bool { return len(series.Samples) == 0 }) {
			return nil, fmt.Errorf("%s: a scenario is null, or has a series without samples", path)
		}
	}
	return set, nil
}

// Save replaces a file of results in one step.
func (set Set) Save(path string) error {
	text, err := json.MarshalIndent(set, "", " ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", append(text, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Figure names one series in a Set.
type Figure struct {
	Scenario string
	Subject  Subject
	Metric   Metric
}

// Series returns a figure's series, or nil if it was not measured.
func (set Set) Series(f Figure) *Series { return set.Get(f.Scenario).Find(f.Subject, f.Metric) }

// Comparison is a target: Zabra is Factor times better than ZooKeeper.
type Comparison struct {
	Label    string
	Scenario string
	Variant  string
	Metric   Metric
	Factor   float64
	// Limit names the subject that shows the best possible, if there is one.
	Limit string
	// Within, if set, is the fraction by which a figure may fall short of the
	// limit and meet the target too. Without a Factor, nothing else meets it.
	Within float64
}

// Bound is a target for Zabra alone: a figure, or its ratio to Base if that is
// set, is at least Value if its unit is PerSecond, and otherwise at most Value.
type Bound struct {
	Label        string
	Figure, Base Figure
	Value        float64
	// Absolute holds the figure itself to Value, and only shows Base beside it.
	Absolute bool
	// Optional leaves the bound out of a report of a run without its scenario.
	Optional bool
}

// Chart draws Y against its At, or against the X with the same At if X is set.
// There is a line for each subject.
type Chart struct {
	File, Title    string
	Scenario       string
	X, Y           Metric
	XLabel, YLabel string
	// Percentiles spaces the At values by their count of nines.
	Percentiles bool
}

// Plan is what a report shows beside the figures themselves.
type Plan struct {
	Comparisons []Comparison
	Bounds      []Bound
	Charts      []Chart
}
