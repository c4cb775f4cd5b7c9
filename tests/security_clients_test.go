//go:build interop

package tests

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
	"github.com/zabra/zabra/internal/rig/testbed"
)

// runTools runs command lines, whose words have no spaces, in dir.
func runTools(t *testing.T, dir string, env []string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		words := strings.Fields(line)
		if words[0] == "keytool" {
			for _, flag := range testbed.CheapJVMFlags() {
				words = append(words, "-J"+flag)
			}
		}
		cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
		cmd.Dir, cmd.Env = dir, append(cmd.Environ(), env...)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", line, err, output)
		}
	}
}

// javaAttempt is one argument of WhoAmI.java.
func javaAttempt(addr string, properties ...settings) string {
	for key, value := range merged(properties...) {
		addr += "|" + key + "=" + value
	}
	return addr
}

func javaWhoAmI(t *testing.T, flags []string, attempts ...string) *program {
	t.Helper()
	netty := []string{"netty-codec", "netty-resolver", "netty-transport-native-unix-common"}
	return startProgram(t, "", java(t, netty, append(append(flags, "testdata/WhoAmI.java"), attempts...)...)...)
}

func javaOverTLS() settings {
	return settings{"client.secure": "true", "clientCnxnSocket": "org.apache.zookeeper.ClientCnxnSocketNetty", "sasl.client": "false"}
}

func javaLogin(section string) settings {
	return settings{"sasl.client": "true", "sasl.clientconfig": section, "server.principal": "zookeeper/localhost", "fips-mode": "false"}
}

func TestInteropJavaWithTLSAndDigestMD5(t *testing.T) {
	t.Parallel()
	ca := tlstest.NewAuthority("ca")
	s := startSecure(t, merged(pemStores(t, "ssl.", ca.Issue("server", "127.0.0.1"), ca), settings{"authProvider.1": saslProvider}), digestUsers(t))
	holding := func(own *tlstest.Identity, more ...settings) string {
		return javaAttempt(secureAddr(s), javaOverTLS(), pemStores(t, "ssl.", own, ca), merged(more...))
	}
	jaas := secretFile(t, "jaas.conf", fmt.Sprintf(`
		Alice { %[1]s username="alice" password="%[2]s"; };
		Zoe { %[1]s username="zoe" password="%[2]s-é"; };
		Wrong { %[1]s username="alice" password="guess"; };`, digestModule, secretPassword))
	javaWhoAmI(t, []string{"-D" + jaasProperty + "=" + jaas},
		holding(ca.Issue("alice")),
		holding(ca.Issue("alice"), settings{"ssl.enabledProtocols": "TLSv1.2"}, javaLogin("Alice")),
		javaAttempt(s.Addr, javaLogin("Zoe")),
		holding(nil),
		holding(ca.IssueUntil(time.Now().Add(-time.Hour), "alice")),
		holding(tlstest.NewAuthority("ca").Issue("alice")),
		javaAttempt(s.Addr, javaLogin("Wrong")),
	).wantOutput(
		"ip:127.0.0.1 x509:CN=alice",
		"ip:127.0.0.1 sasl:alice x509:CN=alice",
		"ip:127.0.0.1 sasl:zoe",
		"refused", "refused", "refused", "refused")
}

func TestInteropKazooWithTLSAndDigestMD5(t *testing.T) {
	t.Parallel()
	ca := tlstest.NewAuthority("ca")
	s := startSecure(t, merged(pemStores(t, "ssl.", ca.Issue("server", "127.0.0.1"), ca), settings{"authProvider.1": saslProvider}), digestUsers(t))
	own := pemStores(t, "", ca.Issue("alice"), ca)
	login := func(password string) map[string]any {
		return map[string]any{"hosts": s.Addr, "sasl_options": settings{"mechanism": "DIGEST-MD5", "username": "alice", "password": password}}
	}
	line := []string{"/usr/bin/python3", "testdata/kazoo_whoami.py"}
	for _, options := range []map[string]any{
		{"hosts": secureAddr(s), "use_ssl": true, "ca": own["trustStore.location"], "certfile": own["keyStore.location"], "keyfile": own["keyStore.location"]},
		login(secretPassword),
		login("guess"),
	} {
		argument, err := json.Marshal(options)
		check(t, err)
		line = append(line, string(argument))
	}
	startProgram(t, "", line...).wantOutput("x509:CN=alice", "sasl:alice", "refused")
	awaitLog(t, s, "wrong password")
}

