package sasl

import (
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
		jaas, err := ParseJAAS(text, map[string]string{"home": "h"})
		if err != nil {
			t.Fatal(err)
		}
		want := map[string]string{"alice": "a;b}//c", "bob": "q\"\\A\n", "é": "bare-1.x", "carol": "h/x", "dan": "${open"}
		if got := jaas["Server"].Passwords(); !maps.Equal(got, want) {
			t.Errorf("passwords: %q", got)
		}
		if client := jaas["Client"]; !client.Kerberos() || jaas["Server"].Kerberos() || client.Option("useKeyTab") != "true" || len(jaas) != 3 {
			t.Errorf("parsed %v", jaas)
		}
	}
}

func TestJAASErrorsGiveTheLineAndNoText(t *testing.T) {
	for _, second := range []string{
		`m required user_a="hunter2 };`, `m required user_a="hunter2" };`, `m required user_a hunter2; };`, `m hunter2; };`,
		`m required user_a="${hunter2}"; };`, `m required a=/hunter2; };`, `m required; }`, `}; S {};`, `/* hunter2`, ``,
	} {
		if _, err := ParseJAAS("S {\n"+second, nil); err == nil || !strings.HasPrefix(err.Error(), "line 2: ") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", second, err)
		}
	}
}

func FuzzJAAS(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		if jaas, err := ParseJAAS(text, map[string]string{"home": "h"}); (jaas == nil) == (err == nil) {
			t.Fatalf("%v and %v", jaas, err)
		}
	})
}
