package load

import (
	"context"
	"errors"
	"math"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
)

// shortestPeriod is how often a session sends, at most. Faster rates come as
// bursts, since a system call for each request would take the server's cores.
const shortestPeriod = time.Millisecond

// schedule says when requests fall due: the sessions take turns, one beat
// apart, and each sends a burst on its turn.
type schedule struct {
	sessions, burst int64
	beat            time.Duration
}

func newSchedule(sessions int, rate float64) schedule {
	burst := math.Ceil(rate / float64(sessions) * shortestPeriod.Seconds())
	return schedule{int64(sessions), int64(burst), time.Duration(math.Round(burst / rate * float64(time.Second)))}
}

// due returns when a session's nth request falls due.
func (s schedule) due(session, n int64) time.Duration {
	return time.Duration(n/s.burst*s.sessions+session) * s.beat
}

func startOpenLoop(ctx context.Context, group *errgroup.Group, streams []*stream, spec Spec, start time.Time) {
	plan := newSchedule(len(streams), spec.Rate)
	var sent []int64 // Each stream's total, once paced is closed.
	paced := make(chan struct{})
	group.Go(func() (err error) {
		defer close(paced)
		sent, err = pace(ctx, streams, plan, spec.Duration, start)
		for _, s := range streams {
			// Wake the receiver, which may be waiting for a reply that is not owed.
			_ = s.session.SetReadDeadline(start) // A closed connection has woken it already.
		}
		return err
	})
	for i, s := range streams {
		due := func(n int64) time.Duration { return plan.due(int64(i), n) }
		group.Go(func() (err error) {
			for err == nil {
				_, err = s.receive(start, due)
			}
			if !errors.Is(err, os.ErrDeadlineExceeded) {
				return err
			}
			<-paced
			s.session.Wait(0)
			for err = nil; err == nil && s.received < sent[i]; {
				_, err = s.receive(start, due)
			}
			return err
		})
	}
}

// pace sends each burst when it is due, or as soon after as it can. It never
// skips one, so a server that cannot keep up makes the run last longer.
func pace(ctx context.Context, streams []*stream, plan schedule, duration time.Duration, start time.Time) (sent []int64, err error) {
	sent = make([]int64, len(streams))
	beats, err := newMetronome(start, plan.beat)
	if err != nil {
		return sent, err
	}
	defer beats.stop()
	defer context.AfterFunc(ctx, beats.stop)()
	last := int64((duration - 1) / plan.beat)
	for next := int64(0); ctx.Err() == nil; beats.wait() {
		current := min(int64(time.Since(start)/plan.beat), last)
		// After a delay, all of a session's overdue bursts go in one write.
		for turn := next; turn <= current && turn < next+plan.sessions; turn++ {
			i, n := turn%plan.sessions, ((current-turn)/plan.sessions+1)*plan.burst
			if err := streams[i].send(n); err != nil {
				return sent, err
			}
			sent[i] += n
		}
		if next = current + 1; next > last {
			break
		}
	}
	return sent, nil
}
