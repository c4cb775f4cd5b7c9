package load

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// metronome wakes the pacer on every beat. It is a timerfd, because an idle Go
// process rounds its sleeps up to a millisecond, which would be booked as the
// server's latency.
type metronome struct {
	timer *os.File
	count [8]byte
}

func newMetronome(start time.Time, beat time.Duration) (*metronome, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("timerfd_create: %w", err)
	}
	m := &metronome{timer: os.NewFile(uintptr(fd), "timerfd")}
	first := beat - time.Since(start)%beat
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(first)), Interval: unix.NsecToTimespec(int64(beat))}
	if err := unix.TimerfdSettime(fd, 0, &spec, nil); err != nil {
		m.stop()
		return nil, fmt.Errorf("timerfd_settime: %w", err)
	}
	return m, nil
}

// wait returns at the next beat, or at once after stop.
func (m *metronome) wait() { _, _ = m.timer.Read(m.count[:]) }

func (m *metronome) stop() { m.timer.Close() }
