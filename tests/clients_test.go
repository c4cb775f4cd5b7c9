//go:build interop

package tests

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// program is a client that runs beside the test.
type program struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
}

func startProgram(t *testing.T, input string, line ...string) *program {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*testbed.Patience)
	t.Cleanup(cancel)
	p := &program{t: t, cmd: exec.CommandContext(ctx, line[0], line[1:]...)}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(input), &p.stdout, &p.stderr
	testbed.DieWithParent(p.cmd)
	check(t, p.cmd.Start())
	return p
}

// wantOutput waits for the program to succeed, having printed exactly these lines.
func (p *program) wantOutput(lines ...string) {
	p.t.Helper()
	err := p.cmd.Wait()
	if want := strings.Join(lines, "\n"); err != nil || strings.TrimSpace(p.stdout.String()) != want {
		p.t.Fatalf("%s (%v) printed\n%s\nwant\n%s\nits errors:\n%s", p.cmd.Path, err, &p.stdout, want, &p.stderr)
	}
}

func java(t *testing.T, jars []string, arguments ...string) []string {
	t.Helper()
	classPath, err := testbed.ClassPath(append(jars, "zookeeper", "slf4j-nop")...)
	check(t, err)
	return slices.Concat([]string{"java"}, testbed.CheapJVMFlags(), []string{"-cp", classPath}, arguments)
}

func startCurator(t *testing.T, addrs ...string) *program {
	t.Helper()
	return startProgram(t, "", append(java(t, []string{"curator-recipes", "curator-framework"}, "testdata/CuratorRecipes.java"), addrs...)...)
}

// proxyCutOnCue returns the address of a proxy that is cut when "/cut-now" appears.
func proxyCutOnCue(t *testing.T, s *testbed.Server) string {
	proxy, c := proxyTo(t, s), connect(t, s)
	var watcher sync.WaitGroup
	t.Cleanup(watcher.Wait)
	watcher.Go(func() {
		if testbed.Await(t.Context(), func() error { _, err := c.Do(exists("/cut-now")); return err }) == nil {
			proxy.Cut()
		}
	})
	return proxy.Addr()
}

func TestInteropCurator(t *testing.T) {
	t.Parallel()
	s := standalone(t, nil)
	startCurator(t, s.Addr, proxyCutOnCue(t, s)).wantOutput(
		"counter: 80",
		"leader: first, second leads: false",
		"leader: second",
		"NODE_CREATED /cached, initialized",
		"NODE_CREATED /cached/a, NODE_CREATED /cached/a/b",
		"NODE_CHANGED /cached/a/b new",
		"NODE_DELETED /cached/a/b",
		"CREATE /txn",
		"SET_DATA null version 1",
		"CHECK null",
		"NONODE, still set",
		"after a reconnect: NodeCreated /meanwhile")
}

func TestInteropCuratorKeepsItsLockThroughFailover(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Options{Voters: 3})
	leader := leaderOf(t, c)
	follower := c.Others(leader)[0]
	holder := startCurator(t, follower.Addr)
	awaitVersion := func(version int32) (reached int32) {
		await(t, func() error {
			node, err := ask(follower, exists("/holding"))
			if reached = node.Stat.Version; reached < version {
				return fmt.Errorf("the holder has written %d times (%w)", reached, err)
			}
			return nil
		})
		return reached
	}
	awaitVersion(10)
	leader.Kill()
	leaderOf(t, c)
	awaitVersion(awaitVersion(10) + 10)
	connect(t, follower).do(create("/release", ""))
	holder.wantOutput("state changes: [], a rival got the lock: false")
}

func TestInteropKazoo(t *testing.T) {
	t.Parallel()
	startProgram(t, "", "/usr/bin/python3", "testdata/kazoo_recipes.py", standalone(t, nil).Addr).wantOutput(
		"counter: 80",
		"leader: first",
		"contenders: ['first', 'second'] elected meanwhile: 0",
		"leader: second",
		"data: (None, None)",
		"data: (b'one', 0)",
		"data: (b'two', 1)",
		"children: []",
		"children: ['member-0000000000']",
		"children: []",
		"transaction: ['RolledBackError', 'BadVersionError', 'RuntimeInconsistency']",
		"only the owner reads: b'mine'",
		"major version: 3")
}

func TestInteropCClient(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "client")
	startProgram(t, "", "cc", "-o", binary, "testdata/client.c", "-lzookeeper_mt", "-pthread").wantOutput()
	s := standalone(t, nil)
	startProgram(t, "", binary, proxyCutOnCue(t, s), s.Addr).wantOutput(
		"null data has length -1",
		"event 3 /c",
		"version 1, length 5, again: bad version",
		"/c/n-0000000000 is n-0000000000, ours: 1",
		"multi -103: 0 -103 -2",
		"multi made /m, version 1",
		"a stranger: not authenticated",
		"event 4 /m",
		"event 2 /c/n-0000000000")
}

