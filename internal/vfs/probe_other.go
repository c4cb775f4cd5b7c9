//go:build !linux && !darwin

package vfs

import "os"

// These systems are not asked, so a rehearsal supposes the best.

func mayWrite(path string) error {
	_, err := os.Stat(path)
	return err
}

func isLocked(string) bool { return false }
