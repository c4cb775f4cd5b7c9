package past

import (
	"strings"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// closedNodes are those of a scope that a caller may not read, at some zxid. A list of
// changes needs no more of the past, so one of the whole tree takes little memory.
type closedNodes struct {
	scope
	may    MayRead
	memory *account
	paths  map[string]struct{}
	acls   aclCache
}

func (c *closedNodes) has(path string) bool {
	_, closed := c.paths[path]
	return closed
}

func (c *closedNodes) put(borrowed *tree.Node) {
	if c.holds(borrowed.Path) {
		c.set(borrowed.Path, !c.may(borrowed.ACL))
	}
}

// apply assigns blindly, since a snapshot may hold the effect already.
func (c *closedNodes) apply(e *tree.Effect) {
	switch {
	case !c.holds(e.Path):
	case e.Kind == tree.Create, e.Kind == tree.SetACL:
		c.set(e.Path, !c.may(c.acls.decode(e.ACL)))
	case e.Kind == tree.Delete:
		c.set(e.Path, false)
	}
}

func (c *closedNodes) set(path string, closed bool) {
	switch was := c.has(path); {
	case closed && !was:
		c.paths[strings.Clone(path)] = struct{}{}
		c.memory.hold(pathCost + rounded(len(path)))
	case was && !closed:
		delete(c.paths, path)
		c.memory.hold(-pathCost - rounded(len(path)))
	}
}

func (c *closedNodes) discard() {
	for path := range c.paths {
		c.set(path, false)
	}
}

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
