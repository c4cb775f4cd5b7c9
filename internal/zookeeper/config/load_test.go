package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/textfile"
)

const (
	standalone = "dataDir=data\nclientPort=2181\n"
	threeLines = "server.1=a:2888:3888\nserver.2=b:2888:3888\nserver.3=c:2888:3888\n"
	ensemble   = standalone + "zabra.myid=2\n" + threeLines
)

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// loadText loads a zoo.cfg in a directory of its own, which becomes the current one.
func loadText(t *testing.T, text string) (*Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, "zoo.cfg", text)
	return Load(Sources{File: "zoo.cfg"})
}

func mustLoad(t *testing.T, text string) *Config {
	t.Helper()
	c, err := loadText(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestDefaultsAreSafe(t *testing.T) {
	t.Chdir(t.TempDir())
	c, err := Load(Sources{})
	if err != nil {
		t.Fatal(err)
	}
	if c.Clients.Addr != "127.0.0.1:2181" || c.Admin.Addr != "127.0.0.1:8080" || !c.Storage.Sync || c.Storage.KeepAll ||
		c.Auth.SkipACL || c.Storage.DataDir != "data" || len(c.Warnings) > 0 {
		t.Errorf("%+v", c)
	}
}

func TestValues(t *testing.T) {
	for _, test := range []struct {
		text string
		get  func(c *Config) any
		want any
	}{
		{"tickTime=2000", func(c *Config) any { return c.Sessions.MaxTimeout }, 40 * time.Second},
		{"tickTime: 1s", func(c *Config) any { return c.Sessions.MinTimeout }, 2 * time.Second},
		{"preAllocSize=65536", func(c *Config) any { return c.Storage.SegmentSize }, int64(64 << 20)},
		{"preAllocSize 8MiB", func(c *Config) any { return c.Storage.SegmentSize }, int64(8 << 20)},
		{"jute.maxbuffer=0x400000", func(c *Config) any { return c.Limits.Frame.Value }, 4 << 20},
		{"snapSizeLimitInKb=0", func(c *Config) any { return c.Storage.SnapBytes }, int64(-1)},
		{"autopurge.purgeInterval=0", func(c *Config) any { return c.Storage.KeepAll }, true},
		{"autopurge.snapRetainCount=1", func(c *Config) any { return c.Storage.KeepSnapshots }, 3},
		{"forceSync=no", func(c *Config) any { return c.Storage.Sync }, false},
		{"maxClientCnxns=1\nmaxClientCnxns=7", func(c *Config) any { return c.Limits.ConnectionsPerAddress.Value }, 7},
		{"4lw.commands.whitelist=ruok, \\\n  mntr", func(c *Config) any { return []bool{c.AllowsWord("mntr"), c.AllowsWord("dump")} }, []bool{true, false}},
		{"clientPortAddress=[::1]", func(c *Config) any { return c.Clients.Addr }, "[::1]:2181"},
		{"ssl.keyStore.password=a#b${c}", func(c *Config) any { return c.Clients.TLS.KeyStore.Password }, "a#b${c}"},
	} {
		if got := test.get(mustLoad(t, standalone+test.text)); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%q gives %v, want %v", test.text, got, test.want)
		}
	}
}

func TestLoneServerLineGivesOnlyTheClientPort(t *testing.T) {
	c := mustLoad(t, "dataDir=data\nserver.1=localhost:2888:3888;2191")
	if !c.Ensemble.Standalone() || c.Clients.Addr != "0.0.0.0:2191" {
		t.Errorf("standalone: %v, address %s", c.Ensemble.Standalone(), c.Clients.Addr)
	}
}

func TestFlagsWinOverTheFileAndItOverProperties(t *testing.T) {
	mustLoad(t, standalone+"snapCount=2\nmaxBatchSize=2")
	c, err := Load(Sources{
		File:       "zoo.cfg",
		Settings:   map[string]string{"snapCount": "3"},
		Properties: map[string]string{"zookeeper.snapCount": "1", "zookeeper.maxBatchSize": "1", "jute.maxbuffer": "4096"},
	})
	if err != nil || c.Storage.SnapCount != 3 || c.Storage.MaxBatch != 2 || c.Limits.Frame.Value != 4096 {
		t.Errorf("%+v, %v", c, err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := ensemble + "reconfigEnabled=true\n4lw.commands.whitelist=ruok,\\\nmntr\nserver.4=d:2888:3888:observer\n"
	want := mustLoad(t, clean)
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"byte order mark": "\uFEFF" + clean,
		"no last newline": strings.TrimSpace(clean),
		"spaces":          strings.NewReplacer("\\\n", "\\\n", "=", " = ", "\n", " \t\n\n  ").Replace(clean),
		"letter case":     strings.NewReplacer("true", "True", "observer", "OBSERVER").Replace(clean),
	} {
		got := mustLoad(t, text)
		if got.Effective = want.Effective; !reflect.DeepEqual(got, want) {
			t.Errorf("with %s: %+v, want %+v", name, got, want)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"clientPort=2181":                                                    "dataDir",
		"datadir=data":                                                       `"datadir" is not "dataDir"`,
		"dataDir=data":                                                       "clientPort",
		standalone + "tickTime=soon":                                         `tickTime: "soon"`,
		standalone + "clientPort=70000":                                      "clientPort",
		standalone + "snapCount=1000 # more":                                 "snapCount",
		standalone + "forceSync=false":                                       "ambiguous",
		standalone + "skipACL=true":                                          "ambiguous",
		standalone + "minSessionTimeout=9\nmaxSessionTimeout=8":              "minSessionTimeout",
		standalone + "oraclePath=/x":                                         "oraclePath",
		standalone + "authProvider.1=com.example.Provider":                   "authProvider.1",
		standalone + "secureClientPort=2281":                                 "ssl.keyStore.location",
		standalone + "sessionRequireClientSASLAuth=true":                     "JAAS",
		standalone + "enforce.auth.enabled=true":                             "enforce.auth.schemes",
		standalone + "db.autocreate=false":                                   "initialize",
		standalone + "dynamicConfigFile=absent":                              "absent",
		standalone + "d\x00":                                                 "UTF-16",
		standalone + strings.Repeat("#", textfile.MaxSize):                   "1 MiB",
		standalone + threeLines:                                              "myid",
		ensemble + "zabra.myid=9":                                            "no server.9",
		ensemble + "server.2=b:2888:3888;2182":                               "client port 2182",
		ensemble + "sslQuorum=true":                                          "ssl.quorum.keyStore.location",
		ensemble + "quorum.auth.serverRequireSasl=true":                      "learnerRequireSasl",
		ensemble + "dynamicConfigFile=x":                                     "belongs in that file",
		standalone + "server.1=a:2888:3888\nserver.2=b:2888:3888:observer\n": "observers need",
	} {
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.80q gives %v, want one line with %q", text, err, want)
		}
	}
}

func TestDoubtfulLinesWarnOnce(t *testing.T) {
	for line, want := range map[string]string{
		"snapcuont=5":             `nearest known key is "snapCount"`,
		"zookeeper.skipACL=yes":   `nearest known key is "skipACL"`,
		"observerMasterPort=2191": "has no effect",
		"dataLogDir=log # fast":   "a line of its own",
		"syncEnabled=false":       "has no effect",
	} {
		if c := mustLoad(t, standalone+line); len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], want) || c.Auth.SkipACL {
			t.Errorf("%s warns %q, want %q", line, c.Warnings, want)
		}
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	for _, line := range []string{
		"ssl.keyStore.password=hunter2", "ssl.quorum.trustStore.password=hunter2", "ssl.keystore.pasword=hunter2",
		"DigestAuthenticationProvider.superDigest=super:hunter2", "DigestAuthenticationProvider.superDigest=hunter2",
		"SASLAuthenticationProvider.superPassword=hunter2", `ssl.keyStore.password=hunter2\uZZ`,
	} {
		c, err := loadText(t, standalone+line)
		shown := fmt.Sprint(err)
		if err == nil {
			shown = fmt.Sprint(c.Effective, c.Warnings)
		}
		if strings.Contains(shown, "hunter2") {
			t.Errorf("%s shows %s", line, shown)
		}
	}
}

func TestMyid(t *testing.T) {
	mustLoad(t, ensemble)
	write(t, "zoo.cfg", "dataDir=.\nclientPort=2181\n"+threeLines)
	write(t, "myid", " 3 \r\n")
	if c, err := Load(Sources{File: "zoo.cfg"}); err != nil || c.Ensemble.ID != 3 {
		t.Errorf("%+v, %v", c, err)
	}
	if _, err := Load(Sources{File: "zoo.cfg", Settings: map[string]string{"zabra.myid": "1"}}); err == nil {
		t.Error("server 1 may start from the directory of server 3")
	}
	write(t, "myid", "put the id here")
	if _, err := Load(Sources{File: "zoo.cfg"}); err == nil {
		t.Error("a member may start without an id")
	}
	if c, err := Load(Sources{Settings: map[string]string{"dataDir": "."}}); err != nil || c.Ensemble.ID != 1 || len(c.Warnings) != 1 {
		t.Errorf("standalone: %+v, %v", c, err)
	}
}

func TestSavedMembersLoadAgain(t *testing.T) {
	c := mustLoad(t, "# keep me\nreconfigEnabled=true\n"+ensemble)
	members := c.Ensemble.Members
	members.Members, members.Version = slices.Clone(members.Members[:2]), 0x200000004
	if err := c.SaveMembers(members); err != nil {
		t.Fatal(err)
	}
	again, err := Load(Sources{File: "zoo.cfg"})
	if err != nil || !reflect.DeepEqual(again.Ensemble.Members, members) || again.Clients.Addr != c.Clients.Addr {
		t.Fatalf("%+v, %v", again, err)
	}
	text, _ := os.ReadFile("zoo.cfg")
	if files, _ := filepath.Glob("zoo.cfg.*"); !strings.HasPrefix(string(text), "# keep me\n") ||
		!slices.Equal(files, []string{"zoo.cfg.bak", "zoo.cfg.dynamic.200000004"}) {
		t.Errorf("%q beside\n%s", files, text)
	}
}

func TestPortZeroBesideASecurePortIsNone(t *testing.T) {
	const secure = "dataDir=data\nclientPort=0\nssl.keyStore.location=k.pem\nssl.trustStore.location=t.pem\nsecureClientPort="
	if c := mustLoad(t, secure+"2281"); c.Clients.Addr != "" || len(c.Warnings) == 0 {
		t.Errorf("a plaintext port at %q, and the warnings %q", c.Clients.Addr, c.Warnings)
	}
	if c := mustLoad(t, secure+"0"); c.Clients.Addr == "" {
		t.Error("with both ports left to chance, there is no plaintext one")
	}
}

func TestEveryWordThatIsAnsweredMayBeListed(t *testing.T) {
	const listed = standalone + "4lw.commands.whitelist=mntr,zmbr,ftfl,apiv,lgif,csnp,rqld,ydld\n"
	if c := mustLoad(t, listed+"zabra.keeper.enabled=true"); len(c.Warnings) > 0 {
		t.Errorf("warnings: %q", c.Warnings)
	}
	if c := mustLoad(t, listed); len(c.Warnings) != 6 || !strings.Contains(c.Warnings[0], "zabra.keeper.enabled") {
		t.Errorf("without Keeper's extensions: %q", c.Warnings)
	}
}
