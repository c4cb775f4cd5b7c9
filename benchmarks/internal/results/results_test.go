package results

import (
	"path/filepath"
	"reflect"
	"testing"
)

func TestRunsMergeByWholeScenario(t *testing.T) {
	path, order := filepath.Join(t.TempDir(), "results.json"), []string{"a", "b"}
	run := func(name, server string) *Scenario {
		s := &Scenario{Name: name}
		s.Add(Subject{Server: server}, Metric{Name: "p{}", Unit: Microseconds, At: 99.9}, 1)
		s.Add(Subject{Server: server}, Metric{Name: "p{}", Unit: Microseconds, At: 99.9}, 2)
		return s
	}
	for _, s := range []*Scenario{run("b", ZooKeeper), run("a", ZooKeeper), run("b", Zabra)} {
		set, err := Load(path)
		if err == nil {
			err = set.With(s, order).Save(path)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	got, err := Load(path)
	if want := (Set{run("a", ZooKeeper), run("b", Zabra)}); err != nil || !reflect.DeepEqual(got, want) || Median(got[1].Series[0].Samples) != 1.5 {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}
