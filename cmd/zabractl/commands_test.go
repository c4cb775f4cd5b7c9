package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
	"github.com/zabra/zabra/internal/rig/testbed"
)

func TestCommands(t *testing.T) { testCommands(t, testbed.Zabra) }

func testCommands(t *testing.T, kind testbed.Kind) {
	t.Parallel()
	ca := tlstest.NewAuthority("ca")
	server := startServers(t, testbed.Options{Kind: kind}, func(s *testbed.Server) {
		s.Options.Properties = map[string]string{
			"zookeeper.extendedTypesEnabled": "true", "zookeeper.enforceQuota": "true",
			"java.security.auth.login.config": save(t, "jaas.conf", jaasSection("Server", `user_bob="builder"`)),
		}
		s.Options.Settings = map[string]string{
			"secureClientPort": fmt.Sprint(s.SparePort), "secureClientPortAddress": "127.0.0.1",
			"serverCnxnFactory":       "org.apache.zookeeper.server.NettyServerCnxnFactory",
			"authProvider.1":          "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
			"ssl.keyStore.location":   save(t, "server.pem", string(ca.Issue("server", "127.0.0.1").PEM())),
			"ssl.trustStore.location": save(t, "ca.pem", string(ca.CertPEM())),
		}
	}).Servers[0]
	for name, test := range map[string]func(user){
		"nodes": nodes, "failures": failures, "binary": binaryData, "json": jsonOutput, "terminal": terminalOutput,
		"subtrees": subtrees, "parents": parentsAndDryRun, "acls": acls, "watches": watches, "script": script, "shell": interactiveShell, "flags": shellFlags,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			user{T: t, server: server.Addr}.do("create /" + name)
			test(user{T: t, server: server.Addr + "/" + name})
		})
	}
	t.Run("quotas", func(t *testing.T) { quotas(user{T: t, server: server.Addr}) })
	t.Run("secure", func(t *testing.T) { secure(user{T: t, server: fmt.Sprint("127.0.0.1:", server.SparePort)}, ca) })
}

func nodes(u user) {
	u.prints("create /b 'two words'", "Created /b\n")
	u.prints("create -s /a", "Created /a0000000001\n")
	u.do("create -c /c", "create -t 600000 /t", "create -e /gone")
	u.prints("ls /", "[a0000000001, b, c, t]\n")
	u.prints("get /b", "two words")
	u.prints("set -v 0 /b -- -1", "")
	u.mentions("get /b -s", "-1\ncZxid = 0x")
	u.mentions("stat /b", "\ndataVersion = 1\naclVersion = 0\nephemeralOwner = 0x0\ndataLength = 2\nnumChildren = 0\n")
	u.prints("delete -v 1 /b", "")
	u.prints("getAllChildrenNumber /", "3\n")
	u.prints("-timeout 5000 -r -waitforconnection sync /", "Sync is OK\n")
}

func failures(u user) {
	u.do("create /a", "create /a/b")
	u.fails("get /none", exitNoNode, "Node does not exist: /none\n")
	u.fails("stat /none", exitNoNode, "Node does not exist: /none\n")
	u.fails("deleteall /none", exitNoNode, "Node does not exist: /none\n")
	u.fails("create /a", exitNodeExists, "Node already exists: /a\n")
	u.fails("set -v 5 /a x", exitBadVersion, "version No is not valid : /a\n")
	u.fails("delete /a", exitNotEmpty, "Node not empty: /a\n")
	u.fails("reconfig -remove 1", exitFailure, "reconfig is disabled")
	u.fails("gte /a", exitUnknownCommand, "did you mean get")
	u.fails("frobnicate -z /a", exitUnknownCommand, "unknown command")
	for line, want := range map[string]string{
		"get": "Usage: zabractl get", "get -z /a": "-z", "get a": "malformed path", "create -e -c /x": "container",
		"create -t 0 /x": "TTL", "set -b /a !": "base64", "create /x y world:anyone:q": "permission", "deleteall /": "root",
		"setquota /a": "limit", "reconfig": "server", "addWatch -m x /": "mode", "--server a:b ls /": "host:port",
	} {
		u.fails(line, exitUsage, want)
	}
	u.piping(strings.Repeat("x", 1<<20)).fails("set /a -", exitUsage, "limit")
	u.piping(strings.Repeat("x", 3<<20)).fails("set /a -", exitUsage, "jute.maxbuffer")

	proxy, err := testbed.NewProxy(strings.Split(u.server, "/")[0])
	if err != nil {
		u.Fatal(err)
	}
	defer proxy.Close()
	u.server = proxy.Addr()
	proxy.Blackhole()
	u.fails("--connect-timeout 50ms get /a", exitNoServer, "no server")
	proxy.Refuse()
	u.fails("--connect-timeout 50ms get /a", exitNoServer, "no server")
	u.mentions("version", "zabractl ")
}

