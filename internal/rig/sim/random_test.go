package sim

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/snapshot"
)

var (
	seeds     = flag.Uint64("seeds", sampleSeeds, "how many seeds TestRandom runs")
	firstSeed = flag.Uint64("seed", 1, "the first of them")
	story     = flag.Bool("story", false, "print each fault, and every member's log")

	codec = snapshot.NewCodec(1)
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(1000) // the live heap is tiny
	m.Run()
}

func baseSettings() settings {
	s := settings{codec: codec}
	if *story {
		s.log = os.Stdout
	}
	return s
}

// attempt returns what went wrong in a run, or "".
func attempt(run func()) (failure string) {
	defer func() {
		switch found := recover().(type) {
		case nil:
		case violation:
			failure = string(found)
		default:
			failure = fmt.Sprintf("panic: %v\n%s", found, debug.Stack())
		}
	}()
	run()
	return ""
}

func TestRandom(t *testing.T) {
	total, failures := tally{}, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		w := randomWorld(seed, baseSettings())
		if failure := attempt(w.runRandom); failure != "" {
			t.Errorf("-seed %d -seeds 1 -story: %s", seed, failure)
			if failures++; failures == 10 {
				t.FailNow()
			}
		}
		for _, s := range w.servers {
			s.halt()
		}
		w.tally["epochs"] = len(w.check.leaders)
		for name, n := range w.tally {
			total[name] += n
		}
	}
	for _, name := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%9d %s", total[name], name)
	}
	for _, name := range []string{
		"DIFF", "TRUNC", "TRUNC+DIFF", "SNAP", "memberships", "expired sessions", "answered syncs", "locks taken", "held replies",
		"wiped disks", "zeroed blocks", "misdirected blocks", "unreadable blocks", "damaged while running",
		"mends", "forced votes", "restores", "divergences", "createIfNotExists", "removeRecursive", "tryRemove",
	} {
		if total[name] == 0 && *seeds >= 200 {
			t.Errorf("never reached: %s", name)
		}
	}
}

func TestSeedReplaysExactly(t *testing.T) {
	traces := map[uint32]bool{}
	const runs = 4 + timings
	for seed := range uint64(runs) {
		first, second := randomWorld(seed, baseSettings()), randomWorld(seed, baseSettings())
		first.runRandom()
		second.runRandom()
		if first.trace != second.trace || first.now != second.now || first.issued != second.issued {
			t.Errorf("seed %d ran differently the second time", seed)
		}
		traces[first.trace] = true
	}
	if len(traces) < runs/2 { // a standalone server sends nothing
		t.Errorf("%d seeds gave only %d different runs", runs, len(traces))
	}
}

func TestPlantedBugsAreCaught(t *testing.T) {
	for name, planted := range map[string]struct {
		bug  bug
		want string
	}{
		"acknowledging before the flush":       {ackBeforeFlush, "invariant 4"},
		"storing the epoch before the history": {epochBeforeHistory, "invariant 3"},
		"counting an observer":                 {countObservers, "invariant 4"},
		"resending without the sequence check": {resendUnchecked, "invariant 6"},
	} {
		t.Run(name, func(t *testing.T) {
			s := baseSettings()
			s.members, s.bug = membersOf(3, 2), planted.bug
			for seed := range uint64(100) {
				if failure := attempt(randomWorld(seed, s).runRandom); strings.Contains(failure, planted.want) {
					t.Logf("seed %d: %s", seed, failure)
					return
				}
			}
			t.Errorf("no seed broke %s", planted.want)
		})
	}
}
