package tests

import (
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// Every answered write is on both, so either alone holds them all.
func TestOneOfTwoVotersRepairsFromTheOther(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"wiped": func(t *testing.T) {
			harmEachOfTwo(t, func(s *testbed.Server, _ string) { check(t, s.Wipe()) })
		},
		"damaged": func(t *testing.T) {
			harmEachOfTwo(t, func(s *testbed.Server, path string) { damageRecord(t, s, path) })
		},
	})
}

func harmEachOfTwo(t *testing.T, harm func(s *testbed.Server, path string)) {
	c := startSettled(t, 2, withInitLimit(time.Hour))
	for _, victim := range c.Servers {
		client := connect(t, victim)
		paths := client.writeNodes("/via "+victim.String(), 10)
		want := client.userNodes()
		stopCleanly(t, victim)
		harm(victim, paths[5])

		began := time.Now()
		check(t, c.Start(t.Context()))
		t.Logf("%v was repaired in %v", victim, time.Since(began))
		wantNodes(t, want, c.Servers...)
	}
}
