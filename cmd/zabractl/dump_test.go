package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

func TestDumpAndLoad(t *testing.T) { testDumpAndLoad(t, testbed.Zabra) }

func testDumpAndLoad(t *testing.T, kind testbed.Kind) {
	t.Parallel()
	start := func(ttls string) (user, string) {
		options := testbed.Options{Kind: kind, Properties: map[string]string{"zookeeper.extendedTypesEnabled": ttls}}
		if kind == testbed.Zabra {
			options.Settings = map[string]string{"admin.enableServer": "true"}
		}
		s := startServers(t, options, func(*testbed.Server) {}).Servers[0]
		if kind == testbed.ZooKeeper {
			return user{T: t, server: s.Addr}, " --no-admin "
		}
		return user{T: t, server: s.Addr}, " --admin " + adminPorts(s) + " "
	}
	u, admin := start("true")
	const ann = " --auth digest:ann:secret "
	dumped, load := "dump"+ann+admin, "load"+ann+admin
	u.do("create /app", "create -b /app/binary AP8H", "create -c /app/locks", "create -t 3600000 /app/ttl x", "create /app/queue",
		"create /app/frozen", "create /app/frozen/child text", "setAcl /app/frozen world:anyone:r", ann+"create /app/secret s auth::cdrwa,world:anyone:r")
	u.piping(strings.Repeat("create -s /app/queue/n-\n", nodesAtOnce+2) + "delete /app/queue/n-0000000003\n").do("")

	u.do("create /mixed")
	if out, _ := u.piping("create -e /mixed/lock\ndump"+admin+"/mixed\n").run("", exitOK); strings.Contains(out, "node /mixed/lock") || !strings.Contains(out, "end 1") {
		t.Errorf("with an ephemeral node: %s", out)
	}
	u.do("deleteall /mixed")

	file := filepath.Join(t.TempDir(), "app.dump")
	_, notes := u.run(dumped+"/app --to "+file, exitOK)
	content, err := os.ReadFile(file)
	must(t, err)
	text := string(content)
	if info, _ := os.Stat(file); info.Mode().Perm() != 0o600 {
		t.Errorf("the file's mode is %v", info.Mode())
	}
	hasKinds := strings.Contains(text, "kind container") && strings.Contains(text, "ttl 1h0m0s")
	if warned := strings.Contains(notes, "containers"); hasKinds != (kind == testbed.Zabra) || warned == hasKinds {
		t.Errorf("the notes are %q, for\n%s", notes, text)
	}

	// None of these may change anything.
	masked, notes := u.run("dump"+admin+"/app", exitOK)
	if !strings.Contains(notes, "hid the password hashes") {
		t.Errorf("the notes are %q", notes)
	}
	u.piping(masked).fails(load+"- /copy", exitFailure, "hidden password hash")
	u.piping(text[:strings.LastIndex(text, "node ")]).fails(load+"- /copy", exitFailure, "cut short")
	u.piping(strings.Replace(text, `data "x"`, `data "y"`, 1)).fails(load+"- /copy", exitFailure, `"/app/ttl" is not as it was dumped`)
	u.fails(load+file+" /no/parent", exitNoNode, "/no")
	u.fails(load+file+" /zookeeper/copy", exitFailure, "the server's own")
	u.mentions(load+"--dry-run "+file+" /copy", "create /copy/frozen/child\n")
	u.prints("ls /", "[app, zookeeper]\n")

	u.do("create /chroot")
	rooted := user{T: t, server: u.server + "/chroot"}
	_, notes = rooted.piping(strings.ReplaceAll(text, "\n", "\r\n\r\n")).run(load+"-", exitOK)
	again, _ := rooted.run(dumped+"/app", exitOK)
	next := nodesAtOnce + 2
	if kind == testbed.ZooKeeper {
		if next--; !strings.Contains(notes, "counter of /app/queue cannot be raised") || strings.Count(notes, "\n") != 1 {
			t.Errorf("the notes are %q", notes)
		}
	} else if again != text {
		t.Errorf("the copy differs:\n%s", again)
	}
	u.do(fmt.Sprintf("diff --ignore-stat %s %s %s /app", ann, u.server, rooted.server))
	rooted.mentions("create -s /app/queue/m-", fmt.Sprintf("m-%010d", next))

	rooted.do("set /app/binary other", "delete /app/ttl")
	rooted.fails(load+file, exitNodeExists, "--force")
	rooted.fails("get /app/ttl", exitNoNode, "")
	rooted.mentions(load+"--force "+file, "Created 1 node, changed 1")
	rooted.prints("get /app/binary", "\x00\xff\x07")

	other, otherAdmin := start("false")
	other.piping("zabra dump 1\nnode /a\nacl world:anyone:cdrwa\ncheck off\nnode /a/t\nttl 1h\nacl world:anyone:r\ncheck off\nend 2").
		fails("load"+otherAdmin+"-", exitFailure, "extendedTypesEnabled")
	other.prints("ls /", "[zookeeper]\n")
	// A session without credentials can fill a read-only parent too, and keeps no right to it.
	frozen, _ := u.run(dumped+"/app/frozen", exitOK)
	other.piping(frozen).do("load" + otherAdmin + "- /frozen")
	other.prints("getAcl /frozen", "'world,'anyone\n: r\n")
	other.prints("get /frozen/child", "text")
	// A load that fails below such a parent can be run again.
	const half = "zabra dump 1\nnode /half\nacl world:anyone:r\ncheck off\nnode /half/child\nacl %s:anyone:r\ncheck off\nend 2"
	other.piping(fmt.Sprintf(half, "unknown")).fails("load"+otherAdmin+"-", exitFailure, "incomplete")
	other.piping(fmt.Sprintf(half, "world")).mentions("load"+otherAdmin+"-", "Created 1 node, changed 1")
	other.prints("getAcl /half", "'world,'anyone\n: r\n")
	if kind == testbed.Zabra {
		other.piping(frozen).fails("load"+admin+"- /again", exitFailure, "not of the ensemble")
	}
}
