//go:build interop

package tests

import (
	"crypto/sha1"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func migrationSettings(compression string) settings {
	return settings{
		"snapCount": "200", "preAllocSize": "256", "extendedTypesEnabled": "true", "enforceQuota": "true",
		"snapshot.compression.method": compression, "maxSessionTimeout": "120000",
		"zabra.migration.zookeeperPasswords": "true",
	}
}

// fillWithEveryKind returns a session that owns "/kinds/ephemeral".
func fillWithEveryKind(t *testing.T, s *testbed.Server) session {
	c := connect(t, s)
	guarded := []wire.ACL{{Perms: wire.PermRead, Scheme: "world", ID: "anyone"}, {Perms: wire.PermAll, Scheme: "digest", ID: digest(superUser)}}
	c.do(create("/kinds", "é"), testbed.Create("/kinds/null", nil, wire.ModePersistent),
		testbed.Create("/kinds/ephemeral", nil, wire.ModeEphemeral), testbed.Create("/kinds/seq", nil, wire.ModeSequential),
		testbed.CreateWith(wire.OpCreateContainer, "/kinds/container", nil, testbed.OpenACL(), wire.ModeContainer),
		testbed.CreateTTL("/kinds/ttl", nil, testbed.OpenACL(), wire.ModeTTL, 1e9),
		create("/kinds/acl", ""), testbed.SetACL("/kinds/acl", guarded, 0), testbed.Delete("/kinds/seq0000000002", 0),
		create("/limited", ""), create("/zookeeper/quota/limited", ""),
		create("/zookeeper/quota/limited/zookeeper_limits", "count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=2"),
		create("/zookeeper/quota/limited/zookeeper_stats", "count=0,bytes=0"), create("/limited/one", "data"))
	c.refused(wire.ErrNodeExists, testbed.Multi(create("/never", ""), create("/kinds", "")))
	connect(t, s).do(testbed.Create("/kinds/gone", nil, wire.ModeEphemeral), testbed.Request{Op: wire.OpCloseSession})
	return c
}

func zooKeeperFiles(t *testing.T, s *testbed.Server) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(s.Dir, "*", "version-2", "*"))
	check(t, err)
	return checksums(t, paths)
}

func checksums(t *testing.T, paths []string) map[string]string {
	t.Helper()
	sums := make(map[string]string)
	for _, path := range paths {
		contents, err := os.ReadFile(path)
		check(t, err)
		sums[path] = fmt.Sprintf("%x", sha1.Sum(contents))
	}
	return sums
}

// swap kills every server, and starts another kind on the same ports.
func swap(t *testing.T, cluster *testbed.Cluster, kind testbed.Kind, between func(*testbed.Server)) {
	t.Helper()
	for _, s := range cluster.Servers {
		s.Kill()
	}
	for _, s := range cluster.Servers {
		between(s)
		s.Options.Kind = kind
	}
	check(t, cluster.Start(t.Context()))
}

func TestInteropMoveInAndBackOut(t *testing.T) {
	// Built on first use, the programs would lengthen the pause that sessions must outlast.
	for _, build := range []func() (string, error){testbed.ServerBinary, testbed.ControlBinary} {
		_, err := build()
		check(t, err)
	}
	for _, test := range []struct {
		voters      int
		compression string
	}{{1, "snappy"}, {1, "gz"}, {3, ""}} {
		t.Run(fmt.Sprint(test.voters, test.compression), func(t *testing.T) {
			t.Parallel()
			moveInAndBackOut(t, plan(t, testbed.Options{Kind: testbed.ZooKeeper, Voters: test.voters, Settings: migrationSettings(test.compression)}))
		})
	}
}

