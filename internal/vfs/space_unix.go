//go:build linux || darwin

package vfs

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Space is for [SpaceOf].
func (osFS) Space(dir string) (Space, error) {
	var volume unix.Statfs_t
	var file unix.Stat_t
	if err := errors.Join(unix.Statfs(dir, &volume), unix.Stat(dir, &file)); err != nil {
		return Space{}, pathError("statfs", dir, err)
	}
	block := blockSize(&volume)
	if volume.Blocks == 0 || block == 0 { // as a FUSE file system or ramfs may say
		return Space{}, errors.ErrUnsupported
	}
	const most = 1 << 60 // Elastic file systems claim sizes at which sums would overflow.
	bytes := func(blocks uint64) int64 { return int64(min(blocks, most/block) * block) }
	return Space{Free: bytes(volume.Bavail), Total: bytes(volume.Blocks), Volume: device(file.Dev)}, nil
}

// device takes the type that this system has for it.
func device[T int32 | uint32 | uint64](number T) uint64 { return uint64(number) }
