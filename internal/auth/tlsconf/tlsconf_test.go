package tlsconf

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
)

const password = "hunter2-é"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func file(t *testing.T, name string, data []byte) Store {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return Store{Location: path, Password: password}
}

func jks(own, ca *tlstest.Identity) []byte {
	store, latin1 := keystore.New(), []byte("hunter2-\xe9")
	certificate := func(id *tlstest.Identity) keystore.Certificate {
		return keystore.Certificate{Type: "X.509", Content: id.Cert.Raw}
	}
	err := store.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: certificate(ca)})
	if own != nil {
		err = errors.Join(err, store.SetPrivateKeyEntry("own", keystore.PrivateKeyEntry{
			PrivateKey: must(x509.MarshalPKCS8PrivateKey(own.Key)), CertificateChain: []keystore.Certificate{certificate(own)},
		}, latin1))
	}
	var out bytes.Buffer
	return must(&out, errors.Join(err, store.Store(&out, latin1))).Bytes()
}

func p12(own, ca *tlstest.Identity) []byte {
	if own == nil {
		return must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{ca.Cert}, password))
	}
	return must(pkcs12.Modern.Encode(own.Key, own.Cert, []*x509.Certificate{ca.Cert}, password))
}

func encryptedPEM(own *tlstest.Identity) []byte {
	key := must(pkcs8.MarshalPrivateKey(own.Key, []byte(password), nil))
	return append(own.CertPEM(), pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: key})...)
}

func pemSettings(t *testing.T, own, ca *tlstest.Identity) Settings {
	s := Settings{Prefix: "ssl.", TrustStore: file(t, "ca.pem", ca.CertPEM())}
	if own != nil {
		s.KeyStore = file(t, "own.pem", own.PEM())
	}
	return s
}

// shake returns the client's view of a handshake, and the errors of both sides.
func shake(t *testing.T, server, client *tls.Config) (tls.ConnectionState, error) {
	listener := must(tls.Listen("tcp", "127.0.0.1:0", server))
	defer listener.Close()
	served := make(chan error)
	go func() {
		c := must(listener.Accept())
		defer c.Close()
		served <- c.(*tls.Conn).HandshakeContext(t.Context())
	}()
	c := tls.Client(must(net.Dial("tcp", listener.Addr().String())), client)
	defer c.Close()
	err := errors.Join(c.HandshakeContext(t.Context()), <-served)
	return c.ConnectionState(), err
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if want == "" && err != nil || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestEveryFormatLoads(t *testing.T) {
	ca := tlstest.NewAuthority("ca")
	own := ca.Issue("server", "zk1")
	windows := func(text []byte) []byte { return []byte("\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n")) }
	typed := func(s Store, kind string) Store { s.Type = kind; return s }
	fromFile := file(t, "own.p12", p12(own, ca))
	fromFile.Password, fromFile.PasswordPath = "loses", file(t, "password", windows([]byte(password+"\n"))).Location
	for name, stores := range map[string][2]Store{
		"PEM":                  {file(t, "k.pem", own.PEM()), file(t, "t.pem", ca.CertPEM())},
		"PEM from Windows":     {file(t, "K.PEM", windows(own.PEM())), typed(file(t, "t.crt", windows(ca.CertPEM())), " pem")},
		"PEM with CA first":    {file(t, "k.pem", append(ca.CertPEM(), own.PEM()...)), file(t, "t.pem", ca.CertPEM())},
		"encrypted PEM":        {file(t, "k.pem", encryptedPEM(own)), file(t, "t.pem", ca.CertPEM())},
		"PKCS12":               {file(t, "k.p12", p12(own, ca)), file(t, "t.p12", p12(nil, ca))},
		"JKS":                  {file(t, "k.jks", jks(own, ca)), file(t, "t.jks", jks(nil, ca))},
		"PKCS12 called JKS":    {file(t, "k.jks", p12(own, ca)), typed(file(t, "t", p12(nil, ca)), "JKS")},
		"one store for both":   {file(t, "k.jks", jks(own, ca)), file(t, "t.jks", jks(own, ca))},
		"password from a file": {fromFile, fromFile},
	} {
		t.Run(name, func(t *testing.T) {
			source := must(Load(Settings{KeyStore: stores[0], TrustStore: stores[1]}, nil))
			_, err := shake(t, source.Server(), source.Client("zk1"))
			expectError(t, err, "")
		})
	}
}

