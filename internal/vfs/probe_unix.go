//go:build linux || darwin

package vfs

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func mayWrite(path string) error {
	return unix.Faccessat(unix.AT_FDCWD, path, unix.W_OK, unix.AT_EACCESS)
}

// isLocked reads Linux's list of locks, since trying one could stop a server that is
// starting. The list leaves out those of other containers.
func isLocked(dir string) bool {
	var stat unix.Stat_t
	locks, err := os.ReadFile("/proc/locks")
	if err != nil || unix.Stat(dir, &stat) != nil {
		return false
	}
	device := uint64(stat.Dev) //nolint:unconvert // Its type differs between systems.
	return strings.Contains(string(locks), fmt.Sprintf(" %02x:%02x:%d ", unix.Major(device), unix.Minor(device), stat.Ino))
}
