package kerberos

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/zabra/zabra/internal/auth/sasl"
)

const realm = "ZABRA.TEST"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func keys(password string) *keytab.Keytab {
	kt := keytab.New()
	for _, service := range []string{"zookeeper/zk1", "http/zk1"} {
		must(0, kt.AddEntry(service, realm, password, time.Now(), 1, etypeID.AES256_CTS_HMAC_SHA1_96))
	}
	return kt
}

var ourKeys = keys("ours")

func saved(tb testing.TB, data []byte) string {
	path := filepath.Join(tb.TempDir(), "keytab")
	return must(path, os.WriteFile(path, data, 0o600))
}

func acceptor(tb testing.TB) *Acceptor {
	return must(NewAcceptor(saved(tb, must(ourKeys.Marshal())), ParsePrincipal("zookeeper/zk1", realm), time.Minute))
}

func admitAll(client Principal, authzid string) (string, error) {
	return client.String() + " " + authzid, nil
}

// holder is a client that says it is self, with a ticket as a KDC would issue to alice.
func holder(self, service string, kt *keytab.Keytab, life time.Duration) sasl.Exchange {
	now := time.Now().UTC()
	ticket, key, err := messages.NewTicket(types.NewPrincipalName(1, "alice"), realm, types.NewPrincipalName(1, service), realm,
		types.NewKrbFlags(), kt, etypeID.AES256_CTS_HMAC_SHA1_96, 1, now, now, now.Add(life), now.Add(life))
	must(0, err)
	c := &initiation{self: ParsePrincipal(self, realm), authzid: "wish"}
	c.next = func([]byte) ([]byte, error) { return c.request(ticket, key) }
	return c
}

func alice() sasl.Exchange { return holder("alice", "zookeeper/zk1", ourKeys, time.Hour) }

// run returns the client's tokens, and the first error.
func run(client, server sasl.Exchange) (sent [][]byte, err error) {
	var token []byte
	for done := false; !done; {
		if token, _, err = client.Step(token); err != nil {
			return sent, err
		}
		sent = append(sent, token)
		if token, done, err = server.Step(token); err != nil {
			return sent, err
		}
	}
	return sent, nil
}

