package limit

import (
	"os"

	"golang.org/x/sys/unix"
)

func flushData(file *os.File) error { return unix.Fdatasync(int(file.Fd())) }
