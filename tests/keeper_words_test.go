package tests

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

var keeperWords = []string{"ftfl", "apiv", "lgif", "rqld", "ydld", "csnp"}

// awaitKeeper waits until the feature level lets the setting take effect.
func awaitKeeper(t *testing.T, s *testbed.Server) {
	t.Helper()
	await(t, func() error {
		if answer, err := s.Word("apiv"); answer != "2" {
			return fmt.Errorf("%v answers apiv with %q: %w", s, answer, err)
		}
		return nil
	})
}

// tabbed reads an answer as strictly as ClickHouse's operator does.
func tabbed(t *testing.T, s *testbed.Server, asked string) map[string]string {
	t.Helper()
	values := map[string]string{}
	for line := range strings.Lines(word(t, s, asked)) {
		parts := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(parts) != 2 || parts[0] == "" || parts[1] == "" {
			t.Fatalf("%s has the line %q", asked, line)
		}
		values[parts[0]] = parts[1]
	}
	return values
}

func TestKeepersWordsRunAnEnsemble(t *testing.T) {
	t.Parallel()
	cluster := start(t, testbed.Options{Voters: 3, Settings: withAdmin(settings{
		"zabra.keeper.enabled": "true", "zabra.keeper.disabledFlags": "check_stat", "audit.enable": "true",
	})})
	for _, s := range cluster.Servers {
		awaitKeeper(t, s)
	}
	first := leaderOf(t, cluster)
	second := cluster.Others(first)[0]
	want := func(got, want string) {
		t.Helper()
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	want(tabbed(t, first, "mntr")["zk_followers"], "2")
	want(tabbed(t, second, "mntr")["zk_server_state"], "follower")
	flags := tabbed(t, second, "ftfl")
	want(flags["multi_read"]+flags["check_stat"], "10")

	written := connect(t, second).do(create("/a", "")).Zxid
	asked := word(t, second, "csnp")
	want(asked, fmt.Sprint(int64(written)))
	await(t, func() error {
		if taken := tabbed(t, second, "lgif")["last_snapshot_idx"]; taken != asked {
			return fmt.Errorf("the last snapshot is at %s, want %s", taken, asked)
		}
		return nil
	})
	log := tabbed(t, second, "lgif")
	want(log["last_log_idx"]+" "+log["last_committed_log_idx"], asked+" "+asked)
	want(log["last_log_term"], strconv.Itoa(int(written.Epoch())))

	want(word(t, second, "rqld"), "Sent leadership request to leader.")
	awaitMode(t, second, "leader")
	awaitLog(t, second, "operation=rqld")
	awaitMode(t, first, "follower")
	await(t, func() error {
		if answer := word(t, second, "ydld"); answer != "Sent yield leadership request to leader." {
			return fmt.Errorf("ydld answers %q", answer)
		}
		return nil
	})
	awaitMode(t, second, "follower")

	wantStatuses(t, second, map[string]int{"/ready": http.StatusOK})
	for _, s := range cluster.Others(second) {
		s.Kill()
	}
	awaitMode(t, second, "")
	wantStatuses(t, second, map[string]int{"/ready": http.StatusServiceUnavailable})
	want(word(t, second, "rqld"), "Failed to send leadership request to leader.")
}

func TestKeepersWordsNeedTheSettingAndTheWhitelist(t *testing.T) {
	t.Parallel()
	without := standalone(t, withAdmin(settings{"4lw.commands.whitelist": "*"}))
	heldBack := standalone(t, settings{"4lw.commands.whitelist": "*", "zabra.keeper.enabled": "true", "zabra.maxFeatureLevel": "1"})
	unlisted := standalone(t, settings{"4lw.commands.whitelist": "mntr", "zabra.keeper.enabled": "true"})
	connect(t, unlisted) // The level is raised before the first session opens.
	for _, asked := range keeperWords {
		for _, s := range []*testbed.Server{without, heldBack} {
			if answer, _ := s.Word(asked); answer != "" {
				t.Errorf("without the setting in effect, %s answers %q", asked, answer)
			}
		}
		wantMatch(t, word(t, unlisted, asked), "not in the whitelist")
	}
	wantStatuses(t, without, map[string]int{"/ready": http.StatusNotFound})
}
