package vfs

import "golang.org/x/sys/unix"

func blockSize(volume *unix.Statfs_t) uint64 { return uint64(volume.Bsize) }