func TestErrorsNameTheKeyAndNoSecret(t *testing.T) {
	ca := tlstest.NewAuthority("ca")
	own := ca.Issue("server")
	wrong := func(s Store) Store { s.Password = "hunter3"; return s }
	for i, c := range []struct {
		key    string
		change func(*Settings)
	}{
		{"keyStore.location", func(s *Settings) { s.KeyStore = Store{} }},
		{"keyStore.location", func(s *Settings) { s.KeyStore.Location += ".missing.pem" }},
		{"keyStore.location", func(s *Settings) { s.KeyStore = s.TrustStore }},
		{"keyStore.location", func(s *Settings) { s.KeyStore = file(t, "k.p12", []byte("text")) }},
		{"keyStore.location", func(s *Settings) { s.KeyStore = file(t, "k.jks", jks(own, ca)[:100]) }},
		{"keyStore.location", func(s *Settings) { s.KeyStore = file(t, "k.jks", jks(nil, ca)) }},
		{"keyStore.location", func(s *Settings) {
			s.KeyStore = file(t, "k.pem", (&tlstest.Identity{Key: own.Key, Cert: ca.Cert}).PEM())
		}},
		{"keyStore.type", func(s *Settings) { s.KeyStore.Type = "bcfks" }},
		{"keyStore.type", func(s *Settings) { s.KeyStore = file(t, "k.store", own.PEM()) }},
		{"keyStore.password", func(s *Settings) { s.KeyStore = wrong(file(t, "k.p12", p12(own, ca))) }},
		{"keyStore.password", func(s *Settings) { s.KeyStore = wrong(file(t, "k.jks", jks(own, ca))) }},
		{"keyStore.password", func(s *Settings) { s.KeyStore = wrong(file(t, "k.pem", encryptedPEM(own))) }},
		{"keyStore.passwordPath", func(s *Settings) { s.KeyStore.PasswordPath = t.TempDir() }},
		{"trustStore.password", func(s *Settings) { s.TrustStore = wrong(file(t, "t.p12", p12(nil, ca))) }},
		{"trustStore.location", func(s *Settings) { s.TrustStore = file(t, "t.pem", nil) }},
		{"clientAuth", func(s *Settings) { s.ClientAuth = "yes" }},
		{"crl", func(s *Settings) { s.CRL = true }},
		{"ocsp", func(s *Settings) { s.OCSP = true }},
		{"protocol", func(s *Settings) { s.Protocol = "SSLv3" }},
		{"enabledProtocols", func(s *Settings) { s.EnabledProtocols = []string{"TLSv1.1"} }},
		{"ciphersuites", func(s *Settings) { s.CipherSuites = []string{"TLS_MADE_UP"} }},
		{"ciphersuites", func(s *Settings) { s.CipherSuites = []string{"TLS_AES_256_GCM_SHA384"} }},
	} {
		settings := pemSettings(t, own, ca)
		settings.Prefix = "ssl.quorum."
		c.change(&settings)
		if _, err := Load(settings, nil); err == nil || !strings.HasPrefix(err.Error(), "ssl.quorum."+c.key+": ") || strings.Contains(err.Error(), "hunter") {
			t.Errorf("case %d, %s: %v", i, c.key, err)
		}
	}
}

func TestWhichCallersPass(t *testing.T) {
	ca, foreign := tlstest.NewAuthority("ca"), tlstest.NewAuthority("foreign")
	expired := ca.IssueUntil(time.Now().Add(-time.Hour), "late")
	checkName := func(s *Settings) { s.ClientHostnameVerification = true }
	reverse := func(s *Settings) { s.ClientHostnameVerification, s.AllowReverseDNSLookup = true, true }
	auth := func(mode string) func(*Settings) { return func(s *Settings) { s.ClientAuth = mode } }
	loopbackNames := must(net.LookupAddr("127.0.0.1")) // from the hosts file
	for name, c := range map[string]struct {
		change func(*Settings)
		caller *tlstest.Identity
		want   string
	}{
		"need, none given":      {auth(""), nil, "didn't provide a certificate"},
		"need, expired":         {auth("NEED"), expired, "expired"},
		"need, foreign":         {auth("need"), foreign.Issue("x"), "unknown authority"},
		"want, none given":      {auth("Want"), nil, ""},
		"want, foreign":         {auth("want"), foreign.Issue("x"), "unknown authority"},
		"none":                  {auth("none"), foreign.Issue("x"), ""},
		"own address":           {checkName, ca.Issue("x", "127.0.0.1"), ""},
		"name without a lookup": {checkName, ca.Issue("x", loopbackNames...), "host name check"},
		"name with a lookup":    {reverse, ca.Issue("x", strings.TrimSuffix(loopbackNames[0], ".")), ""},
		"another name":          {reverse, ca.Issue("x", "other"), "host name check"},
		"checks off":            {func(s *Settings) { checkName(s); s.SkipHostnameVerification = true }, ca.Issue("x"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			settings := pemSettings(t, ca.Issue("server", "zk1"), ca)
			c.change(&settings)
			_, err := shake(t, must(Load(settings, nil)).Server(), must(LoadClient(pemSettings(t, c.caller, ca), nil)).Client("zk1"))
			expectError(t, err, c.want)
		})
	}
}

