package tests

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// These follow the steps in docs/operations.md.

func TestRunbookMembersAreDown(t *testing.T) {
	t.Parallel()
	c := startSettled(t, 3, nil)
	survivor := c.Servers[0]
	client := connect(t, survivor)
	client.writeNodes("/node", 10)
	want := client.userNodes()
	printed := transcribe(t, survivor)
	killAll(c.Others(survivor)...)
	printed.await("not serving.*is unreachable")

	check(t, c.Start(t.Context()))
	wantNodes(t, want, c.Servers...)
}

func TestRunbookTooManyHaveLostTheirData(t *testing.T) {
	t.Parallel()
	c := startSettled(t, 3, nil)
	survivor := leaderOf(t, c)
	lost := c.Others(survivor)
	client := connect(t, survivor)
	client.writeNodes("/node", 10)
	want := client.userNodes()
	printed := transcribe(t, survivor)
	killAll(lost...)
	for _, s := range lost {
		check(t, s.Wipe())
		s.Options.Args = forceVote()
	}
	printed.await("not serving")

	check(t, c.Start(t.Context()))
	wantNodes(t, want, c.Servers...)

	// Once is enough: without the flag, they are a quorum by themselves.
	killAll(c.Servers...)
	for _, s := range lost {
		s.Options.Args = nil
	}
	launch(t, lost...)
	wantNodes(t, want, lost...)
}

func TestRunbookTooManyMachinesAreGone(t *testing.T) {
	t.Parallel()
	c := plan(t, testbed.Options{Voters: 5})
	for _, s := range c.Servers {
		s.Members = c.Servers
		useDynamicFile(t, s)
	}
	check(t, c.Start(t.Context()))
	ahead, behind := c.Servers[0], c.Servers[1]
	stopCleanly(t, behind)
	client := connect(t, ahead)
	client.writeNodes("/node", 10)
	want := client.userNodes()
	killAll(c.Servers[2:]...)
	stopCleanly(t, ahead)

	best := slices.MaxFunc([]*testbed.Server{behind, ahead}, func(a, b *testbed.Server) int {
		return cmp.Compare(inspectedZxid(t, a), inspectedZxid(t, b))
	})
	best.KeepConfig, best.Members = false, []*testbed.Server{best}
	delete(best.Options.Settings, "dynamicConfigFile")
	launch(t, best)
	awaitMode(t, best, "standalone")
	wantNodes(t, want, best)

	for range 2 {
		s, err := c.Add()
		check(t, err)
		best.Members = append(best.Members, s)
	}
	fresh := best.Members[1:]
	stopCleanly(t, best)
	begin(t, best)
	awaitWord(t, best, "ruok", "imok")
	for _, s := range fresh {
		s.Members = best.Members
	}
	launch(t, fresh...)
	wantNodes(t, want, best.Members...)
	best.Kill()
	connect(t, fresh[0]).do(create("/after", ""))
}

func inspectedZxid(t *testing.T, s *testbed.Server) uint64 {
	t.Helper()
	var verdict struct{ Zxid string }
	check(t, json.Unmarshal([]byte(zabractl(t, "--json", "inspect", "--data-dir", s.DataDir)), &verdict))
	zxid, err := strconv.ParseUint(verdict.Zxid, 0, 64)
	check(t, err)
	return zxid
}

func TestRunbookFullDiskIsNotCuredByDeletingTheLog(t *testing.T) {
	t.Parallel()
	s := standalone(t, settings{"preAllocSize": "128"})
	c := connect(t, s)
	for range 3 {
		c.do(set("/", noise(100<<10)))
	}
	s.Kill()
	check(t, os.Remove(dataFiles(t, s.DataDir, "log.")[0]))
	begin(t, s).wantRefusal("damaged data in ")
}

func TestRunbookFullDiskOfAMemberIsEmptied(t *testing.T) {
	t.Parallel()
	c, logDir := plan(t, testbed.Options{Voters: 3}), t.TempDir()
	full := c.Servers[0]
	full.Options.Settings["dataLogDir"] = filepath.ToSlash(logDir)
	check(t, c.Start(t.Context()))
	client := connect(t, full)
	client.writeNodes("/node", 10)
	want := client.userNodes()
	wantNodes(t, want, c.Servers...)
	full.Kill()

	for _, dir := range []string{full.DataDir, logDir} {
		check(t, os.RemoveAll(filepath.Join(dir, "zabra")))
	}
	launch(t, full)
	wantNodes(t, want, c.Servers...)
	c.Servers[1].Kill()
	connect(t, full).do(create("/after", ""))
}
