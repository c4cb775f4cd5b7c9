//go:build interop

package tests

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// realm is a running KDC of Debian's krb5-kdc, with a keytab for each principal.
type realm struct{ dir, conf string }

func startRealm(t *testing.T, principals ...string) realm {
	t.Helper()
	dir := t.TempDir()
	r := realm{dir, filepath.Join(dir, "krb5.conf")}
	addr := fmt.Sprint("127.0.0.1:", plan(t, testbed.Options{}).Servers[0].SparePort)
	check(t, os.WriteFile(r.conf, fmt.Appendf(nil, `[libdefaults]
	default_realm = ZABRA.TEST
	dns_lookup_kdc = false
	dns_lookup_realm = false
	dns_canonicalize_hostname = fallback
	udp_preference_limit = 1
[realms]
	ZABRA.TEST = {
		kdc = %[1]s
		kdc_listen = %[1]s
		kdc_tcp_listen = %[1]s
		auth_to_local_names = {
			alice = ann
		}
		database_name = %[2]s/database
		key_stash_file = %[2]s/stash
	}
[logging]
	default = FILE:%[2]s/log
`, addr, dir), 0o600))

	env := []string{"KRB5_CONFIG=" + r.conf, "KRB5_KDC_PROFILE=" + r.conf}
	runTools(t, dir, env, "/usr/sbin/kdb5_util create -s -P "+secretPassword)
	for _, p := range principals {
		// The key then has another version in the KDC than in the keytab, as is common with Active Directory.
		runTools(t, dir, env, "/usr/sbin/kadmin.local addprinc -randkey +requires_preauth "+p, "/usr/sbin/kadmin.local ktadd -k "+r.keytab(p)+" "+p,
			"/usr/sbin/kadmin.local modprinc -kvno 9 "+p)
	}
	kdc := exec.CommandContext(t.Context(), "/usr/sbin/krb5kdc", "-n")
	kdc.Env = append(kdc.Environ(), env...)
	testbed.DieWithParent(kdc)
	check(t, kdc.Start())
	t.Cleanup(func() { _ = kdc.Wait() }) // the context has killed it
	await(t, func() error {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err
	})
	return r
}

func (r realm) keytab(principal string) string {
	return filepath.Join(r.dir, strings.ReplaceAll(principal, "/", "_")+".keytab")
}

// properties point at a JAAS file whose sections log in as the given principals.
func (r realm) properties(t *testing.T, sections settings) settings {
	var jaas strings.Builder
	for name, principal := range sections {
		fmt.Fprintf(&jaas, "%s { com.sun.security.auth.module.Krb5LoginModule required\n"+
			"useKeyTab=true storeKey=true useTicketCache=false keyTab=%q principal=\"%s@ZABRA.TEST\"; };\n", name, "FILE:"+r.keytab(principal), principal)
	}
	return settings{jaasProperty: secretFile(t, "jaas.conf", jaas.String()), "java.security.krb5.conf": r.conf}
}

func TestInteropJavaWithKerberos(t *testing.T) {
	t.Parallel()
	r := startRealm(t, "zookeeper/localhost", "web/localhost", "alice", "kafka/localhost")
	server := func(keys settings) string {
		return start(t, testbed.Options{
			Properties: r.properties(t, settings{"Server": "zookeeper/localhost"}),
			Settings:   merged(keys, settings{"authProvider.1": saslProvider, "sessionRequireClientSASLAuth": "true"}),
		}).Servers[0].Addr
	}
	whole := server(nil)
	short := server(settings{"kerberos.removeHostFromPrincipal": "true", "kerberos.removeRealmFromPrincipal": "true"})
	var flags []string
	for key, value := range r.properties(t, settings{"Alice": "alice", "Kafka": "kafka/localhost"}) {
		flags = append(flags, "-D"+key+"="+value)
	}
	javaWhoAmI(t, flags,
		javaAttempt(whole, javaLogin("Alice")),
		javaAttempt(whole, javaLogin("Kafka")),
		javaAttempt(short, javaLogin("Kafka")),
		javaAttempt(whole, javaLogin("Alice"), settings{"server.principal": "web/localhost"}),
		javaAttempt(whole, settings{"sasl.client": "false"}),
	).wantOutput(
		"ip:127.0.0.1 sasl:alice@ZABRA.TEST",
		"ip:127.0.0.1 sasl:kafka/localhost@ZABRA.TEST",
		"ip:127.0.0.1 sasl:kafka",
		"refused", "refused")
}

// The stranger is a user of the realm, and so has a valid ticket for the members.
func TestInteropKerberosQuorumShutsOutAStranger(t *testing.T) {
	t.Parallel()
	r := startRealm(t, "zkquorum/127.0.0.1", "mallory/127.0.0.1", "zkquorum")
	as := func(principal string) testbed.Options {
		return testbed.Options{
			Settings:   merged(quorumAuth(), settings{"quorum.auth.kerberos.servicePrincipal": "zkquorum/_HOST"}),
			Properties: r.properties(t, settings{"QuorumServer": principal, "QuorumLearner": principal}),
		}
	}
	for name, stranger := range map[string]string{"another name": "mallory/127.0.0.1", "CVE-2023-44981": "zkquorum"} {
		t.Run(name, func(t *testing.T) {
			wantStrangerShutOut(t, as("zkquorum/127.0.0.1"), as(stranger), "not the principal of a member")
		})
	}
}