func binaryData(u user) {
	var every []byte
	for b := range 256 {
		every = append(every, byte(b))
	}
	u.piping(string(every)).do("create /a -")
	u.prints("get /a", string(every))
	u.piping("\r\n\n").do("set /a -")
	u.prints("get /a", "\r\n\n")
	u.piping("AP8=\n").do("set -b /a -")
	u.prints("get -b /a", "AP8=\n")
	u.mentions("get -x /a", "00 ff")
}

func jsonOutput(u user) {
	u.piping("\xff").do("create /binary -", "create /text <é>", "create /null", `create /empty ""`)
	for line, want := range map[string][2]string{
		"get /text": {"data", "<é>"}, "get /null": {"data", "<nil>"}, "get /empty": {"data", ""}, "get /binary": {"dataBase64", "/w=="},
		"ls /": {"children", "[binary empty null text]"}, "ls /null": {"children", "[]"}, "ls -R /null": {"paths", "[/null]"},
		"getAcl /": {"acl", "[map[id:anyone perms:cdrwa scheme:world]]"}, "getEphemerals": {"paths", "[]"},
		"tree /null": {"path", "/null"}, "getAllChildrenNumber /": {"count", "4"}, "config": {"version", "0"},
	} {
		if got := fmt.Sprint(u.json(line)[want[0]]); got != want[1] {
			u.Errorf("%s: %s is %s, want %s", line, want[0], got, want[1])
		}
	}
	u.mentions("set /text x --json", `"dataVersion":1`)
	u.fails("--json get /none", exitNoNode, `{"error":"Node does not exist: /none","path":"/none","exitCode":3}`+"\n")
}

func terminalOutput(u user) {
	u.piping("é\x1b[2J\r\x7f\u009b\xff\u202e\tend").do("create /a -")
	u.piping("\x1b\u009b").do("create /\u202eb -")
	u = u.onTerminal()
	u.prints("get /a", `é\x1b[2J\x0d\u007f\u009b\xff\u202e`+"\tend\n")
	u.prints("ls /", `[a, \u202eb]`+"\n")
	u.fails("get /\u202e", exitNoNode, `/\u202e`)
	if got := u.json("get /\u202eb")["data"]; got != "\x1b\u009b" {
		u.Errorf("escaping changed the JSON's value to %q", got)
	}
}

func subtrees(u user) {
	u.do("create /a", "create /a/x", "create /a/x/1", "create /a/y", "create /b")
	u.prints("tree", "/\n├── a\n│   ├── x\n│   │   └── 1\n│   └── y\n└── b\n")
	u.prints("tree -L 1 /a", "/a\n├── x\n└── y\n")
	u.prints("ls -R /a", "/a\n/a/x\n/a/x/1\n/a/y\n")
	u.prints("deleteall /a -b 3", "")

	c, err := client.Connect(u.Context(), u.server, nil)
	if err != nil {
		u.Fatal(err)
	}
	defer c.Close()
	for range 1200 { // The names are so long that a whole batch is more than a request can hold.
		c.Go(u.Context(), client.CreateOp{Path: "/b/" + strings.Repeat("n", 1100), Mode: client.Sequential})
	}
	if err := c.Sync(u.Context()); err != nil {
		u.Fatal(err)
	}
	if _, stderr := u.run("deleteall /b", exitOK); !strings.HasSuffix(stderr, "Deleted 1201 of 1201 nodes\n") {
		u.Errorf("the progress was %q", stderr)
	}
	u.prints("ls /", "[]\n")
}

