package client

import "fmt"

func logIn(*conn, *Login) error {
	return fmt.Errorf("%w: SASL is not available in this build", ErrAuthFailed)
}
