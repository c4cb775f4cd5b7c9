//go:build !linux && !darwin

package admin

func freeBytes(string) (free int64, known bool) { return 0, false }

func kernelRelease() string { return "" }
