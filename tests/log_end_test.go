package tests

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func withEachFiller(t *testing.T, run func(*testing.T, filler)) {
	together(t, map[string]func(*testing.T){
		"zeros": func(t *testing.T) { run(t, zeros) },
		"noise": func(t *testing.T) { run(t, noise) },
	})
}

func wantLostBlockRefused(t *testing.T, s *testbed.Server, lastPath string, fill filler) {
	t.Helper()
	loseLastBlock(t, s, lastPath, fill)
	wantUnchanged := guardFiles(t, s.DataDir)
	begin(t, s).wantRefusal("damaged data in ")
	wantUnchanged()
}

func TestLostLastBlockStopsAStandaloneServer(t *testing.T) {
	t.Parallel()
	withEachFiller(t, func(t *testing.T, fill filler) {
		s := standalone(t, nil)
		paths := connect(t, s).writeNodes("/node", 90)
		stopCleanly(t, s)
		wantLostBlockRefused(t, s, paths[89], fill)
	})
}

func TestLostLastBlockIsNoticedAfterACrash(t *testing.T) {
	t.Parallel()
	s := standalone(t, nil)
	c := connect(t, s)
	paths := c.writeNodes("/node", 90)
	awaitWitness(t, s, c.LastZxid)
	s.Kill()
	wantLostBlockRefused(t, s, paths[89], zeros)
}

func awaitWitness(t *testing.T, s *testbed.Server, durable wire.Zxid) {
	t.Helper()
	const durableAt = 16
	await(t, func() error {
		for _, file := range dataFiles(t, s.DataDir, "witness") {
			if filepath.Base(file) != "witness" {
				continue // It is still to be renamed.
			}
			if b := readFile(t, file); wire.Zxid(binary.LittleEndian.Uint64(b[durableAt:])) >= durable {
				return nil
			}
		}
		return fmt.Errorf("%v has no witness of %v", s, durable)
	})
}

func TestMemberThatLostItsLastBlockDoesNotVote(t *testing.T) {
	t.Parallel()
	withEachFiller(t, func(t *testing.T, fill filler) {
		c := startSettled(t, 3, withInitLimit(shortInitLimit))
		keeper := leaderOf(t, c)
		damaged, stale := c.Others(keeper)[0], c.Others(keeper)[1]
		stopCleanly(t, stale)
		client := connect(t, damaged)
		paths := client.writeNodes("/node", 90)
		want := client.userNodes()
		stopCleanly(t, damaged, keeper)
		loseLastBlock(t, damaged, paths[89], fill)

		begin(t, stale)
		begin(t, damaged).await("not serving", damaged, stale)
		wantIdleFor(t, shortInitLimit, damaged, stale) // A member that was only in doubt would vote by now.
		findInLog(t, damaged, paths[0])

		check(t, c.Start(t.Context()))
		wantNodes(t, want, c.Servers...)
	})
}

// tornEnsemble is stopped, and its first member has bad bytes after all that it vouched for.
func tornEnsemble(t *testing.T, initLimit time.Duration) (c *testbed.Cluster, want []string) {
	t.Helper()
	c = startSettled(t, 3, withInitLimit(initLimit))
	client := connect(t, c.Servers[0])
	paths := client.writeNodes("/node", 10)
	want = client.userNodes()
	stopCleanly(t, c.Servers...)
	file, _ := findInLog(t, c.Servers[0], paths[9])
	overwrite(t, file, endOfRecords(t, file), []byte(noise(200)))
	return c, want
}

func TestTornMemberWaitsForAllVoters(t *testing.T) {
	t.Parallel()
	c, want := tornEnsemble(t, time.Hour)
	begin(t, c.Servers[1])
	printed := begin(t, c.Servers[0])
	printed.await("not serving.*torn", c.Servers[:2]...)
	check(t, c.Start(t.Context()))
	wantNodes(t, want, c.Servers...)
	printed.wantOwnData()
}

func TestTornMemberVotesAfterInitLimit(t *testing.T) {
	t.Parallel()
	c, want := tornEnsemble(t, shortInitLimit)
	printed, began := transcribe(t, c.Servers[0]), time.Now()
	launch(t, c.Servers[:2]...)
	if waited := time.Since(began); waited < shortInitLimit {
		t.Errorf("it voted after %v, before initLimit", waited)
	}
	printed.await(`level=WARN msg="[^"]*\bvot`)
	wantNodes(t, want, c.Servers[:2]...)
}

func TestRepairAfterAVoteInDoubtDeletesNothing(t *testing.T) {
	t.Parallel()
	c, want := tornEnsemble(t, shortInitLimit)
	torn, damaged := c.Servers[0], c.Servers[1]
	held := dataFiles(t, damaged.DataDir, "log.")
	overwrite(t, held[0], 100, []byte(noise(8)))
	printed := transcribe(t, torn)
	launch(t, c.Servers...)
	printed.await("voted without all voters")
	wantNodes(t, want, c.Servers...)
	check(t, damaged.Restart(t.Context()))
	readFile(t, held[0])
}
