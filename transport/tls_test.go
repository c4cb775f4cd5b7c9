package transport

import (
	"crypto/tls"
	"net"
	"strings"
	"testing"
	"time"
)

func serveWhoAmI(t *testing.T, options Options) (*rig, <-chan *probe) {
	listener, err := listenNet("127.0.0.1:0", options)
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	r := &rig{Listener: listener, tb: t, connect: func() (net.Conn, error) { return net.Dial("tcp", listener.Addr().String()) }}
	return r, r.serve(func(p *probe, input []byte) int {
		name := "plain"
		if state := p.TLS(); state != nil {
			name = state.PeerCertificates[0].Subject.CommonName
		}
		p.Write([]byte(name + ":"))
		return echo(p, input)
	})
}

func TestPortUnification(t *testing.T) {
	server, client := tlsConfigs()
	client.ServerName = "127.0.0.1"
	r, _ := serveWhoAmI(t, Options{TLS: server, AllowPlaintext: true})

	secure := tls.Client(r.dial(), client)
	send(t, secure, "x")
	expect(t, secure, "alice:x")
	plain := r.dial()
	send(t, plain, "x")
	expect(t, plain, "plain:x")
}

func TestTLSPortRefuses(t *testing.T) {
	server, client := tlsConfigs()
	client.ServerName, client.Certificates = "127.0.0.1", nil
	r, probes := serveWhoAmI(t, Options{TLS: server})

	for _, c := range []net.Conn{r.dial(), tls.Client(r.dial(), client)} {
		send(t, c, "plaintext, or TLS without a certificate")
		expectEnd(t, c)
		await(t, await(t, probes, "accept").closed, "Closed")
	}
}

func TestSilentHandshakeTimesOut(t *testing.T) {
	server, _ := tlsConfigs()
	for _, unified := range []bool{false, true} {
		r, probes := serveWhoAmI(t, Options{TLS: server, AllowPlaintext: unified, HandshakeTimeout: 20 * time.Millisecond})
		expectEnd(t, r.dial())
		await(t, await(t, probes, "accept").closed, "Closed")
	}
}

func TestListenNamesWhatIsWrong(t *testing.T) {
	if _, err := Listen("epoll", "127.0.0.1:0", Options{}); err == nil || !strings.Contains(err.Error(), `"epoll"`) {
		t.Errorf("an unknown kind: %v", err)
	}
	for _, kind := range tcpKinds() {
		taken := newRig(t, kind).Addr().String()
		if _, err := Listen(Kind(kind), taken, Options{}); err == nil || !strings.Contains(err.Error(), taken) {
			t.Errorf("%s on a taken port: %v", kind, err)
		}
	}
}
