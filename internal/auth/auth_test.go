package auth

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/wire"
)

// As ZooKeeper's DigestAuthenticationProvider prints it for super:test.
const superDigest = "super:D/InIHSb7yEEbrWz8b9l71RjZJU="

func newRegistry(t testing.TB, options Options, extra ...Provider) *Registry {
	t.Helper()
	r, err := NewRegistry(options, extra...)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func entry(perms wire.Perm, scheme, id string) wire.ACL {
	return wire.ACL{Perms: perms, Scheme: scheme, ID: id}
}

func TestValidIDs(t *testing.T) {
	r := newRegistry(t, Options{SASL: true, X509: true})
	for scheme, ids := range map[string]struct{ valid, invalid []string }{
		"world":  {[]string{"anyone"}, []string{"", "Anyone"}},
		"super":  {nil, []string{""}},
		"other":  {nil, []string{"x"}},
		"digest": {[]string{"a:b", ":b", "a:b:"}, []string{"", "a", "a:", "a:b:c", "::b"}},
		"sasl":   {[]string{"bob", "a/b/c", "bob@R", "zk/host@R"}, []string{"a@b@c", "a/b/c@R", "a@R/x"}},
		"x509":   {[]string{"CN=a", `CN=a\,b, O="x,y"+1.2.3=#0500`}, []string{"a", "CN=a,", "=a", `CN=a\`}},
		"ip": {
			[]string{"192.0.2.1", "192.0.2.0/24", "0.0.0.0/0", "192.0.002.1", "192.0.2.*", "*.*.*.*", "::1", "2001:db8::/32"},
			[]string{"", "*", "host", "192.0.2", "192.0.2.256", "192.0.2.1/33", "192.0.2.1/-1", "192.0.2.1/", "192.*.2.1",
				"192.0.2.*/24", "::1/129", "fe80::1%eth0", "::ffff:192.0.2.1", "/0", "1::2::3"},
		},
	} {
		for _, id := range slices.Concat(ids.valid, ids.invalid) {
			_, code := r.Fix([]wire.ACL{entry(1, scheme, id)}, nil)
			if want := slices.Contains(ids.valid, id); (code == wire.OK) != want {
				t.Errorf("%s:%s gives %v, but valid is %v", scheme, id, code, want)
			}
		}
	}
	for _, scheme := range []string{"sasl", "x509", "digest"} {
		if newRegistry(t, Options{DisableDigest: true}).Knows(scheme) {
			t.Errorf("%s is known although it is off", scheme)
		}
	}
}

func TestAddressMatching(t *testing.T) {
	r := newRegistry(t, Options{})
	for _, c := range []struct {
		addr, rule string
		want       bool
	}{
		{"192.0.2.7", "192.0.2.7", true},
		{"192.0.2.7", "192.0.2.8", false},
		{"192.0.2.7", "192.0.2.99/25", true},
		{"192.0.2.128", "192.0.2.99/25", false},
		{"192.0.2.7", "192.0.2.*", true},
		{"192.0.2.7", "192.0.3.*", false},
		{"192.0.2.7", "192.*.*.*", true},
		{"192.0.2.10", "192.0.2.010", true},
		{"::ffff:192.0.2.7", "192.0.2.7", true},
		{"192.0.2.7", "::/0", false},
		{"2001:db8::1", "*.*.*.*", false},
		{"2001:db8::1", "2001:DB8:0::/48", true},
		{"2001:db9::1", "2001:db8::/32", false},
		{"fe80::1%eth0", "fe80::1", true},
	} {
		ids := r.Initial(Peer{Addr: netip.MustParseAddr(c.addr)})
		if got := r.Allowed([]wire.ACL{entry(1, "ip", c.rule)}, 1, ids); got != c.want {
			t.Errorf("%s against %s: %v", c.addr, c.rule, got)
		}
	}
	if ids := r.Initial(Peer{}); ids != nil {
		t.Errorf("a peer without an address is %v", ids)
	}
}

func TestDigestAndSuper(t *testing.T) {
	r := newRegistry(t, Options{SuperDigest: superDigest, SASL: true, SASLSuperUsers: []string{"root"}})
	closed := []wire.ACL{entry(0, "world", "anyone")}
	for credentials, want := range map[string]bool{"super:test": true, "super:wrong": false, "super": false, "": false} {
		ids, err := r.Authenticate("digest", Peer{}, []byte(credentials))
		if err != nil || r.Allowed(closed, wire.PermAdmin, ids) != want {
			t.Errorf("%q gives %v, %v", credentials, ids, err)
		}
	}
	if !r.Allowed(closed, 1, r.SASLIdentities("root")) || r.Allowed(closed, 1, r.SASLIdentities(superDigest)) {
		t.Error("the SASL superuser is not root alone")
	}
	if !r.Allowed([]wire.ACL{entry(1, "sasl", "bob")}, 1, r.SASLIdentities("super")) {
		t.Error("the SASL user super does not pass for bob")
	}
	for _, scheme := range []string{"digest", "world", "sasl", "super", "auth", "x509"} {
		if ids, err := r.Authenticate(scheme, Peer{}, nil); err == nil {
			t.Errorf("null credentials for %s give %v", scheme, ids)
		}
	}
	if !newRegistry(t, Options{SkipACL: true}).Allowed(closed, 1, nil) {
		t.Error("SkipACL refuses")
	}
}

func TestDigestAlgorithms(t *testing.T) {
	for name, want := range map[string]string{
		"":         "abc:qZk+NkcGgWq6PiVxeFDCbJzQ2J0=",
		"sha-256":  "abc:ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=",
		"SHA3-256": "abc:Ophdp0/iJbIEXBcta9OQvYVfCG4+nVJbRr/iRRFDFTI=",
	} {
		if ids, _ := newRegistry(t, Options{DigestAlg: name}).Authenticate("digest", Peer{}, []byte("abc")); ids[0].ID != want {
			t.Errorf("%q gives %v", name, ids)
		}
	}
	if _, err := NewRegistry(Options{DigestAlg: "rot13"}); err == nil || !strings.Contains(err.Error(), "rot13") {
		t.Errorf("got %v", err)
	}
}

func TestCertificateSubject(t *testing.T) {
	var subject pkix.RDNSequence
	add := func(value string, oid ...int) {
		subject = append(subject, pkix.RelativeDistinguishedNameSET{{Type: oid, Value: value}})
	}
	add("org", 0, 9, 2342, 19200300, 100, 1, 25)
	add(" a,b=c#  ", 2, 5, 4, 3)
	add("ops", 2, 5, 4, 11)
	add("7", 2, 5, 4, 5)
	der, err := asn1.Marshal(subject)
	if err != nil {
		t.Fatal(err)
	}
	const want = `2.5.4.5=#130137,OU=ops,CN=\ a\,b\=c\#\ \ ,DC=org`
	chain := []*x509.Certificate{{RawSubject: der}}
	r := newRegistry(t, Options{X509: true, X509SuperUser: want})
	got := r.Initial(Peer{TLS: &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{chain}}})
	if !slices.Equal(got, []Identity{{"super", ""}, {"x509", want}}) || !(x509Provider{}).ValidID(want) {
		t.Errorf("got %v", got)
	}
	if got := r.Initial(Peer{TLS: &tls.ConnectionState{PeerCertificates: chain}}); got != nil {
		t.Errorf("an unverified certificate gives %v", got)
	}
}

func TestFix(t *testing.T) {
	r := newRegistry(t, Options{SASL: true})
	ids := []Identity{{"ip", "192.0.2.1"}, {"super", ""}, {"digest", "u:h"}, {"sasl", "bob"}}
	got, code := r.Fix([]wire.ACL{
		entry(255, "world", "anyone"), entry(3, "digest", "u:h"), entry(255, "world", "anyone"), entry(3, "auth", "x"),
	}, ids)
	want := []wire.ACL{entry(255, "world", "anyone"), entry(3, "digest", "u:h"), entry(3, "digest", "u:h"), entry(3, "sasl", "bob")}
	if code != wire.OK || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, code)
	}
	var many []wire.ACL
	for perms := range wire.Perm(20) {
		many = append(many, entry(perms, "auth", ""))
	}
	for name, c := range map[string]struct {
		acl []wire.ACL
		ids []Identity
	}{
		"empty":          {nil, ids},
		"nobody to name": {many[:1], ids[:2]},
		"too large":      {many, []Identity{{"sasl", strings.Repeat("x", 1<<20)}}},
	} {
		if _, code := r.Fix(c.acl, c.ids); code != wire.ErrInvalidACL {
			t.Errorf("%s: %v", name, code)
		}
	}
}

func TestHashesAreHidden(t *testing.T) {
	acl := []wire.ACL{entry(1, "digest", superDigest), entry(1, "ip", "::1")}
	if got := newRegistry(t, Options{}).Mask(acl); got[0].ID != "super:x" || got[1] != acl[1] || acl[0].ID != superDigest {
		t.Errorf("masked %v, leaving %v", got, acl)
	}
	if name := (Identity{"digest", superDigest}).Name(); name != "super" {
		t.Errorf("name %q", name)
	}
}

type tokenProvider struct{ scheme string }

func (p tokenProvider) Scheme() string                              { return p.scheme }
func (tokenProvider) Authenticate(_ Peer, c []byte) (string, error) { return string(c), nil }
func (tokenProvider) ValidID(aclID string) bool                     { return aclID != "" }
func (tokenProvider) Matches(id, aclID string) bool                 { return strings.HasPrefix(id, aclID) }

func TestOwnProvider(t *testing.T) {
	r := newRegistry(t, Options{}, tokenProvider{"team"})
	ids, _ := r.Authenticate("team", Peer{}, []byte("red-1"))
	acl := []wire.ACL{entry(wire.PermRead, "team", "red"), entry(wire.PermWrite, "team", "blue"), entry(wire.PermWrite, "digest", "red-1")}
	if !r.Allowed(acl, wire.PermRead|wire.PermAdmin, ids) || r.Allowed(acl, wire.PermWrite, ids) {
		t.Errorf("%v is misjudged", ids)
	}
	if fixed, _ := r.Fix([]wire.ACL{entry(1, "auth", "")}, ids); !slices.Equal(fixed, []wire.ACL{entry(1, "team", "red-1")}) {
		t.Errorf("auth stands for %v", fixed)
	}
	for _, scheme := range []string{"", "world", "auth", "super", "ip", "digest"} {
		if _, err := NewRegistry(Options{}, tokenProvider{scheme}); err == nil {
			t.Errorf("a provider may be called %q", scheme)
		}
	}
}

func TestAllowedAllocatesNothing(t *testing.T) {
	r, hash := newRegistry(t, Options{}), "user:"+strings.Repeat("h", 88)
	acl := []wire.ACL{entry(1, "ip", "192.0.3.*"), entry(1, "ip", "2001:db8::/32"), entry(1, "digest", hash)}
	ids := []Identity{{"ip", "192.0.2.1"}, {"digest", hash}}
	allocs := testing.AllocsPerRun(100, func() {
		if !r.Allowed(acl, 1, ids) {
			t.Fatal("refused")
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func FuzzIdentities(f *testing.F) {
	f.Add(AppendIdentities(nil, []Identity{{"ip", "192.0.2.*"}, {"digest", "u:h"}, {"x509", "CN=a"}, {"sasl", "a@b"}}))
	r := newRegistry(f, Options{SASL: true, X509: true})
	f.Fuzz(func(t *testing.T, b []byte) {
		_, _ = subjectName(b) // It must not panic.
		ids := DecodeIdentities(nil, b)
		if again := DecodeIdentities(nil, AppendIdentities(nil, ids)); !slices.Equal(again, ids) {
			t.Fatalf("%v became %v", ids, again)
		}
		for _, id := range ids {
			if acl, code := r.Fix([]wire.ACL{entry(1, id.Scheme, id.ID)}, ids); code == wire.OK && r.Allowed(acl, 2, []Identity{id}) {
				t.Fatalf("%v gives more than it says", acl)
			}
		}
	})
}
