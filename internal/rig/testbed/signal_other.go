//go:build !unix

package testbed

import "syscall"

// There are no such signals here, and sending these fails.
const pauseSignal, resumeSignal = syscall.Signal(-1), syscall.Signal(-2)
