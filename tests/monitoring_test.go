package tests

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func withAdmin(keys settings) settings { return merged(keys, settings{"admin.enableServer": "true"}) }

func adminAddr(s *testbed.Server) string { return fmt.Sprint("127.0.0.1:", s.AdminPort) }

// askAdmin takes headers as pairs of a name and a value.
func askAdmin(t *testing.T, s *testbed.Server, method, path, body string, headers ...string) (status int, answer string) {
	t.Helper()
	await(t, func() error {
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+adminAddr(s)+path, strings.NewReader(body))
		check(t, err)
		request.Close = true
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		request.Host = request.Header.Get("Host")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		status, answer = response.StatusCode, string(text)
		return err
	})
	return status, answer
}

func word(t *testing.T, s *testbed.Server, word string) string {
	t.Helper()
	answer, err := s.Word(word)
	check(t, err)
	return answer
}

// mntr also checks each line as the strictest collector does.
func mntr(t *testing.T, s *testbed.Server) map[string]string {
	t.Helper()
	values := make(map[string]string)
	for line := range strings.Lines(word(t, s, "mntr")) {
		match := regexp.MustCompile(`^zk_(\w+)\t([\w.-]+)`).FindStringSubmatch(line)
		if match == nil {
			t.Fatalf("mntr has the line %q", line)
		}
		values[match[1]] = match[2]
	}
	return values
}

// gauge reads a metric without labels from /metrics.
func gauge(t *testing.T, s *testbed.Server, name string) (float64, error) {
	t.Helper()
	_, metrics := askAdmin(t, s, "GET", "/metrics", "")
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(metrics)
	if match == nil {
		return 0, fmt.Errorf("%v has no metric %s", s, name)
	}
	return strconv.ParseFloat(match[1], 64)
}

func isReady(t *testing.T, s *testbed.Server) bool {
	t.Helper()
	status, _ := askAdmin(t, s, "GET", "/readyz", "")
	return status == http.StatusOK
}

func awaitReady(t *testing.T, s *testbed.Server) {
	t.Helper()
	await(t, func() error {
		if !isReady(t, s) {
			return fmt.Errorf("%v is not ready", s)
		}
		return nil
	})
}

func wantMatch(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("want %q in:\n%s", pattern, text)
	}
}

func TestWordsShowWhatHappened(t *testing.T) {
	t.Parallel()
	s := standalone(t, withAdmin(nil))
	c := connect(t, s)
	c.do(testbed.Create("/e", []byte("data"), wire.ModeEphemeral), testbed.Read(wire.OpGetData, "/e", true), testbed.Read(wire.OpGetChildren, "/", true))
	c.refused(wire.ErrNoNode, testbed.Read(wire.OpExists, "/two\nlines", true))
	for range 128 {
		c.do(set("/e", "data"))
	}
	c.do(testbed.Read(wire.OpGetData, "/e", true))
	id := c.Granted.Session.String()

	values := mntr(t, s)
	for name, want := range map[string]string{
		"server_state": "standalone", "znode_count": "6", "ephemerals_count": "1", "watch_count": "3",
		"global_sessions": "1", "cnt_updatelatency": "130", "cnt_readlatency": "4", "approximate_data_size": "50",
	} {
		if values[name] != want {
			t.Errorf("zk_%s is %q, want %s", name, values[name], want)
		}
	}
	if flushes, _ := strconv.Atoi(values["cnt_fsynctime"]); flushes < 130 {
		t.Errorf("%d flushes are counted for 130 lone writes", flushes)
	}
	for w, pattern := range map[string]string{
		"ruok": `^imok$`, "isro": `^rw$`, "gtmk": `^306$`, "stmk\x00\x00\x00\x00\x00\x00\x01\x32": `^306$`,
		"cons": `\[1\]\(queued=0,recved=134,sent=135,sid=` + id + `,lop=GETD,est=\d+,to=40000,lcxid=0x85,lzxid=0x100000083,`,
		"stat": `(?s)^Zookeeper version: 3\.9\.5-zabra-.*\nClients:\n /127\.0\.0\.1:\d+\[1\].*\[0\].*\n\nLatency min/avg/max: \d+/\d+\.\d+/\d+\n`,
		"dump": `(?s)Session Sets \(1\)/\(1\):\n1 expire at .*\t` + id + `\n.*Ephemerals \(1\):\n` + id + `:\n\t/e\n`,
		"wchs": `^1 connections watching 2 paths\nTotal watches:2\n$`,
		"wchc": `^` + id + `\n\t/e\n\t"/two\\nlines"\n\n$`,
		"wchp": `^/e\n\t` + id + `\n`,
		"dirs": `^datadir_size: [1-9]\d+\nlogdir_size: [1-9]\d+\n$`,
		"hash": `^100000080: \d+\n$`,
		"conf": fmt.Sprintf(`^clientPort=%d\nsecureClientPort=-1\n`, s.ClientPort),
		"what": `^$`,
	} {
		wantMatch(t, word(t, s, w), pattern)
	}
	wantMatch(t, word(t, s, "crst")+word(t, s, "cons"), `^Connection stats reset.\n.*recved=0,sent=0,sid=`)
	wantMatch(t, word(t, s, "srst")+word(t, s, "srvr"), `(?s)^Server stats reset.\n.*Received: 1\n`)

	_, metrics := askAdmin(t, s, "GET", "/metrics", "")
	for _, pattern := range []string{`\nznode_count 6\n`, `\nrequest_latency_seconds_count{kind="write"} 130\n`, `\nfsynctime{quantile="0.5"} `, `\nserving 1\n`} {
		wantMatch(t, metrics, pattern)
	}
}

