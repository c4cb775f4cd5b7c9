//go:build linux || darwin

package admin

import (
	"os"

	"golang.org/x/sys/unix"
)

func freeBytes(dir string) (free int64, known bool) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return int64(stat.Bavail * uint64(stat.Bsize)), err == nil
}

func descriptors() (open, limit int, known bool) {
	var rlimit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &rlimit) != nil {
		return 0, 0, false
	}
	entries, err := os.ReadDir("/dev/fd")
	return len(entries), int(rlimit.Cur), err == nil
}

func kernelRelease() string {
	var name unix.Utsname
	if unix.Uname(&name) != nil {
		return ""
	}
	return unix.ByteSliceToString(name.Release[:])
}
