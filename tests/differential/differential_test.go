//go:build interop

package differential

import (
	"flag"
	"strings"
	"sync"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

var (
	operations = flag.Int("operations", 30_000, "how many requests to send to each server")
	firstSeed  = flag.Uint64("seed", 1, "the seed of the first script")
	viaSeat    = flag.Bool("seat", false, "also compare a Zabra that follows a ZooKeeper leader")
	control    = flag.Bool("control", false, "compare ZooKeeper with itself, which shows that scripts are deterministic")
)

const operationsPerScript = 500

// panel is the reference server, then those that must agree with it.
type panel []struct{ name, addr string }

// play returns the reference's transcript, and the first departure from it.
func (p panel) play(t *testing.T, s script) (want *transcript, difference string) {
	transcripts, errs := make([]*transcript, len(p)), make([]error, len(p))
	var wg sync.WaitGroup
	for i, server := range p {
		wg.Go(func() { transcripts[i], errs[i] = play(server.addr, s) })
	}
	wg.Wait()
	for i, server := range p {
		if errs[i] != nil {
			t.Fatalf("%s: %v", server.name, errs[i])
		}
		if d := firstDifference(transcripts[i].lines, transcripts[0].lines); d != "" && difference == "" {
			difference = "on " + server.name + ", " + d
		}
	}
	return transcripts[0], difference
}

func startPanel(t *testing.T) panel {
	reference := panel{{"ZooKeeper", startServer(t, testbed.ZooKeeper, 1)}}
	if *control {
		return append(reference, panel{{"another ZooKeeper", startServer(t, testbed.ZooKeeper, 1)}}...)
	}
	if *viaSeat {
		reference = append(reference, panel{{"a seat", startSeat(t)}}...)
	}
	return append(reference, panel{
		{"a standalone Zabra", startServer(t, testbed.Zabra, 1)},
		{"a Zabra follower that answers as Keeper", startServer(t, testbed.Zabra, 3)},
	}...)
}

// isDated reports whether a ZooKeeper is of version 3.8.
func isDated(t *testing.T, addr string) bool {
	answer, err := (&testbed.Server{Addr: addr}).Word("srvr")
	if err != nil {
		t.Fatal(err)
	}
	version, _, _ := strings.Cut(answer, "\n")
	t.Log(version)
	return strings.Contains(version, "version: 3.8.")
}

func TestInteropSameTranscripts(t *testing.T) {
	servers := startPanel(t)
	dated := isDated(t, servers[0].addr)
	outcomes, sent, disagreements := map[string]int{}, 0, 0
	for seed := *firstSeed; sent < *operations && disagreements < 5; seed++ {
		s := generate(seed, operationsPerScript, dated)
		want, difference := servers.play(t, s)
		if difference != "" {
			disagreements++
			t.Errorf("seed %d: %s", seed, difference)
			s = shrink(s, func(s script) bool {
				_, difference := servers.play(t, s)
				return difference != ""
			})
			want, difference = servers.play(t, s)
			t.Logf("shrunk: %s\nThe case, for testdata:\n%s", difference, formatCase(s, want.lines))
		}
		sent += s.operations()
		for outcome, n := range want.outcomes {
			outcomes[outcome] += n
		}
	}
	t.Logf("%d requests: %v", sent, outcomes)
	checkCoverage(t, outcomes)
}

func TestInteropSavedCasesAreZooKeepers(t *testing.T) { replayCases(t, testbed.ZooKeeper) }

// checkCoverage fails if the scripts have stopped reaching something.
func checkCoverage(t *testing.T, outcomes map[string]int) {
	var wanted []string
	for _, op := range []wire.Op{
		wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL, wire.OpDelete, wire.OpSetData, wire.OpSetACL,
		wire.OpExists, wire.OpGetData, wire.OpGetACL, wire.OpGetChildren, wire.OpGetChildren2, wire.OpGetEphemerals,
		wire.OpGetAllChildrenNumber, wire.OpMulti, wire.OpMultiRead, wire.OpSync, wire.OpPing, wire.OpAuth, wire.OpSASL, wire.OpWhoAmI,
		wire.OpAddWatch, wire.OpCheckWatches, wire.OpRemoveWatches, wire.OpSetWatches, wire.OpSetWatches2, wire.OpCloseSession,
	} {
		wanted = append(wanted, op.String())
	}
	for _, code := range []wire.Code{
		wire.ErrMarshalling, wire.ErrUnimplemented, wire.ErrBadArguments, wire.ErrNoNode, wire.ErrNoAuth, wire.ErrBadVersion,
		wire.ErrNoChildrenForEphemerals, wire.ErrNodeExists, wire.ErrNotEmpty, wire.ErrInvalidACL, wire.ErrAuthFailed,
		wire.ErrNoWatcher, wire.ErrReconfigDisabled, wire.ErrQuotaExceeded,
	} {
		wanted = append(wanted, code.Error())
	}
	for event := wire.EventCreated; event <= wire.EventChildrenChanged; event++ {
		wanted = append(wanted, event.String())
	}
	for _, outcome := range wanted {
		if outcomes[outcome] == 0 {
			t.Errorf("no script reached %q", outcome)
		}
	}
}