func TestGoZooKeeperReadsTheWords(t *testing.T) {
	t.Parallel()
	s := standalone(t, nil)
	c := connect(t, s)
	c.do(create("/a", ""))
	stats, ok := zk.FLWSrvr([]string{s.Addr}, time.Minute)
	if !ok || stats[0].Mode != zk.ModeStandalone || stats[0].NodeCount != 6 || stats[0].Counter != 3 {
		t.Errorf("srvr reads as %+v", stats[0])
	}
	if conns, _ := zk.FLWCons([]string{s.Addr}, time.Minute); len(conns[0].Clients) != 1 || conns[0].Clients[0].SessionID != int64(c.Granted.Session) {
		t.Errorf("cons reads as %+v", conns[0])
	}
	if !zk.FLWRuok([]string{s.Addr}, time.Minute)[0] {
		t.Error("ruok fails")
	}
}

func TestMonitoringOfAnEnsembleThatLosesItsQuorum(t *testing.T) {
	t.Parallel()
	cluster := start(t, testbed.Options{Voters: 3, Settings: withAdmin(settings{"4lw.commands.whitelist": "ruok, mntr,isro"})})
	leader := leaderOf(t, cluster)
	await(t, func() error {
		if values := mntr(t, leader); values["synced_followers"] != "2" || values["peer_state"] != "leading" {
			return fmt.Errorf("mntr has %v", values)
		}
		return nil
	})
	wantMatch(t, word(t, leader, "stat"), `^stat is not executed because it is not in the whitelist.\n$`)
	_, metrics := askAdmin(t, leader, "GET", "/metrics", "")
	wantMatch(t, metrics, `(?s)\nfollower_lag_transactions{follower="\d"} \d+\nfollower_lag.*\nquorum_size 3\n`)
	wantStatuses(t, leader, map[string]int{"/healthz": 200, "/readyz": 200, "/debug/pprof/": 404, "/other": 404})

	for _, s := range cluster.Others(leader) {
		s.Kill()
	}
	awaitMode(t, leader, "")
	wantMatch(t, word(t, leader, "ruok")+word(t, leader, "isro")+word(t, leader, "mntr"), `^imoknullThis ZooKeeper instance is not currently serving requests\n$`)
	wantStatuses(t, leader, map[string]int{"/healthz": 200, "/readyz": 503, "/commands/monitor": 500, "/metrics": 200, "/console/api/node?path=/": 503})
}

func wantStatuses(t *testing.T, s *testbed.Server, want map[string]int, headers ...string) {
	t.Helper()
	for path, status := range want {
		if got, body := askAdmin(t, s, "GET", path, "", headers...); got != status {
			t.Errorf("%s with %q gives %d, want %d: %.200s", path, headers, got, status, body)
		}
	}
}

