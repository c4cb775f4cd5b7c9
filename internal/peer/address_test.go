package peer

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// callee starts a server that knows of nobody, so any link to it was dialled.
func callee(t *testing.T, self member.Member, options Options) *node {
	options.ID, options.Members, options.AcceptUnlisted = self.ID, config(self), true
	return start(t, options)
}

func needAddress(t *testing.T, addr string) {
	listener, err := net.Listen("tcp", net.JoinHostPort(addr, "0"))
	if err != nil {
		t.Skipf("this machine lacks %s: %v", addr, err)
	}
	listener.Close()
}

func TestNameResolvesLateAndThenMoves(t *testing.T) {
	t.Parallel()
	needAddress(t, "127.0.0.2")
	port, dns := reserve(t), new(names)
	a := start(t, Options{ID: 1, Members: config(at(1, "127.0.0.1", reserve(t)), at(2, "two", port)), Resolver: dns})
	a.awaitLog("no such host")

	dns.Store("two", "127.0.0.1")
	a.awaitLog("connection refused")
	b := callee(t, at(2, "127.0.0.1", port), Options{})
	converse(a, b)

	b.Close()
	_ = a.awaitDown(1)
	dns.Store("two", "127.0.0.2")
	converse(a, callee(t, at(2, "127.0.0.2", port), Options{}))
}

func TestOwnNameResolvesLate(t *testing.T) {
	t.Parallel()
	port, dns := reserve(t), new(names)
	b := callee(t, at(2, "two", port), Options{Resolver: dns})
	b.awaitLog("cannot listen for peers yet")
	a := start(t, Options{ID: 1, Members: config(at(1, "127.0.0.1", reserve(t)), at(2, "127.0.0.1", port))})
	dns.Store("two", "127.0.0.1")
	converse(a, b)
}

func TestWaysToWriteOwnAddress(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, own, dialled string
		allIPs             bool
	}{
		{"wildcard", "0.0.0.0", "127.0.0.1", false},
		{"all IPs", "elsewhere", "127.0.0.1", true},
		{"IPv6", "::1", "::1", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			needAddress(t, c.dialled)
			port := reserve(t)
			b := callee(t, at(2, c.own, port), Options{ListenOnAllIPs: c.allIPs})
			converse(start(t, Options{ID: 1, Members: config(at(1, c.dialled, reserve(t)), at(2, c.dialled, port))}), b)
		})
	}
}

func TestOneGoodAddressOfSeveralIsEnough(t *testing.T) {
	t.Parallel()
	mute, err := net.Listen("tcp", "127.0.0.1:0") // connects, and never answers
	check(t, err)
	defer mute.Close()
	own := at(2, "127.0.0.1", reserve(t))
	own.Peers = append(own.Peers, member.Peer{Host: "127.0.0.1", QuorumPort: reserve(t)})
	seen := at(2, "127.0.0.1", mute.Addr().(*net.TCPAddr).Port)
	seen.Peers = append(seen.Peers, member.Peer{Host: "unknown", QuorumPort: 1}, own.Peers[1])
	converse(start(t, Options{ID: 1, Members: config(at(1, "127.0.0.1", reserve(t)), seen)}), callee(t, own, Options{}))
}

func TestSetMembersAddsMovesAndRemoves(t *testing.T) {
	t.Parallel()
	one, two := at(1, "127.0.0.1", reserve(t)), at(2, "127.0.0.1", reserve(t))
	a, b := start(t, Options{ID: 1, Members: config(one)}), callee(t, two, Options{})
	a.SetMembers(config(one, two))
	converse(a, b)

	a.SetMembers(config(one))
	if cause := a.awaitDown(1); !errors.Is(cause, errRemoved) {
		t.Errorf("LinkDown gave %v", cause)
	}
	_ = b.awaitDown(1)

	moved := at(2, "127.0.0.1", reserve(t))
	b.SetMembers(config(moved))
	a.SetMembers(config(one, moved))
	converse(a, b)
}

func TestListenNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	members := voters(t, 1)
	listen(t, Options{ID: 1, Members: members})
	for id, want := range map[wire.ServerID]string{1: members.Members[0].Peers[0].QuorumAddr(), 2: "server.2"} {
		if _, err := Listen(Options{ID: id, Members: members}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("server %d: %v", id, err)
		}
	}
}
