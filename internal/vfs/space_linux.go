package vfs

import "golang.org/x/sys/unix"

// blockSize is not Bsize, which is only the best size for a write.
func blockSize(volume *unix.Statfs_t) uint64 { return uint64(volume.Frsize) }
