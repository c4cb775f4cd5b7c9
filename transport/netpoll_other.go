//go:build !linux || !(amd64 || arm64)

package transport

import "errors"

// DefaultKind is what Listen picks on this system.
const DefaultKind = Net

// ListenNetpoll fails on this system.
func ListenNetpoll(string, Options) (Listener, error) {
	return nil, errors.New("the netpoll transport needs 64-bit Linux: use net")
}
