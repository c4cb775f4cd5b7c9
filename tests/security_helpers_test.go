package tests

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

const (
	jaasProperty = "java.security.auth.login.config"
	saslProvider = "org.apache.zookeeper.server.auth.SASLAuthenticationProvider"
	digestModule = "org.apache.zookeeper.server.auth.DigestLoginModule required"
	// Every password of these tests starts with this, so that a leak shows.
	secretPassword = "hunter2"
)

func secretFile[Text string | []byte](t *testing.T, name string, content Text) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func merged(all ...settings) settings {
	keys := settings{}
	for _, some := range all {
		maps.Copy(keys, some)
	}
	return keys
}

// pemStores returns the keys for one side's stores. Own may be nil.
func pemStores(t *testing.T, prefix string, own, trusted *tlstest.Identity) settings {
	keys := settings{prefix + "trustStore.location": secretFile(t, "ca.pem", trusted.CertPEM())}
	if own != nil {
		keys[prefix+"keyStore.location"] = secretFile(t, "own.pem", own.PEM())
	}
	return keys
}

// planSecure plans a standalone server that has a TLS port too.
func planSecure(t *testing.T, keys, properties settings) *testbed.Server {
	s := plan(t, testbed.Options{Properties: properties}).Servers[0]
	s.Options.Settings = merged(keys, settings{
		"secureClientPort": fmt.Sprint(s.SparePort), "secureClientPortAddress": "127.0.0.1",
		"serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory",
	})
	t.Cleanup(func() { wantNoSecret(t, s.Log()) })
	return s
}

func startSecure(t *testing.T, keys, properties settings) *testbed.Server {
	t.Helper()
	s := planSecure(t, keys, properties)
	launch(t, s)
	return s
}

func secureAddr(s *testbed.Server) string { return fmt.Sprint("127.0.0.1:", s.SparePort) }

func wantNoSecret(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(text, secretPassword) {
		t.Errorf("a password shows in:\n%s", text)
	}
}

// dialTLS opens a session as own, which may be nil, and returns the common name
// of the server's certificate too.
func dialTLS(t *testing.T, addr string, own, trusted *tlstest.Identity) (session, string, error) {
	config := &tls.Config{RootCAs: trusted.Pool()}
	if own != nil { // shown even if the server would rather have another issuer's
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own.TLS()[0], nil }
	}
	socket, err := tls.Dial("tcp", addr, config)
	if err != nil {
		return session{}, "", err
	}
	t.Cleanup(func() { socket.Close() })
	conn := testbed.NewConn(socket)
	return session{conn, t}, socket.ConnectionState().PeerCertificates[0].Subject.CommonName, conn.Handshake(wire.Handshake{Timeout: 40 * time.Second})
}

func (c session) wantIdentities(want ...string) {
	c.t.Helper()
	if got := slices.Sorted(slices.Values(c.do(testbed.Request{Op: wire.OpWhoAmI}).Names)); !slices.Equal(got, want) {
		c.t.Errorf("the identities are %q, want %q", got, want)
	}
}

// wantStrangerShutOut runs an ensemble of three whose last member has the wrong
// credentials. It must get no data and make no quorum, until it has the right ones.
func wantStrangerShutOut(t *testing.T, member, stranger testbed.Options, complaint string) {
	const treasure = "for members alone"
	member.Voters = 3
	c := plan(t, member)
	one, two, three := c.Servers[0], c.Servers[1], c.Servers[2]
	rightful := three.Options
	three.Options.Settings, three.Options.Properties = stranger.Settings, stranger.Properties
	check(t, three.Start())
	launch(t, one, two)
	connect(t, one).do(create("/treasure", treasure))
	connect(t, two).wantData("/treasure", treasure)
	awaitLog(t, one, complaint)
	awaitLog(t, two, complaint)

	two.Kill()
	awaitMode(t, one, "")
	if mode := three.Mode(); mode != "" {
		t.Errorf("the stranger is a %s", mode)
	}
	three.Kill()
	if filesHold(t, three.DataDir, treasure) || !filesHold(t, two.DataDir, treasure) {
		t.Error("the data should be in the member's files, and not in the stranger's")
	}

	three.Options = rightful
	launch(t, three)
	connect(t, three).wantData("/treasure", treasure)
	for _, s := range c.Servers {
		wantNoSecret(t, s.Log())
	}
}

func filesHold(t *testing.T, dir, text string) (found bool) {
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		found = found || bytes.Contains(data, []byte(text))
		return err
	}))
	return found
}

func quorumAuth() settings {
	return settings{
		"quorum.auth.enableSasl": "true", "quorum.auth.learnerRequireSasl": "true", "quorum.auth.serverRequireSasl": "true",
	}
}
