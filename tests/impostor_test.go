package tests

import (
	"net/http"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// mistypedThird plans a server 3 of another ensemble, whose file names servers 1 and 2 of c.
func mistypedThird(t *testing.T, c *testbed.Cluster) *testbed.Server {
	impostor := plan(t, testbed.Options{Voters: 3}).Servers[2]
	impostor.Members = []*testbed.Server{c.Servers[0], c.Servers[1], impostor}
	return impostor
}

func TestBlankImpostorCannotTakeASeat(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Options{Voters: 3})
	third, impostor := c.Servers[2], mistypedThird(t, c)
	terminateAll(t, third)
	connect(t, c.Servers[0]).do(create("/a", "ours"))

	check(t, impostor.Start())
	awaitLog(t, impostor, "a server without data calls as server 3")
	check(t, third.Wipe()) // It is as blank as the impostor.
	launch(t, third)
	connect(t, third).wantData("/a", "ours")
	if mode := impostor.Mode(); mode != "" {
		t.Errorf("the impostor serves as %s", mode)
	}
}

func TestServerAtTheListedAddressRegainsItsSeat(t *testing.T) {
	t.Parallel()
	c := plan(t, testbed.Options{Voters: 3})
	third, impostor := c.Servers[2], mistypedThird(t, c)
	launch(t, c.Servers[0], impostor) // It is there before the ensemble has an id.
	launch(t, c.Servers[1])
	connect(t, c.Servers[0]).do(create("/a", "ours"))

	launch(t, third)
	connect(t, third).wantData("/a", "ours")
	awaitMode(t, impostor, "")
}

func TestMemberOfAnotherEnsembleIsNotJustUnreachable(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Options{Voters: 3, Settings: withAdmin(nil)})
	first, second, third := c.Servers[0], c.Servers[1], c.Servers[2]
	connect(t, first).do(create("/a", "in the backup"))
	_, snapshot := askAdmin(t, first, "GET", "/commands/snapshot", "", "Authorization", "ip")
	restore := func(s *testbed.Server) {
		if status, body := askAdmin(t, s, "POST", "/commands/restore", snapshot, "Authorization", "ip"); status != http.StatusOK {
			t.Fatalf("%d %s", status, body)
		}
	}

	restore(first)
	awaitLog(t, first, "If this server was restored, keep its data")
	restore(second)
	awaitLog(t, third, "each of server 1 and server 2 answers, but belongs to another ensemble")
	if _, body := askAdmin(t, third, "GET", "/readyz", ""); !strings.Contains(body, "move its data directory away") {
		t.Errorf("/readyz names no remedy: %s", body)
	}

	connect(t, first).do(testbed.Sync())
	terminateAll(t, third)
	check(t, third.Wipe())
	launch(t, third)
	connect(t, third).wantData("/a", "in the backup")
}

func TestMemberBelowTheFeatureLevelIsNotJustUnreachable(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Options{Voters: 3})
	awaitLevelRaised(t, c.Servers...)
	first, outdated := c.Servers[0], c.Servers[2]
	terminateAll(t, c.Servers[1], outdated)
	check(t, outdated.Wipe())
	outdated.Options.Settings = heldBack(nil)
	check(t, outdated.Start())
	awaitLog(t, first, "server 3 answers, but is below the ensemble's feature level")
	awaitLog(t, outdated, "server 1 answers, but refuses this server for its feature level")
}
