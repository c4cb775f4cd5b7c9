package tree

import (
	"strings"
	"time"

	"github.com/zabra/zabra/wire"
)

// Kind says what, apart from a delete, ends a node.
type Kind uint8

// The kinds of node.
const (
	Persistent Kind = iota
	Ephemeral       // ends with its owner's session
	Container       // ends after its last child
	Expiring        // ends when it is childless and its TTL has passed without a setData
)

// KindOf returns the kind of node that a create in this mode makes.
func KindOf(mode wire.CreateMode) Kind {
	switch {
	case mode.IsEphemeral():
		return Ephemeral
	case mode.HasTTL():
		return Expiring
	case mode == wire.ModeContainer:
		return Container
	}
	return Persistent
}

// Node is the stored form of a znode: all that is not derived.
type Node struct {
	Path                string
	Data                []byte // nil is null
	ACL                 []wire.ACL
	Czxid, Mzxid, Pzxid wire.Zxid
	Ctime, Mtime        int64
	Version, Aversion   int32
	// Created counts the children ever created, and is the next sequence number.
	// Clients see 2 × Created − children as the cversion.
	Created int32
	Kind    Kind
	Owner   wire.SessionID // of an Ephemeral node
	TTL     time.Duration  // of an Expiring node, in whole milliseconds
}

// node fills exactly one cache line. Its shard's lock guards it.
type node struct {
	blob
	*traits
	czxid, mzxid wire.Zxid
	ctime, mtime int64
	version      int32
	checksum     uint32 // of the blob, so that the digest never reads old data
}

// traits are the fields that most nodes do not need. A persistent node that has
// had neither a child nor a setACL shares the traits of its ACL.
type traits struct {
	acl      *sharedACL
	children *childIndex // nil when there are none
	pzxid    wire.Zxid   // unused when shared: it is the node's czxid
	lifetime int64       // the owner of an Ephemeral, the TTL in ms of an Expiring
	created  int32
	aversion int32
	kind     Kind
	shared   bool
}

// newNode copies stored, except for its ACL.
func newNode(stored *Node, acl *sharedACL) *node {
	n := &node{
		traits: &acl.plain,
		czxid:  stored.Czxid, mzxid: stored.Mzxid,
		ctime: stored.Ctime, mtime: stored.Mtime,
		version: stored.Version,
	}
	n.checksum = n.init(stored.Path, stored.Data)
	if stored.Kind != Persistent || stored.Created != 0 || stored.Aversion != 0 || stored.Pzxid != stored.Czxid {
		n.traits = &traits{
			acl: acl, pzxid: stored.Pzxid, lifetime: stored.lifetime(),
			created: stored.Created, aversion: stored.Aversion, kind: stored.Kind,
		}
	}
	return n
}

func (s *Node) lifetime() int64 {
	switch s.Kind {
	case Ephemeral:
		return int64(s.Owner)
	case Expiring:
		return s.TTL.Milliseconds()
	}
	return 0
}

func (s *Node) setLifetime(lifetime int64) {
	switch s.Kind {
	case Ephemeral:
		s.Owner = wire.SessionID(lifetime)
	case Expiring:
		s.TTL = time.Duration(lifetime) * time.Millisecond
	}
}

// ownTraits must precede any change to a field of the traits.
func (n *node) ownTraits() {
	if n.shared {
		n.traits = &traits{acl: n.acl, pzxid: n.czxid}
	}
}

func (n *node) setData(data []byte) { n.checksum = n.store(n.path(), data) }

func (n *node) childZxid() wire.Zxid {
	if n.shared {
		return n.czxid
	}
	return n.pzxid
}

func (n *node) owner() wire.SessionID {
	if n.kind != Ephemeral {
		return 0
	}
	return wire.SessionID(n.lifetime)
}

func (n *node) stat() wire.Stat {
	children := int32(n.numChildren())
	return wire.Stat{
		Czxid: n.czxid, Mzxid: n.mzxid, Pzxid: n.childZxid(),
		Ctime: n.ctime, Mtime: n.mtime,
		Version: n.version, Cversion: 2*n.created - children, Aversion: n.aversion,
		EphemeralOwner: n.owner(), DataLength: n.dataSize(), NumChildren: children,
	}
}

func (n *node) stored() Node {
	s := Node{
		Path: n.path(), Data: n.data(), ACL: n.acl.entries,
		Czxid: n.czxid, Mzxid: n.mzxid, Pzxid: n.childZxid(),
		Ctime: n.ctime, Mtime: n.mtime,
		Version: n.version, Aversion: n.aversion, Created: n.created, Kind: n.kind,
	}
	s.setLifetime(n.lifetime)
	return s
}

// Parent returns what precedes the last slash of path, or "/" if nothing does.
func Parent(path string) string {
	if slash := strings.LastIndexByte(path, '/'); slash > 0 {
		return path[:slash]
	}
	return "/"
}