func moveInAndBackOut(t *testing.T, cluster *testbed.Cluster) {
	logDir := func(s *testbed.Server) string { return filepath.Join(s.Dir, "txlog") }
	for _, s := range cluster.Servers {
		s.Options.Settings = merged(s.Options.Settings, settings{"dataLogDir": logDir(s)})
	}
	check(t, cluster.Start(t.Context()))
	first := cluster.Servers[0]
	kazoo := startProgram(t, "", "/usr/bin/python3", "testdata/kazoo_survivor.py", strings.Join(cluster.Addrs(), ","))
	owner := fillWithEveryKind(t, first)
	awaitNode(owner, "/kazoo-ephemeral")
	load := startWriteLoad(t, cluster.Servers...)
	load.awaitProgress(1000)
	load.finish(first)
	want := owner.userNodes()

	untouched := make(map[string]string)
	swap(t, cluster, testbed.Zabra, func(s *testbed.Server) { maps.Copy(untouched, zooKeeperFiles(t, s)) })
	for _, s := range cluster.Servers {
		wantSameTree(t, connect(t, s).userNodes(), want)
	}
	owner = owner.resumeOn(first)
	owner.refused(wire.ErrQuotaExceeded, create("/limited/two", ""))
	if path := owner.do(testbed.Create("/kinds/seq", nil, wire.ModeSequential)).Path; path != "/kinds/seq0000000007" {
		t.Errorf("the next sequential node is %s", path)
	}
	owner.do(create("/cue-1", ""))
	awaitNode(owner, "/kazoo-saw-1")

	newcomer := connect(t, first)
	newcomer.do(testbed.Create("/trial", nil, wire.ModeEphemeral), set("/kinds", "changed"))
	wantIdentical(t, cluster.Servers...)
	want = owner.userNodes()
	// A standalone ZooKeeper neither answers nor closes a connection that comes too
	// early in its start, and kazoo would wait there for its whole session timeout.
	check(t, kazoo.cmd.Process.Signal(syscall.SIGSTOP))
	swap(t, cluster, testbed.ZooKeeper, func(s *testbed.Server) {
		for path, sum := range zooKeeperFiles(t, s) {
			if untouched[path] != sum {
				t.Errorf("%s has changed", path)
			}
		}
		out := filepath.Join(s.Dir, "exported")
		wantZabractlToFail(t, "log", "export", "--data-dir", s.DataDir, "--to", out)
		zabractl(t, "export", "--data-dir", s.DataDir, "--log-dir", logDir(s), "--to", out)
		s.DataDir, s.Options.Settings["dataLogDir"] = out, ""
	})
	check(t, kazoo.cmd.Process.Signal(syscall.SIGCONT))
	for _, s := range cluster.Servers {
		wantSameTree(t, connect(t, s).userNodes(), want)
	}
	newcomer.resumeOn(first).do(exists("/trial"), create("/cue-2", ""))
	kazoo.wantOutput("kept its session and its ephemeral", "kept its session and its ephemeral")
}

// The deposed leader's export lags, and ends in a write that nobody else has.
func TestInteropMoveOutWithExportsThatDiffer(t *testing.T) {
	t.Parallel()
	cluster := start(t, testbed.Options{Voters: 3, Proxied: true, Settings: migrationSettings("")})
	load, deposed := startWriteLoad(t, cluster.Servers...), leaderOf(t, cluster)
	others, lonely := cluster.Others(deposed), connect(t, deposed)
	cluster.Partition(deposed)
	if _, err := lonely.Do(create("/unacknowledged", "")); err == nil {
		t.Fatal("a leader committed alone")
	}
	deposed.Kill()
	cluster.Heal()
	load.stopAndAudit(leaderOf(t, cluster))
	for _, s := range others {
		check(t, s.Terminate(t.Context()))
	}
	for _, s := range cluster.Servers {
		out := filepath.Join(s.Dir, "exported")
		t.Log(zabractl(t, "export", "--data-dir", s.DataDir, "--to", out))
		if len(glob(t, out, "version-2", "*Epoch")) != 2 {
			t.Errorf("the export of %v lacks an epoch", s)
		}
		s.DataDir, s.Options.Kind = out, testbed.ZooKeeper
	}

	launch(t, deposed, others[0])
	c := connect(t, deposed)
	for _, l := range load.ledgers {
		check(t, l.audit(c.Pipeline))
	}
	c.refused(wire.ErrNoNode, exists("/unacknowledged"))
	launch(t, others[1])
	wantSameData(t, cluster.Servers...)
}

func awaitNode(c session, path string) {
	c.t.Helper()
	await(c.t, func() error { _, err := c.Do(exists(path)); return err })
}

// Killed in the middle of its writes, ZooKeeper itself is the judge of what its files hold.
func TestInteropImportAfterACrashUnderLoad(t *testing.T) {
	t.Parallel()
	cluster := start(t, testbed.Options{Kind: testbed.ZooKeeper, Settings: migrationSettings("")})
	s := cluster.Servers[0]
	load := startWriteLoad(t, s)
	load.awaitProgress(2000)
	s.Kill()
	judge := plan(t, testbed.Options{Kind: testbed.ZooKeeper}).Servers[0]
	check(t, os.CopyFS(filepath.Join(judge.DataDir, "version-2"), os.DirFS(filepath.Join(s.DataDir, "version-2"))))
	copied := plan(t, testbed.Options{}).Servers[0]
	check(t, os.CopyFS(filepath.Join(copied.DataDir, "version-2"), os.DirFS(filepath.Join(s.DataDir, "version-2"))))
	if verdict := zabractl(t, "inspect", "--data-dir", s.DataDir); !strings.Contains(verdict, "zookeeper data: ") {
		t.Errorf("got %s", verdict)
	}

	s.Options.Kind = testbed.Zabra
	launch(t, s, judge, copied)
	load.finish(s)
	zabractl(t, "diff", judge.Addr, copied.Addr)
}

