//go:build interop

package tests

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// clickHouse is Debian's server, which is older than every extension of Keeper's.
type clickHouse struct {
	t   *testing.T
	url string
}

func startClickHouse(t *testing.T, name string, keeper *testbed.Server) *clickHouse {
	t.Helper()
	// The member has no use for these two ports.
	dir, web, betweenReplicas := t.TempDir(), keeper.AdminPort, keeper.SparePort
	config := filepath.Join(dir, "config.xml")
	check(t, os.WriteFile(config, fmt.Appendf(nil, `<yandex>
		<path>%[1]s/data/</path>
		<logger><level>warning</level><log>%[1]s/log</log></logger>
		<listen_host>127.0.0.1</listen_host>
		<http_port>%[2]d</http_port>
		<tcp_port>0</tcp_port>
		<interserver_http_host>127.0.0.1</interserver_http_host>
		<interserver_http_port>%[3]d</interserver_http_port>
		<zookeeper>%[4]s</zookeeper>
		<macros><replica>%[5]s</replica></macros>
		<timezone>UTC</timezone>
		<mark_cache_size>16777216</mark_cache_size>
		<users_config>config.xml</users_config>
		<profiles><default/></profiles>
		<quotas><default/></quotas>
		<users><default>
			<password/><profile>default</profile><quota>default</quota><networks><ip>127.0.0.1</ip></networks>
		</default></users>
	</yandex>`, dir, web, betweenReplicas, zooKeeperNodes(keeper), name), 0o600))

	cmd := exec.CommandContext(t.Context(), "/usr/sbin/clickhouse-server", "--config-file="+config)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	testbed.DieWithParent(cmd)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // It reports the kill.
		if log, err := os.ReadFile(filepath.Join(dir, "log")); err == nil && t.Failed() {
			t.Logf("the log of %s:\n%.4000s", name, log)
		}
	})
	return &clickHouse{t, fmt.Sprint("http://127.0.0.1:", web)}
}

func (c *clickHouse) try(statement string) (rows string, err error) {
	response, err := (&http.Client{Timeout: testbed.Patience}).Post(c.url, "text/plain", strings.NewReader(statement))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", statement, body)
	}
	return strings.TrimSpace(string(body)), err
}

func (c *clickHouse) run(statement string) {
	c.t.Helper()
	_, err := c.try(statement)
	check(c.t, err)
}

func (c *clickHouse) await(statement, want string) {
	c.t.Helper()
	await(c.t, func() error {
		rows, err := c.try(statement)
		if err == nil && rows != want {
			err = fmt.Errorf("%s gives %q, want %q", statement, rows, want)
		}
		return err
	})
}

func TestInteropClickHouseReplicatesThroughFailover(t *testing.T) {
	with := func(enabled string) func(*testing.T) {
		return func(t *testing.T) { replicateThroughFailover(t, settings{"zabra.keeper.enabled": enabled}) }
	}
	together(t, map[string]func(*testing.T){"as ZooKeeper": with("false"), "as Keeper": with("true")})
}

func replicateThroughFailover(t *testing.T, keys settings) {
	cluster := start(t, testbed.Options{Voters: 3, Settings: keys})
	leader := leaderOf(t, cluster)
	followers := cluster.Others(leader)
	replicas := []*clickHouse{startClickHouse(t, "first", followers[0]), startClickHouse(t, "second", followers[1])}
	for _, r := range replicas {
		r.await("SELECT 1", "1")
		r.run("CREATE TABLE numbers (n UInt64) ENGINE = ReplicatedMergeTree('/tables/numbers', '{replica}') ORDER BY n")
		r.await("SELECT is_readonly FROM system.replicas", "0")
	}

	// No insert may fail, since neither replica's member dies.
	const inserts, rowsEach = 30, 100
	var killing sync.WaitGroup
	defer killing.Wait()
	for i := range inserts {
		if i == inserts/2 {
			killing.Go(leader.Kill)
		}
		replicas[i%2].run(fmt.Sprintf("INSERT INTO numbers SELECT number + %d FROM system.numbers LIMIT %d", i*rowsEach, rowsEach))
	}
	killing.Wait()
	const rows = inserts * rowsEach
	const content = "SELECT count(), sum(n) FROM numbers"
	wanted := fmt.Sprint(rows, "\t", rows*(rows-1)/2)
	for _, r := range replicas {
		r.await(content, wanted)
	}
	// The first replica assigns the merges.
	await(t, func() error {
		_, err := replicas[0].try("OPTIMIZE TABLE numbers PARTITION tuple() FINAL")
		if parts, _ := replicas[0].try("SELECT count() FROM system.parts WHERE active"); parts != "1" {
			return fmt.Errorf("there are %s parts: %w", parts, err)
		}
		return nil
	})
	for i, r := range replicas {
		r.await("SELECT count() FROM system.parts WHERE active", "1")
		r.await(content, wanted)
		if handshakes := mntr(t, followers[i])["connection_request_count"]; handshakes != "1" {
			t.Errorf("%v has had %s handshakes, so a session was lost", followers[i], handshakes)
		}
	}
}
