package tests

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func awaitMntr(t *testing.T, s *testbed.Server, want map[string]string) {
	t.Helper()
	await(t, func() error {
		values := mntr(t, s)
		for name, value := range want {
			if values[name] != value {
				return fmt.Errorf("zk_%s of %v is %q, want %s", name, s, values[name], value)
			}
		}
		return nil
	})
}

func wantNumberForms(t *testing.T, s *testbed.Server) {
	t.Helper()
	whole, withPoint := regexp.MustCompile(`^-?\d+$`), regexp.MustCompile(`^\d+\.\d{1,4}$`)
	want := func(source, name, value string) {
		form := whole
		if strings.HasPrefix(name, "avg_") {
			form = withPoint
		}
		if !form.MatchString(value) {
			t.Errorf("%s has %s as %s", source, name, value)
		}
	}
	_, body := askAdmin(t, s, "GET", "/commands/monitor", "")
	var monitor map[string]json.RawMessage
	check(t, json.Unmarshal([]byte(body), &monitor))
	for name, value := range mntr(t, s) {
		if name != "version" && !strings.HasSuffix(name, "_state") {
			want("mntr", name, value)
			want("monitor", name, string(monitor[name]))
		}
	}
	_, body = askAdmin(t, s, "GET", "/commands/server_stats", "")
	wantMatch(t, body, `"avg_latency" : \d+\.\d+,`)
}

func TestEachNumberKeepsItsForm(t *testing.T) {
	t.Parallel()
	s := standalone(t, withAdmin(nil))
	wantNumberForms(t, s)
	connect(t, s).do(create("/a", ""), exists("/a"))
	wantNumberForms(t, s)
}

func TestMetricsCountWatchesEnsembleNamesAndRecovery(t *testing.T) {
	t.Parallel()
	s := standalone(t, settings{"authProvider.1": "org.apache.zookeeper.server.auth.EnsembleAuthenticationProvider", "ensembleAuthName": "red"})
	c, other := connect(t, s), connect(t, s)
	c.refused(wire.ErrNoNode, testbed.Read(wire.OpExists, "/a", true))
	c.do(testbed.Auth("ensemble", "red"), create("/a", ""), testbed.Read(wire.OpGetData, "/a", true), testbed.Read(wire.OpGetChildren, "/", true))
	other.do(testbed.Read(wire.OpGetData, "/a", true), set("/a", "watched"), set("/a", "unwatched"), testbed.Read(wire.OpGetData, "/a", true), testbed.Delete("/a", -1))
	_, _ = other.Do(testbed.Auth("ensemble", "green")) // It is closed.
	awaitMntr(t, s, map[string]string{
		"sum_node_created_watch_count": "1", "sum_node_deleted_watch_count": "1", "sum_node_children_watch_count": "1",
		"sum_node_changed_watch_count": "2", "cnt_node_changed_watch_count": "1", "avg_node_changed_watch_count": "2.0",
		"ensemble_auth_success": "1", "ensemble_auth_fail": "1", "sum_startup_txns_loaded": "0", "learner_commit_received_count": "0",
	})
	commits := mntr(t, s)["commit_count"]
	awaitMntr(t, s, map[string]string{"sum_sync_processor_batch_size": commits, "sync_processor_request_queued": commits, "cnt_propagation_latency": commits})
	check(t, s.Terminate(t.Context()))
	launch(t, s)
	awaitMntr(t, s, map[string]string{"sum_startup_txns_loaded": commits})
}

// Solr's status page compares zk_followers with the servers in its connect string.
func TestObserversAreLearnersButNotFollowers(t *testing.T) {
	t.Parallel()
	cluster := start(t, testbed.Options{Voters: 2, Observers: 1})
	leader, observer := leaderOf(t, cluster), cluster.Servers[2]
	connect(t, leader).resumeOn(observer).do(create("/a", ""))
	awaitMntr(t, leader, map[string]string{
		"learners": "2", "followers": "1", "synced_followers": "1", "synced_observers": "1", "revalidate_count": "1",
	})
	awaitMntr(t, observer, map[string]string{"cnt_follower_sync_time": mntr(t, observer)["cnt_election_time"]})
	values := mntr(t, observer)
	if commits := values["commit_count"]; commits == "0" || values["learner_commit_received_count"] != commits || values["learner_proposal_received_count"] == "0" {
		t.Errorf("the observer has %v", values)
	}
}
