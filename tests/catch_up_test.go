package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

func TestRestartUnderLoadCatchesUpByDiff(t *testing.T) {
	t.Parallel()
	t.Run("follower", func(t *testing.T) { restartUnderLoad(t, false) })
	t.Run("leader", func(t *testing.T) { restartUnderLoad(t, true) })
}

func restartUnderLoad(t *testing.T, victimLeads bool) {
	c := startSettled(t, 3, churn())
	load := startWriteLoad(t, c.Servers...)
	load.awaitProgress(1000)
	victim := leaderOf(t, c)
	if !victimLeads {
		victim = c.Others(victim)[0]
	}
	stopCleanly(t, victim)
	load.awaitProgress(100)
	leader := leaderOf(t, c)
	awaitSnapshots(t, leader, 6) // twice as many as are kept

	snaps, diffs := counter(t, leader, "snap_count"), counter(t, leader, "diff_count")
	launch(t, victim)
	snaps, diffs = counter(t, leader, "snap_count")-snaps, counter(t, leader, "diff_count")-diffs
	if snaps != 0 || diffs == 0 {
		t.Errorf("the leader sent %d snapshots and %d DIFFs", snaps, diffs)
	}
	load.finish(c.Servers...)
}

func awaitSnapshots(t *testing.T, s *testbed.Server, count int) {
	t.Helper()
	printed := transcribe(t, s)
	await(t, func() error {
		if taken := strings.Count(printed.String(), "took a snapshot"); taken < count {
			return fmt.Errorf("%v has taken %d of %d snapshots", s, taken, count)
		}
		return nil
	})
}
