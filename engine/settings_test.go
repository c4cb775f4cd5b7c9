package engine_test

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
	"github.com/zabra/zabra/internal/rig/ports"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func TestLetAnySaslUserDoX(t *testing.T) {
	jaas := filepath.Join(t.TempDir(), "jaas.conf")
	check(t, os.WriteFile(jaas, []byte(`Server { m required user_bob="builder"; };`), 0o600))
	s := start(t, settings{"java.security.auth.login.config": jaas, "letAnySaslUserDoX": "anyone"})
	bob, err := client.Connect(t.Context(), s.Addr().String(), &client.Options{SASL: &client.Login{User: "bob", Password: "builder"}})
	check(t, err)
	defer bob.Close()
	anonymous := s.connect()
	for id, readable := range map[string]bool{"anyone": true, "alice": false, "": false} {
		path := "/for-" + id
		anonymous.do(testbed.CreateWith(wire.OpCreate, path, nil, []wire.ACL{{Perms: wire.PermRead, Scheme: "sasl", ID: id}}, wire.ModePersistent))
		anonymous.refused(wire.ErrNoAuth, testbed.GetData(path))
		if _, _, err := bob.Get(t.Context(), path); (err == nil) != readable {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestMetricsOverHTTPS(t *testing.T) {
	ca := tlstest.NewAuthority("ca")
	callers := [3]*tls.Config{nil, caller(ca, nil), caller(ca, ca.Issue("prometheus"))}
	for also, want := range map[string][3]bool{ // in plaintext; without a certificate, and with one
		"":                 {false, false, true},
		"need.client.auth": {false, true, true},
		"httpPort":         {true, false, true},
	} {
		block, err := ports.Reserve()
		check(t, err)
		t.Cleanup(block.Release)
		port := fmt.Sprint(block.Port(0))
		keys := stores(t, "metricsProvider.ssl.", ca)
		keys["metricsProvider.className"] = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider"
		keys["metricsProvider.httpHost"], keys["metricsProvider.httpsPort"] = "127.0.0.1", port
		keys["metricsProvider.ssl.need.client.auth"] = fmt.Sprint(also != "need.client.auth")
		if also == "httpPort" {
			keys["metricsProvider.httpPort"] = port
		}
		start(t, keys)
		for i, config := range callers {
			scheme := map[bool]string{true: "http", false: "https"}[config == nil]
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, scheme+"://127.0.0.1:"+port+"/metrics", nil)
			check(t, err)
			response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
			if err == nil {
				response.Body.Close()
			}
			if served := err == nil && response.StatusCode == http.StatusOK; served != want[i] {
				t.Errorf("with %q, caller %d is served: %v (%v)", also, i, served, err)
			}
		}
	}
}

func TestPreferIPv4StackKeepsEveryPortOffIPv6(t *testing.T) {
	probe, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6:", err)
	}
	check(t, probe.Close())
	block, err := ports.Reserve()
	check(t, err)
	defer block.Release()
	port := func(i int) string { return fmt.Sprint(block.Port(i)) }
	for _, ipv4Only := range []bool{false, true} {
		keys := stores(t, "ssl.", tlstest.NewAuthority("ca"))
		maps.Copy(keys, settings{
			"clientPortAddress": "0.0.0.0", "clientPort": port(0), "secureClientPortAddress": "::", "secureClientPort": port(1),
			"admin.enableServer": "true", "admin.serverAddress": "0.0.0.0", "admin.serverPort": port(2),
			"metricsProvider.className": "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider", "metricsProvider.httpPort": port(3),
			"standaloneEnabled": "false", "zabra.myid": "1", "quorumListenOnAllIPs": "true", "server.1": "127.0.0.1:" + port(4) + ":" + port(5),
		})
		config := configWith(t, keys)
		config.Properties = map[string]string{"java.net.preferIPv4Stack": fmt.Sprint(ipv4Only)}
		s := startWith(t, config)
		for i := range 5 {
			for host, want := range map[string]bool{"127.0.0.1": true, "::1": !ipv4Only} {
				socket, err := net.Dial("tcp", net.JoinHostPort(host, port(i)))
				if err == nil {
					socket.Close()
				}
				if (err == nil) != want {
					t.Errorf("with %v, listener %d on %s: %v", ipv4Only, i, host, err)
				}
			}
		}
		check(t, s.Close())
	}
}