func TestTheTicketNamesTheClient(t *testing.T) {
	for _, self := range []string{"alice", "alice@ELSEWHERE"} {
		server := acceptor(t).Exchange(admitAll)
		if _, err := run(holder(self, "zookeeper/zk1", ourKeys, time.Hour), server); err != nil || server.Name() != "alice@ZABRA.TEST wish" {
			t.Errorf("%s is %q: %v", self, server.Name(), err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, client := range map[string]sasl.Exchange{
		"BADMATCH":         holder("admin", "zookeeper/zk1", ourKeys, time.Hour),
		"expired":          holder("alice", "zookeeper/zk1", ourKeys, -time.Hour),
		"decrypting":       holder("alice", "zookeeper/zk1", keys("forged"), time.Hour),
		"ticket is for":    holder("alice", "http/zk1", ourKeys, time.Hour),
		"up for DIGEST-MD": sasl.NewDigestClient(sasl.ClientURI, "alice", "secret"),
	} {
		server := acceptor(t).Exchange(admitAll)
		if _, err := run(client, server); err == nil || !strings.Contains(err.Error(), want) || server.Name() != "" {
			t.Errorf("want %s: %v", want, err)
		}
	}
}

func TestReplayFailsHereAndElsewhere(t *testing.T) {
	first := acceptor(t)
	recorded := must(run(alice(), first.Exchange(admitAll)))
	for want, a := range map[string]*Acceptor{"replay": first, "wrong signature": acceptor(t)} {
		server := a.Exchange(admitAll)
		var err error
		for i := 0; i < len(recorded) && err == nil; i++ {
			_, _, err = server.Step(recorded[i])
		}
		if err == nil || !strings.Contains(err.Error(), want) || server.Name() != "" {
			t.Errorf("want %s: %v", want, err)
		}
	}
}

func TestKeyVersionMayDifferFromTheKDCs(t *testing.T) {
	for _, c := range []struct {
		passwords map[uint8]string // by version; the ticket names version 1
		admitted  bool
	}{
		{map[uint8]string{7: "ours"}, true},
		{map[uint8]string{2: "old", 7: "ours"}, true},
		{map[uint8]string{1: "ours", 7: "next"}, true},
		{map[uint8]string{2: "ours", 7: "next"}, false},
	} {
		kt := keytab.New()
		for version, password := range c.passwords {
			must(0, kt.AddEntry("zookeeper/zk1", realm, password, time.Now(), version, etypeID.AES256_CTS_HMAC_SHA1_96))
		}
		a := must(NewAcceptor(saved(t, must(kt.Marshal())), Principal{}, time.Minute))
		if _, err := run(alice(), a.Exchange(admitAll)); (err == nil) != c.admitted {
			t.Errorf("%v: %v", c.passwords, err)
		}
	}
}

func TestClientWantsProof(t *testing.T) {
	request, _, _ := alice().Step(nil)
	otherReply, _, _ := acceptor(t).Exchange(admitAll).Step(request)
	client := alice()
	_, _, _ = client.Step(nil)
	if _, _, err := client.Step(otherReply); err == nil || !strings.Contains(err.Error(), "did not prove") {
		t.Error(err)
	}
}

func TestKeytabErrorsShowNoKey(t *testing.T) {
	whole := must(ourKeys.Marshal())
	for want, data := range map[string][]byte{"is not a keytab": whole[:len(whole)-3], "has no key for other@": whole} {
		if _, err := NewAcceptor(saved(t, data), ParsePrincipal("other", realm), time.Minute); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s: %q", want, err)
		}
	}
}

func TestNames(t *testing.T) {
	const rules = `RULE:[1:$1@$0](.*@PARTNER)s/@.*// RULE:[2:$1.$2](svc\..*)s/(s)/$1x/g DEFAULT`
	for _, c := range []struct {
		principal, rules string
		host, realm      bool
		want             string
	}{
		{"alice", "", false, false, "alice@ZABRA.TEST"},
		{"kafka/k1", "", false, false, "kafka/k1@ZABRA.TEST"},
		{"kafka/k1", "", true, false, "kafka@ZABRA.TEST"},
		{"kafka/k1", "", false, true, "kafka/k1"},
		{"kafka/k1", "", true, true, "kafka"},
		{"kafka/k1@PARTNER", "", true, true, "kafka/k1@PARTNER"},
		{"bob@PARTNER", rules, true, true, "bob"},
		{"bob@PARTNERS", rules, true, true, "bob@PARTNERS"},
		{"svc/s1", rules, true, true, "sxvc.sx1"},
		{"kafka/k1", rules, true, true, "kafka"},
	} {
		namer := Namer{DefaultRealm: realm, RemoveHost: c.host, RemoveRealm: c.realm, Rules: must(ParseRules(c.rules))}
		if got, err := namer.Name(ParsePrincipal(c.principal, realm)); got != c.want {
			t.Errorf("%+v: %q, %v", c, got, err)
		}
	}
	if name, err := (Namer{}).Name(Principal{[]string{"kafka/k1"}, realm}); err == nil {
		t.Errorf("one part passed for two: %s", name)
	}
	for _, bad := range []string{"default", "RULE:[1:$2]", "RULE:[1:$1](*)", "RULE:[1:$1]/L"} {
		if _, err := ParseRules(bad); err == nil {
			t.Errorf("took %s", bad)
		}
	}
}

func FuzzRules(f *testing.F) {
	f.Add(`RULE:[2:$1@$0](a.*)s/(a)/$1$2/ DEFAULT`, "a/b@C")
	f.Fuzz(func(t *testing.T, text, principal string) {
		rules, _ := ParseRules(text)
		if name, err := (Namer{Rules: rules}).Name(ParsePrincipal(principal, realm)); name == "" && err == nil {
			t.Fatal("an empty name")
		}
	})
}

func FuzzTokens(f *testing.F) {
	a := acceptor(f)
	for _, token := range must(run(alice(), a.Exchange(admitAll))) {
		f.Add(token)
	}
	f.Fuzz(func(t *testing.T, token []byte) {
		for honest := range 3 { // the token takes the place of each step in turn
			client, server := alice(), a.Exchange(admitAll)
			var reply []byte
			for range honest {
				request, _, _ := client.Step(reply)
				reply, _, _ = server.Step(request)
			}
			_, serverDone, _ := server.Step(token)
			if _, clientDone, _ := client.Step(token); serverDone || clientDone {
				t.Fatalf("took %x for proof", token)
			}
		}
	})
}
