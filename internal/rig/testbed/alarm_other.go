//go:build !linux

package testbed

import "time"

type alarm struct{}

func newAlarm() (*alarm, error)         { return &alarm{}, nil }
func (*alarm) sleepUntil(due time.Time) { time.Sleep(time.Until(due)) }
func (*alarm) close()                   {}
