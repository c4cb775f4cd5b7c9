package tests

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

func heldBack(keys settings) settings { return merged(keys, settings{"zabra.maxFeatureLevel": "1"}) }

// awaitLevelRaised waits out the moment after a start when an ensemble still
// behaves as the first release. That release, which shows no level, passes.
func awaitLevelRaised(t *testing.T, servers ...*testbed.Server) {
	t.Helper()
	for _, s := range servers {
		await(t, func() error {
			if answer, err := s.Word("mntr"); err != nil || answer == notServing || strings.Contains(answer, "zk_feature_level\t1\n") {
				return fmt.Errorf("%v has not raised its feature level (%w)", s, err)
			}
			return nil
		})
	}
}

// wantLevels checks the level in force, and the one that the server announces.
func wantLevels(t *testing.T, s *testbed.Server, inForce, announced int) {
	t.Helper()
	connect(t, s).do(testbed.Sync())
	for name, want := range map[string]int{"feature_level": inForce, "max_feature_level": announced} {
		if got, err := gauge(t, s, name); err != nil || got != float64(want) {
			t.Fatalf("%s of %v is %v (%v), want %d", name, s, got, err, want)
		}
	}
	if got := mntr(t, s)["feature_level"]; got != strconv.Itoa(inForce) {
		t.Fatalf("zk_feature_level of %v is %q, want %d", s, got, inForce)
	}
}

// wantLevelInStatus checks every row of zabractl's table.
func wantLevelInStatus(t *testing.T, c *testbed.Cluster, level int) {
	t.Helper()
	table := zabractl(t, "--server", strings.Join(c.Addrs(), ","), "status")
	lines := strings.Split(strings.TrimSpace(table), "\n")
	column := strings.Index(lines[0], "LEVEL")
	if column < 0 || len(lines) != 1+len(c.Servers) {
		t.Fatalf("want a level for each of %d servers in:\n%s", len(c.Servers), table)
	}
	for _, row := range lines[1:] {
		wantMatch(t, row, fmt.Sprintf(`^.{%d}%d\b`, column, level))
	}
}

func TestNewServersRaiseTheirLevelUnlessHeldBack(t *testing.T) {
	t.Parallel()
	for name, voters := range map[string]int{"standalone": 1, "ensemble": 3} {
		t.Run(name, func(t *testing.T) {
			c := plan(t, testbed.Options{Voters: voters, Settings: withAdmin(nil)})
			cautious := c.Servers[0]
			cautious.Options.Settings = heldBack(withAdmin(nil))
			check(t, c.Start(t.Context()))
			connect(t, cautious).do(create("/a", ""))
			wantLevels(t, cautious, 1, 1)
			wantLevelInStatus(t, c, 1)

			cautious.Options.Settings = withAdmin(nil)
			check(t, cautious.Restart(t.Context()))
			awaitLevelRaised(t, c.Servers...)
			for _, s := range c.Servers {
				wantLevels(t, s, 2, 2)
			}
			wantLevelInStatus(t, c, 2)
		})
	}
}
