//go:build !linux

package testbed

import "os/exec"

// DieWithParent does nothing: only Linux can tie a process to its parent's life.
func DieWithParent(*exec.Cmd) {}
