package load

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// requestOverhead is more than any request needs beside its value.
const requestOverhead = 128

func startClosedLoop(ctx context.Context, group *errgroup.Group, streams []*stream, spec Spec, start time.Time) {
	parts := 1
	if spec.Mix["multi"] > 0 {
		parts = len(multiOps)
	}
	for _, s := range streams {
		if spec.Depth == 1 || spec.Depth*parts*(s.data.ValueSize+requestOverhead) <= writeSize {
			group.Go(func() error { return s.runClosed(ctx, spec, start, s.send) })
			continue
		}
		// More than a socket is sure to hold. A server may stop reading until
		// its replies are read, so sending needs a goroutine of its own.
		credits := make(chan int64, spec.Depth)
		group.Go(func() error {
			defer close(credits)
			return s.runClosed(ctx, spec, start, func(n int64) error { credits <- n; return nil })
		})
		group.Go(func() error {
			for n := range credits {
				if err := s.send(n); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

// runClosed replaces each answered request with a new one until the time is up,
// and then waits for the last replies.
func (s *stream) runClosed(ctx context.Context, spec Spec, start time.Time, send func(n int64) error) (err error) {
	depth := int64(spec.Depth)
	mask := int64(1)
	for mask < depth {
		mask <<= 1
	}
	sentAt := make([]time.Duration, mask)
	mask--
	since := func(n int64) time.Duration { return sentAt[n&mask] }

	var sent int64
	for now := time.Since(start); err == nil; now, err = s.receive(start, since) {
		if room := s.received + depth - sent; room > 0 && now < spec.Duration && ctx.Err() == nil {
			for range room {
				sentAt[sent&mask] = now
				sent++
			}
			if err := send(room); err != nil {
				return err
			}
		}
		if s.received >= sent {
			return nil
		}
	}
	return err
}