func TestWhichServersPass(t *testing.T) {
	ca, foreign := tlstest.NewAuthority("ca"), tlstest.NewAuthority("foreign")
	for name, c := range map[string]struct {
		server *tlstest.Identity
		names  []string
		skip   bool
		want   string
	}{
		"second name":            {ca.Issue("x", "127.0.0.1"), []string{"zk1", "127.0.0.1"}, false, ""},
		"wildcard":               {ca.Issue("x", "*.zk.test"), []string{"a.zk.test"}, false, ""},
		"common name":            {ca.Issue("zk1"), []string{"ZK1"}, false, ""},
		"common name beside SAN": {ca.Issue("zk1", "other"), []string{"zk1"}, false, "host name check"},
		"no name to check":       {ca.Issue(""), nil, false, "host name check"},
		"names unchecked":        {ca.Issue("x", "other"), []string{"zk1"}, true, ""},
		"foreign even so":        {foreign.Issue("x", "zk1"), []string{"zk1"}, true, "unknown authority"},
		"expired":                {ca.IssueUntil(time.Now().Add(-time.Hour), "x", "zk1"), []string{"zk1"}, false, "expired"},
	} {
		t.Run(name, func(t *testing.T) {
			settings := pemSettings(t, nil, ca)
			settings.SkipHostnameVerification = c.skip
			_, err := shake(t, &tls.Config{Certificates: c.server.TLS()}, must(LoadClient(settings, nil)).Client(c.names...))
			expectError(t, err, c.want)
		})
	}
}

func TestProtocolsAndSuites(t *testing.T) {
	ca := tlstest.NewAuthority("ca")
	own := ca.Issue("server", "zk1")
	const suite = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
	for i, c := range []struct {
		protocol        string
		enabled, suites []string
		version         uint16
	}{
		{"", nil, nil, tls.VersionTLS13},
		{"TLSv1.2", nil, nil, tls.VersionTLS12},
		{"TLSv1.3", []string{"TLSv1.1", " tlsv1.2"}, nil, tls.VersionTLS12},
		{"", nil, []string{suite}, tls.VersionTLS12},
		{"", nil, []string{"TLS_AES_256_GCM_SHA384", suite}, tls.VersionTLS12},
	} {
		settings := pemSettings(t, own, ca)
		client := must(Load(settings, nil)).Client("zk1")
		settings.Protocol, settings.EnabledProtocols, settings.CipherSuites = c.protocol, c.enabled, c.suites
		state, err := shake(t, must(Load(settings, nil)).Server(), client)
		if got := tls.CipherSuiteName(state.CipherSuite); err != nil || state.Version != c.version || c.suites != nil && !slices.Contains(c.suites, got) {
			t.Errorf("case %d: %s with %s: %v", i, tls.VersionName(state.Version), got, err)
		}
	}
	settings := pemSettings(t, own, ca)
	old := must(Load(settings, nil)).Client("zk1")
	old.MaxVersion, settings.EnabledProtocols = tls.VersionTLS12, []string{"TLSv1.3"}
	_, err := shake(t, must(Load(settings, nil)).Server(), old)
	expectError(t, err, "unsupported versions")
}

func TestRenewalNeedsNoRestart(t *testing.T) {
	ca, next := tlstest.NewAuthority("ca"), tlstest.NewAuthority("next")
	settings := pemSettings(t, ca.Issue("first", "zk1"), ca)
	var log strings.Builder
	source := must(Load(settings, slog.New(slog.NewTextHandler(&log, nil))))
	server, client := source.Server(), source.Client("zk1")
	replace := func(s Store, data []byte) { must(0, os.Rename(file(t, "new", data).Location, s.Location)) }
	expect := func(name string) {
		t.Helper()
		if state, err := shake(t, server, client); err != nil || state.PeerCertificates[0].Subject.CommonName != name {
			t.Fatalf("want the certificate %s: %v", name, err)
		}
	}
	expect("first")

	replace(settings.KeyStore, []byte("half written"))
	expect("first")
	if strings.Count(log.String(), "ssl.keyStore.location") != 1 {
		t.Errorf("logged:\n%s", &log)
	}

	replace(settings.KeyStore, next.Issue("second", "zk1").PEM())
	replace(settings.TrustStore, next.CertPEM())
	expect("second")
	_, err := shake(t, server, must(Load(pemSettings(t, ca.Issue("old"), next), nil)).Client("zk1"))
	expectError(t, err, "unknown authority")
}
