//go:build interop

package differential

import (
	"errors"
	"flag"
	"sync"
	"testing"

	"github.com/zabra/zabra/internal/testbed"
	"github.com/zabra/zabra/wire"
)

var (
	operations = flag.Int("operations", 30_000, "how many requests to send to each server")
	firstSeed  = flag.Uint64("seed", 1, "the seed of the first script")
	control    = flag.Bool("control", false, "compare ZooKeeper with itself, which shows that scripts are deterministic")
)

const operationsPerScript = 500

type pair struct{ subject, reference string }

func (p pair) play(t *testing.T, s script) (got, want *transcript) {
	var subjectErr, referenceErr error
	var wg sync.WaitGroup
	wg.Go(func() { got, subjectErr = play(p.subject, s) })
	wg.Go(func() { want, referenceErr = play(p.reference, s) })
	wg.Wait()
	if errors.Join(subjectErr, referenceErr) != nil {
		t.Fatalf("Zabra: %v\nZooKeeper: %v", subjectErr, referenceErr)
	}
	return got, want
}

func TestInteropSameTranscripts(t *testing.T) {
	subject := testbed.Zabra
	if *control {
		subject = testbed.ZooKeeper
	}
	servers := pair{startServer(t, subject), startServer(t, testbed.ZooKeeper)}
	outcomes, sent, disagreements := map[string]int{}, 0, 0
	for seed := *firstSeed; sent < *operations; seed++ {
		s := generate(seed, operationsPerScript)
		got, want := servers.play(t, s)
		if difference := firstDifference(got.lines, want.lines); difference != "" {
			t.Errorf("seed %d: %s", seed, difference)
			s = shrink(s, func(s script) bool {
				got, want := servers.play(t, s)
				return firstDifference(got.lines, want.lines) != ""
			})
			got, want = servers.play(t, s)
			t.Logf("shrunk, %s\nThe case, for testdata:\n%s", firstDifference(got.lines, want.lines), formatCase(s, want.lines))
			if disagreements++; disagreements == 5 {
				t.FailNow()
			}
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
