package main

import (
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
	"github.com/zabra/zabra/internal/rig/testbed"
)

// CVE-2026-24308
func TestClientSettingsAreNeverShown(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	server := startServers(t, testbed.Options{}, func(s *testbed.Server) {
		s.Options.Properties = map[string]string{jaasKey: save(t, "jaas.conf", jaasSection("Server", `user_bob="`+secret+`"`))}
	}).Servers[0]
	settings := func(text string) string { return "-client-configuration " + save(t, "client.properties", text) }
	login := func(options string) string { return "--jaas " + save(t, "jaas.conf", jaasSection("Client", options)) }
	const password = "zookeeper.ssl.keyStore.password=" + secret
	notAStore := save(t, "key.p12", string(tlstest.NewAuthority("ca").CertPEM()))
	for flags, want := range map[string]exitCode{
		settings(password):                               exitOK,
		settings(password + `\uZZ`):                      exitFailure,
		settings("=" + secret):                           exitFailure,
		settings(password) + " --key-store " + notAStore: exitFailure,
		"-D" + password + " --auth digest:bob:" + secret: exitOK,
		"--auth " + secret:                               exitUsage,
		login(`username=bob password=` + secret):         exitOK,
		login(`username=bob password=not-` + secret):     exitDenied,
		login(`username=bob password="` + secret):        exitFailure,
	} {
		if stdout, stderr := (user{T: t, server: server.Addr}).run(flags+" whoami", want); strings.Contains(stdout+stderr, secret) {
			t.Errorf("%s shows %q and %q", flags, stdout, stderr)
		}
	}
	if strings.Contains(server.Log(), secret) {
		t.Errorf("the server's log is %s", server.Log())
	}
}
