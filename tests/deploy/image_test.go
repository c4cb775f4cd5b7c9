//go:build interop && linux

package deploy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
)

const (
	bitnamiProbe = "ZOO_HC_TIMEOUT=20 /opt/bitnami/scripts/zookeeper/healthcheck.sh"
	anonymously  = "zabractl --server localhost:2181 "
)

// wantEnsemble checks that the members serve what ZooKeeper wrote, and share what is written now.
func wantEnsemble(t *testing.T, uid int, members ...*container) {
	t.Helper()
	for _, m := range members {
		m.await("zkServer.sh status | grep -E 'Mode: (leader|follower)'")
		m.await("zkCli.sh get /open", "from ZooKeeper")
		m.want("grep Uid /proc/1/status; pidof zabra", 0, fmt.Sprintf("Uid:\t%d\t%[1]d", uid), "\n1\n")
	}
	members[0].want("zkCli.sh create /new written", 0, "Created /new")
	members[2].await("zkCli.sh get /new", "written")
}

func TestInteropOfficialImageIsReplaced(t *testing.T) {
	asRoot(t)
	var members []*container
	for i, h := range network(t, "zoo1", "zoo2", "zoo3") {
		servers := "server.1=zoo1:2888:3888;2181 server.2=zoo2:2888:3888;2181\nserver.3=zoo3:2888:3888;2181"
		members = append(members, h.run(t, options{
			env: []string{
				fmt.Sprint("ZOO_MY_ID=", i+1), "ZOO_SERVERS=" + strings.Replace(servers, h.name, "0.0.0.0", 1), "ZOO_TICK_TIME=1500",
				"ZOO_4LW_COMMANDS_WHITELIST=ruok, conf", "ZOO_CFG_EXTRA=maxSessionTimeout=77000 enforceQuota=true",
				"JVMFLAGS=-Xmx1g -Dzookeeper.extendedTypesEnabled=true", "ALLOW_ANONYMOUS_LOGIN=yes",
			},
			// Root's, as a directory of the host's is.
			volumes: map[string]string{"/data": oldVolume(t, i+1, "data", "", 0), "/datalog": oldVolume(t, i+1, "log", "", 0)},
		}))
	}
	wantEnsemble(t, 1000, members...)
	m := members[1]
	m.want("echo conf | nc localhost 2181", 0, "tickTime=1500", "maxSessionTimeout=77000", "serverId=2", "dataLogDir=/datalog")
	m.want("zkCli.sh create -t 60000 /ttl", 0)
	m.want("zkCli.sh get /private", 1, "Insufficient permission")
	for probe, answer := range map[string]string{
		"echo ruok | nc -q 1 -w 20 localhost 2181":                             "imok",
		"nc -vz localhost 2181":                                                "succeeded",
		"exec 3<>/dev/tcp/localhost/2181; echo ruok >&3; cat <&3":              "imok",
		"curl -fs localhost:8080/commands/ruok":                                `"ruok"`,
		"wget -qO- localhost:8080/commands/ruok":                               `"ruok"`,
		"./bin/zkServer.sh status":                                             "Mode: ",
		"/apache-zookeeper-3.9.4-bin/bin/zkCli.sh -server localhost:2181 ls /": "[new, open, private, ttl, zookeeper]",
	} {
		m.want(probe, 0, answer)
	}
	check(t, m.stop(t).has(0, "imported ZooKeeper's data", "msg=stopped"))
}

func TestInteropOfficialImageAlone(t *testing.T) {
	asRoot(t)
	h := network(t, "zoo")[0]
	bare := h.run(t, options{})
	bare.await("zkServer.sh status", "Mode: standalone")
	bare.want("zkCli.sh create /a; ls /data/zabra /datalog/zabra", 0)
	bare.stop(t)

	conf := directory(t, map[string]string{
		"zoo.cfg":  "dataDir=/data\r\nclientPort=2182\r\n",
		"java.env": `JVMFLAGS="-Dzookeeper.enforce.auth.enabled=$(echo true) -Dzookeeper.enforce.auth.schemes=digest"`,
	})
	mounted := h.run(t, options{uid: 1000, gid: 1000, readOnly: true, volumes: map[string]string{"/conf": conf}})
	mounted.await("zkServer.sh status", "Client port found: 2182.", "Mode: standalone")
	mounted.want("zkCli.sh -server localhost:2182 ls /", 1)
	mounted.want("zabractl --server localhost:2182 --auth digest:a:b ls /", 0, "[zookeeper]")
}

