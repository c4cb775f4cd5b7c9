//go:build !linux || !(amd64 || arm64)

package transport

import "errors"

// defaultKind is what Listen picks on this system.
const defaultKind = Net

// listenNetpoll fails on this system.
func listenNetpoll(string, Options) (Listener, error) {
	return nil, errors.New("the netpoll transport needs 64-bit Linux: use net")
}
