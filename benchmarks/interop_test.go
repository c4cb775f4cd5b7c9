//go:build interop

package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/zabra/zabra/benchmarks/internal/results"
	"github.com/zabra/zabra/benchmarks/internal/scenario"
)

// TestMain lets the test binary stand in for the command, which starts itself
// as the null server.
func TestMain(m *testing.M) {
	if len(os.Args) >= 2 && os.Args[1] == "null" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestInteropEveryTargetIsMeasured(t *testing.T) {
	file := filepath.Join(t.TempDir(), "results.json")
	args := append([]string{"--quick", "--round=50ms", "--only=zabra", "--results", file}, scenario.Names()...)
	var output bytes.Buffer
	if err := runCompare(t.Context(), args, &output, &output); err != nil {
		t.Fatalf("%v\n%s", err, &output)
	}
	set, err := results.Load(file)
	if err != nil {
		t.Fatal(err)
	}
	var figures []results.Figure
	for _, c := range scenario.Plan().Comparisons {
		figures = append(figures, results.Figure{Scenario: c.Scenario, Subject: results.Subject{Server: results.Zabra, Variant: c.Variant}, Metric: c.Metric})
		if c.Limit != "" {
			figures = append(figures, results.Figure{Scenario: c.Scenario, Subject: results.Subject{Server: c.Limit}, Metric: c.Metric})
		}
	}
	for _, b := range scenario.Plan().Bounds {
		figures = append(figures, b.Figure)
		if !b.Absolute { // The base of an absolute bound is ZooKeeper's figure, shown beside it.
			figures = append(figures, b.Base)
		}
	}
	for _, figure := range figures {
		if figure != (results.Figure{}) && set.Series(figure) == nil {
			t.Errorf("nothing measures %+v", figure)
		}
	}
}
