package past

import "github.com/zabra/zabra/tree"

// closedNodes are those of a scope that a caller may not read, at some zxid. A list of
// changes needs no more of the past, so one of the whole tree takes little memory.
type closedNodes struct {
	scope
	pathSet
	may  MayRead
	acls aclCache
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
