// Package member describes who belongs to an ensemble: the server, group and
// weight lines of zoo.cfg, the text of /zookeeper/config, and the changes that
// reconfig may make to them.
//
// A Config is a value that is never changed once made, so copies may share
// their slices. Nothing here resolves a name or opens a socket.
package member

import (
	"net"
	"slices"
	"strconv"

	"github.com/zabra/zabra/wire"
)

// Peer is one address at which other servers reach a member.
type Peer struct {
	Host                     string // a name or an IP address, without brackets
	QuorumPort, ElectionPort int
}

// QuorumAddr returns host:port for the links between servers.
func (p Peer) QuorumAddr() string { return net.JoinHostPort(p.Host, strconv.Itoa(p.QuorumPort)) }

// ElectionAddr returns host:port of ZooKeeper's election listener.
func (p Peer) ElectionAddr() string { return net.JoinHostPort(p.Host, strconv.Itoa(p.ElectionPort)) }

// Member is one server line, with its place in the quorum.
type Member struct {
	ID       wire.ServerID
	Peers    []Peer // at least one, sorted by host
	Observer bool

	ClientHost string // 0.0.0.0 if the line gives only a port
	ClientPort int    // 0 if the line has no client part

	// Without group lines every voter is in group 0 with weight 1, which makes
	// a plain majority. An observer has weight 0.
	Group, Weight int64
}

// ClientAddr returns host:port of the line's client part, or "" if it has none.
func (m Member) ClientAddr() string {
	if m.ClientPort == 0 {
		return ""
	}
	return net.JoinHostPort(m.ClientHost, strconv.Itoa(m.ClientPort))
}

// Config is a whole membership. The zero value is that of a standalone server.
type Config struct {
	Members []Member  // sorted by id
	Grouped bool      // it was written with group lines
	Version wire.Zxid // the zxid of the reconfig that made it; 0 for static files
}

// Find returns the member with the given id.
func (c Config) Find(id wire.ServerID) (Member, bool) {
	i := c.index(id)
	if i < 0 {
		return Member{}, false
	}
	return c.Members[i], true
}

func (c Config) index(id wire.ServerID) int {
	return slices.IndexFunc(c.Members, func(m Member) bool { return m.ID == id })
}

// Voters returns the members that are not observers.
func (c Config) Voters() []Member {
	return slices.DeleteFunc(slices.Clone(c.Members), func(m Member) bool { return m.Observer })
}
