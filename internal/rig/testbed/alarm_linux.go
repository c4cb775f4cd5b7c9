package testbed

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// alarm is a timerfd, because an idle Go process rounds its sleeps up to a millisecond.
type alarm struct {
	fd    int
	file  *os.File
	count [8]byte
}

func newAlarm() (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("timerfd_create: %w", err)
	}
	return &alarm{fd: fd, file: os.NewFile(uintptr(fd), "timerfd")}, nil
}

func (a *alarm) sleepUntil(due time.Time) {
	left := time.Until(due)
	if left > 0 && unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(left))}, nil) == nil {
		_, _ = a.file.Read(a.count[:]) // The sleep below makes up for a failure.
	}
	time.Sleep(time.Until(due))
}

func (a *alarm) close() { a.file.Close() }