func certificates(t *testing.T, hosts ...string) string {
	ca := tlstest.NewAuthority("ca")
	return directory(t, map[string]string{"ca.pem": string(ca.CertPEM()), "own.pem": string(ca.Issue("member", append(hosts, "localhost")...).PEM())})
}

func TestInteropBitnamisImageIsReplaced(t *testing.T) {
	asRoot(t)
	secrets := directory(t, map[string]string{"passwords": "hunter2,hunter3\n", "alice": "hunter2\r\n", "peer": "hunter4"})
	certs := certificates(t, "zoo1", "zoo2", "zoo3")
	var members []*container
	for i, h := range network(t, "zoo1", "zoo2", "zoo3") {
		members = append(members, h.run(t, options{
			env: []string{
				fmt.Sprint("ZOO_SERVER_ID=", i+1), "ZOO_SERVERS=zoo1:2888:3888,zoo2:2888:3888,zoo3:2888:3888", "ZOO_DATA_LOG_DIR=/bitnami/log",
				"ZOO_4LW_COMMANDS_WHITELIST=ruok,conf", "ZOO_CFG_minSessionTimeout=7000", "ZOO_ENABLE_PROMETHEUS_METRICS=yes",
				`JVMFLAGS=-Dzookeeper.extendedTypesEnabled="true"`,
				"ZOO_ENABLE_AUTH=yes", "ZOO_SERVER_USERS=alice,bob", "ZOO_SERVER_PASSWORDS_FILE=/secrets/passwords",
				"ZOO_CLIENT_USER=alice", "ZOO_CLIENT_PASSWORD_FILE=/secrets/alice",
				"ZOO_ENABLE_QUORUM_AUTH=yes", "ZOO_QUORUM_SERVER_USERS=peer", "ZOO_QUORUM_SERVER_PASSWORDS_FILE=/secrets/peer",
				"ZOO_QUORUM_LEARNER_USER=peer", "ZOO_QUORUM_LEARNER_PASSWORD_FILE=/secrets/peer",
				"ZOO_TLS_QUORUM_ENABLE=true", "ZOO_TLS_QUORUM_KEYSTORE_FILE=/certs/own.pem", "ZOO_TLS_QUORUM_TRUSTSTORE_FILE=/certs/ca.pem",
			},
			volumes: map[string]string{
				"/bitnami/zookeeper": oldVolume(t, i+1, "data", "data", 1001), "/bitnami/log": oldVolume(t, i+1, "log", "", 1001),
				"/secrets": secrets, "/certs": certs,
			},
		}))
	}
	wantEnsemble(t, 1001, members...)
	m := members[1]
	m.want(bitnamiProbe, 0)
	m.want("/opt/bitnami/zookeeper/bin/zkCli.sh get /private", 0, "for Alice")
	m.want(anonymously+"get /open", 8)
	m.want("zkCli.sh create -t 60000 /ttl", 0)
	m.want("echo conf | nc localhost 2181", 0, "minSessionTimeout=7000", "dataDir=/bitnami/zookeeper/data")
	m.want("curl -fs zoo1:7000/metrics", 0, "znode_count")
	m.want("nc -z zoo1 8080", 1)
	m.want("echo | openssl s_client -connect zoo1:2888 || true", 0, "CN = member")
	m.want(`coproc JAVA_TOOL_OPTIONS=-Dzookeeper.ssl.keyStore.password=hunter5 exec zkCli.sh
		echo get /private >&${COPROC[1]}; grep -qm 1 'for Alice' <&${COPROC[0]}
		tr '\0' ' ' </proc/$COPROC_PID/cmdline | grep -v hunter`, 0, "zabractl")
	m.want("cat /proc/1/cmdline /proc/1/environ | grep -a hunter", 1)
	if ended := m.stop(t); ended.code != 0 || strings.Contains(ended.stderr, "hunter") {
		t.Errorf("the member ends with %v", ended)
	}
}

