package sasl

import (
	"errors"
	"maps"
	"strings"
	"testing"
)

const sample = `// Both kinds of comment.
Server {
  org.apache.zookeeper.server.auth.DigestLoginModule REQUIRED
    user_alice = "a;b}//c" /* over
    lines */ user_bob='q\"\\\101\n' user_é=bare-1.x;
  other.PlainLoginModule optional user_carol="${home}${/}x" user_dan="${open";
};
"Client" { com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true; };
Empty {};
`

func TestJAAS(t *testing.T) {
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", " \r\n")} {
		server, err := ParseJAAS(text, "Server", map[string]string{"home": "h"})
		client, clientErr := ParseJAAS(text, "Client", nil) // which lacks what Server refers to
		if err := errors.Join(err, clientErr); err != nil {
			t.Fatal(err)
		}
		want := map[string]string{"alice": "a;b}//c", "bob": "q\"\\A\n", "é": "bare-1.x", "carol": "h/x", "dan": "${open"}
		if got := server.Passwords(); !maps.Equal(got, want) {
			t.Errorf("passwords: %q", got)
		}
		if !client.Kerberos() || server.Kerberos() || client.Option("useKeyTab") != "true" {
			t.Errorf("parsed %v", client)
		}
	}
}

func TestJAASErrorsGiveTheLineAndNoText(t *testing.T) {
	for _, second := range []string{
		`m required user_a="hunter2 };`, `m required user_a="hunter2" };`, `m required user_a hunter2; };`, `m hunter2; };`,
		`m required user_a="${hunter2}"; };`, `m required a=/hunter2; };`, `m required; }`, `}; S {};`, `/* hunter2`, ``,
	} {
		if _, err := ParseJAAS("S {\n"+second, "S", nil); err == nil || !strings.HasPrefix(err.Error(), "line 2: ") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", second, err)
		}
	}
}

func FuzzJAAS(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		if section, err := ParseJAAS(text, "Server", map[string]string{"home": "h"}); section != nil && err != nil {
			t.Fatalf("%v and %v", section, err)
		}
	})
}