func acls(u user) {
	const alice = "--auth digest:alice:secret "
	u.do("create /a x ip:127.0.0.1:RA,world:anyone:cdr", "create /a/b")
	u.prints("getAcl /a", "'ip,'127.0.0.1\n: ra\n'world,'anyone\n: cdr\n")
	u.fails(alice+"setAcl -R -v 3 /a auth::cdrwa", exitBadVersion, "/a")
	u.do("get /a/b", alice+"setAcl -R /a auth::cdrwa", alice+"get /a/b")
	u.fails("get /a/b", exitDenied, "Insufficient permission : /a/b\n")
	if stdout, _ := u.run("ls -R /", exitDenied); stdout != "/\n/a\n" {
		u.Errorf("the partial listing was %q", stdout)
	}
	u.mentions(alice+"whoami", "Auth scheme: User\ndigest: alice\n")
	u.fails("addauth nonsense x", exitDenied, "authentication failed")
}

func parentsAndDryRun(u user) {
	u.fails("create /a/b/c", exitNoNode, "/a/b/c")
	u.prints("create -p /a/b/c data", "Created /a/b/c\n")
	u.fails("create -p /a/b/c", exitNodeExists, "/a/b/c")
	u.prints("deleteall --dry-run /a", "/a\n/a/b\n/a/b/c\n")
	u.prints("--json deleteall --dry-run /a/b", `{"path":"/a/b","count":2,"paths":["/a/b","/a/b/c"]}`+"\n")
	u.fails("deleteall --dry-run /none", exitNoNode, "/none")
	u.prints("get /a/b/c", "data")
	u.prints("get /a/b", "")
}

func quotas(u user) {
	u.do("create /q", "create /q/r", "create /q/r/s", "setquota -n 5 /q/r", "setquota -N 2 /q/r")
	u.prints("listquota /q/r", "absolute path is /zookeeper/quota/q/r/zookeeper_limits\n"+
		"Output quota for /q/r count=5,bytes=-1=;byteHardLimit=-1;countHardLimit=2\nOutput stat for /q/r count=2,bytes=0\n")
	u.fails("create /q/r/t", exitFailure, "Quota has exceeded : /q/r/t")
	u.fails("setquota -n 1 /q", exitFailure, "/q/r has one")
	u.fails("setquota -n 1 /q/r/s", exitFailure, "/q/r has one")
	u.fails("setquota -n 1 /none", exitNoNode, "/none")
	for _, reserved := range []string{"/zookeeper", "/zookeeper/quota", "--server " + u.server + "/zookeeper /quota"} {
		u.fails("deleteall "+reserved, exitUsage, "cannot be deleted")
		u.mentions("listquota /q/r", "countHardLimit=2")
	}
	u.do("delquota -N /q/r", "create /q/r/t", "delquota /q/r")
	u.fails("listquota /q/r", exitNoNode, "quota for /q/r")
	u.prints("ls /zookeeper/quota", "[]\n")
}

func watches(u user) {
	counted, endless, once := u.start("watch -R -n 2 /a"), u.start("--json watch /a"), u.start("stat -w /a")
	counted.stderr.await(u.T, "Watching /a")
	endless.stderr.await(u.T, `{"watching":"/a"}`)
	once.stderr.await(u.T, "does not exist")
	u.do("create /a", "create /a/b")
	endless.stdout.await(u.T, `{"type":"NodeChildrenChanged","path":"/a"`)
	endless.interrupt()
	if codes := <-counted.code + <-endless.code + <-once.code; codes != exitOK {
		u.Errorf("the exit codes add up to %d", codes)
	}
	counted.stdout.await(u.T, "NodeCreated /a\nNodeCreated /a/b\n")
	once.stderr.await(u.T, "NodeCreated /a\n")
}

func script(u user) {
	stdout, stderr := u.piping(byteOrderMark+strings.Join([]string{
		`create -e /e {"a":"b"}`, "", "# a comment", "get /e", "getEphemerals", "--json getEphemerals", "redo 1",
		"addauth digest alice:secret", "get /none", "redo 99", "redo 7", "history", "close", "ls /", "quit", "ls /",
	}, "\r\n")).run("", exitUsage)
	if !strings.HasPrefix(stdout, "Created /e\n{\"a\":\"b\"}\n[/e]\n{\"paths\":[\"/e\"]}\n{\"a\":\"b\"}\n0 - create") ||
		!strings.HasSuffix(stdout, "history\n[]\n") || strings.Contains(stdout, "secret") || !strings.HasPrefix(stderr, "Node does not exist") {
		u.Errorf("the script printed %q and on stderr %q", stdout, stderr)
	}

	stdout, _ = u.piping("create /a\nget -w /a\nget -w /a\nls -w /a\nremovewatches -c /a\ncreate /a/b\nset /a x\n").run("", exitOK)
	if strings.Count(stdout, "NodeDataChanged /a\n") != 1 || strings.Contains(stdout, "NodeChildrenChanged") {
		u.Errorf("the watches printed %q", stdout)
	}
	u.piping("addWatch /\nprintwatches off\nset /a y\n").prints("", "")
	u.piping("addWatch /\nremovewatches -p /\n").fails("", exitFailure, "no such watch")
	u.piping("set /a 'open\n").fails("", exitUsage, "closing quote")
}