func TestInteropStoresFromKeytoolAndOpenSSL(t *testing.T) {
	t.Parallel()
	ca, dir := tlstest.NewAuthority("ca"), t.TempDir()
	words := strings.NewReplacer("$CA", secretFile(t, "ca.pem", ca.PEM()), "$TRUST", secretFile(t, "trust.pem", ca.CertPEM()), "$PW", secretPassword)
	runTools(t, dir, nil, strings.Split(words.Replace(`openssl req -x509 -newkey rsa:2048 -passout pass:$PW -keyout rsa.pem -out rsa.crt -CA $CA -subj /CN=openssl -addext subjectAltName=IP:127.0.0.1
		dd if=rsa.crt of=rsa.pem oflag=append conv=notrunc
		openssl pkcs12 -export -in rsa.pem -passin pass:$PW -certfile $TRUST -passout pass:$PW -out openssl.p12
		openssl pkcs12 -export -legacy -in rsa.pem -passin pass:$PW -passout pass:$PW -out legacy.p12
		keytool -importkeystore -srckeystore openssl.p12 -srcstorepass $PW -destkeystore real.jks -deststoretype JKS -deststorepass $PW
		keytool -importcert -noprompt -file $TRUST -keystore real-trust.jks -storetype JKS -storepass $PW
		keytool -importcert -noprompt -file $TRUST -keystore default-trust.jks -storepass $PW
		keytool -genkeypair -keyalg EC -alias own -dname CN=keytool -keystore default.jks -storepass $PW
		keytool -certreq -alias own -file own.csr -keystore default.jks -storepass $PW
		openssl req -x509 -in own.csr -CA $CA -addext subjectAltName=IP:127.0.0.1 -out own.crt
		dd if=$TRUST of=own.crt oflag=append conv=notrunc
		keytool -importcert -noprompt -alias own -file own.crt -keystore default.jks -storepass $PW`), "\n")...)

	for _, c := range [][3]string{
		{"rsa.pem", "default-trust.jks", "openssl"},
		{"openssl.p12", "openssl.p12", "openssl"},
		{"legacy.p12", "real-trust.jks", "openssl"},
		{"real.jks", "real-trust.jks", "openssl"},
		{"default.jks", "default-trust.jks", "keytool"},
	} {
		keys := settings{
			"ssl.keyStore.location": filepath.Join(dir, c[0]), "ssl.keyStore.password": secretPassword,
			"ssl.trustStore.location": filepath.Join(dir, c[1]), "ssl.trustStore.passwordPath": secretFile(t, "password", secretPassword+"\n"),
		}
		s := startSecure(t, keys, nil)
		if _, name, err := dialTLS(t, secureAddr(s), ca.Issue("alice"), ca); err != nil || name != c[2] {
			t.Errorf("%s with %s: the certificate of %q: %v", c[0], c[1], name, err)
		}
		conf, err := s.Word("conf")
		check(t, err)
		wantNoSecret(t, conf)
		s.Kill()

		s.Options.Settings["ssl.keyStore.password"] += "?"
		check(t, s.Start())
		if s.WaitServing(t.Context()) == nil || !strings.Contains(s.Log(), "ssl.keyStore.password") {
			t.Errorf("%s with a wrong password:\n%s", c[0], s.Log())
		}
	}
}
