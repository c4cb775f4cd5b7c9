package login

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const krb5Sample = `includedir DIR/conf.d
includedir DIR/absent
# A comment = {
[libdefaults]
  dns_canonicalize_hostname = fallback
  ticket_lifetime = 1 day
  clockskew = 120
  permitted_enctypes = aes256-cts,aes128-cts
  OTHER = {
    default_realm = OTHER
  }
  default_realm = LATER
[realms]
  R =
  {
    kdc = a
    auth_to_local = RULE:[1:$1](^.{3}$)s/x//
    auth_to_local_names = {
      kdc = not-one
    }
    kdc = "b:750"
  }
[domain_realm]
  .example.test = R
`

func TestKrb5ConfAsDistributionsWriteIt(t *testing.T) {
	for _, lineEnd := range []string{"\n", " \r\n"} {
		dir := t.TempDir()
		path := filepath.Join(dir, "krb5.conf")
		save := func(name, text string) error {
			return os.WriteFile(filepath.Join(dir, name), []byte(strings.NewReplacer("DIR", dir, "\n", lineEnd).Replace(text)), 0o600)
		}
		if err := errors.Join(os.Mkdir(dir+"/conf.d", 0o700), save("krb5.conf", krb5Sample),
			save("conf.d/a.conf.bak", "[libdefaults]\ndefault_realm = OLD\n"),
			save("conf.d/realm", "include DIR/krb5.conf\n[libdefaults]\ndefault_realm = R\n")); err != nil {
			t.Fatal(err)
		}
		c, err := Files{Krb5: path}.krb5()
		if err != nil {
			t.Fatal(err)
		}
		if d := c.LibDefaults; d.DefaultRealm != "R" || d.Clockskew != 2*time.Minute || len(d.PermittedEnctypeIDs) != 2 ||
			len(c.Realms) != 1 || !slices.Equal(c.Realms[0].KDC, []string{"a:88", "b:750"}) || c.ResolveRealm("zk.example.test") != "R" {
			t.Errorf("%+v", c)
		}
		c, err = Files{Krb5: path, Realm: "A", KDC: "x:y"}.krb5()
		if err != nil || c.LibDefaults.DefaultRealm != "A" || !slices.Equal(c.Realms[0].KDC, []string{"x:88", "y:88"}) {
			t.Errorf("with Java's properties: %+v, %v", c, err)
		}
	}
}

func TestKrb5ConfWarnsOnlyOfWhatChangesALogin(t *testing.T) {
	dir := t.TempDir()
	path, more := filepath.Join(dir, "krb5.conf"), filepath.Join(dir, "more")
	for _, test := range []struct{ text, realm, want string }{
		{"include " + more + ".absent\n[libdefaults]\nclockskew = 300\n", "", ""},
		{"include " + more + "\n", "", "includes count"},
		{"[libdefaults]\nclockskew = 120\n", "", "within 2m0s"},
		{"", "R", "java.security.krb5.realm"},
	} {
		var warned string
		err := errors.Join(os.WriteFile(path, []byte(test.text), 0o600), os.WriteFile(more, []byte("[libdefaults]\ndefault_realm = R\n"), 0o600))
		if err == nil {
			_, err = Files{Krb5: path, Realm: test.realm, Warn: func(text string) { warned += text }}.krb5()
		}
		if err != nil || !strings.Contains(warned, test.want) || (warned == "") != (test.want == "") {
			t.Errorf("%+v: %q, %v", test, warned, err)
		}
	}
}

func FuzzKrb5Conf(f *testing.F) {
	f.Add(krb5Sample)
	f.Fuzz(func(t *testing.T, text string) {
		path := filepath.Join(t.TempDir(), "krb5.conf")
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "include", "#")), 0o600); err != nil {
			t.Fatal(err)
		}
		if c, err := (Files{Krb5: path}).krb5(); (c == nil) == (err == nil) {
			t.Fatalf("%v and %v", c, err)
		}
	})
}
