//go:build !linux && !darwin

package admin

func kernelRelease() string { return "" }
