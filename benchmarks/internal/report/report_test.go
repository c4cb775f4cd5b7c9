package report

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabra/zabra/benchmarks/internal/results"
)

var (
	zabra, zookeeper = results.Subject{Server: results.Zabra}, results.Subject{Server: results.ZooKeeper}
	rate             = results.Metric{Name: "rate", Unit: results.PerSecond}
	wait             = results.Metric{Name: "wait", Unit: results.Microseconds}
)

func sampleSet() results.Set {
	s := &results.Scenario{Name: "s", About: "A story.", Setup: []results.Fact{{Name: "Processor", Value: "old"}}, Series: []results.Series{
		{Subject: zabra, Metric: rate, Samples: []float64{9000, 1000, 8000}},
		{Subject: zookeeper, Metric: rate, Samples: []float64{2000, 2000, 4000}},
		{Subject: results.Subject{Server: "null"}, Metric: rate, Samples: []float64{8500}},
		{Subject: zabra, Metric: wait, Samples: []float64{3000}},
		{Subject: zookeeper, Metric: wait, Samples: []float64{1500}},
		{Subject: zabra, Metric: results.Metric{Name: "p{}", Unit: results.Microseconds, At: 99}, Samples: []float64{10, 20}},
	}}
	broken := &results.Scenario{Name: "b", Setup: []results.Fact{{Name: "Processor", Value: "old"}}, Failures: []string{"<!-- end --> a|b\nmore"}}
	return results.Set{s, broken}
}

func TestVerdictsAreComputed(t *testing.T) {
	figure := func(subject results.Subject, m results.Metric) results.Figure {
		return results.Figure{Scenario: "s", Subject: subject, Metric: m}
	}
	blocks := tables(sampleSet(), results.Plan{
		Comparisons: []results.Comparison{
			{Label: "A", Scenario: "s", Metric: rate, Factor: 4},
			{Label: "B", Scenario: "s", Metric: rate, Factor: 4.1, Limit: "null"},
			{Label: "C", Scenario: "s", Metric: rate, Factor: 9, Limit: "null", Within: 0.1},
			{Label: "D", Scenario: "s", Metric: wait, Factor: 1},
			{Label: "J", Scenario: "s", Metric: rate, Limit: "null", Within: 0.05},
			{Label: "E", Scenario: "absent", Metric: wait, Factor: 1},
		},
		Bounds: []results.Bound{
			{Label: "F", Figure: figure(zabra, wait), Value: 3000},
			{Label: "G", Figure: figure(zabra, wait), Base: figure(zookeeper, wait), Value: 1.5},
			{Label: "H", Figure: figure(zookeeper, rate), Base: figure(zabra, rate), Value: 0.5},
			{Label: "I", Figure: figure(zabra, wait), Base: figure(results.Subject{Server: "null"}, wait), Value: 1e9},
			{Label: "K", Figure: results.Figure{Scenario: "absent"}, Optional: true},
		},
	})
	for block, lines := range map[string][]string{
		"comparisons": {
			"| A | 8,000/s (1,000–9,000) | 2,000/s (2,000–4,000) |  | 4× (0.25–4.5) | 4× | met |",
			"| null: 8,500/s | 4× (0.25–4.5) | 4.1× | **missed** |",
			"| 9×, or within 10% of the limit | met |",
			"| D | 3 ms | 1.5 ms |  | 0.5× | 1× | **missed** |",
			"| within 5% of the limit | **missed** |",
			"| E |  |  |  |  | 1× | not measured |",
		},
		"bounds": {
			"| F | 3 ms |  |  | at most 3 ms | met |",
			"| G | 3 ms | 1.5 ms | 2× | at most 1.5× | **missed** |",
			"| at least 0.5× | **missed** |",
			"| at most 1,000,000,000× | not measured |",
		},
		"shortfalls": {
			"- Missed: G, 2× against a target of at most 1.5×.",
			"- Lost: `s`, wait. Zabra: 3 ms. ZooKeeper: 1.5 ms.\n- Failed: `b`, &lt;!-- end --> a\\|b\n",
			"- Not measured: 2 of the 10 targets.",
		},
	} {
		for _, line := range lines {
			if !strings.Contains(blocks[block], line) {
				t.Errorf("%s lacks %q:\n%s", block, line, blocks[block])
			}
		}
	}
	if strings.Count(blocks["shortfalls"], "Lost") != 1 {
		t.Errorf("want one loss:\n%s", blocks["shortfalls"])
	}
}

func TestQuantity(t *testing.T) {
	for want, got := range map[string]string{
		"2,830,000/s": quantity(2_834_567, results.PerSecond),
		"425 µs":      quantity(425.2, results.Microseconds),
		"10.4 s":      quantity(10_430_000, results.Microseconds),
		"-1.5 MiB":    quantity(-1.5*(1<<20), results.Bytes),
		"1,000":       quantity(999.9, ""),
		"0":           quantity(0, ""),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWriteReplacesOnlyTheBlocks(t *testing.T) {
	root := t.TempDir()
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	if err := os.Mkdir(filepath.Join(root, "docs"), 0o700); err != nil {
		t.Fatal(err)
	}
	for page, block := range map[string]string{MainPage: "charts", tuningPage: "figures s"} {
		text := "Before $1\n<!-- generated: " + block + " -->\r\nstale\n<!-- end -->\nAfter\n"
		if err := os.WriteFile(filepath.Join(root, page), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	plan := results.Plan{Charts: []results.Chart{
		{File: "c", Title: "T", Scenario: "s", Y: results.Metric{Name: "p{}", Unit: results.Microseconds}, Percentiles: true},
		{File: "none", Scenario: "absent", Y: rate},
	}}
	for range 2 {
		if err := Write(root, sampleSet(), plan); err != nil {
			t.Fatal(err)
		}
		if got, want := read(MainPage), "Before $1\n<!-- generated: charts -->\n![T](benchmarks/charts/c.svg)\n\n<!-- end -->\nAfter\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := read(tuningPage); !strings.Contains(got, "8,000/s") || strings.Contains(got, "stale") {
		t.Errorf("got %q", got)
	}
	if got := read(figuresPage); !strings.Contains(got, "## s\n\nA story.") || !strings.Contains(got, "| p99 | 15 µs (10–20) |  |  |") {
		t.Errorf("got %q", got)
	}
	if svg := read(chartsDir + "/c.svg"); xml.Unmarshal([]byte(svg), new(any)) != nil || !strings.Contains(svg, ">Zabra<") {
		t.Errorf("the chart is not an SVG with a legend:\n%s", svg)
	}
}

func TestAReportIsOfOneRun(t *testing.T) {
	set := sampleSet()
	if got, err := setup(set); err != nil || strings.Count(got, "| Processor | old |") != 1 {
		t.Errorf("got %q and %v", got, err)
	}
	set[1].Setup[0].Value = "new"
	if err := Write(t.TempDir(), set, results.Plan{}); err == nil || !strings.Contains(err.Error(), "not of one run") {
		t.Errorf("two machines gave %v", err)
	}
}

func TestFillRefusesBrokenMarkers(t *testing.T) {
	for _, page := range []string{
		"<!-- generated: setup -->\nprose\n<!-- generated: setup -->\n<!-- end -->",
		"<!-- generated: setup -->\nprose",
		"<!-- generated: typo -->\n<!-- end -->",
	} {
		if _, err := fill(page, nil, map[string]string{"setup": "x"}); err == nil {
			t.Errorf("accepted %q", page)
		}
	}
}
