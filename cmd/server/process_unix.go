//go:build unix

package main

import (
	"os"

	"golang.org/x/sys/unix"
)

func copyStandardError() (*os.File, error) {
	fd, err := unix.Dup(unix.Stderr)
	return os.NewFile(uintptr(fd), "standard error"), err
}

func replaceStandardError(file *os.File) error { return unix.Dup2(int(file.Fd()), unix.Stderr) }

func replaceProcess(line []string) error { return unix.Exec(line[0], line, os.Environ()) }
