//go:build interop

package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

const chdbIdentity = "ann:secret"

// chdb is the engine of a current ClickHouse, with its real client for Keeper.
type chdb struct {
	t          *testing.T
	statements io.Writer
	answers    *json.Decoder
}

func zooKeeperNodes(servers ...*testbed.Server) (xml string) {
	for _, s := range servers {
		xml += fmt.Sprintf("<node><host>127.0.0.1</host><port>%d</port></node>", s.ClientPort)
	}
	return xml
}

// startChDB turns on the given settings of the client, which tries the servers in their order.
func startChDB(t *testing.T, modules, root string, turnedOn []string, servers ...*testbed.Server) *chdb {
	t.Helper()
	client := zooKeeperNodes(servers...) + "<zookeeper_load_balancing>in_order</zookeeper_load_balancing><identity>" + chdbIdentity + "</identity>"
	for _, setting := range turnedOn {
		client += fmt.Sprintf("<%s>true</%[1]s>", setting)
	}
	dir := t.TempDir()
	config := filepath.Join(dir, "config.xml")
	check(t, os.WriteFile(config, fmt.Appendf(nil, `<clickhouse>
		<zookeeper>%s</zookeeper>
		<keeper_map_path_prefix>%s/maps</keeper_map_path_prefix>
		<series_keeper_path>%[2]s/series</series_keeper_path>
	</clickhouse>`, client, root), 0o600))

	ctx, cancel := context.WithTimeout(t.Context(), 2*testbed.Patience)
	cmd := exec.CommandContext(ctx, "node", "testdata/chdb_shell.js", filepath.Join(dir, "data"), config)
	cmd.Env, cmd.Stderr = append(os.Environ(), "NODE_PATH="+modules), t.Output()
	testbed.DieWithParent(cmd)
	statements, err := cmd.StdinPipe()
	check(t, err)
	answers, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // It reports the kill.
	})
	return &chdb{t, statements, json.NewDecoder(answers)}
}

func (c *chdb) run(statement string) (rows string) {
	c.t.Helper()
	_, err := fmt.Fprintln(c.statements, statement)
	check(c.t, err)
	var answer struct{ Rows, Error string }
	if err := c.answers.Decode(&answer); err != nil || answer.Error != "" {
		c.t.Fatalf("%s: %v %s", statement, err, answer.Error)
	}
	return strings.TrimSpace(answer.Rows)
}

func (c *chdb) want(statement, rows string) {
	c.t.Helper()
	if got := c.run(statement); got != rows {
		c.t.Fatalf("%s gives %q, want %q", statement, got, rows)
	}
}

func (c *chdb) useKeeperMap() {
	c.run("CREATE TABLE map (key UInt64, value String) ENGINE = KeeperMap('/map') PRIMARY KEY key")
	c.run("INSERT INTO map SELECT number, toString(number) FROM numbers(300)")
	c.want("SELECT count(), sum(toUInt64(value)) FROM map", "300\t44850")
	c.want("SELECT value FROM map WHERE key IN (7, 1000, 8) ORDER BY key", "7\n8") // A part of the multiRead fails.
	c.run("ALTER TABLE map UPDATE value = 'changed' WHERE key = 7")
	c.run("DELETE FROM map WHERE key >= 100")
	c.want("SELECT count(), countIf(value = 'changed') FROM map", "100\t1")
	c.run("TRUNCATE TABLE map")
	// The request and the reply each take several blocks.
	c.run("INSERT INTO map SELECT number, repeat(toString(number), 500000) FROM numbers(5)")
	c.want("SELECT countIf(value = repeat(toString(key), 500000)) FROM map", "5")
	c.run("DROP TABLE map SYNC")
}

func (c *chdb) useReplicatedTable(path string, server *testbed.Server) {
	c.run(fmt.Sprintf("CREATE TABLE replicated (key UInt64) ENGINE = ReplicatedMergeTree('%s', 'first') ORDER BY key", path))
	observer := connect(c.t, server)
	observer.do(testbed.Auth("digest", chdbIdentity), exists(path+"/replicas/first"))
	c.run("DROP TABLE replicated SYNC")
	observer.do(testbed.Sync())
	observer.refused(wire.ErrNoNode, exists(path))
}

func TestInteropChDB(t *testing.T) {
	install := exec.CommandContext(t.Context(), "../.ci/install-chdb")
	install.Stderr = t.Output()
	modules, err := install.Output()
	check(t, err)

	const compression, wideXids, tracing = "use_compression", "use_xid_64", "pass_opentelemetry_tracing_context"
	handshakes := [][]string{nil, {compression}, {wideXids}, {wideXids, compression}, {tracing}, {tracing, wideXids, compression}}
	cluster := start(t, testbed.Options{
		Voters: 3, Settings: settings{"zabra.keeper.enabled": "true"},
		Properties: settings{"jute.maxbuffer": "8388608"},
	})
	for _, s := range cluster.Servers {
		awaitKeeper(t, s)
	}
	leader := leaderOf(t, cluster)
	followers := cluster.Others(leader)
	var clients []*chdb
	for i, turnedOn := range handshakes {
		clients = append(clients, startChDB(t, strings.TrimSpace(string(modules)), fmt.Sprint("/", i), turnedOn, followers[i%2], followers[1-i%2], leader))
	}

	for i, c := range clients {
		t.Log("with", handshakes[i])
		c.useKeeperMap()
		c.useReplicatedTable(fmt.Sprint("/", i, "/table"), leader)
		c.want("SELECT generateSerialID('ids') FROM numbers(3)", "0\n1\n2")
		c.want("SELECT value > 0 FROM system.events WHERE event = 'ZooKeeperMultiRead'", "1") // So it has found the flags.
	}

	leader.Kill()
	for i, c := range clients {
		t.Log("after the leader's death, with", handshakes[i])
		c.want("SELECT generateSerialID('ids')", "3")
	}
	// A client shakes hands again if it loses its session, or if its compression is not taken up.
	for _, s := range followers {
		awaitMode(t, s, "leader", "follower")
		if got, want := mntr(t, s)["connection_request_count"], fmt.Sprint(len(clients)/2); got != want {
			t.Errorf("%v has had %s handshakes, want %s", s, got, want)
		}
	}
}
