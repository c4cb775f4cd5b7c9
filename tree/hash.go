package tree

import (
	"encoding/binary"
	"hash/maphash"

	"github.com/cespare/xxhash/v2"
)

// hasher places paths in shards and buckets.
type hasher struct {
	secret maphash.Seed
	fixed  uint64 // if not 0, used instead of secret, which cannot be chosen
}

func (h *hasher) hash(path string) uint64 {
	if h.fixed != 0 {
		return mix(h.fixed, xxhash.Sum64String(path))
	}
	return maphash.String(h.secret, path)
}

// The tree's digest is the sum of the digests of its nodes and sessions, so a
// change subtracts one and adds another. Members compare it, even across
// releases: what follows must keep giving the same values.

func mix(sum, value uint64) uint64 {
	sum = (sum ^ value) * 0x9e3779b97f4a7c15
	return sum ^ sum>>32
}

func pair(high, low int32) uint64 { return uint64(uint32(high))<<32 | uint64(uint32(low)) }

func (n *node) digest() uint64 {
	sum := mix(n.acl.checksum, pair(int32(n.checksum), n.dataLen))
	sum = mix(mix(mix(sum, uint64(n.czxid)), uint64(n.mzxid)), uint64(n.childZxid()))
	sum = mix(mix(mix(sum, uint64(n.ctime)), uint64(n.mtime)), uint64(n.lifetime))
	return mix(mix(sum, pair(n.version, n.aversion)), pair(n.created, int32(n.kind)))
}

func (s *Session) digest() uint64 {
	sum := mix(mix(mix(1, uint64(s.ID)), uint64(s.Owner)), uint64(s.Timeout))
	sum = mix(mix(sum, binary.BigEndian.Uint64(s.Password[:8])), binary.BigEndian.Uint64(s.Password[8:]))
	return mix(sum, uint64(s.Seq))
}
