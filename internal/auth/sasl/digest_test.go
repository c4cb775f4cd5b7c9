package sasl

import (
	"errors"
	"strings"
	"testing"
)

var users = map[string]string{"alice": "secret", `b"o\b,`: "pä:ss", "зоя": "密码", "blank": ""}

// respond runs an exchange up to the client's response.
func respond(t testing.TB, client Exchange, server Exchange) []byte {
	var token []byte
	for _, side := range []Exchange{client, server, client} {
		var done bool
		var err error
		if token, done, err = side.Step(token); done || err != nil {
			t.Fatalf("done: %v, error: %v", done, err)
		}
	}
	return token
}

func TestDigestProvesBothSides(t *testing.T) {
	for user, password := range users {
		client, server := NewDigestClient(ClientURI, user, password), NewDigestServer(ClientURI, users)
		response := respond(t, client, server)
		proof, done, err := server.Step(response)
		if !done || err != nil || server.Name() != user {
			t.Fatalf("%s: server is done: %v, as %q: %v", user, done, server.Name(), err)
		}
		if _, done, err := client.Step(proof); !done || err != nil {
			t.Errorf("%s: client is done: %v: %v", user, done, err)
		}
		if _, _, err := server.Step(response); !errors.Is(err, ErrOver) {
			t.Errorf("%s: a step after the end: %v", user, err)
		}
	}
}

// The values come from Python's hashlib, by the formula of RFC 2831.
func TestDigestValues(t *testing.T) {
	said := map[string]string{"realm": digestRealm, "nonce": "n", "cnonce": "c", "digest-uri": ClientURI, "authzid": "alice"}
	if response, rspauth := digests("alice", latin1("pä"), said); response != "dfa0d7e59e74b5877d0de23519aece86" || rspauth != "8a92b5f6f995a6af08a9671a9946e4fe" {
		t.Errorf("response %s, rspauth %s", response, rspauth)
	}
}

func TestDigestRefuses(t *testing.T) {
	recorded := respond(t, NewDigestClient(ClientURI, "alice", "secret"), NewDigestServer(ClientURI, users))
	edit := func(from, to string) func(string) string {
		return func(response string) string { return strings.Replace(response, from, to, 1) }
	}
	for name, c := range map[string]struct {
		uri, user, password string
		change              func(string) string
	}{
		"wrong password":  {ClientURI, "alice", "guess", edit("", "")},
		"unknown user":    {ClientURI, "nobody", "", edit("", "")},
		"another service": {"zookeeper/other", "alice", "secret", edit("", "")},
		"replay":          {ClientURI, "alice", "secret", func(string) string { return string(recorded) }},
		"second use":      {ClientURI, "alice", "secret", edit("nc=00000001", "nc=00000002")},
		"security layer":  {ClientURI, "alice", "secret", edit("qop=auth", "qop=auth-conf")},
		"two names":       {ClientURI, "alice", "secret", edit("", `username="super",`)},
		"added authzid":   {ClientURI, "alice", "secret", edit("", `authzid="super",`)},
		"no response":     {ClientURI, "alice", "secret", edit("response=", "other=")},
		"too long":        {ClientURI, "alice", "secret", edit("", strings.Repeat(",", maxDigestToken))},
	} {
		server := NewDigestServer(ClientURI, users)
		response := respond(t, NewDigestClient(c.uri, c.user, c.password), server)
		if reply, done, err := server.Step([]byte(c.change(string(response)))); reply != nil || done || err == nil || server.Name() != "" {
			t.Errorf("%s: reply %q, done %v, error %v", name, reply, done, err)
		}
		if _, done, _ := server.Step(response); done {
			t.Errorf("%s: a second guess was taken", name)
		}
	}
}

func TestDigestClientWantsProof(t *testing.T) {
	for _, proof := range []string{"", "rspauth=", "rspauth=" + strings.Repeat("0", 32)} {
		client := NewDigestClient(ClientURI, "alice", "secret")
		respond(t, client, NewDigestServer(ClientURI, users))
		if _, done, err := client.Step([]byte(proof)); done || err == nil {
			t.Errorf("took %q", proof)
		}
	}
}

func FuzzDigest(f *testing.F) {
	f.Add(respond(f, NewDigestClient(ClientURI, `b"o\b,`, "x"), NewDigestServer(ClientURI, users)))
	f.Add([]byte(`realm="r", nonce="\"", qop="auth, auth-int"`))
	f.Fuzz(func(t *testing.T, token []byte) {
		for _, side := range []Exchange{NewDigestServer(ClientURI, users), NewDigestClient(ClientURI, "alice", "secret")} {
			for _, input := range [][]byte{nil, token, token} {
				if _, done, _ := side.Step(input); done {
					t.Fatalf("%T took %q for proof", side, token)
				}
			}
		}
	})
}
