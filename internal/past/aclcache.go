package past

import "github.com/zabra/zabra/wire"

// aclCache has some recent ACLs, by their encoding.
type aclCache struct {
	decoded map[string][]wire.ACL
	bytes   int
}

func (c *aclCache) decode(encoded []byte) []wire.ACL {
	acl, known := c.decoded[string(encoded)]
	if !known {
		const rememberedBytes = 256 << 10
		if c.decoded == nil || c.bytes > rememberedBytes {
			*c = aclCache{decoded: map[string][]wire.ACL{}}
		}
		d := wire.NewDecoder(encoded)
		acl = d.ACLs()
		c.decoded[string(encoded)], c.bytes = acl, c.bytes+len(encoded)
	}
	return acl
}
