package scenario

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/results"
	"github.com/zabra/zabra/internal/rig/testbed"
)

func TestAFailureSparesTheRest(t *testing.T) {
	options := Options{Kinds: []testbed.Kind{testbed.Zabra, testbed.ZooKeeper}, Rounds: 2, Progress: io.Discard}
	var turns []string
	hangs := Scenario{Name: "hangs", run: func(t *trial) {
		<-t.ctx.Done()
		t.record(results.Subject{}, elections, 1)
	}}
	hangs.lasts = time.Millisecond - (&runner{Options: options}).timeLimit(hangs)
	scenarios := []Scenario{
		hangs,
		{Name: "panics", run: func(*trial) { panic("oops") }},
		{Name: "one fails", run: func(t *trial) {
			t.alternate(t.contenders(""), func(c *contender) error {
				if turns = append(turns, c.Server); c.kind == testbed.Zabra {
					return errors.New("broke")
				}
				t.record(c.Subject, elections, 1)
				return nil
			})
		}},
	}
	var set results.Set
	if err := Run(t.Context(), scenarios, options, func(s *results.Scenario) error { set = append(set, s); return nil }); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"hangs": "not finished within 1ms", "panics": "oops", "one fails": "Zabra: broke"} {
		if failures := set.Get(name).Failures; len(failures) != 1 || !strings.Contains(failures[0], want) {
			t.Errorf("%s: got %q, want %q", name, failures, want)
		}
	}
	if series := set.Get("hangs").Series; series != nil {
		t.Errorf("kept %v from after the time limit", series)
	}
	if want := []string{results.Zabra, results.ZooKeeper, results.ZooKeeper}; !slices.Equal(turns, want) {
		t.Errorf("turns were %v, want %v", turns, want)
	}
}

func TestSelect(t *testing.T) {
	for names, want := range map[string]string{"tls reads": "reads tls", "size soak": "million import snapshots idle-sessions soak"} {
		selected, err := Select(strings.Fields(names))
		var got []string
		for _, s := range selected {
			got = append(got, s.Name)
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q gave %v and %v, want %q", names, got, err, want)
		}
	}
	if usual, _ := Select(nil); len(usual) != len(All())-1 {
		t.Errorf("the default is %d of %d scenarios, want all but the soak", len(usual), len(All()))
	}
	if _, err := Select([]string{"raeds"}); err == nil {
		t.Error("accepted an unknown name")
	}
}
