package config

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

const (
	withTLS     = "secureClientPort=2281\nssl.keyStore.location=k.pem\n"
	withMetrics = "metricsProvider.className=" + prometheusProvider + "\n"
	overHTTPS   = withMetrics + "metricsProvider.httpsPort=7443\nmetricsProvider.ssl.keyStore.location=k.pem\n"
)

// loadSetUp takes the lines of a file, among which "-D" marks a property and "--set " an override.
func loadSetUp(t *testing.T, lines string) (*Config, error) {
	t.Helper()
	sources, file := Sources{File: "zoo.cfg", Settings: map[string]string{}, Properties: map[string]string{}}, standalone
	for line := range strings.SplitSeq(lines, "\n") {
		name, value, _ := strings.Cut(line, "=")
		if property, ok := strings.CutPrefix(name, "-D"); ok {
			sources.Properties[property] = value
		} else if key, ok := strings.CutPrefix(name, "--set "); ok {
			sources.Settings[key] = value
		} else {
			file += line + "\n"
		}
	}
	t.Chdir(t.TempDir())
	write(t, sources.File, file)
	return Load(sources)
}

// field follows a path such as "Limits.Frame.Value".
func field(c *Config, path string) any {
	value := reflect.ValueOf(*c)
	for name := range strings.SplitSeq(path, ".") {
		value = value.FieldByName(name)
	}
	return value.Interface()
}

func TestSettingsMeanWhatTheyDoInZooKeeper(t *testing.T) {
	for _, test := range []struct {
		lines, field string
		want         any
		warning      string
	}{
		{"-Dzookeeper.server.principal=zookeeper/h", "Clients.Addr", "0.0.0.0:2181", "not a setting of the server"},
		{"-Dzookeeper.server.realm=R", "Clients.Addr", "0.0.0.0:2181", "not a setting of the server"},

		{"jute.maxbuffer=2000000\n-Djute.maxbuffer=4000000", "Limits.Frame.Value", 4000000, "gives way"},
		{"jute.maxbuffer=4000000\n-Djute.maxbuffer=4000000", "Limits.Frame.Value", 4000000, ""},
		{"--set jute.maxbuffer=2000000\n-Djute.maxbuffer=4000000", "Limits.Frame.Value", 2000000, ""},
		{"jute.maxbuffer=2000000", "Limits.Frame.Value", 2000000, "ZooKeeper ignores it"},
		{"-Djute.maxbuffer=2MiB", "Limits.Frame.Value", 2 << 20, "a value with a unit"},
		{"-Dzookeeper.jute.maxbuffer=2000000", "Limits.Frame.Value", 1048575, `did you mean "jute.maxbuffer"`},
		{"java.security.auth.login.config=a\n-Djava.security.auth.login.config=b", "SASL.JAASFile", "b", "gives way"},
		{"readonlymode.enabled=true", "Ensemble.ReadOnlyMode", false, "pass it with -D"},
		{"-Dreadonlymode.enabled=true", "Ensemble.ReadOnlyMode", true, ""},
		{"znode.container.maxPerMinute=5", "Nodes.ReapPerMinute", 10000, "pass it with -D"},
		{"-Dfsync.warningthresholdms=7", "Storage.SlowFlush", 7 * time.Millisecond, ""},

		{"-Dzookeeper.reconfigEnabled=true", "Ensemble.Reconfig", false, "move"},
		{"-Dzookeeper.maxClientCnxns=7", "Limits.ConnectionsPerAddress.Value", 60, "move"},
		{"-Dzookeeper.sslQuorum=false", "Ensemble.UseTLS", false, "move"},
		{"-Dzookeeper.dataDir=elsewhere", "Storage.DataDir", "data", ""},

		{"leaderServes=no", "Ensemble.LeaderServes", false, ""},
		{"leaderServes=true", "Ensemble.LeaderServes", true, ""},
		{"leaderServes=false", "Ensemble.LeaderServes", true, `only "no"`},
		{"-Dzookeeper.leaderServes=No", "Ensemble.LeaderServes", true, `only "no"`},
		{"--set leaderServes=false", "Ensemble.LeaderServes", false, ""},
		{"kerberos.removeHostFromPrincipal=true", "SASL.RemoveHost", true, ""},
		{"kerberos.removeHostFromPrincipal=True", "SASL.RemoveHost", false, `only "true"`},
		{"kerberos.removeRealmFromPrincipal=TRUE", "SASL.RemoveRealm", false, `only "true"`},
		{"extendedTypesEnabled=True", "Nodes.TTL", true, ""},
		{"4lw.commands.whitelist=DUMP, ruok", "Clients.Words", []string{"ruok"}, "lower case"},

		{"maxCnxns=0100", "Limits.Connections.Value", 64, "octal"},
		{"maxClientCnxns=0100", "Limits.ConnectionsPerAddress.Value", 100, ""},
		{"-Djute.maxbuffer=#fffff", "Limits.Frame.Value", 1048575, ""},
		{"clientPortAddress=", "Clients.Addr", "127.0.0.1:2181", "loopback"},
		{"admin.serverAddress=", "Admin.Addr", "127.0.0.1:8080", "loopback"},
		{"-Djava.net.preferIPv4Stack=true", "WildcardIsIPv4", true, "keeps IPv6 off"},
		{"-Djava.net.preferIPv4Stack=1", "WildcardIsIPv4", false, `only "true"`},
		{"java.net.preferIPv4Stack=true", "WildcardIsIPv4", false, "pass it with -D"},
		{withTLS + "maxCnxns=100", "Limits.Connections.Value", 100, "both client ports together"},
		{"letAnySaslUserDoX=anyone", "SASL.SharedID", "anyone", "every SASL user"},
		{"ssl.clientAuth=", "Clients.TLS.ClientAuth", "need", ""},
		{withTLS + "ssl.protocol=TLSv1.3", "Clients.TLS.EnabledProtocols", []string{"TLSv1.3"}, "shuts out TLS 1.2"},

		{withMetrics, "Metrics.Addr", "0.0.0.0:7000", ""},
		{overHTTPS + "metricsProvider.ssl.need.client.auth=false", "Metrics.Addr", "", "closes the plain port"},
		{overHTTPS + "metricsProvider.ssl.trustStore.location=t.pem\nmetricsProvider.httpPort=7001", "Metrics.Addr", "0.0.0.0:7001", ""},
	} {
		c, err := loadSetUp(t, test.lines)
		if err != nil {
			t.Errorf("%q: %v", test.lines, err)
			continue
		}
		if got := field(c, test.field); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%q: %s is %v, want %v", test.lines, test.field, got, test.want)
		}
		if warned := strings.Join(c.Warnings, "\n"); len(c.Warnings) > 1 || !strings.Contains(warned, test.warning) || test.warning == "" && warned != "" {
			t.Errorf("%q warns %q, want %q", test.lines, c.Warnings, test.warning)
		}
	}
}

