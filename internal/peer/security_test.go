package peer

import (
	"encoding/hex"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/auth/sasl"
	"github.com/zabra/zabra/internal/auth/tlsconf"
	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
)

func stores(t *testing.T, own, trusted *tlstest.Identity) TLS {
	write := func(name string, data []byte) tlsconf.Store {
		path := filepath.Join(t.TempDir(), name)
		check(t, os.WriteFile(path, data, 0o600))
		return tlsconf.Store{Location: path}
	}
	source, err := tlsconf.Load(tlsconf.Settings{
		KeyStore: write("own.pem", own.PEM()), TrustStore: write("ca.pem", trusted.CertPEM()), ClientHostnameVerification: true,
	}, nil)
	check(t, err)
	return source
}

func digest(password string, proves, required bool) *sasl.PeerAuth {
	auth := &sasl.PeerAuth{Required: required, Challenge: func(_ []string, binding []byte) sasl.ServerExchange {
		return sasl.NewDigestServer(hex.EncodeToString(binding), map[string]string{"peer": password})
	}}
	if proves {
		auth.Prove = func(_ string, binding []byte) sasl.Exchange {
			return sasl.NewDigestClient(hex.EncodeToString(binding), "peer", password)
		}
	}
	return auth
}

// gullible takes any proof, and so cannot give the one that is due in return.
type gullible struct{ steps int }

func (g *gullible) Name() string { return "anyone" }

func (g *gullible) Step([]byte) ([]byte, bool, error) {
	if g.steps++; g.steps == 1 {
		return []byte(`realm="zk-sasl-md5",nonce="n"`), false, nil
	}
	return []byte("rspauth=0123456789abcdef0123456789abcdef"), true, nil
}

func TestWhoMayLink(t *testing.T) {
	t.Parallel()
	ca, foreign := tlstest.NewAuthority("ours"), tlstest.NewAuthority("theirs")
	good := stores(t, ca.Issue("good", "127.0.0.1"), ca)
	strict := digest("secret", true, true)
	impostor := &sasl.PeerAuth{Challenge: func([]string, []byte) sasl.ServerExchange { return new(gullible) }}
	for name, c := range map[string]struct {
		ours, theirs    Options
		calling, called string // our complaint in each direction; empty if it links
	}{
		"TLS":                  {ours: Options{TLS: good}, theirs: Options{TLS: good}},
		"TLS and SASL":         {ours: Options{TLS: good, Auth: strict}, theirs: Options{TLS: good, Auth: strict}},
		"unified and plain":    {ours: Options{TLS: good, AcceptPlaintext: true, DialPlaintext: true}},
		"unified and half-way": {ours: Options{TLS: good, AcceptPlaintext: true}, theirs: Options{TLS: good, AcceptPlaintext: true, DialPlaintext: true}},
		"SASL":                 {ours: Options{Auth: strict}, theirs: Options{Auth: strict}},
		"SASL enabled and off": {ours: Options{Auth: digest("secret", false, false)}},
		"SASL half-way":        {ours: Options{Auth: digest("secret", true, false)}, theirs: Options{Auth: digest("secret", false, false)}},

		"plaintext":      {Options{TLS: good}, Options{}, "TLS handshake", "speaks plaintext"},
		"foreign issuer": {Options{TLS: good}, Options{TLS: stores(t, foreign.Issue("x", "127.0.0.1"), ca)}, "unknown authority", "unknown authority"},
		"another host":   {Options{TLS: good}, Options{TLS: stores(t, ca.Issue("x", "other"), ca)}, "host name check", "host name check"},
		"no SASL":        {Options{Auth: strict}, Options{}, "enableSasl is off", "does not authenticate"},
		"wrong password": {Options{Auth: strict}, Options{Auth: digest("guess", true, true)}, "wrong credentials", "wrong password"},
		"impostor":       {Options{Auth: strict}, Options{Auth: impostor}, "did not prove", "does not authenticate"},
	} {
		for direction, complaint := range map[string]string{"calling": c.calling, "called": c.called} {
			t.Run(name+"/"+direction, func(t *testing.T) {
				members := voters(t, 2)
				var ours, theirs *node
				if direction == "calling" {
					c.ours.ID, c.ours.Members = 1, members
					theirs, ours = callee(t, members.Members[1], c.theirs), start(t, c.ours)
				} else {
					c.theirs.ID, c.theirs.Members = 2, members
					ours, theirs = callee(t, members.Members[0], c.ours), start(t, c.theirs)
				}
				if complaint == "" {
					converse(ours, theirs)
					return
				}
				ours.awaitLog(complaint)
				if s, err := theirs.OpenStream(t.Context(), 1); err == nil {
					s.Close()
					t.Error("the stranger has a stream")
				}
				ours.expectLinks(0)
				if _, _, log := ours.state(); strings.Contains(log, "secret") {
					t.Error(log)
				}
			})
		}
	}
}

func TestBulkOverTLS(t *testing.T) {
	t.Parallel()
	ca := tlstest.NewAuthority("ours")
	a, b := pair(t, Options{TLS: stores(t, ca.Issue("good", "127.0.0.1"), ca), Auth: digest("secret", true, true)})
	a.tell(b, bulk[:8<<20])
	b.expect(bulk[:8<<20])

	near, err := a.OpenStream(t.Context(), 2)
	check(t, err)
	go func() {
		_, _ = io.WriteString(near, bulk[:8<<20])
		near.Close()
	}()
	if got, err := io.ReadAll(await(t, b.streams, "the stream")); err != nil || string(got) != bulk[:8<<20] {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
}

// A stranger at server 2's address has server 1 answer the challenge of server 3.
func TestProofCannotBeRelayed(t *testing.T) {
	t.Parallel()
	members, strict := voters(t, 3), digest("secret", true, true)
	victim := callee(t, members.Members[2], Options{Auth: strict})
	relay := raw(victim)
	_, err := relay.Write(hello{version: protocolVersion, sasl: true, from: 2, to: 3}.append(nil))
	check(t, err)
	_, err = readHello(relay)
	check(t, err)

	bait, err := net.Listen("tcp", members.Members[1].Peers[0].QuorumAddr())
	check(t, err)
	defer bait.Close()
	start(t, Options{ID: 1, Members: config(members.Members[:2]...), Auth: strict})
	honest, err := bait.Accept()
	check(t, err)
	defer honest.Close()
	_, err = readHello(honest)
	check(t, err)
	_, err = honest.Write(hello{version: protocolVersion, sasl: true, from: 2, to: 1}.append(nil))
	check(t, err)

	go func() { _, _ = io.Copy(relay, honest) }()
	go func() { _, _ = io.Copy(honest, relay) }()
	victim.awaitLog("another service")
	victim.expectLinks(0)
}
