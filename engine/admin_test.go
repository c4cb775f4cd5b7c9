package engine_test

import (
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/zabra/zabra/engine"
	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func withAdmin(all ...settings) settings {
	keys := settings{"admin.enableServer": "true", "admin.serverAddress": "127.0.0.1", "admin.serverPort": "0"}
	for _, more := range all {
		maps.Copy(keys, more)
	}
	return keys
}

// stores gives the settings with this prefix a certificate from ca, and trust in ca alone.
func stores(t *testing.T, prefix string, ca *tlstest.Identity) settings {
	key, trust := filepath.Join(t.TempDir(), "key.pem"), filepath.Join(t.TempDir(), "ca.pem")
	check(t, errors.Join(os.WriteFile(key, ca.Issue("server", "127.0.0.1").PEM(), 0o600), os.WriteFile(trust, ca.CertPEM(), 0o600)))
	return settings{prefix + "keyStore.location": key, prefix + "trustStore.location": trust}
}

func caller(trusted, own *tlstest.Identity) *tls.Config {
	return &tls.Config{RootCAs: trusted.Pool(), GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if own == nil {
			return new(tls.Certificate), nil
		}
		return &own.TLS()[0], nil
	}}
}

// get speaks HTTPS unless config is nil, and gives 0 if the server hangs up. Headers are pairs of a name and a value.
func (s *server) get(config *tls.Config, path string, headers ...string) (status int) {
	s.t.Helper()
	scheme := "https://"
	if config == nil {
		scheme = "http://"
	}
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, scheme+s.AdminAddr().String()+path, nil)
	check(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	check(s.t, err)
	return response.StatusCode
}

func TestAdminPortSpeaksHTTPS(t *testing.T) {
	ca := tlstest.NewAuthority("ca")
	callers := [4]*tls.Config{nil, caller(ca, nil), caller(ca, ca.Issue("ann")), caller(ca, tlstest.NewAuthority("other").Issue("ann"))}
	for keys, want := range map[string][4]int{ // in plaintext; with no certificate, a trusted one, and a foreign one
		"admin.forceHttps":                           {400, 200, 200, 0},
		"admin.forceHttps admin.needClientAuth":      {400, 0, 200, 0},
		"admin.forceHttps admin.portUnification":     {400, 200, 200, 0},
		"admin.portUnification":                      {200, 200, 200, 0},
		"admin.portUnification admin.needClientAuth": {200, 0, 200, 0},
	} {
		t.Run(keys, func(t *testing.T) {
			all := withAdmin(stores(t, "ssl.quorum.", ca))
			for key := range strings.FieldsSeq(keys) {
				all[key] = "true"
			}
			defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
			s := start(t, all)
			silent, err := net.Dial("tcp", s.AdminAddr().String())
			check(t, err)
			defer silent.Close()
			for i, config := range callers {
				// The refusal of plaintext may be lost in the reset that follows it.
				if got := s.get(config, "/commands/ruok"); got != want[i] && (got != 0 || want[i] != 400) {
					t.Errorf("caller %d gets %d, want %d", i, got, want[i])
				}
			}
			if warned, open := strings.Contains(s.logged(), "takes plain HTTP"), want[0] == 200 && want[1] == 0; warned != open {
				t.Errorf("warned of plaintext: %v", warned)
			}
			check(t, s.Close())
		})
	}
}

func TestCertificateCountsOverHTTPSOnlyIfAClientPortTrustsIt(t *testing.T) {
	peers, clients := tlstest.NewAuthority("peers"), tlstest.NewAuthority("clients")
	for trusted, want := range map[*tlstest.Identity][2]int{peers: {200, 200}, clients: {403, 401}} {
		s := start(t, withAdmin(stores(t, "ssl.quorum.", peers), stores(t, "ssl.", trusted), settings{"admin.forceHttps": "true", "secureClientPort": "0"}))
		s.connect().do(testbed.SetACL("/", []wire.ACL{{Perms: wire.PermAll, Scheme: "x509", ID: "CN=ann"}}, wire.AnyVersion))
		ann := caller(peers, peers.Issue("ann"))
		if got := [2]int{s.get(ann, "/console/api/node?path=/"), s.get(ann, "/commands/srst", "Authorization", "x509")}; got != want {
			t.Errorf("with trust in %v: got %d, want %d", trusted.Cert.Subject, got, want)
		}
	}
}