func TestInteropBitnamisImageLocksANewTree(t *testing.T) {
	asRoot(t)
	hosts := network(t, "zoo1", "zoo2")
	locked := []string{"ZOO_ENABLE_AUTH=yes", "ZOO_SERVER_USERS=alice", "ZOO_SERVER_PASSWORDS=hunter2", "ZOO_CLIENT_USER=alice", "ZOO_CLIENT_PASSWORD=hunter2"}
	pair := slices.Concat(locked, []string{"ALLOW_ANONYMOUS_LOGIN=yes", "ZOO_SERVERS=zoo1:2888:3888::1 zoo2:2888:3888::2"})
	first := options{env: pair, volumes: map[string]string{"/bitnami/zookeeper": directory(t, nil)}}

	// It has no quorum, and is stopped before it could set an ACL.
	interrupted := hosts[0].run(t, first)
	interrupted.await("nc -z localhost 2181")
	check(t, interrupted.stop(t).has(1, "the next start tries again"))

	m := hosts[0].run(t, first)
	other := hosts[1].run(t, options{env: append(pair, "ZOO_SERVER_ID=2")})
	m.await("[ $(pidof zabra) = 1 ] && zkCli.sh getAcl /zookeeper/quota", "'sasl,'alice")
	other.await(anonymously + "sync /zookeeper/config")
	other.want(anonymously+"create /a", 8, "Insufficient permission")
	other.want("zkCli.sh create /a", 0)
	m.stop(t)

	secure := hosts[0].run(t, options{
		uid: 1001, command: []string{"/entrypoint.sh", "/run.sh"}, volumes: map[string]string{"/certs": certificates(t)},
		env: append(locked, "ZOO_4LW_COMMANDS_WHITELIST=ruok",
			"ZOO_TLS_CLIENT_ENABLE=yes", "ZOO_TLS_CLIENT_KEYSTORE_FILE=/certs/own.pem", "ZOO_TLS_CLIENT_TRUSTSTORE_FILE=/certs/ca.pem",
			"CLIENT_JVMFLAGS=-Dzookeeper.client.secure=true -Dzookeeper.ssl.keyStore.location=/certs/own.pem -Dzookeeper.ssl.trustStore.location=/certs/ca.pem"),
	})
	secure.await("[ $(pidof zabra) = 1 ] && " + bitnamiProbe)
	secure.want("zkServer.sh status", 0, "Client SSL: true.", "Mode: standalone")
	secure.want("zkCli.sh -server localhost:3181 getAcl /", 0, "'sasl,'alice")
	secure.want("nc -z localhost 2181", 1)
	secure.want("zabractl --server localhost:3181 --trust-store /certs/ca.pem word ruok", 4)
	secure.want("ZOO_TLS_PORT_NUMBER=3182 "+bitnamiProbe, 1, "healthcheck failed")
}

func TestInteropImageRefuses(t *testing.T) {
	asRoot(t)
	h := network(t, "zoo")[0]
	data := func() string { return directory(t, map[string]string{"myid": "1"}) }
	for cause, o := range map[string]options{
		"ALLOW_ANONYMOUS_LOGIN=yes": {env: []string{"ZOO_SERVER_ID=1"}},
		"ZOO_SERVER_PASSWORDS_FILE": {env: []string{"ZOO_ENABLE_AUTH=yes", "ZOO_SERVER_USERS=a", "ZOO_SERVER_PASSWORDS_FILE=/missing"}},
		"(the volume at /data) and of Bitnami's (ZOO_ENABLE_AUTH)": {
			env: []string{"ZOO_ENABLE_AUTH=yes"}, volumes: map[string]string{"/data": directory(t, nil)},
		},
		"the data is in /bitnami/zookeeper,": {env: []string{"ALLOW_EMPTY_PASSWORD=yes"}, volumes: map[string]string{"/bitnami/zookeeper": data()}},
		"cannot write /conf/zoo.cfg":         {uid: 1234},
		"tickTime":                           {env: []string{"ZOO_TICK_TIME=soon"}},
	} {
		check(t, h.run(t, o).wait(t).has(1, cause))
	}
}
