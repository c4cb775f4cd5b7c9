package keeper

import (
	"strconv"
	"strings"
)

// The nodes that a server answers for itself lie under Root, which is not one of them.
const (
	Root           = "/keeper"
	FlagsPath      = Root + "/feature_flags"
	APIVersionPath = Root + "/api_version"
	maxRequestPath = Root + "/max_request_size"
)

// Owns reports whether path is Root, or lies under it.
func Owns(path string) bool {
	return strings.HasPrefix(path, Root) && (len(path) == len(Root) || path[len(Root)] == '/')
}

// Node returns the data of one of the server's own nodes, or nil if path is none.
func (f Flags) Node(path string, maxRequest int) []byte {
	switch {
	case path == FlagsPath:
		data := make([]byte, (len(flagNames)+7)/8)
		for n := range flagNames {
			if f.Has(1 << n) {
				data[n/8] |= 0x80 >> (n % 8)
			}
		}
		return data
	case path == APIVersionPath:
		return []byte(strconv.Itoa(f.APIVersion()))
	case path == maxRequestPath && f.Has(MaxRequestSize):
		return []byte(strconv.Itoa(maxRequest))
	}
	return nil
}
