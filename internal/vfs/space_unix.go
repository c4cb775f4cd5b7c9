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
	if volume.Blocks == 0 { // as a FUSE file system or ramfs may say
		return Space{}, errors.ErrUnsupported
	}
	block := int64(volume.Bsize)
	return Space{Free: int64(volume.Bavail) * block, Total: int64(volume.Blocks) * block, Volume: uint64(file.Dev)}, nil
}
