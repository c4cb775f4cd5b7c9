package login

import (
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/zabra/zabra/internal/auth/sasl"
	"github.com/zabra/zabra/internal/auth/sasl/kerberos"
)

func files(t *testing.T, jaas string) Files {
	f := Files{JAAS: filepath.Join(t.TempDir(), "jaas.conf"), Krb5: filepath.Join(t.TempDir(), "krb5.conf")}
	if err := errors.Join(os.WriteFile(f.JAAS, []byte(jaas), 0o600), os.WriteFile(f.Krb5, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	return f
}

func proves(client sasl.Exchange, server sasl.ServerExchange) bool {
	var token []byte
	for range 2 {
		token, _, _ = client.Step(token)
		token, _, _ = server.Step(token)
	}
	return server.Name() != ""
}

func TestClientsUseTheNamedSection(t *testing.T) {
	start, err := ForClients(ClientSettings{
		Files:   files(t, `Server { m required user_a="1"; }; Mine { m required user_b="2" user_super="old"; };`),
		Section: "Mine", SuperPassword: "new",
	})
	if err != nil {
		t.Fatal(err)
	}
	for login, want := range map[[2]string]bool{{"a", "1"}: false, {"b", "2"}: true, {"super", "old"}: false, {"super", "new"}: true} {
		if got := proves(sasl.NewDigestClient(sasl.ClientURI, login[0], login[1]), start()); got != want {
			t.Errorf("%v: %v", login, got)
		}
	}
}

func TestSuperPasswordNeedsTheUserListed(t *testing.T) {
	var log strings.Builder
	settings := ClientSettings{Files: files(t, `Server { m required user_a="1"; };`), SuperPassword: "new"}
	settings.Warn = func(text string) { log.WriteString(text) }
	start, err := ForClients(settings)
	if err != nil || proves(sasl.NewDigestClient(sasl.ClientURI, "super", "new"), start()) || !strings.Contains(log.String(), "user_super") {
		t.Errorf("%v, and the log is %q", err, &log)
	}
}

func TestJAASKnowsTheJVMsOwnProperties(t *testing.T) {
	account, err := user.Current()
	if err != nil {
		t.Skip(err)
	}
	section, err := files(t, `Client { m required a="${user.home}" b="${java.home}"; }; Server { m required user_a="${user.home}"; };`).section("Server")
	if err != nil || section.Option("user_a") != account.HomeDir {
		t.Errorf("%v, %v", section, err)
	}
}

func TestKeytabMayHaveItsType(t *testing.T) {
	keys := keytab.New()
	err := keys.AddEntry("zookeeper/h", "R", "secret", time.Now(), 1, etypeID.AES128_CTS_HMAC_SHA1_96)
	data, marshalErr := keys.Marshal()
	path := filepath.Join(t.TempDir(), "keytab")
	if err := errors.Join(err, marshalErr, os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, kind := range []string{"", "FILE:", "file:", "file://"} {
		jaas := `Server { com.sun.security.auth.module.Krb5LoginModule required keyTab="` + kind + path + `" principal="zookeeper/h@R"; };`
		if _, err := ForClients(ClientSettings{Files: files(t, jaas)}); err != nil {
			t.Errorf("%q: %v", kind, err)
		}
	}
}

func TestOnlyAMissingSectionMayBeOverlooked(t *testing.T) {
	const module = "Server { com.sun.security.auth.module.Krb5LoginModule required "
	for _, c := range []struct {
		files   Files
		want    string
		missing bool
	}{
		{Files{}, jaasKey, true},
		{files(t, `Client { m required; };`), "section Server", true},
		{Files{JAAS: t.TempDir() + "/none"}, jaasKey, false},
		{files(t, `Server {`), "line 1", false},
		{files(t, module+`useTicketCache=true; };`), "keyTab and principal", false},
		{files(t, module+`keyTab="none" principal="zookeeper/h"; };`), "default_realm", false},
		{files(t, module+`keyTab="none" principal="zookeeper/h@R"; };`), "keyTab: open none", false},
	} {
		if _, err := ForClients(ClientSettings{Files: c.files}); err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrNoSection) != c.missing {
			t.Errorf("want %s: %v", c.want, err)
		}
	}
}

const quorumServer = `QuorumServer { m required user_peer="p"; };`

func TestPeerProofHoldsForOneConnection(t *testing.T) {
	auth, err := ForPeers(PeerSettings{
		Files:  files(t, quorumServer+`QuorumLearner { m required username="peer" password="p"; };`),
		Enable: true, LearnerRequire: true, ServerRequire: true,
	})
	if err != nil || !auth.Required {
		t.Fatal(auth, err)
	}
	for binding, want := range map[string]bool{"this": true, "that": false} {
		if got := proves(auth.Prove("h", []byte(binding)), auth.Challenge(nil, []byte("this"))); got != want {
			t.Errorf("%s connection: %v", binding, got)
		}
	}
}

func TestPeerSettingsThatCannotHold(t *testing.T) {
	for want, settings := range map[string]PeerSettings{
		"needs quorum.auth.learnerRequireSasl": {Enable: true, ServerRequire: true},
		"needs quorum.auth.enableSasl":         {LearnerRequire: true},
		"section QuorumServer":                 {Enable: true},
		"user_<name>":                          {Enable: true, Files: files(t, `QuorumServer { m required; };`)},
		"section QuorumLearner":                {Enable: true, LearnerRequire: true, Files: files(t, quorumServer)},
		"username and password":                {Enable: true, LearnerRequire: true, Files: files(t, quorumServer+`QuorumLearner { m required; };`)},
	} {
		if _, err := ForPeers(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s: %v", want, err)
		}
	}
}

func TestWhichPrincipalsArePeers(t *testing.T) {
	pattern := kerberos.ParsePrincipal("zkquorum/zk1@R", "")
	for client, want := range map[string]bool{
		"zkquorum/zk1@R": true, "zkquorum/zk2@R": true,
		"zkquorum/other@R": false, "http/zk2@R": false, "zkquorum/zk2@S": false,
		"zkquorum@R": false, "zk2@R": false, // CVE-2023-44981
	} {
		if got := isPeer(kerberos.ParsePrincipal(client, ""), pattern, []string{"ZK2"}); got != want {
			t.Errorf("%s: %v", client, got)
		}
	}
}