func TestChangesOverHTTPNeedCredentials(t *testing.T) {
	t.Parallel()
	s := standalone(t, withAdmin(settings{"DigestAuthenticationProvider.superDigest": digest(superUser)}))
	connect(t, s).do(testbed.SetACL("/", []wire.ACL{
		{Perms: wire.PermAll &^ wire.PermAdmin, Scheme: "world", ID: "anyone"}, {Perms: wire.PermAll, Scheme: "digest", ID: digest("op:right")},
	}, wire.AnyVersion))
	const right = "digest op:right"
	for _, command := range []string{"srst", "crst", "stmk?traceMask=1", "snapshot", "backup", "backup_log", "restore", "transfer_leader?to=1"} {
		for _, attempt := range []struct {
			status  int
			headers []string
		}{
			{401, nil},
			{401, []string{"Authorization", "Basic b3A6cmlnaHQ="}},
			{403, []string{"Authorization", "ip"}},
			{403, []string{"Authorization", "digest op:wrong"}},
			{403, []string{"Authorization", right, "Origin", "http://other.example"}},
			{403, []string{"Authorization", right, "Host", "other.example"}},
		} {
			if status, body := askAdmin(t, s, "POST", "/commands/"+command, "", attempt.headers...); status != attempt.status {
				t.Errorf("%s with %q gives %d: %.200s", command, attempt.headers, status, body)
			}
		}
	}
	wantStatuses(t, s, map[string]int{"/commands/srst": 200, "/commands/backup": 200, "/commands/restore": 405}, "Authorization", right)
	wantStatuses(t, s, map[string]int{"/commands/srst": 200}, "Authorization", "digest "+superUser)

	_, index := askAdmin(t, s, "GET", "/commands", "")
	for _, link := range regexp.MustCompile(`href="([^"]+)"`).FindAllStringSubmatch(index, -1) {
		_, body := askAdmin(t, s, "GET", link[1], "")
		if !json.Valid([]byte(body)) || strings.Contains(body, digest(superUser)) {
			t.Errorf("%s gives %s", link[1], body)
		}
	}
	_, body := askAdmin(t, s, "GET", "/commands/ruok", "")
	wantMatch(t, body, `^{\n  "command" : "ruok",\n  "error" : null\n}`)
}

func TestMetricsHaveZooKeepersNames(t *testing.T) {
	t.Parallel()
	cluster := plan(t, testbed.Options{Voters: 3})
	for _, s := range cluster.Servers {
		s.Options.Settings = withAdmin(settings{
			"metricsProvider.className": "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider",
			"metricsProvider.httpHost":  "127.0.0.1", "metricsProvider.httpPort": fmt.Sprint(s.SparePort),
		})
	}
	check(t, cluster.Start(t.Context()))
	leader := leaderOf(t, cluster)
	values := mntr(t, leader)
	var monitor map[string]any
	_, body := askAdmin(t, leader, "GET", "/commands/monitor", "")
	check(t, json.Unmarshal([]byte(body), &monitor))
	leader.AdminPort = leader.SparePort
	_, scraped := askAdmin(t, leader, "GET", "/metrics", "")

	want := func(inMntr, inPrometheus string) {
		if _, listed := monitor[inMntr]; !listed || values[inMntr] == "" || !strings.Contains(scraped, "\n"+inPrometheus+" ") {
			t.Errorf("%s is missing", inMntr)
		}
	}
	for _, name := range strings.Fields(`avg_latency min_latency max_latency packets_received packets_sent num_alive_connections
		outstanding_requests znode_count watch_count ephemerals_count approximate_data_size global_sessions local_sessions
		open_file_descriptor_count max_file_descriptor_count uptime last_client_response_size min_client_response_size
		max_client_response_size auth_failed_count non_mtls_remote_conn_count non_mtls_local_conn_count quorum_size
		learners followers synced_observers leader_uptime synced_followers synced_non_voting_followers pending_syncs
		last_proposal_size min_proposal_size max_proposal_size commit_count proposal_count snap_count connection_rejected
		connection_drop_count digest_mismatches_count diff_count looking_count connection_request_count connection_revalidate_count
		stale_sessions_expired sessionless_connections_expired bytes_received_count response_bytes watch_bytes large_requests_rejected`) {
		want(name, name)
	}
	for _, name := range strings.Fields("fsynctime snapshottime election_time dbinittime readlatency updatelatency quorum_ack_latency") {
		want("cnt_"+name, name+"_count")
		want("sum_"+name, name+"_sum")
	}
	want("p99_readlatency", `readlatency{quantile="0.99"}`)
}
