//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/zabra/zabra/internal/zookeeper/config"
)

func write(t *testing.T, path string, lines ...string) string {
	t.Helper()
	if err := writeFile(path, lines...); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLayout(t *testing.T) {
	const both = "this container has settings of the official image"
	for _, c := range []struct{ variables, file, mount, want string }{
		{want: "official"},
		{variables: "ZOO_TICK_TIME=1 ZOO_MY_ID=2 ALLOW_ANONYMOUS_LOGIN=yes", want: "official"},
		{variables: "ALLOW_ANONYMOUS_LOGIN=yes", want: "bitnami"},
		{variables: "ALLOW_ANONYMOUS_LOGIN=yes", mount: "/data", want: "official"},
		{variables: "ALLOW_ANONYMOUS_LOGIN=yes", file: "data/version-2", want: "official"},
		{variables: "ZOO_SERVERS=a:1:2", want: "bitnami"},
		{variables: "JVMFLAGS_FILE=x", want: "bitnami"},
		{variables: "ZOO_CFG_skipACL=no", want: "bitnami"},
		{mount: "/bitnami", want: "bitnami"},
		{file: "opt/bitnami/zookeeper/conf/zoo.cfg", want: "bitnami"},
		{variables: "ZOO_MY_ID=1 ZOO_DATA_DIR=/bitnami/zookeeper/data", file: "bitnami/zookeeper/data/myid", want: "official"},
		{variables: "ALLOW_ANONYMOUS_LOGIN=yes ZOO_DATA_DIR=/bitnami/zookeeper/data", file: "datalog/version-2", want: "official"},
		{variables: "ZOO_ENABLE_AUTH=yes", file: "conf/zoo.cfg", want: both},
		{variables: "ZOO_SERVERS=server.1=a:1:2", file: "bitnami/zookeeper/data/myid", want: both},
		{variables: "ZOO_MY_ID=1 ZOO_SERVER_ID=1 ZABRA_LAYOUT=Bitnami", want: "bitnami"},
		{variables: "ZABRA_LAYOUT=other", want: "ZABRA_LAYOUT is"},
	} {
		root := t.TempDir()
		if c.file != "" {
			write(t, filepath.Join(root, c.file))
		}
		mounts := []*procfs.MountInfo{{MountPoint: "/"}, {MountPoint: "/data", Root: "/volumes/" + strings.Repeat("a", 64) + "/_data"}}
		if c.mount != "" {
			mounts = append(mounts, &procfs.MountInfo{MountPoint: c.mount, Root: "/volumes/named/_data"})
		}
		chosen, err := chooseLayout(readVariables(strings.Fields(c.variables)), root, mounts, nil)
		if refused := err != nil && strings.HasPrefix(err.Error(), c.want); string(chosen) != c.want && !refused {
			t.Errorf("%+v gives %q, %v", c, chosen, err)
		}
	}
}

// settingsOf is what the server makes of the lines.
func settingsOf(t *testing.T, lines []string) (settings []string) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "myid"), "2")
	loaded, err := config.Load(config.Sources{
		File: write(t, filepath.Join(dir, "zoo.cfg"), lines...), Settings: map[string]string{"dataDir": dir},
		Properties: map[string]string{"java.security.auth.login.config": bitnamiJAAS},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, warning := range loaded.Warnings {
		if !strings.Contains(warning, "maxCnxns") { // It is for two ports together, as that warning says.
			t.Errorf("the server warns: %s", warning)
		}
	}
	for _, s := range loaded.Effective {
		settings = append(settings, s.Key+"="+s.Value)
	}
	return settings
}

// wantSettings takes rows of a variable and the settings that follow from it. It returns the variables' names.
func wantSettings(t *testing.T, generate func(*variables) []string, table string) (names []string) {
	var environment, want []string
	for row := range strings.Lines(strings.TrimSpace(table)) {
		words := strings.Fields(row)
		environment, want = append(environment, words[0]), append(want, words[1:]...)
	}
	v := readVariables(environment)
	got := settingsOf(t, generate(v))
	for _, setting := range want {
		if v.err != nil || !slices.ContainsFunc(got, func(s string) bool { return strings.HasPrefix(s, setting) }) {
			t.Errorf("want %s, have %v, %q", setting, v.err, got)
		}
	}
	return v.names()
}

func TestEveryOfficialVariableCounts(t *testing.T) {
	wantSettings(t, officialConfig, `
		ZOO_SERVERS=server.2=b:1:2;2183 clientPort=2183
		ZOO_STANDALONE_ENABLED=false standaloneEnabled=false
		ZOO_DATA_LOG_DIR=/l dataLogDir=/l
		ZOO_TICK_TIME=11 tickTime=11
		ZOO_INIT_LIMIT=12 initLimit=12
		ZOO_SYNC_LIMIT=13 syncLimit=13
		ZOO_MAX_CLIENT_CNXNS=14 maxClientCnxns=14
		ZOO_AUTOPURGE_PURGEINTERVAL=15 autopurge.purgeInterval=15
		ZOO_AUTOPURGE_SNAPRETAINCOUNT=16 autopurge.snapRetainCount=16
		ZOO_ADMINSERVER_ENABLED=false admin.enableServer=false
		ZOO_4LW_COMMANDS_WHITELIST=* 4lw.commands.whitelist=*
		ZOO_CFG_EXTRA=maxCnxns=17 maxCnxns=17`)
}

func TestEveryBitnamiVariableCounts(t *testing.T) {
	tried := wantSettings(t, bitnamiLines, `
		ZOO_SERVERS=a:1:2::7;b:1:2:observer::2,c:1:2::9 server.7=a:1:2 server.2=b:1:2:observer
		ZOO_PEER_TYPE=observer peerType=observer
		ZOO_PORT_NUMBER=2183 clientPort=2183
		ZOO_DATA_LOG_DIR=/l dataLogDir=/l
		ZOO_TICK_TIME=11 tickTime=11
		ZOO_INIT_LIMIT=12 initLimit=12
		ZOO_SYNC_LIMIT=13 syncLimit=13
		ZOO_MAX_CLIENT_CNXNS=14 maxClientCnxns=14
		ZOO_AUTOPURGE_INTERVAL=15 autopurge.purgeInterval=15
		ZOO_AUTOPURGE_RETAIN_COUNT=16 autopurge.snapRetainCount=16
		ZOO_MAX_CNXNS=17 maxCnxns=17
		ZOO_MAX_SESSION_TIMEOUT=1800 maxSessionTimeout=1800
		ZOO_PRE_ALLOC_SIZE=1900 preAllocSize=1900
		ZOO_SNAPCOUNT=2000 snapCount=2000
		ZOO_4LW_COMMANDS_WHITELIST=* 4lw.commands.whitelist=*
		ZOO_LOG_LEVEL=Trace zabra.log.level=debug
		ZOO_RECONFIG_ENABLED=YES reconfigEnabled=true
		ZOO_LISTEN_ALLIPS_ENABLED=1 quorumListenOnAllIPs=true
		ZOO_ENABLE_ADMIN_SERVER=yes admin.enableServer=true
		ZOO_ADMIN_SERVER_ADDRESS=0.0.0.0 admin.serverAddress=0.0.0.0
		ZOO_ADMIN_SERVER_PORT_NUMBER=8081 admin.serverPort=8081
		ZOO_ENABLE_PROMETHEUS_METRICS=yes metricsProvider.className=org
		ZOO_PROMETHEUS_METRICS_PORT_NUMBER=7001 metricsProvider.httpPort=7001
		ZOO_CFG_admin_commandURL=/c admin.commandURL=/c
		ZOO_ENABLE_AUTH=true authProvider.1=org sessionRequireClientSASLAuth=true
		ZOO_ENABLE_QUORUM_AUTH=yes quorum.auth.serverRequireSasl=true
		ZOO_TLS_CLIENT_ENABLE=yes
		ZOO_TLS_PORT_NUMBER=3182 secureClientPort=3182
		ZOO_TLS_CLIENT_AUTH=want ssl.clientAuth=want
		ZOO_TLS_CLIENT_KEYSTORE_FILE=a ssl.keyStore.location=a
		ZOO_TLS_CLIENT_KEYSTORE_TYPE=JKS ssl.keyStore.type=JKS
		ZOO_TLS_CLIENT_KEYSTORE_PASSWORD=p ssl.keyStore.password=*
		ZOO_TLS_CLIENT_TRUSTSTORE_FILE=b ssl.trustStore.location=b
		ZOO_TLS_CLIENT_TRUSTSTORE_TYPE=PEM ssl.trustStore.type=PEM
		ZOO_TLS_CLIENT_TRUSTSTORE_PASSWORD=p ssl.trustStore.password=*
		ZOO_TLS_QUORUM_ENABLE=yes sslQuorum=true
		ZOO_TLS_QUORUM_CLIENT_AUTH=none ssl.quorum.clientAuth=none
		ZOO_TLS_QUORUM_KEYSTORE_FILE=c ssl.quorum.keyStore.location=c
		ZOO_TLS_QUORUM_KEYSTORE_TYPE=PEM ssl.quorum.keyStore.type=PEM
		ZOO_TLS_QUORUM_KEYSTORE_PASSWORD=p ssl.quorum.keyStore.password=*
		ZOO_TLS_QUORUM_TRUSTSTORE_FILE=d ssl.quorum.trustStore.location=d
		ZOO_TLS_QUORUM_TRUSTSTORE_TYPE=JKS ssl.quorum.trustStore.type=JKS
		ZOO_TLS_QUORUM_TRUSTSTORE_PASSWORD=p ssl.quorum.trustStore.password=*`)
	for _, name := range bitnamiNames {
		noKey := strings.Contains(name, "_USER") || !strings.Contains(name, "TLS") && strings.Contains(name, "PASSWORD") ||
			slices.Contains([]string{"ZOO_SERVER_ID", "ZOO_HC_TIMEOUT", "ZOO_FIPS_MODE", "ZOO_HEAP_SIZE"}, name)
		if !noKey && !slices.Contains(tried, name) {
			t.Errorf("%s is not tried", name)
		}
	}
}

func TestBitnamiRefusals(t *testing.T) {
	const auth = "ZOO_ENABLE_AUTH=yes|ZOO_SERVER_USERS=a|"
	for environment, want := range map[string]string{
		"ZOO_ENABLE_AUTH=on":                             "set it to yes or no",
		"ZOO_ENABLE_QUORUM_AUTH=yes":                     "ZOO_QUORUM_LEARNER_USER is empty",
		auth + "ZOO_SERVER_PASSWORDS=hunter2,hunter3":    "give each user one password",
		auth + `ZOO_SERVER_PASSWORDS=hunter2"user_b="`:   "double quote",
		auth + "ZOO_SERVER_PASSWORDS=p|ZOO_FIPS_MODE=1":  "ZOO_FIPS_MODE forbids",
		auth + "ZOO_SERVER_PASSWORDS_FILE=/no/such/file": "ZOO_SERVER_PASSWORDS_FILE: open",
		"ZOO_TLS_QUORUM_ENABLE=yes":                      "needs ZOO_TLS_QUORUM_TRUSTSTORE_FILE",
		"ZOO_TICK_TIME=1\nskipACL=yes":                   "line break",
		"ZOO_SERVERS=a:1 b:1:2":                          `"a:1" is not`,
		"ZOO_SERVERS=a:1:2::1 b:1:2":                     "only some entries",
		"ZOO_LOG_LEVEL=loud":                             "ZOO_LOG_LEVEL",
	} {
		v := readVariables(strings.Split(environment, "|"))
		v.readFiles()
		bitnamiLines(v)
		jaasLines(v)
		if got := fmt.Sprint(v.err); !strings.Contains(got, want) || strings.Contains(got, "hunter") {
			t.Errorf("%q gives %s, want %s", environment, got, want)
		}
	}
}

func TestContainerfileSpellsTheLogDirectoryAsWeExpect(t *testing.T) {
	if text, err := os.ReadFile("../Containerfile"); err != nil || !slices.Contains(strings.Fields(string(text)), "ZOO_DATA_LOG_DIR="+imageLogDir) {
		t.Errorf("%v: %s", err, text)
	}
}
