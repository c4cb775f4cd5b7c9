//go:build !unix

package sockets

import "net"

func setBacklog(*net.TCPListener, int) error { return nil }

// writeNow leaves everything to the background writer: sockets here have no
// write that is sure not to wait.
func writeNow(uintptr, []byte) int { return 0 }
