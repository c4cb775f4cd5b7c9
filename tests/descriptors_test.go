package tests

import (
	"fmt"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
	"github.com/zabra/zabra/internal/rig/testbed"
)

// leak opens connections that say nothing, and keeps them until the test ends.
func leak(t *testing.T, port, count int) (leaked []net.Conn) {
	t.Helper()
	for range count {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		check(t, err)
		t.Cleanup(func() { conn.Close() })
		leaked = append(leaked, conn)
	}
	return leaked
}

func wantReady(t *testing.T, s *testbed.Server) {
	t.Helper()
	web := http.Client{Timeout: testbed.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := web.Get(fmt.Sprintf("http://127.0.0.1:%d/readyz", s.AdminPort))
	check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("/readyz of %v gives %s", s, response.Status)
	}
}

func TestLeakedConnectionsLeaveAReserveOfDescriptors(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("there is no limit on descriptors")
	}
	const limit = 256
	ca := tlstest.NewAuthority("ca")
	c := plan(t, testbed.Options{
		Voters: 3, Wrapper: []string{"sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, limit), "sh"},
		Settings: merged(pemStores(t, "ssl.", ca.Issue("server", "127.0.0.1"), ca),
			settings{"admin.enableServer": "true", "zabra.handshakeTimeout": "5m", "preAllocSize": "64", "snapCount": "100"}),
	})
	for _, s := range c.Servers {
		s.Options.Settings["secureClientPort"], s.Options.Settings["secureClientPortAddress"] = strconv.Itoa(s.SparePort), "127.0.0.1"
	}
	check(t, c.Start(t.Context()))
	leader := leaderOf(t, c)
	bystander := connect(t, leader)
	bystander.do(ephemeral("/lock"))
	l := newLedger(bystander, "/ledger")
	write := func() {
		t.Helper()
		for range 40 { // through several segments and snapshots
			bystander.do(set("/ledger", noise(40_000)))
			check(t, l.extend(bystander.Pipeline))
		}
	}

	var leaked []net.Conn
	for _, s := range c.Servers {
		leaked = append(leaked, leak(t, s.ClientPort, limit)...)
		leaked = append(leaked, leak(t, s.SparePort, limit)...)
	}
	write()
	for _, s := range c.Servers {
		awaitLog(t, s, `raise="ulimit -n"`)
		wantReady(t, s)
	}
	follower, other := c.Others(leader)[0], c.Others(leader)[1]
	check(t, follower.Restart(t.Context())) // Its peers have descriptors for a new link.

	for _, s := range []*testbed.Server{leader, other} {
		leaked = append(leaked, leak(t, s.AdminPort, limit/2)...)
		leaked = append(leaked, leak(t, s.QuorumPort, limit/2)...)
	}
	write()
	for _, conn := range leaked {
		conn.Close()
	}
	for _, s := range c.Servers {
		if !s.Running() || strings.Contains(s.Log(), "too many open files") {
			t.Fatalf("%v ran out of descriptors", s)
		}
		check(t, l.audit(connect(t, s).Pipeline))
	}
	bystander.do(exists("/lock"))
}