func TestOperatorCommandsAreLoggedAndNotForBrowsers(t *testing.T) {
	s := start(t, withAdmin())
	// Over plain HTTP, a page's GET to its own origin has neither Origin nor Sec-Fetch-Site.
	for _, languages := range []string{"en", ""} {
		if got := s.get(nil, "/commands/backup", "Authorization", "ip", "Accept-Language", languages); got != http.StatusForbidden {
			t.Errorf("a browser gets %d", got)
		}
	}
	if got := s.get(nil, "/commands/backup", "Authorization", "digest ann:hunter2"); got != http.StatusOK {
		t.Errorf("an operator gets %d", got)
	}
	s.awaitLog("command=backup", "client=127.0.0.1:", "user=127.0.0.1,ann")
	if strings.Contains(s.logged(), "hunter2") {
		t.Error("the password is logged")
	}
}

func TestCommandURLCannotTakeAnotherPath(t *testing.T) {
	for _, path := range []string{"/metrics", "/healthz", "/readyz", "/console", "/console/api/node", "/debug/pprof"} {
		if err := engine.Check(configWith(t, withAdmin(settings{"admin.commandURL": path}))); err == nil || !strings.Contains(err.Error(), "admin.commandURL") {
			t.Errorf("%s gives %v", path, err)
		}
	}
	if got := start(t, withAdmin(settings{"admin.commandURL": "/metrics2/zk"})).get(nil, "/metrics2/zk/ruok"); got != http.StatusOK {
		t.Errorf("got %d", got)
	}
}

func TestProfilesLeaveOutTheCommandLine(t *testing.T) {
	s := start(t, withAdmin(settings{"zabra.pprof": "true"}))
	if heap, line := s.get(nil, "/debug/pprof/heap"), s.get(nil, "/debug/pprof/cmdline"); heap != http.StatusOK || line != http.StatusNotFound {
		t.Errorf("heap gives %d, and cmdline %d", heap, line)
	}
}

func TestLowDiskIsLogged(t *testing.T) {
	start(t, settings{"zabra.lowDiskWarning": "1000000GiB"}).awaitLog("the disk is nearly full", "free=")
}

func TestOpenRootAloneGivesNoClosedNodeAway(t *testing.T) {
	const backup, stranger, owner = "/commands/backup", "digest made:up", "digest owner:secret"
	want := func(s *server, status int, credentials string, headers ...string) {
		t.Helper()
		if got := s.get(nil, backup, append(headers, "Authorization", credentials)...); got != status {
			t.Errorf("%s %v: status %d, want %d", credentials, headers, got, status)
		}
	}
	withNode := func(keys settings, forAll wire.Perm) *server {
		s := start(t, withAdmin(keys))
		c, _ := ownerAndStranger(s)
		c.do(createGuarded("/secret", forAll))
		return s
	}
	proxied, remote := []string{"X-Forwarded-For", "127.0.0.1"}, settings{"zabra.admin.trustLoopback": "false"}

	want(start(t, withAdmin(remote)), http.StatusOK, stranger)
	s := withNode(nil, wire.PermCreate)
	want(s, http.StatusOK, stranger)
	want(s, http.StatusForbidden, stranger, proxied...)
	want(s, http.StatusOK, owner, proxied...)
	if log := s.logged(); !strings.Contains(log, "refusing a command") || strings.Contains(log, "made:up") {
		t.Errorf("the log is %s", log)
	}
	want(withNode(remote, wire.PermCreate), http.StatusForbidden, stranger)
	want(withNode(remote, wire.PermRead), http.StatusForbidden, stranger) // for the hash in its ACL
	want(withNode(settings{"zabra.admin.openRootSuffices": "true"}, wire.PermCreate), http.StatusOK, stranger, proxied...)
}
