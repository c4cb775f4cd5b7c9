package client

import (
	"context"

	"github.com/zabra/zabra/wire"
)

// Identity is a name under which a server knows the client.
type Identity struct{ Scheme, User string }

// AddAuth presents a credential, now and on every later connection. If the
// server refuses it, the client ends in [StateAuthFailed].
func (c *Client) AddAuth(ctx context.Context, credential Credential) error {
	_, err := c.do(ctx, authRequest(credential))
	return err
}

// WhoAmI returns the client's identities.
func (c *Client) WhoAmI(ctx context.Context) ([]Identity, error) {
	r, err := c.do(ctx, request{op: wire.OpWhoAmI})
	var identities []Identity
	for _, entry := range r.ACL {
		identities = append(identities, Identity{entry.Scheme, entry.ID})
	}
	return identities, err
}
