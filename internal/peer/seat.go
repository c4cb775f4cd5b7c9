package peer

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// This file decides which of two processes with one id is the member.

var errDisplaced = errors.New("another server with its id runs at the listed address")

// checkBlankCaller keeps a stranger out of a member's seat, when it has no ensemble
// id to be told apart by. A member that is refused, behind a NAT say, loses
// nothing: we dial it.
func (n *Network) checkBlankCaller(c *conn) error {
	id := c.theirs.from
	if c.dialled != nil || c.theirs.ensemble != 0 || n.ensemble.Load() == 0 {
		return nil
	}
	listed := n.dialledEndpoints(id)
	switch {
	case len(listed) == 0:
	case c.purpose == forStream:
		if l := n.newest(id); l == nil || l.theirs.sender() != c.theirs.sender() {
			return fmt.Errorf("a server without data calls as server %d, and does not hold that server's link", id)
		}
	case !n.isAtListedAddress(c):
		return fmt.Errorf("a server without data calls as server %d from %v with quorum port %d, but server %d is listed at %v, and is dialled there: check myid and the server lines",
			id, c.remoteIP(), c.theirs.port, id, listed[0])
	}
	return nil
}

// checkSeat deals with another process under a linked id. It is a restart if the
// old link dies, and a duplicate if that lives on, unless only it is at the listed address.
func (n *Network) checkSeat(c *conn) error {
	old := n.newest(c.theirs.from)
	switch {
	case old == nil || old.theirs.incarnation == c.theirs.incarnation:
	case !sleep(old.ctx, n.options.Timeout+4*n.options.Heartbeat):
	case c.purpose == forLink && n.isAtListedAddress(c) && !n.isAtListedAddress(old.conn):
		old.drop(errDisplaced)
	default:
		return fmt.Errorf("duplicate id: server %d is linked to another running server with myid %d", n.options.ID, c.theirs.from)
	}
	return nil
}

// isAtListedAddress may wait for the resolver.
func (n *Network) isAtListedAddress(c *conn) bool {
	if c.dialled != nil {
		return true
	}
	listed := n.dialledEndpoints(c.theirs.from)
	// A server with several addresses announces one port, and may call from any.
	hasPort := func(e endpoint) bool { return e.port == int(c.theirs.port) }
	isCaller := func(text string) bool {
		addr, _ := netip.ParseAddr(text)
		return addr.Unmap().WithZone("") == c.remoteIP().WithZone("")
	}
	return slices.ContainsFunc(listed, hasPort) && slices.ContainsFunc(listed, func(e endpoint) bool {
		addrs, _ := n.resolve(n.ctx, e.host) // A name that does not resolve matches nobody.
		return slices.ContainsFunc(addrs, isCaller)
	})
}

// dialledEndpoints returns where our own calls can reach id.
func (n *Network) dialledEndpoints(id wire.ServerID) []endpoint {
	n.mu.Lock()
	defer n.mu.Unlock()
	m, _ := n.members.Find(id)
	return slices.DeleteFunc(endpoints(m), func(e endpoint) bool { return n.dialers[route{id, e}] == nil || member.IsWildcard(e.host) })
}

func (c *conn) remoteIP() netip.Addr { return c.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap() }
