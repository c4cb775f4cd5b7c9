package testbed

import (
	"context"
	"sync/atomic"

	"golang.org/x/time/rate"
)

const (
	// packetSize is what a connection sends in one turn on a throttled link.
	packetSize = 4 << 10
	// burstSize lets a link make up for a timer that fires late.
	burstSize = 8 * packetSize
)

// Link is a member's attachment to the network of a Proxied cluster. All of its
// connections with peers cross it, whoever dialled. It is safe for concurrent use.
type Link struct{ inbound, outbound lane }

// Throttle gives each direction a bandwidth, in which connections take turns.
// Heal leaves it in force.
func (l *Link) Throttle(bitsPerSecond int) {
	l.inbound.limiter.Store(rate.NewLimiter(rate.Limit(bitsPerSecond/8), burstSize))
	l.outbound.limiter.Store(rate.NewLimiter(rate.Limit(bitsPerSecond/8), burstSize))
}

// Unthrottle undoes Throttle.
func (l *Link) Unthrottle() {
	l.inbound.limiter.Store(nil)
	l.outbound.limiter.Store(nil)
}

// Received counts the bytes that have crossed towards the member.
func (l *Link) Received() int64 { return l.inbound.carried.Load() }

// lane is one direction of a link.
type lane struct {
	limiter atomic.Pointer[rate.Limiter] // nil at full speed
	carried atomic.Int64
}

// course lists the lanes that one direction of a connection crosses.
type course []*lane

// between returns the course from one member to another.
func between(from, to *Link) course { return course{&from.outbound, &to.inbound} }

// carry waits for a turn on each lane, and returns how many of size bytes cross in it.
// A limiter serves its waiters in order, so a busy connection cannot starve a quiet one.
func (c course) carry(ctx context.Context, size int) (int, error) {
	for _, l := range c {
		if limiter := l.limiter.Load(); limiter != nil {
			size = min(size, packetSize)
			if err := limiter.WaitN(ctx, size); err != nil {
				return 0, err
			}
		}
	}
	for _, l := range c {
		l.carried.Add(int64(size))
	}
	return size, nil
}