// zkCli runs commands in one session, and checks that each text appears, in order.
func zkCli(t *testing.T, s *testbed.Server, commands []string, want ...string) {
	t.Helper()
	line := java(t, nil, "org.apache.zookeeper.ZooKeeperMain", "-waitforconnection", "-server", s.Addr)
	// The shell joins the two streams, between which zkCli divides its answers.
	p := startProgram(t, strings.Join(commands, "\n")+"\nquit\n", append([]string{"sh", "-c", `exec "$@" 2>&1`, "sh"}, line...)...)
	_ = p.cmd.Wait() // Its status is only that of the last command.
	rest := p.stdout.String()
	for _, text := range want {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			t.Fatalf("zkCli did not print %q where expected:\n%s", text, &p.stdout)
		}
	}
}

func TestInteropZkCli(t *testing.T) {
	t.Parallel()
	var commands, want []string
	for _, exchange := range [][2]string{
		{"create /a hello", "Created /a\n"},
		{"create /a", "Node already exists: /a\n"},
		{"create -s -e /a/n-", "Created /a/n-0000000000\n"},
		{"create -c /a/container", "Created /a/container\n"},
		{"create -t 1000000 /a/ttl", "Created /a/ttl\n"},
		{"ls /a", "[container, n-0000000000, ttl]\n"},
		{"set -v 0 /a world", ""},
		{"set -v 0 /a again", "version No is not valid : /a\n"},
		{"get /a", "world\n"},
		{"stat /a", "cversion = 3\ndataVersion = 1\naclVersion = 0\nephemeralOwner = 0x0\ndataLength = 5\nnumChildren = 3\n"},
		{"getEphemerals /a", "[/a/n-0000000000]\n"},
		{"getAllChildrenNumber /a", "3\n"},
		{"delete /a", "Node not empty: /a\n"},
		{"setquota -N 4 /a", ""},
		{"listquota /a", "count=4,bytes=5\n"},
		{"create /a/more", "Quota has exceeded : /a/more\n"},
		{"delquota /a", ""},
		{"create /a/more", "Created /a/more\n"},
		{"create /private x digest:" + digest("ann:secret") + ":cdrwa", "Created /private\n"},
		{"get /private", "Insufficient permission : /private\n"},
		{"addauth digest ann:secret", ""},
		{"whoami", "digest: ann\n"},
		{"getAcl /private", "'digest,'" + digest("ann:secret") + "\n: cdrwa\n"},
		{"deleteall /a", ""},
		{"ls /", "[private, zookeeper]\n"},
		{"addWatch /b", ""},
		{"create /b", ""},
		{"sync /", "type:NodeCreated path:/b"},
		{"ls -R /zookeeper", "/zookeeper\n/zookeeper/config\n/zookeeper/quota\n"},
	} {
		commands, want = append(commands, exchange[0]), append(want, exchange[1])
	}
	zkCli(t, standalone(t, settings{"extendedTypesEnabled": "true", "enforceQuota": "true"}), commands, want...)
}

func TestInteropZkCliReconfiguresUnderLoad(t *testing.T) {
	t.Parallel()
	c, founders, joiners := reconfigurable(t)
	launch(t, founders...)
	load := startWriteLoad(t, c.Servers...)
	launch(t, joiners...)
	const login, committed = "addauth digest " + superUser, "Committed new configuration:\n"

	add := "reconfig -add " + strings.Join(memberLines(joiners...), ",")
	zkCli(t, founders[0], []string{add, login, add}, "Insufficient permission", committed, joiners[1].MemberLine())
	awaitMembers(t, joiners[0], c.Servers...)
	load.awaitProgress(500)

	leader := leaderOf(t, c)
	rest := c.Others(leader)
	zkCli(t, rest[1], []string{login, fmt.Sprintf("reconfig -remove %d,%d", leader.ID, rest[0].ID)}, committed)
	awaitMembers(t, rest[3], rest[1:]...)
	leader.Kill()
	rest[0].Kill()
	load.finish(rest[1:]...)
}

func TestInteropKazooSurvivesAFullServer(t *testing.T) {
	t.Parallel()
	s := standalone(t, settings{"zabra.memoryLimit": "64MiB"})
	startProgram(t, "", "/usr/bin/python3", "testdata/kazoo_full.py", s.Addr).wantOutput("refused", "kept its session")
}
