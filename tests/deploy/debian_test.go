//go:build interop && linux

package deploy

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

var buildPackages = sync.OnceValue(func() outcome {
	return run("env", "DIST="+shared+"/dist", "VERSION=7.8.9", "../../deploy/dist.sh", "linux/"+runtime.GOARCH)
})

// debian is a copy of this machine, with its ZooKeeper, and with Zabra's packages in /dist.
func debian(t *testing.T) options {
	check(t, buildPackages().has(0))
	tmp := directory(t, nil)
	must(t, "chmod", "1777", tmp)
	return options{
		image:   &image{root: "/"},
		env:     []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "USER=root", "JAVA_TOOL_OPTIONS=" + strings.Join(testbed.CheapJVMFlags(), " ")},
		volumes: map[string]string{"/dist": shared + "/dist", "/zookeeperd.deb": tool(t, "zookeeperd.deb"), "/run": directory(t, nil), "/tmp": tmp},
		command: []string{"bash", "-c", "sleep infinity & wait"}, // It waits for orphans too.
	}
}

func TestInteropDebiansZooKeeperIsReplacedUnderItsOwnScripts(t *testing.T) {
	asRoot(t)
	const (
		service  = "/etc/init.d/zookeeper "
		theirs   = "/usr/share/zookeeper/bin/"
		ours     = "runuser -u zookeeper -- /usr/share/zabra/bin/zkServer.sh --config /etc/zookeeper/conf "
		withAuth = "zabractl --auth digest:ann:secret "
	)
	c := network(t, "debian")[0].run(t, debian(t))
	c.want(`sed -i 's|^dataDir=.*|dataDir=/var/lib/zookeeper|' /etc/zookeeper/conf/zoo.cfg
		echo 1 >/etc/zookeeper/conf/myid
		echo 'exit 101' | install /dev/stdin /usr/sbin/policy-rc.d
		dpkg --no-triggers --force-depends-version -i /zookeeperd.deb /dist/*.deb
		echo 'JAVA_OPTS="-Xmx256m -Dzookeeper.enforce.auth.enabled=true"' >>/etc/zookeeper/conf/environment
		echo 'JAVA_OPTS="$JAVA_OPTS -Dzookeeper.enforce.auth.schemes=digest"' >>/etc/default/zookeeper
		`+service+"start", 0)
	wantServing := func(version string) {
		t.Helper()
		c.await("zabractl word srvr", "Zookeeper version: "+version)
		c.await(withAuth+"get /app", "from ZooKeeper")
		c.want("zabractl get /app", 8)
	}
	c.await(withAuth + "ls /")
	c.want(withAuth+"create /app 'from ZooKeeper'", 0)
	wantServing("3.8")

	c.want(service+"stop; echo JAVA=/usr/bin/zabra >>/etc/zookeeper/conf/environment; "+service+"start", 0)
	wantServing("3.9.5-zabra")
	c.want(service+"status", 0)
	c.want(service+"start; pgrep -c -u zookeeper -f QuorumPeerMain", 0, "1\n")
	c.want(theirs+"zkServer.sh status", 0, "Mode: standalone")
	c.want(theirs+"zkServer.sh version", 0, "Apache ZooKeeper, version 3.9.5-zabra-7.8.9")
	c.want(`printf 'addauth digest ann:secret\nget /app\n' | `+theirs+"zkCli.sh", 0, "from ZooKeeper")
	c.want("cd /var/log/zookeeper; mv zookeeper.log old; cat old; kill -HUP $(cat /run/zookeeper/zookeeper.pid)", 0, "imported ZooKeeper's data")
	c.await("test -e /var/log/zookeeper/zookeeper.log")
	c.want(service+"restart", 0)
	wantServing("3.9.5-zabra")
	c.want(service+"stop; cat /var/log/zookeeper/zookeeper.log; "+service+"status", 3, "msg=stopped")

	c.want(ours+"start", 0, "STARTED")
	wantServing("3.9.5-zabra")
	c.want("cp /var/lib/zookeeper/*.pid /tmp/pid; runuser -u nobody -- env ZOOPIDFILE=/tmp/pid /usr/share/zabra/bin/zkServer.sh stop", 1, "another user")
	c.want(ours+"stop", 0, "STOPPED")

	// The package's own server.
	c.want("runuser -u zabra -- /usr/share/zabra/bin/zkServer.sh start", 0, "STARTED")
	c.await("/usr/share/zabra/bin/zkCli.sh ls /; cat /var/log/zabra/*.out", "[zookeeper]", "data=/var/lib/zabra")
}

