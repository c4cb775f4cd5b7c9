package client

import (
	"fmt"

	"github.com/zabra/zabra/internal/auth/sasl"
	"github.com/zabra/zabra/wire"
)

// logIn runs DIGEST-MD5, in which the server must prove that it knows the password too.
func logIn(cn *conn, login *Login) error {
	exchange := sasl.NewDigestClient(sasl.ClientURI, login.User, login.Password)
	var challenge []byte
	for {
		token, done, err := exchange.Step(challenge)
		if err != nil {
			return fmt.Errorf("%w: SASL: %w", ErrAuthFailed, err)
		}
		if done {
			return nil
		}
		// A string, because ZooKeeper takes an empty token but not a null one.
		reply, err := cn.exchange(request{op: wire.OpSASL, data: wire.AppendString(nil, string(token))})
		if err != nil {
			return err
		}
		if challenge = reply.Data; len(challenge) == 0 {
			return fmt.Errorf("%w: the server refused the SASL login, or has no SASL set up", ErrAuthFailed)
		}
	}
}