func TestSettingsThatCannotMeanTheSameStopTheStart(t *testing.T) {
	const member = "zabra.myid=2\n" + threeLines
	for lines, want := range map[string]string{
		"-Dzookeeper.sslQuorum=true":                     `move "sslQuorum" to zoo.cfg`,
		"-Dzookeeper.quorum.auth.enableSasl=true":        "ZooKeeper ignores",
		"-Dzookeeper.clientPortAddress=127.0.0.1":        "ZooKeeper ignores",
		"-Dzookeeper.dataLogDir=log":                     "ZooKeeper ignores",
		"-Dzookeeper.server.1=a:2888:3888":               "ZooKeeper ignores",
		"admin.enableServer=False":                       "lower case",
		"admin.serverPort=08080":                         "plain decimal",
		"leaderServes=never":                             "neither yes nor no",
		"IPAuthenticationProvider.usexforwardedfor=true": "behind a proxy",
		withMetrics + "metricsProvider.httpsPort=7443":   "metricsProvider.ssl.keyStore.location",
		overHTTPS: "metricsProvider.ssl.trustStore.location",
		"DigestAuthenticationProvider.enabled=false\nauthProvider.1=" + authPackage + "DigestAuthenticationProvider": "remove one",
		member + "quorum.auth.enableSasl=true\nkerberos.canonicalizeHostNames=true":                                  "canonical names",
		member + "sslQuorum=true\nssl.quorum.keyStore.location=k.pem\n-Djdk.tls.server.protocols=TLSv1.3":            "ssl.quorum.enabledProtocols",
	} {
		if _, err := loadSetUp(t, lines); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", lines, err, want)
		}
	}
}

func TestPropertiesGiveEveryKeyWithoutAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	c, err := Load(Sources{Properties: map[string]string{"zookeeper.dataDir": "here", "zookeeper.server.principal": "zookeeper/h"}})
	if err != nil || c.Storage.DataDir != "here" {
		t.Errorf("%+v, %v", c, err)
	}
}

func TestReadingsAndRowsAgree(t *testing.T) {
	l := newLoader()
	for _, r := range readings {
		for pattern := range strings.FieldsSeq(r.names) {
			used := false
			for _, k := range l.keys {
				used = used || !k.idle && matches(pattern, k.name)
			}
			if !used {
				t.Errorf("%s names no row", pattern)
			}
		}
	}
	for _, k := range l.keys {
		at := readingOf(k.name).place
		if unprefixed := at == propertyOnly || at == propertyFirst; unprefixed != k.bare && !strings.HasPrefix(k.name, "zabra.") {
			t.Errorf("%s: ZooKeeper's file reaches exactly the properties that have its prefix", k.name)
		}
	}
}
