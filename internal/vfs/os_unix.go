//go:build unix

package vfs

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

func openFile(path string, flag int) (*os.File, error) { return os.OpenFile(path, flag, fileMode) }

// Lock locks the directory itself, which works on a read-only disk too and
// leaves no file that somebody could delete.
func (osFS) Lock(dir string) (io.Closer, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		f.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, pathError("lock", dir, err)
	}
	return dirLock{f}, nil
}

type dirLock struct{ dir *os.File }

// Close unlocks first: a child process between fork and exec shares the lock.
func (l dirLock) Close() error {
	return errors.Join(unix.Flock(int(l.dir.Fd()), unix.LOCK_UN), l.dir.Close())
}
