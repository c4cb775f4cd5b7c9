package tests

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// rot is damage to a running server. Its prepare writes what is needed, and
// returns the step that does the harm and names the file.
type rot struct {
	keys    settings
	prepare func(c session, s *testbed.Server) (strike func() string)
}

func rotInOpenSegment(c session, s *testbed.Server) func() string {
	paths := c.writeNodes("/node", 20)
	return func() string { return damageRecord(c.t, s, paths[5]) }
}

func rotInSealedSegment(c session, s *testbed.Server) func() string {
	strike := rotInOpenSegment(c, s)
	for range 3 {
		c.do(set("/", noise(100<<10)))
	}
	return strike
}

func rotInSnapshot(c session, s *testbed.Server) func() string {
	c.writeNodes("/node", 20)
	file := c.writeUntilSnapshots(s, 1)[0]
	c.do(create("/later", "")) // The next snapshot gets another name.
	return func() string {
		flipBit(c.t, file, len(readFile(c.t, file))/2)
		return file
	}
}

func TestScrubReplacesDamagedFiles(t *testing.T) {
	t.Parallel()
	for name, r := range map[string]rot{
		"open segment":   {nil, rotInOpenSegment},
		"sealed segment": {settings{"preAllocSize": "128"}, rotInSealedSegment},
		"snapshot":       {settings{"snapCount": "300"}, rotInSnapshot},
	} {
		together(t, map[string]func(*testing.T){
			name + " standalone":  func(t *testing.T) { scrubAway(t, 1, r) },
			name + " of a member": func(t *testing.T) { scrubAway(t, 3, r) },
		})
	}
}

func scrubAway(t *testing.T, voters int, r rot) {
	c := startSettled(t, voters, merged(r.keys, settings{"zabra.scrubInterval": "200ms"}))
	s := c.Servers[0]
	client := connect(t, s)
	strike := r.prepare(client, s)
	earlier := dataFiles(t, s.DataDir, "snapshot.")

	printed := transcribe(t, s)
	damaged := strike()
	printed.await("scrub")
	await(t, func() error {
		if counter(t, s, "scrub_damage_count") == 0 {
			return fmt.Errorf("%v has counted no damage", s)
		}
		if slices.Contains(dataFiles(t, s.DataDir, ""), damaged) {
			return fmt.Errorf("%s is still there", damaged)
		}
		return nil
	})
	snapshots := dataFiles(t, s.DataDir, "snapshot.")
	if !slices.ContainsFunc(snapshots, func(file string) bool { return !slices.Contains(earlier, file) }) {
		t.Errorf("%s is gone, and none of %q is new", damaged, snapshots)
	}

	client.writeNodes("/after", 5)
	want := client.userNodes()
	s.Kill()
	printed = transcribe(t, s)
	launch(t, s)
	wantNodes(t, want, c.Servers...)
	printed.wantOwnData()
}
