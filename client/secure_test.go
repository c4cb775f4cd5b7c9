package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
	"github.com/zabra/zabra/internal/rig/testbed"
)

func TestTLSAndSASL(t *testing.T) { testTLSAndSASL(t, testbed.Zabra) }

func testTLSAndSASL(t *testing.T, kind testbed.Kind) {
	t.Parallel()
	save := func(name string, content []byte) string {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	ca := tlstest.NewAuthority("ca")
	cluster, err := testbed.New(testbed.Options{Kind: kind, Properties: map[string]string{
		"java.security.auth.login.config": save("jaas.conf",
			[]byte(`Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_bob="builder"; };`)),
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cluster.Close() })
	server := cluster.Servers[0]
	server.Options.Settings = map[string]string{
		"secureClientPort": fmt.Sprint(server.SparePort), "secureClientPortAddress": "127.0.0.1",
		"serverCnxnFactory":       "org.apache.zookeeper.server.NettyServerCnxnFactory",
		"authProvider.1":          "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
		"ssl.keyStore.location":   save("server.pem", ca.Issue("server", "127.0.0.1").PEM()),
		"ssl.trustStore.location": save("ca.pem", ca.CertPEM()),
	}
	if err := cluster.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	f := newFixture(t, kind, server.Addr)
	f.addrs = []string{fmt.Sprint("127.0.0.1:", server.SparePort)}
	trusted := &tls.Config{RootCAs: ca.Pool(), Certificates: ca.Issue("carol", "127.0.0.1").TLS()}

	c, proxy, seen := f.proxied(client.Options{TLS: trusted, SASL: &client.Login{User: "bob", Password: "builder"}})
	proxy.Cut()
	f.awaitState(seen, client.StateConnected)
	identities, err := c.WhoAmI(f.ctx)
	f.ok(err)
	f.equal(slices.Contains(identities, client.Identity{Scheme: "sasl", User: "bob"}), true)
	f.equal(slices.Contains(identities, client.Identity{Scheme: "x509", User: "CN=carol"}), true)

	_, err = client.Connect(f.ctx, server.Addr, &client.Options{SASL: &client.Login{User: "bob", Password: "wrong"}})
	f.is(err, client.ErrAuthFailed)

	// The first attempt that gets as far as the certificate ends this one.
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	logger := slog.New(slog.NewTextHandler(writerFunc(func(line []byte) {
		if strings.Contains(string(line), "unknown authority") {
			cancel()
		}
	}), nil))
	_, err = client.Connect(ctx, f.addrs[0], &client.Options{TLS: &tls.Config{RootCAs: tlstest.NewAuthority("other").Pool()}, Logger: logger})
	f.equal([]bool{errors.Is(err, client.ErrNoServer), strings.Contains(fmt.Sprint(err), "unknown authority")}, []bool{true, true})
}

type writerFunc func([]byte)

func (w writerFunc) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}

func saslFailsWhereThereIsNone(f *fixture) {
	_, err := client.Connect(f.ctx, f.addrs[0], &client.Options{SASL: &client.Login{User: "bob", Password: "builder"}})
	f.is(err, client.ErrAuthFailed)
}
