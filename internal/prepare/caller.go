package prepare

import (
	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/wire"
)

// caller judges by the identities of the request in hand.
type caller struct {
	registry   *auth.Registry
	encoded    []byte // until they are needed: most nodes are open to anyone
	identities []auth.Identity
	verdicts   map[question]bool // on long lists, which each step of a multi would search again
	expansion  int               // bytes that auth entries have added

	// The last list that needed no fixing. Clients send the same one again and again.
	plainEncoded []byte
	plain        []wire.ACL
}

type question struct {
	acl  *wire.ACL
	want wire.Perm
}

const longACL = 16

func (c *caller) reset(identities []byte) {
	c.encoded, c.identities, c.verdicts, c.expansion = identities, c.identities[:0], nil, 0
}

func (c *caller) ids() []auth.Identity {
	if c.encoded != nil {
		c.identities, c.encoded = auth.DecodeIdentities(c.identities, c.encoded), nil
	}
	return c.identities
}

func (c *caller) may(want wire.Perm, acl []wire.ACL) bool {
	if len(acl) < longACL {
		return c.registry.Allowed(acl, want, nil) || c.registry.Allowed(acl, want, c.ids())
	}
	q := question{&acl[0], want}
	allowed, known := c.verdicts[q]
	if !known {
		if c.verdicts == nil {
			c.verdicts = map[question]bool{}
		}
		allowed = c.registry.Allowed(acl, want, c.ids())
		c.verdicts[q] = allowed
	}
	return allowed
}

// fix returns a client's encoded list as it is to be stored, in both forms.
// Neither borrows from the request.
func (c *caller) fix(sent []byte) (acl []wire.ACL, encoded []byte, code wire.Code) {
	if string(sent) == string(c.plainEncoded) {
		return c.plain, c.plainEncoded, wire.OK
	}
	acl, nullID := c.decodeACL(sent)
	if !nullID || len(acl) > 0 {
		if acl, code = c.registry.Fix(acl, c.ids()); code != wire.OK {
			return nil, nil, code
		}
	}
	if nullID {
		return nil, nil, wire.ErrMarshalling
	}
	encoded = wire.AppendACLs(make([]byte, 0, len(sent)), acl)
	if c.expansion += len(encoded) - len(sent); c.expansion > auth.MaxExpansion {
		return nil, nil, wire.ErrInvalidACL
	}
	if string(encoded) == string(sent) {
		c.plain, c.plainEncoded = acl, encoded
	}
	return acl, encoded, wire.OK
}

// decodeACL stops before an entry of a known scheme whose id is null. ZooKeeper
// calls that malformed, unless it has already found an invalid entry.
func (c *caller) decodeACL(sent []byte) (acl []wire.ACL, nullID bool) {
	d := wire.NewDecoder(sent)
	count, _ := d.Count(12)
	for range count {
		perms, scheme, id := wire.Perm(d.Int32()), d.Text(), d.Buffer()
		if id == nil && c.registry.Knows(scheme) {
			return acl, true
		}
		acl = append(acl, wire.ACL{Perms: perms, Scheme: scheme, ID: string(id)})
	}
	return acl, false
}