// shellFlags uses two chroots for two servers.
func shellFlags(u user) {
	other := u.server + "/other"
	u.do("create /x here", "create /other", "create /other/x there")
	for _, line := range []string{"deleteall --server " + other + " /x", "-server " + other + " delete /x", "delete --auth digest:a:b /x", "-r delete /x"} {
		u.piping("sync /\n"+line).run("", exitUsage)
		u.piping(line).fails("", exitUsage, "only with connect")
		u.prints("get /x", "here")
		u.prints("get /other/x", "there")
	}
	u.piping("connect --server "+other+"\nget /x\nclose\nget /x").prints("", "there\nthere\n")
	u.piping("--server "+other+" connect\nclose\nget /x").prints("", "there\n")
	u.piping("connect --auth digest:ann:secret\nwhoami").mentions("", "digest: ann")
	if stdout, _ := u.piping("connect --server "+other+" too many\nget /x").run("", exitUsage); stdout != "here\n" {
		u.Errorf("after a connect that was refused, /x holds %q", stdout)
	}
}

func jaasSection(name, options string) string {
	return name + " { org.apache.zookeeper.server.auth.DigestLoginModule required " + options + "; };"
}

func secure(u user, ca *tlstest.Identity) {
	trust, key := save(u.T, "ca.pem", string(ca.CertPEM())), save(u.T, "carol.pem", string(ca.Issue("carol", "127.0.0.1").PEM()))
	stores := "--trust-store " + trust + " --key-store " + key
	login := func(password string) string {
		return " --jaas " + save(u.T, "jaas.conf", jaasSection("Client", `username="bob" password="`+password+`"`))
	}
	u.mentions(stores+login("builder")+" whoami", "sasl: bob\nx509: CN=carol\n")
	u.fails(stores+login("wrong")+" whoami", exitDenied, "authentication failed")
	file := save(u.T, "client.properties", byteOrderMark+"zookeeper.client.secure = TRUE \r\nzookeeper.ssl.trustStore.location="+trust+"\r\n")
	u.mentions("-client-configuration "+file+" -Dzookeeper.ssl.keyStore.location="+key+" whoami", "x509: CN=carol\n")
	u.fails("-Dzookeeper.client.secure=yes ls /", exitUsage, "zookeeper.client.secure")
	u.fails("--trust-store "+trust+".missing ls /", exitFailure, "trustStore")
}

func TestReconfig(t *testing.T) { testReconfig(t, testbed.Zabra) }

func testReconfig(t *testing.T, kind testbed.Kind) {
	t.Parallel()
	options := testbed.Options{Kind: kind, Voters: 3, Settings: map[string]string{"reconfigEnabled": "true", "skipACL": "yes"}}
	cluster := startServers(t, options, func(*testbed.Server) {})
	leader, err := cluster.Leader(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	u, other := user{T: t, server: leader.Addr}, cluster.Others(leader)[0]
	lines := "version=1\r\n"
	for _, s := range cluster.Servers {
		lines += s.MemberLine() + "\r\n"
	}
	u.mentions("reconfig -file "+save(t, "members", lines), "Committed new configuration:\nserver.1=")
	u.mentions("config -c", " "+strings.Join(cluster.Addrs(), ",")+"\n")
	u.fails(fmt.Sprint("reconfig -v abc -remove ", other.ID), exitBadVersion, "version")
	if left := u.json(fmt.Sprint("reconfig -v ", u.json("config")["version"], " -remove ", other.ID)); strings.Contains(fmt.Sprint(left["connectString"]), other.Addr) {
		t.Errorf("%v is still in %v", other, left)
	}
}