func TestInteropScriptsAnswerAsZooKeepersDo(t *testing.T) {
	asRoot(t)
	c := network(t, "debian")[0].run(t, debian(t))
	c.want("mkdir -p /opt/zabra; tar -C /opt/zabra -xzf /dist/*.tar.gz; cp /etc/zookeeper/conf/zoo.cfg /opt/zabra", 0)
	// Java's log lines, and what 3.9 has added since Debian's release.
	noise := regexp.MustCompile(`(?m)^(SLF4J|log4j|Picked up|ZooKeeper JMX|Using config|zabra:|.* (INFO|WARN|ERROR) ).*\n| zxid: -1|process \d+`)
	const zkCli = "zkCli.sh -waitforconnection " // Otherwise two of Java's threads print in either order.
	var transcripts [2][]string
	for i, bin := range []string{"/usr/share/zookeeper/bin/", "/opt/zabra/bin/"} {
		c.want("rm -rf /tmp/zookeeper", 0)
		for _, command := range []string{
			"zkServer.sh stop", "zkServer.sh start", "zkServer.sh start", "zkServer.sh status",
			zkCli + "create /a", zkCli + "-server localhost:2181 -timeout 20000 get /a", zkCli + "get /missing",
			"zkServer.sh stop", "zkServer.sh status",
		} {
			if len(transcripts[i]) == 2 {
				c.await("/opt/zabra/zabractl ls /; kill -0 $(cat /tmp/zookeeper/zookeeper_server.pid)")
			}
			if len(transcripts[i]) == 8 { // ZooKeeper's stop does not wait.
				c.await("! pgrep -f '[Q]uorumPeerMain'")
			}
			o := c.sh(bin + command)
			if strings.HasPrefix(command, "zkServer.sh") {
				o.stderr = ""
			}
			transcripts[i] = append(transcripts[i], noise.ReplaceAllString(fmt.Sprintf("%s: exit %d\n%s(stderr)\n%s", command, o.code, o.stdout, o.stderr), ""))
		}
	}
	for i, want := range transcripts[0] {
		if got := transcripts[1][i]; got != want {
			t.Errorf("Zabra's\n%s\nZooKeeper's\n%s", got, want)
		}
	}

	const script = "/opt/zabra/bin/zkServer.sh "
	c.want(script+"start; first=$(cat /tmp/zookeeper/*.pid); "+script+"restart; [ $first != $(cat /tmp/zookeeper/*.pid) ]", 0)
	c.await("/opt/zabra/bin/zkCli.sh get /a", "null")
	c.want("/opt/zabra/bin/zkCli.sh nonsense", 127)
	c.want("cd /opt/zabra/logs; mv zookeeper-root-server-debian.out old; kill -HUP $(cat /tmp/zookeeper/*.pid)", 0)
	c.await("test -e /opt/zabra/logs/zookeeper-root-server-debian.out")
	c.want(script+"stop; cat /opt/zabra/logs/*.out", 0, "msg=stopped")
	c.want("rm -r /tmp/zookeeper; ZOO_DATADIR_AUTOCREATE_DISABLE=1 "+script+"start", 1, "data directory is missing")
	c.want("SERVER_JVMFLAGS=-Dzookeeper.snapCount=many "+script+"start-foreground", 1, "snapCount")
	c.want(`printf 'ZOO_LOG_DIR=/l\r\n\r\nif true; then\r\nJVMFLAGS="-Da=1 \\\r\n-Db=2"\r\nfi\r\n' >/opt/zabra/java.env; `+script+"print-cmd",
		0, "-Dzookeeper.log.dir=/l ", " -Da=1 -Db=2 org")
	c.want(`echo 'JVMFLAGS="-Dhalf' >/opt/zabra/java.env; `+script+"start", 1, "java.env is not valid shell")
}
