package apache

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/zabra/zabra/wire"
)

func TestLeafGoesWithAnAncestorThatTheLogReplaces(t *testing.T) {
	steps := []step{create("/a", "", false, 1), create("/a/b", "", false, 1), create("/a/b/unnamed", "", false, 1)}
	for name, last := range map[string]step{"deleted": remove("/a"), "created": create("/a", "", false, 2)} {
		got := files{"snapshot.3": snapshotAfter(t, steps...), "log.4": logOf(4, last)}.load(t)
		if got.Peek("/a/b/unnamed").Exists() {
			t.Errorf("%s:\n%s", name, describe(got))
		}
	}
}

func TestLoneChangeReachesADeepLeaf(t *testing.T) {
	steps := []step{create("/a", "", false, 1), create("/a/b", "", false, 1), create("/a/b/c", "", false, 1)}
	for _, last := range []step{setData("/a/b/c", "new", 1), create("/a/b/c/d", "", false, 1), remove("/a/b/c")} {
		log := logOf(1, append(steps[:3:3], last)...)
		got, want := files{"snapshot.3": snapshotAfter(t, steps...), "log.1": log}.load(t), files{"log.1": log}.load(t)
		if describe(got) != describe(want) {
			t.Errorf("got\n%s\nwant\n%s", describe(got), describe(want))
		}
	}
}

func TestWideTreeIsTheSameFromSnapshotAndLog(t *testing.T) {
	steps := []step{openSession(), create("/large", strings.Repeat("x", 3*streamWindow), false, 1), create("/p", "", false, 2)}
	for i := range int32(12_000) {
		steps = append(steps, create(fmt.Sprint("/p/", i), "data", i%100 == 0, i+1))
	}
	saved := len(steps)
	steps = append(steps, setData("/p/1", "new", 1), remove("/p/2"), create("/p/3/child", "", false, 1), step{op: wire.OpCloseSession})
	log := logOf(1, steps...)
	got := files{SnapshotName(wire.Zxid(saved)): snapshotAfter(t, steps[:saved]...), "log.1": log}.load(t)
	if describe(got) != describe(files{"log.1": log}.load(t)) || got.Peek("/p").NumChildren() != 12_000-120-1 {
		t.Error("the trees differ")
	}
}

func TestDigestCoversSettledNodes(t *testing.T) {
	steps := history()
	var want digest
	for n := range (files{"log.1": logOf(1, steps...)}).load(t).Walk() {
		want.add(&n)
	}
	files{"snapshot.b": snapshotAfter(t, steps...), "log.100000001": logOf(wire.NewZxid(1, 1), openSession().withDigest(want.sum))}.load(t)
}

func TestReplayEndsWhereTheSurveyDid(t *testing.T) {
	steps := history()
	dir := files{"log.1": logOf(1, steps[:3]...)}.write(t)
	s := initialState(dir.survey(0, math.MaxInt64), small.Tree)
	must(t, os.WriteFile(dir.Logs[0].Path, logOf(1, steps...), 0o600))
	if last, err := dir.replay(s, &Loaded{}, small); last != 3 || err != nil {
		t.Errorf("got %v, %v", last, err)
	}
}
