package tree

import (
	"github.com/cespare/xxhash/v2"

	"github.com/zabra/zabra/wire"
)

// sharedACL is the one copy of a list that any number of nodes have.
type sharedACL struct {
	plain    traits // of the nodes that need none of their own
	entries  []wire.ACL
	encoded  string
	checksum uint64
	users    int // guarded by the apply lock
}

// aclTable finds lists by their wire encoding.
type aclTable map[string]*sharedACL

func (t aclTable) intern(encoded []byte) *sharedACL {
	if acl := t[string(encoded)]; acl != nil {
		return acl
	}
	d := wire.NewDecoder(encoded)
	acl := &sharedACL{entries: d.ACLs(), encoded: string(encoded), checksum: xxhash.Sum64(encoded)}
	acl.plain = traits{acl: acl, shared: true}
	t[acl.encoded] = acl
	return acl
}
