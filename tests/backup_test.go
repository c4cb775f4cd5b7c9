package tests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func tryZabractl(t *testing.T, arguments ...string) (stdout, stderr string, err error) {
	t.Helper()
	binary, err := testbed.ControlBinary()
	check(t, err)
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(t.Context(), binary, arguments...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

func zabractl(t *testing.T, arguments ...string) string {
	t.Helper()
	stdout, stderr, err := tryZabractl(t, arguments...)
	if err != nil {
		t.Fatalf("zabractl %q: %v\n%s%s", arguments, err, stdout, stderr)
	}
	return stdout
}

func wantZabractlToFail(t *testing.T, want string, arguments ...string) {
	t.Helper()
	if stdout, stderr, err := tryZabractl(t, arguments...); err == nil || !strings.Contains(stdout+stderr, want) {
		t.Errorf("zabractl %q: want a failure with %q, have %v\n%s%s", arguments, want, err, stdout, stderr)
	}
}

// userNodes leaves out what describes the deployment.
func (c session) userNodes() []string {
	c.t.Helper()
	return slices.DeleteFunc(c.dump(), func(node string) bool { return strings.HasPrefix(node, configNode+" ") })
}

func TestBackupUnderLoadRestoresToANewEnsemble(t *testing.T) {
	t.Parallel()
	old := start(t, testbed.Options{Voters: 3, Settings: withAdmin(settings{"reconfigEnabled": "true"})})
	load := startWriteLoad(t, old.Servers...)
	file := filepath.Join(t.TempDir(), "backup")
	zabractl(t, "backup", "--admin", adminAddr(old.Others(leaderOf(t, old))[0]), "--to", file)
	load.finish(old.Servers...)
	wantZabractlToFail(t, "exists", "backup", "--admin", adminAddr(old.Servers[0]), "--to", file)
	seen := connect(t, old.Servers[0]).do(testbed.Sync()).Zxid
	check(t, old.Close())

	fresh := plan(t, testbed.Options{Voters: 3, Settings: settings{"reconfigEnabled": "true"}})
	for _, s := range fresh.Servers {
		zabractl(t, "restore", "--from", file, "--data-dir", s.DataDir)
	}
	wantZabractlToFail(t, "--force", "restore", "--from", file, "--data-dir", fresh.Servers[0].DataDir)
	check(t, fresh.Start(t.Context()))
	c := connectBy(t, func() (*testbed.Conn, error) {
		return testbed.DialWith(fresh.Servers[0].Addr, wire.Handshake{LastZxidSeen: seen})
	})
	for _, l := range load.ledgers {
		l.acked = 1 // The backup has some prefix of each.
		check(t, l.audit(c.Pipeline))
	}
	if epoch := c.LastZxid.Epoch(); epoch <= 1<<16 {
		t.Errorf("the restored ensemble is in epoch %d", epoch)
	}
	wantIdentical(t, fresh.Servers...)

	contents, err := os.ReadFile(file)
	check(t, err)
	wantZabractlToFail(t, "short", "restore", "--from", secretFile(t, "short", contents[:len(contents)-9]), "--data-dir", t.TempDir())
}

func TestAdminServerSnapshotAndRestore(t *testing.T) {
	t.Parallel()
	for _, voters := range []int{1, 3} {
		cluster := start(t, testbed.Options{Voters: voters, Settings: withAdmin(nil)})
		c := connect(t, cluster.Servers[0])
		c.do(create("/kept", "before"))
		want := c.userNodes()
		status, snapshot := askAdmin(t, cluster.Servers[0], "GET", "/commands/snapshot?streaming=true", "", "Authorization", "ip")
		if status != http.StatusOK || !strings.HasPrefix(snapshot, "ZKSN") {
			t.Fatalf("%d %.100q", status, snapshot)
		}
		if status, _ := askAdmin(t, cluster.Servers[0], "GET", "/commands/snapshot", "", "Authorization", "ip"); status != http.StatusTooManyRequests {
			t.Errorf("a second snapshot at once gives %d", status)
		}
		c.do(set("/kept", "after"), create("/lost", ""))

		if status, _ := askAdmin(t, cluster.Servers[0], "POST", "/commands/restore", snapshot[:len(snapshot)-1], "Authorization", "ip"); status != http.StatusBadRequest {
			t.Errorf("a short snapshot gives %d", status)
		}
		c.wantData("/kept", "after")
		for _, s := range cluster.Servers {
			if status, body := askAdmin(t, s, "POST", "/commands/restore", snapshot, "Authorization", "ip"); status != http.StatusOK {
				t.Fatalf("%d %s", status, body)
			}
		}
		for _, s := range cluster.Servers {
			wantSameTree(t, connect(t, s).userNodes(), want)
		}
	}
}

func TestInspectUndoesADeleteall(t *testing.T) {
	t.Parallel()
	s := standalone(t, nil)
	c := connect(t, s)
	c.do(create("/app", "\x00\x1b[2J"), create("/app/a", "1"), create("/app/b", "2"))
	want := c.userNodes()
	zabractl(t, "--server", s.Addr, "deleteall", "/app")
	wantZabractlToFail(t, "in use", "inspect", "--data-dir", s.DataDir)
	s.Kill()

	if verdict := zabractl(t, "inspect", "--data-dir", s.DataDir); !strings.Contains(verdict, "zabra data: 4 nodes") {
		t.Errorf("got %s", verdict)
	}
	listing := zabractl(t, "inspect", "--data-dir", s.DataDir, "--txns")
	before := regexp.MustCompile(`(?m)^(0x\w+) .*\n.* delete /app/`).FindStringSubmatch(listing)
	if before == nil || !strings.Contains(listing, `create /app persistent "\x00\x1b[2J"`) {
		t.Fatalf("got\n%s", listing)
	}
	var node struct {
		Path string
		Data []byte
	}
	nodes := strings.Split(zabractl(t, "--json", "inspect", "--data-dir", s.DataDir, "--tree", "--at", before[1]), "\n")
	if check(t, json.Unmarshal([]byte(nodes[2]), &node)); node.Path != "/app/a" || string(node.Data) != "1" {
		t.Errorf("got %q", nodes)
	}

	undone := plan(t, testbed.Options{}).Servers[0]
	zabractl(t, "inspect", "--data-dir", s.DataDir, "--at", before[1], "--to", undone.DataDir)
	launch(t, s, undone)
	wantSameTree(t, connect(t, undone).userNodes(), want)

	wantZabractlToFail(t, "/app: only in the second", "diff", s.Addr, undone.Addr)
	connect(t, s).do(create("/app", "\x00\x1b[2J"), create("/app/a", "1"), create("/app/b", "other"))
	if differences, _, _ := tryZabractl(t, "diff", "--ignore-stat", s.Addr, undone.Addr); differences != "/app/b: data\n" {
		t.Errorf("got %q", differences)
	}
	zabractl(t, "diff", s.Addr, s.Addr)
}

func TestStatusAndTransferLeader(t *testing.T) {
	t.Parallel()
	cluster := start(t, testbed.Options{Voters: 3, Settings: withAdmin(nil)})
	others := cluster.Others(leaderOf(t, cluster))
	wantZabractlToFail(t, "9", "transfer-leader", "--admin", adminAddr(others[0]), "9")
	zabractl(t, "transfer-leader", "--admin", adminAddr(others[0]), fmt.Sprint(others[1].ID))
	check(t, cluster.Start(t.Context()))

	all := strings.Join(cluster.Addrs(), ",")
	table := zabractl(t, "--server", all, "status")
	leads := regexp.MustCompile(fmt.Sprintf(`(?m)^%d +%s +leader +0x`, others[1].ID, others[1].Addr))
	if !leads.MatchString(table) || strings.Count(table, " follower ") != 2 {
		t.Errorf("got\n%s", table)
	}
	others[0].Kill()
	wantZabractlToFail(t, "unreachable", "--server", all, "status")
}
