//go:build !linux

package testbed

import (
	"errors"
	"time"
)

// WithSlowFlushes needs Linux.
func WithSlowFlushes(time.Duration, func()) error { return errors.New("slow flushes need Linux") }
