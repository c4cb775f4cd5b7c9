//go:build linux || darwin

package descriptors

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// Usage returns how many descriptors the process has, and may have.
func Usage() (open, limit int, known bool) {
	var rlimit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &rlimit) != nil {
		return 0, 0, false
	}
	entries, err := os.ReadDir("/dev/fd")
	return len(entries), int(min(rlimit.Cur, math.MaxInt)), err == nil
}
