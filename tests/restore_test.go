package tests

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

func TestRestoredMemberStaysOutOfItsOldEnsemble(t *testing.T) {
	t.Parallel()
	cluster := start(t, testbed.Options{Voters: 3, Settings: withAdmin(nil)})
	first, second, third := cluster.Servers[0], cluster.Servers[1], cluster.Servers[2]
	c := connect(t, first)
	c.do(create("/kept", "before"))
	_, snapshot := askAdmin(t, first, "GET", "/commands/snapshot", "", "Authorization", "ip")
	c.do(set("/kept", "after"))
	restore := func(s *testbed.Server) {
		if status, body := askAdmin(t, s, "POST", "/commands/restore", snapshot, "Authorization", "ip"); status != http.StatusOK {
			t.Fatalf("%d %s", status, body)
		}
	}

	// An operator is slow enough for the restored member to meet the others.
	restore(first)
	await(t, func() error {
		if _, since, _ := strings.Cut(first.Log(), "replacing all data"); !strings.Contains(since, "not serving") && first.Mode() == "" {
			return errors.New("it has neither joined the others nor given up")
		}
		return nil
	})
	if first.Mode() != "" || strings.Contains(first.Log(), "lost its data") {
		t.Fatal("the old ensemble has taken the restored member for one that lost its data")
	}

	restore(second)
	c = connect(t, first)
	c.wantData("/kept", "before")
	c.do(create("/since", "new"))
	restore(third)
	c = connect(t, third)
	c.wantData("/kept", "before")
	c.wantData("/since", "new")
}
