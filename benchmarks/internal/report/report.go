// Package report turns results into the tables and charts of the documentation.
// Every ratio and verdict is computed here.
//
// A page asks for a block with a pair of markers, and all between them is replaced:
//
//	<!-- generated: comparisons -->
//	<!-- end -->
//
// The blocks are setup, comparisons, bounds, shortfalls and charts, and
// "figures NAME" for one scenario's table.
package report

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zabra/zabra/benchmarks/internal/results"
)

// Where the report lies, from the root of the repository.
const (
	ResultsFile = "benchmarks/results.json"
	chartsDir   = "benchmarks/charts"
	// MainPage is the page that shows the charts.
	MainPage    = "BENCHMARKS.md"
	figuresPage = "benchmarks/FIGURES.md"
	tuningPage  = "docs/tuning.md"
)

// Write brings the charts and the pages under root up to date.
func Write(root string, set results.Set, plan results.Plan) error {
	facts, err := setup(set)
	if err != nil {
		return err
	}
	charts, err := writeCharts(root, set, plan.Charts)
	if err != nil {
		return err
	}
	blocks := tables(set, plan)
	blocks["setup"], blocks["charts"] = facts, charts
	for _, page := range []string{MainPage, tuningPage} {
		path := filepath.Join(root, page)
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		filled, err := fill(string(text), set, blocks)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if err := os.WriteFile(path, []byte(filled), 0o644); err != nil {
			return err
		}
	}
	path := filepath.Join(root, figuresPage)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(figuresText(set)), 0o644)
}

// Verdicts renders the targets that were measured, for a terminal.
func Verdicts(set results.Set, plan results.Plan) string {
	var b strings.Builder
	for _, v := range slices.Concat(judge(set, plan.Comparisons, judgeComparison), judge(set, plan.Bounds, judgeBound)) {
		if v.measured {
			fmt.Fprintf(&b, "%-6s  %s: %s\n", map[bool]string{true: "met", false: "MISSED"}[v.met], v.label, v.summary)
		}
	}
	return b.String()
}

func tables(set results.Set, plan results.Plan) map[string]string {
	wanted := slices.DeleteFunc(slices.Clone(plan.Bounds), func(b results.Bound) bool { return b.Optional && set.Get(b.Figure.Scenario) == nil })
	comparisons, bounds := judge(set, plan.Comparisons, judgeComparison), judge(set, wanted, judgeBound)
	return map[string]string{
		"comparisons": verdictTable(comparisons, "Scenario", "Zabra", "ZooKeeper", "Limit", "Times better", "Target", ""),
		"bounds":      verdictTable(bounds, "Scenario", "Zabra", "Against", "Ratio", "Target", ""),
		"shortfalls":  shortfalls(set, slices.Concat(comparisons, bounds)),
	}
}

const opening = "<!-- generated: "

var markedBlock = regexp.MustCompile(`(?s)` + opening + `([^\n>]*?) -->.*?<!-- end -->`)

func fill(page string, set results.Set, blocks map[string]string) (filled string, err error) {
	// With a marker missing, a block would swallow the prose up to the next one.
	if len(markedBlock.FindAllString(page, -1)) != strings.Count(page, opening) {
		return "", fmt.Errorf("a %q marker lacks its <!-- end -->", opening)
	}
	filled = markedBlock.ReplaceAllStringFunc(page, func(old string) string {
		name := markedBlock.FindStringSubmatch(old)[1]
		block, known := blocks[name]
		if scenario, ok := strings.CutPrefix(name, "figures "); ok {
			block = Figures(set.Get(scenario))
		} else if !known {
			err = fmt.Errorf("there is no block %q", name)
		}
		return opening + name + " -->\n" + cmp.Or(block, Figures(nil)) + "\n<!-- end -->"
	})
	return filled, err
}
