//go:build interop

package tests

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// current stands for the binary of this source.
const current = ""

func releasedBinary(t *testing.T) string {
	t.Helper()
	binary, err := testbed.ReleasedBinary()
	check(t, err)
	return binary
}

// rollout is three voters and an observer that begin on the last release. Each
// has a client that writes all the time, and comes back to it after a restart.
type rollout struct {
	*testbed.Cluster
	t     *testing.T
	loads []*writeLoad
}

func startRollout(t *testing.T, keys settings) *rollout {
	t.Helper()
	options := testbed.Options{Voters: 3, Observers: 1, Binary: releasedBinary(t), Settings: steerable(merged(churn(), keys))}
	r := &rollout{Cluster: start(t, options), t: t}
	for _, s := range r.Servers {
		load := &writeLoad{crowd: newCrowd(t)}
		load.add(newLedger(connect(t, s), fmt.Sprint("/ledger", s.ID)), newRoamer(t, []string{s.Addr}, 0))
		r.loads = append(r.loads, load)
	}
	r.awaitProgress()
	return r
}

func (r *rollout) awaitProgress() {
	r.t.Helper()
	for _, load := range r.loads {
		load.awaitProgress(50)
	}
}

// roll restarts a member on another binary. Then each voter leads in turn, so
// that in a mixed ensemble each version leads the other.
func (r *rollout) roll(s *testbed.Server, binary string) {
	r.t.Helper()
	check(r.t, s.Terminate(r.t.Context()))
	s.Options.Binary = binary
	launch(r.t, s)
	for _, voter := range r.Servers[:3] {
		moveLead(r.t, r.Cluster, voter)
		r.awaitProgress()
	}
}

// refill wipes a member, which then copies a snapshot of the given leader.
func (r *rollout) refill(s, leader *testbed.Server) {
	r.t.Helper()
	moveLead(r.t, r.Cluster, leader)
	check(r.t, s.Terminate(r.t.Context()))
	check(r.t, s.Wipe())
	writeUntilPurged(connect(r.t, leader), leader)
	launch(r.t, s)
	r.awaitProgress()
}

func (r *rollout) finish() {
	r.t.Helper()
	for i, load := range r.loads {
		load.stopAndAudit(r.Servers[i])
	}
	wantIdentical(r.t, r.Servers...)
}

// The observer comes last, since it too holds the level back.
func TestInteropRollingUpgrade(t *testing.T) {
	t.Parallel()
	r := startRollout(t, nil)
	voters, observer := r.Servers[:3], r.Servers[3]
	for i, s := range voters {
		r.roll(s, current)
		for _, upgraded := range voters[:i+1] {
			wantLevels(t, upgraded, 1, 2)
		}
	}

	// A member that is down has announced nothing.
	check(t, observer.Terminate(t.Context()))
	moveLead(t, r.Cluster, voters[0])
	r.loads[0].awaitProgress(500)
	wantLevels(t, voters[0], 1, 2)
	launch(t, observer)

	r.roll(observer, current)
	awaitLevelRaised(t, r.Servers...)
	for _, s := range r.Servers {
		wantLevels(t, s, 2, 2)
	}
	r.finish()
	wantLevelInStatus(t, r.Cluster, 2)
}

func TestInteropVersionsCopyEachOthersSnapshots(t *testing.T) {
	t.Parallel()
	r := startRollout(t, nil)
	upgraded, old := r.Servers[0], r.Servers[1]
	r.roll(upgraded, current)
	r.refill(old, upgraded)
	r.refill(upgraded, old)
	r.finish()
}

func TestInteropRollingBackFromATrial(t *testing.T) {
	t.Parallel()
	r := startRollout(t, heldBack(nil))
	for _, s := range slices.Backward(r.Servers) {
		r.roll(s, current)
	}
	// At a higher level, this would log what the release takes for damage.
	owner := connect(t, r.Servers[0])
	owner.createEphemerals(5000)
	owner.do(closeSession)
	for _, s := range r.Servers {
		wantLevels(t, s, 1, 1)
	}
	wantLevelInStatus(t, r.Cluster, 1)

	for _, s := range r.Servers {
		r.roll(s, releasedBinary(t))
	}
	r.finish()
}

func TestInteropReleaseStaysOutOfARaisedEnsemble(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Options{Voters: 3, Settings: withAdmin(nil)})
	awaitLevelRaised(t, c.Servers...)
	s := c.Others(leaderOf(t, c))[0]
	const treasure = "for level 2 alone"
	connect(t, s).do(create("/treasure", treasure))
	wantLevels(t, s, 2, 2)
	wantReleaseToRefuseData(t, s)

	check(t, s.Wipe())
	printed := startOn(t, s, releasedBinary(t))
	await(t, func() error {
		if !strings.Contains(printed(), "feature level") {
			return fmt.Errorf("%v has not been told why it is turned away", s)
		}
		return nil
	})
	if mode := s.Mode(); mode != "" {
		t.Errorf("the release is a %s", mode)
	}
	s.Kill()
	if filesHold(t, s.DataDir, treasure) {
		t.Error("the release was sent data")
	}

	switchTo(t, s, current)
	wantIdentical(t, c.Servers...)
}

func TestInteropUpgradeOfAStandaloneServer(t *testing.T) {
	t.Parallel()
	s := start(t, testbed.Options{Binary: releasedBinary(t), Settings: heldBack(withAdmin(churn()))}).Servers[0]
	load := startWriteLoad(t, s)
	switchTo(t, s, current)
	load.awaitProgress(1000)
	wantLevels(t, s, 1, 1)
	switchTo(t, s, releasedBinary(t))
	load.awaitProgress(100)

	s.Options.Settings = withAdmin(churn())
	switchTo(t, s, current)
	awaitLevelRaised(t, s)
	wantLevels(t, s, 2, 2)
	wantReleaseToRefuseData(t, s)
	switchTo(t, s, current)
	load.finish(s)
}

// startOn returns a function that gives what the new process alone has printed.
func startOn(t *testing.T, s *testbed.Server, binary string) (printed func() string) {
	t.Helper()
	earlier := len(s.Log())
	s.Options.Binary = binary
	check(t, s.Start())
	return func() string { return s.Log()[earlier:] }
}

// switchTo crashes a server, and waits until it serves on another binary.
func switchTo(t *testing.T, s *testbed.Server, binary string) {
	t.Helper()
	s.Options.Binary = binary
	check(t, s.Restart(t.Context()))
}

// wantReleaseToRefuseData leaves the server stopped.
func wantReleaseToRefuseData(t *testing.T, s *testbed.Server) {
	t.Helper()
	s.Kill()
	before := checksums(t, dataFiles(t, s.DataDir, ""))
	printed := startOn(t, s, releasedBinary(t))
	var exit *exec.ExitError
	if err := s.Wait(t.Context()); !errors.As(err, &exit) {
		t.Fatalf("the release ends with %v", err)
	}
	wantMatch(t, printed(), "format version 2")
	if after := checksums(t, dataFiles(t, s.DataDir, "")); !maps.Equal(after, before) {
		t.Errorf("the release changed the files from\n%v\nto\n%v", before, after)
	}
}
