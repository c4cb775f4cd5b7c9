//go:build !linux

package limit

import "os"

func flushData(file *os.File) error { return file.Sync() }
