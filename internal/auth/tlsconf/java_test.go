package tlsconf

// This file holds the set-ups on which Java and Go disagree.

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
)

func TestUnknownSuiteAmongUsableOnesIsLeftOut(t *testing.T) {
	const unknown, usable = "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA384", tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384
	ca := tlstest.NewAuthority("ca")
	settings := pemSettings(t, ca.Issue("server", "zk1"), ca)
	client := must(Load(settings, nil)).Client("zk1")
	settings.CipherSuites = []string{unknown, tls.CipherSuiteName(usable)}
	var log strings.Builder
	state, err := shake(t, must(Load(settings, slog.New(slog.NewTextHandler(&log, nil)))).Server(), client)
	if err != nil || state.CipherSuite != usable || !strings.Contains(log.String(), unknown) {
		t.Errorf("%s, %v, and the log is %q", tls.CipherSuiteName(state.CipherSuite), err, &log)
	}
}

func TestAuthorityMayHaveANegativeSerial(t *testing.T) {
	ca := tlstest.NewAuthority("ca")
	own := ca.Issue("server", "zk1")
	// Go issues no such certificate, but nobody checks the signature of a root.
	der := slices.Clone(ca.Cert.Raw)
	version := []byte{0xa0, 3, 2, 1, 2}
	serial := der[bytes.Index(der, version)+len(version)+2:] // past its tag and length
	serial[0] = 0x80
	odd := &tlstest.Identity{Cert: &x509.Certificate{Raw: der}}
	for name, data := range map[string][]byte{"t.pem": odd.CertPEM(), "t.jks": jks(nil, odd), "t.p12": p12(nil, odd)} {
		source, err := Load(Settings{KeyStore: file(t, "k.pem", own.PEM()), TrustStore: file(t, name, data)}, nil)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		state, err := shake(t, source.Server(), source.Client("zk1"))
		if err != nil || !state.HandshakeComplete || must(x509.ParseCertificate(der)).SerialNumber.Sign() >= 0 {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSHA1CertificateIsRefusedByName(t *testing.T) {
	ca := tlstest.NewAuthority("ca")
	weak := ca.Issue("caller")
	weak.Cert.SignatureAlgorithm = x509.ECDSAWithSHA1
	weak.Cert = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, weak.Cert, ca.Cert, weak.Key.Public(), ca.Key))))
	_, err := shake(t, must(Load(pemSettings(t, ca.Issue("server", "zk1"), ca), nil)).Server(), must(Load(pemSettings(t, weak, ca), nil)).Client("zk1"))
	expectError(t, err, "insecure algorithm ECDSA-SHA1")
}
