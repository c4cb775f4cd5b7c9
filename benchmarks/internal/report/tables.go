package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zabra/zabra/benchmarks/internal/results"
)

const notMeasured = "not measured"

// verdict is one target's row in a table.
type verdict struct {
	label    string
	cells    []string
	measured bool
	met      bool
	summary  string // The outcome beside the target.
}

func (v verdict) row() []string {
	outcome := notMeasured
	if v.measured {
		outcome = map[bool]string{true: "met", false: "**missed**"}[v.met]
	}
	return append(append([]string{v.label}, v.cells...), outcome)
}

func judgeComparison(set results.Set, c results.Comparison) verdict {
	scenario := set.Get(c.Scenario)
	zabra := scenario.Find(results.Subject{Server: results.Zabra, Variant: c.Variant}, c.Metric)
	zookeeper := scenario.Find(results.Subject{Server: results.ZooKeeper, Variant: c.Variant}, c.Metric)
	limit := scenario.Find(results.Subject{Server: c.Limit}, c.Metric)
	v := verdict{label: c.Label, measured: zabra != nil && zookeeper != nil}
	var factor, limitText string
	var targets []string
	if c.Factor > 0 {
		targets = append(targets, number(c.Factor)+"×")
	}
	if c.Within > 0 {
		targets = append(targets, fmt.Sprintf("within %s%% of the limit", number(100*c.Within)))
	}
	target := strings.Join(targets, ", or ")
	if limit != nil {
		limitText = c.Limit + ": " + spread(limit)
	}
	if v.measured {
		var times float64
		times, factor = advantage(zabra, zookeeper)
		v.met = c.Factor > 0 && times >= c.Factor || c.Within > 0 && limit != nil && shortOf(zabra, limit) <= c.Within
	}
	v.cells = []string{spread(zabra), spread(zookeeper), limitText, factor, target}
	v.summary = factor + " against a target of " + target
	return v
}

// shortOf returns by what fraction of a limit a figure is worse than it.
func shortOf(figure, limit *results.Series) float64 {
	share, _ := ratio(figure, limit)
	if figure.Unit == results.PerSecond {
		return 1 - share
	}
	return share - 1
}

func judgeBound(set results.Set, b results.Bound) verdict {
	figure, base, relative := set.Series(b.Figure), set.Series(b.Base), b.Base != results.Figure{} && !b.Absolute
	v := verdict{label: b.Label, measured: figure != nil && (base != nil || !relative)}
	target, outcome, times := quantity(b.Value, b.Figure.Metric.Unit), spread(figure), ""
	var value float64
	if figure != nil {
		value = results.Median(figure.Samples)
	}
	if relative {
		target = number(b.Value) + "×"
		if v.measured {
			value, times = ratio(figure, base)
			outcome = times
		}
	}
	if b.Figure.Metric.Unit == results.PerSecond {
		v.met, target = value >= b.Value, "at least "+target
	} else {
		v.met, target = value <= b.Value, "at most "+target
	}
	v.cells = []string{spread(figure), spread(base), times, target}
	v.summary = outcome + " against a target of " + target
	return v
}

func judge[T any](set results.Set, targets []T, by func(results.Set, T) verdict) (verdicts []verdict) {
	for _, target := range targets {
		verdicts = append(verdicts, by(set, target))
	}
	return verdicts
}

func verdictTable(verdicts []verdict, heading ...string) string {
	rows := [][]string{heading}
	for _, v := range verdicts {
		rows = append(rows, v.row())
	}
	return table(rows)
}

// shortfalls lists every missed target, every failure, and every figure in
// which ZooKeeper is better.
func shortfalls(set results.Set, verdicts []verdict) string {
	var b strings.Builder
	unmeasured := 0
	for _, v := range verdicts {
		if !v.measured {
			unmeasured++
		} else if !v.met {
			fmt.Fprintf(&b, "- Missed: %s, %s.\n", v.label, v.summary)
		}
	}
	for _, s := range set {
		for i := range s.Series {
			zabra := &s.Series[i]
			rival := s.Find(results.Subject{Server: results.ZooKeeper, Variant: zabra.Variant}, zabra.Metric)
			if zabra.Server != results.Zabra || rival == nil {
				continue
			}
			if times, _ := advantage(zabra, rival); times < 1 {
				fmt.Fprintf(&b, "- Lost: `%s`, %v. %v: %s. ZooKeeper: %s.\n", s.Name, zabra.Metric, zabra.Subject, spread(zabra), spread(rival))
			}
		}
		for _, failure := range s.Failures {
			fmt.Fprintf(&b, "- Failed: `%s`, %s\n", s.Name, plain(failure))
		}
	}
	if unmeasured > 0 {
		fmt.Fprintf(&b, "- Not measured: %d of the %d targets.\n", unmeasured, len(verdicts))
	}
	if b.Len() == 0 {
		return "Zabra meets every target, and ZooKeeper is better in no figure.\n"
	}
	return b.String()
}

// Figures renders all of a scenario's figures, with the longer side downwards.
func Figures(s *results.Scenario) string {
	if s == nil || len(s.Series) == 0 {
		return "Not measured.\n"
	}
	var subjects []results.Subject
	var metrics []results.Metric
	for _, series := range s.Series {
		subjects, metrics = appendNew(subjects, series.Subject), appendNew(metrics, series.Metric)
	}
	if len(subjects) > len(metrics) {
		return grid(subjects, metrics, s.Find)
	}
	return grid(metrics, subjects, func(m results.Metric, subject results.Subject) *results.Series { return s.Find(subject, m) })
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func grid[R, C fmt.Stringer](down []R, across []C, find func(R, C) *results.Series) string {
	rows := [][]string{{""}}
	for _, column := range across {
		rows[0] = append(rows[0], column.String())
	}
	for _, name := range down {
		row := []string{name.String()}
		for _, column := range across {
			row = append(row, spread(find(name, column)))
		}
		rows = append(rows, row)
	}
	return table(rows)
}

// figuresText is the whole of the page with every figure.
func figuresText(set results.Set) string {
	sections := []string{"# Every figure\n\n`go run ./benchmarks report` writes this page from [results.json](results.json).\n" +
		"[" + MainPage + "](../" + MainPage + ") has the method and the machine.\n"}
	for _, s := range set {
		sections = append(sections, fmt.Sprintf("## %s\n\n%s\n\n%s", s.Name, s.About, Figures(s)))
	}
	return strings.Join(sections, "\n")
}

func setup(set results.Set) (string, error) {
	facts, err := set.Setup()
	if len(facts) == 0 {
		return "", err
	}
	rows := [][]string{{"", "Value"}, {"Date", set[0].Started.Format("2006-01-02")}}
	for _, fact := range facts {
		rows = append(rows, []string{fact.Name, plain(fact.Value)})
	}
	return table(rows), nil
}
