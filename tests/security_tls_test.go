package tests

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func TestTLSAdmitsOnlyTrustedCertificates(t *testing.T) {
	t.Parallel()
	ca := tlstest.NewAuthority("ca")
	s := startSecure(t, merged(pemStores(t, "ssl.", ca.Issue("server", "127.0.0.1"), ca), settings{"client.portUnification": "true"}), nil)
	onlyAlice := []wire.ACL{{Perms: wire.PermAll, Scheme: "x509", ID: "CN=alice"}}

	for _, addr := range []string{secureAddr(s), s.Addr} {
		alice, _, err := dialTLS(t, addr, ca.Issue("alice"), ca)
		check(t, err)
		alice.wantIdentities("ip:127.0.0.1", "x509:CN=alice")
		path := alice.do(testbed.CreateWith(wire.OpCreate, "/alice", nil, onlyAlice, wire.ModeSequential)).Path
		alice.do(testbed.GetData(path))

		bob, _, err := dialTLS(t, addr, ca.Issue("bob"), ca)
		check(t, err)
		bob.refused(wire.ErrNoAuth, testbed.GetData(path))
		connect(t, s).refused(wire.ErrNoAuth, testbed.GetData(path))

		for name, own := range map[string]*tlstest.Identity{
			"no":         nil,
			"an expired": ca.IssueUntil(time.Now().Add(-time.Hour), "alice"),
			"a foreign":  tlstest.NewAuthority("ca").Issue("alice"),
		} {
			if _, _, err := dialTLS(t, addr, own, ca); err == nil {
				t.Errorf("%s certificate opened a session", name)
			}
		}
	}
	if c, err := testbed.Dial(secureAddr(s)); err == nil {
		c.Close()
		t.Error("plaintext opened a session on the TLS port")
	}
}

func TestRenewedCertificateNeedsNoRestart(t *testing.T) {
	t.Parallel()
	ca := tlstest.NewAuthority("ca")
	keys := merged(pemStores(t, "ssl.", ca.Issue("old", "127.0.0.1"), ca), settings{"ssl.clientAuth": "none"})
	s := startSecure(t, keys, nil)
	before, oldName, err := dialTLS(t, secureAddr(s), nil, ca)
	check(t, err)

	check(t, os.Rename(secretFile(t, "new.pem", ca.Issue("new", "127.0.0.1").PEM()), keys["ssl.keyStore.location"]))
	after, newName, err := dialTLS(t, secureAddr(s), nil, ca)
	check(t, err)
	if oldName != "old" || newName != "new" {
		t.Errorf("the certificates were %q and then %q", oldName, newName)
	}
	before.do(create("/still", "connected"))
	after.wantData("/still", "connected")
}

func TestSecuritySettingThatCannotHoldStopsTheStart(t *testing.T) {
	t.Parallel()
	ca := tlstest.NewAuthority("ca")
	stores := merged(pemStores(t, "ssl.", ca.Issue("server"), ca), settings{"ssl.keyStore.password": secretPassword})
	unclosed := settings{jaasProperty: secretFile(t, "jaas.conf", `Server { `+digestModule+` user_alice="`+secretPassword)}
	noServer := settings{jaasProperty: secretFile(t, "jaas.conf", `Client { `+digestModule+`; };`)}
	for _, c := range []struct {
		named            string
		keys, properties settings
	}{
		{"ssl.keyStore.location", settings{"ssl.keyStore.location": "missing.pem"}, nil},
		{"ssl.trustStore.type", settings{"ssl.trustStore.type": "BCFKS"}, nil},
		{"ssl.crl", settings{"ssl.crl": "true"}, nil},
		{"ssl.ciphersuites", settings{"ssl.ciphersuites": "TLS_MADE_UP"}, nil},
		{jaasProperty, settings{"authProvider.1": saslProvider}, unclosed},
		{jaasProperty, settings{"authProvider.1": saslProvider, "sessionRequireClientSASLAuth": "true"}, noServer},
	} {
		s := planSecure(t, merged(stores, c.keys), c.properties)
		check(t, s.Start())
		if s.WaitServing(t.Context()) == nil || s.Wait(t.Context()) == nil || !strings.Contains(s.Log(), c.named) {
			t.Errorf("%v should stop the start and name %s:\n%s", c.keys, c.named, s.Log())
		}
	}
}

func TestSSLQuorumShutsOutAStranger(t *testing.T) {
	t.Parallel()
	ca := tlstest.NewAuthority("ca")
	holder := func(own *tlstest.Identity) testbed.Options {
		return testbed.Options{Settings: merged(pemStores(t, "ssl.quorum.", own, ca), settings{"sslQuorum": "true"})}
	}
	for complaint, stranger := range map[string]testbed.Options{
		"unknown authority": holder(tlstest.NewAuthority("other").Issue("stranger", "127.0.0.1")),
		"host name check":   holder(ca.Issue("stranger", "elsewhere")),
		"speaks plaintext":  {},
	} {
		t.Run(complaint, func(t *testing.T) {
			wantStrangerShutOut(t, holder(ca.Issue("member", "127.0.0.1")), stranger, complaint)
		})
	}
}