func TestInteropRefusesToGuessWhenBothHaveWritten(t *testing.T) {
	t.Parallel()
	cluster := start(t, testbed.Options{Kind: testbed.ZooKeeper, Settings: settings{}})
	s := cluster.Servers[0]
	connect(t, s).do(create("/who", "nobody"))
	for _, kind := range []testbed.Kind{testbed.Zabra, testbed.Zabra, testbed.ZooKeeper} {
		swap(t, cluster, kind, func(*testbed.Server) {})
		connect(t, s).do(set("/who", kind.String()))
	}
	s.Kill()
	s.Options.Kind = testbed.Zabra
	check(t, s.Start())
	if err := s.Wait(t.Context()); err == nil || !strings.Contains(s.LogTail(1), "zabra.migration.prefer=zookeeper") {
		t.Fatalf("got %v, %s", err, s.LogTail(3))
	}
	for _, kind := range []testbed.Kind{testbed.Zabra, testbed.ZooKeeper} {
		s.Options.Settings = settings{"zabra.migration.prefer": kind.String()}
		check(t, s.Restart(t.Context()))
		connect(t, s).wantData("/who", kind.String())
	}
	// The choice may stay in the file: it must not import again.
	connect(t, s).do(set("/who", "later"))
	check(t, s.Restart(t.Context()))
	connect(t, s).wantData("/who", "later")
}

func TestInteropZooKeeperRestoresAnAdminSnapshot(t *testing.T) {
	t.Parallel()
	if testbed.InstalledZooKeeper() == "" {
		t.Skip("only ZooKeeper 3.9 can restore: run .ci/install-zookeeper")
	}
	web, err := testbed.ClassPath("servlet-api", "jetty9-server", "jetty9-servlet", "jetty9-security", "jetty9-http", "jetty9-io",
		"jetty9-util", "jetty9-util-ajax", "jackson-core", "jackson-databind", "jackson-annotations")
	check(t, err)
	keys := withAdmin(merged(migrationSettings(""), settings{"DigestAuthenticationProvider.superDigest": digest(superUser)}))
	s := standalone(t, keys)
	zk := start(t, testbed.Options{Kind: testbed.ZooKeeper, Settings: keys, ClassPath: testbed.InstalledZooKeeper() + ":" + web}).Servers[0]
	transfer := func(from, to *testbed.Server) (answer string) {
		_, snapshot := askAdmin(t, from, "GET", "/commands/snapshot?streaming=true", "", "Authorization", "digest "+superUser)
		_, answer = askAdmin(t, to, "POST", "/commands/restore", snapshot, "Authorization", "digest "+superUser, "Content-Type", "application/octet-stream")
		return answer
	}

	want := fillWithEveryKind(t, s).userNodes()
	status, err := s.Status()
	check(t, err)
	wantMatch(t, transfer(s, zk), fmt.Sprintf(`"last_zxid" : %d,`, int64(status.Zxid)))
	wantMatch(t, transfer(zk, s), `"error" : null`)
	awaitReady(t, s)
	wantSameTree(t, connect(t, s).userNodes(), want)

	// ZooKeeper numbers its writes from the restored zxid only after a snapshot and a restart.
	check(t, zk.Restart(t.Context()))
	c := connect(t, zk)
	wantSameTree(t, c.userNodes(), want)
	if written := c.do(set("/kinds", "restored")).Stat.Mzxid; written <= status.Zxid {
		t.Errorf("ZooKeeper goes on at %v, from a snapshot at %v", written, status.Zxid)
	}
}

func TestInteropZooKeeperStartsFromAnAdminSnapshot(t *testing.T) {
	t.Parallel()
	s := standalone(t, withAdmin(migrationSettings("")))
	want := fillWithEveryKind(t, s).userNodes()
	_, snapshot := askAdmin(t, s, "GET", "/commands/snapshot", "", "Authorization", "ip")
	zk := plan(t, testbed.Options{Kind: testbed.ZooKeeper, Settings: migrationSettings("")}).Servers[0]
	check(t, os.MkdirAll(filepath.Join(zk.DataDir, "version-2"), 0o700))
	check(t, os.WriteFile(filepath.Join(zk.DataDir, "version-2", "snapshot.200000000"), []byte(snapshot), 0o600))
	launch(t, zk)
	wantSameTree(t, connect(t, zk).userNodes(), want)
}
