package admin

import (
	"net"
	"net/netip"
	"testing"

	"github.com/zabra/zabra/internal/auth"
)

func TestHTTPIsNoWayAroundALocalClientPort(t *testing.T) {
	near, far := auth.Peer{Addr: netip.MustParseAddr("127.0.0.1")}, auth.Peer{Addr: netip.MustParseAddr("192.0.2.1")}
	for listener, wantFar := range map[net.Addr]bool{
		&net.TCPAddr{IP: net.IPv6unspecified, Port: 2181}:    true,
		&net.TCPAddr{IP: net.IPv4(192, 0, 2, 2), Port: 2181}: true,
		&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 2181}: false,
		&net.UnixAddr{Name: "/run/zabra.sock"}:               false,
	} {
		m := NewMonitor(Server{ClientAddrs: func() (plain, secure net.Addr) { return listener, nil }})
		if !m.couldConnect(near) || m.couldConnect(far) != wantFar {
			t.Errorf("with clients on %v: from this machine %v, from another %v", listener, m.couldConnect(near), m.couldConnect(far))
		}
	}
}
