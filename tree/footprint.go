package tree

// What each thing costs on the heap, besides its bytes. TestFootprintFollowsTheHeap keeps these true.
const (
	nodeCost    = 112 // with its slots in a shard and in its parent's index
	parentCost  = 224 // its traits, and the least child index
	mortalCost  = 80  // the traits of an ephemeral, container or TTL node, and its entry in a set
	sessionCost = 128
	aclCost     = 192
	aclByteCost = 4 // a list is kept both encoded and decoded
)

// Footprint estimates the bytes of memory that the tree holds. It takes constant
// time, and is the same on every member at the same zxid.
func (t *Tree) Footprint() int64 {
	t.applying.Lock()
	defer t.applying.Unlock()
	const rounding = 8 // The allocator rounds sizes up, by an eighth at most for all but a few.
	things := nodeCost*t.counts.Nodes + mortalCost*(t.counts.Ephemerals+len(t.perishable)) + sessionCost*len(t.sessions) + aclCost*len(t.acls)
	return t.counts.Bytes + t.counts.Bytes/rounding + int64(things) + parentCost*t.parents.Load() + aclByteCost*t.aclBytes
}

func (t *Tree) useACL(acl *sharedACL) {
	if acl.users++; acl.users == 1 {
		t.aclBytes += int64(len(acl.encoded))
	}
}

func (t *Tree) releaseACL(acl *sharedACL) {
	if acl.users--; acl.users == 0 {
		t.aclBytes -= int64(len(acl.encoded))
		delete(t.acls, acl.encoded)
	}
}
