//go:build !linux

package load

import (
	"context"
	"time"
)

// metronome wakes the pacer on every beat.
type metronome struct {
	ticks   <-chan time.Time
	stopped <-chan struct{}
	stop    func()
}

func newMetronome(_ time.Time, beat time.Duration) (*metronome, error) {
	ctx, stop := context.WithCancel(context.Background())
	return &metronome{ticks: time.Tick(beat), stopped: ctx.Done(), stop: stop}, nil
}

// wait returns at the next beat, or at once after stop.
func (m *metronome) wait() {
	select {
	case <-m.ticks:
	case <-m.stopped:
	}
}
