package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/report"
	"github.com/zabra/zabra/benchmarks/internal/results"
	"github.com/zabra/zabra/benchmarks/internal/scenario"
	"github.com/zabra/zabra/internal/rig/testbed"
)

type compareOptions struct {
	scenario.Options
	scenarios   []scenario.Scenario
	list        bool
	binary      string
	classPath   string // ZooKeeper's. Empty for Debian's.
	resultsFile string // Where to merge the results, if anywhere.
	publish     bool   // The results replace the repository's own.
}

func parseCompare(args []string, stderr io.Writer) (o compareOptions, err error) {
	flags := newFlags("compare [flags] [SCENARIO or PART]...", stderr)
	flags.BoolVar(&o.list, "list", false, "list the scenarios and parts; with none named, all but the soak run")
	flags.DurationVar(&o.Round, "round", 1500*time.Millisecond, "how long a round of load lasts")
	flags.IntVar(&o.Rounds, "rounds", 3, "rounds for each server")
	flags.BoolVar(&o.Quick, "quick", false, "only see that the scenarios work: one short round, at a hundredth of the size")
	only := flags.String("only", "", "measure one `server`: zabra or zookeeper")
	flags.StringVar(&o.binary, "server", "", "use this Zabra `binary` instead of building cmd/server")
	flags.StringVar(&o.classPath, "zookeeper-classpath", cmp.Or(os.Getenv(testbed.ZooKeeperVariable), testbed.InstalledZooKeeper()),
		"run ZooKeeper from this Java class `path`, or Debian's if it is empty.\nThe default is $"+testbed.ZooKeeperVariable+", or else what .ci/install-zookeeper has installed")
	flags.StringArrayVar(&o.ServerArgs, "server-arg", nil, "one more `argument` for Zabra, such as --server-arg=--transport=net; may be repeated")
	flags.StringVar(&o.resultsFile, "results", "", "merge the results into this `file`, and leave the report alone.\nWithout it a whole run replaces "+
		report.ResultsFile+" and the report.\nA run of only some scenarios, or with --quick, --only or --server-arg, stores nothing")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if o.Quick && !flags.Changed("round") {
		o.Round = 200 * time.Millisecond
	}
	if o.Quick && !flags.Changed("rounds") {
		o.Rounds = 1
	}
	if o.Round < 10*time.Millisecond || o.Rounds < 1 {
		return o, errors.New("--round must be at least 10ms, and --rounds at least 1")
	}
	o.Kinds = slices.DeleteFunc([]testbed.Kind{testbed.Zabra, testbed.ZooKeeper}, func(kind testbed.Kind) bool {
		return *only != "" && !strings.EqualFold(*only, kind.String())
	})
	if len(o.Kinds) == 0 {
		return o, fmt.Errorf("--only takes zabra or zookeeper, not %q", *only)
	}
	o.Progress = stderr
	o.scenarios, err = scenario.Select(flags.Args())
	o.publish = o.resultsFile == "" && !o.Quick && *only == "" && len(o.ServerArgs) == 0 && scenario.IsWhole(o.scenarios)
	return o, err
}

// prepare finds now whatever would otherwise fail minutes into the run.
func (o *compareOptions) prepare() (stored results.Set, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	o.NullCommand = []string{self, "null"}
	if o.publish {
		if _, err := os.Stat(report.MainPage); err != nil {
			return nil, fmt.Errorf("run this at the root of the repository, or give --results: %w", err)
		}
	}
	if slices.Contains(o.Kinds, testbed.ZooKeeper) {
		if err := findZooKeeper(o.classPath); err != nil {
			return nil, fmt.Errorf("%w; --only zabra needs none", err)
		}
	}
	if slices.Contains(o.Kinds, testbed.Zabra) {
		if err := findZabra(o.binary); err != nil {
			return nil, err
		}
	}
	if o.resultsFile == "" {
		return nil, nil
	}
	if stored, err = results.Load(o.resultsFile); err != nil {
		return nil, err
	}
	return stored, stored.Save(o.resultsFile)
}

func findZooKeeper(classPath string) error {
	if err := os.Setenv(testbed.ZooKeeperVariable, classPath); err != nil {
		return err
	}
	_, err := testbed.ZooKeeperClassPath(false)
	return err
}

func findZabra(binary string) error {
	if binary != "" {
		if err := os.Setenv("ZABRA_SERVER", binary); err != nil {
			return err
		}
	}
	path, err := testbed.ServerBinary()
	if err == nil {
		_, err = exec.LookPath(path)
	}
	return err
}

func runCompare(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o, err := parseCompare(args, stderr)
	if err != nil {
		return err
	} else if o.list {
		return listScenarios(stdout)
	}
	stored, err := o.prepare()
	if err != nil {
		return err
	}
	var fresh results.Set
	var failed []string
	err = scenario.Run(ctx, o.scenarios, o.Options, func(s *results.Scenario) error {
		fmt.Fprintf(stdout, "\n%s (%.0f s)\n%s\n", s.Name, s.Seconds, report.Figures(s))
		if fresh = append(fresh, s); len(s.Failures) > 0 {
			failed = append(failed, s.Name)
		}
		if o.resultsFile == "" {
			return nil
		}
		stored = stored.With(s, scenario.Names())
		return stored.Save(o.resultsFile)
	})
	fmt.Fprint(stdout, report.Verdicts(fresh, scenario.Plan()))
	if o.publish && err == nil {
		err = errors.Join(fresh.Save(report.ResultsFile), report.Write(".", fresh, scenario.Plan()))
	}
	if len(failed) > 0 {
		err = errors.Join(err, fmt.Errorf("these scenarios failed: %s", strings.Join(failed, " ")))
	}
	return err
}

func listScenarios(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PART\tSCENARIO\tWHAT IT MEASURES")
	for _, s := range scenario.All() {
		fmt.Fprintf(table, "%s\t%s\t%s\n", s.Part, s.Name, s.About)
	}
	return table.Flush()
}

func runReport(_ context.Context, args []string, _, stderr io.Writer) error {
	flags := newFlags("report [flags]", stderr)
	root := flags.String("root", ".", "the `directory` that holds "+report.MainPage)
	file := flags.String("results", "", "the `file` of results (default "+report.ResultsFile+" under the root)")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *file == "" {
		*file = filepath.Join(*root, report.ResultsFile)
	} else if _, err := os.Stat(*file); err != nil {
		return err
	}
	set, err := results.Load(*file)
	if err != nil {
		return err
	}
	return report.Write(*root, set, scenario.Plan())
}
