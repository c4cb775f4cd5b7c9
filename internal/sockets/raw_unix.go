//go:build unix

package sockets

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// setBacklog listens a second time, which only changes the queue's length.
func setBacklog(listener *net.TCPListener, backlog int) error {
	raw, err := listener.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Control(func(fd uintptr) { failure = syscall.Listen(int(fd), backlog) })
	return errors.Join(err, os.NewSyscallError("listen", failure))
}

// writeNow writes what the socket takes at once. It hides errors, which the
// blocking write of the remainder meets again.
func writeNow(fd uintptr, p []byte) int {
	n, _ := syscall.Write(int(fd), p)
	return max(n, 0)
}
