package scenario

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

func kill(s *testbed.Server) error      { return s.Signal(os.Kill) }
func terminate(s *testbed.Server) error { return s.Signal(syscall.SIGTERM) }
func freeze(s *testbed.Server) error    { return s.Pause() }

// failover strikes the leader in each round, and then brings it back.
func failover(strike func(*testbed.Server) error) func(*trial) {
	return func(t *trial) {
		rounds := map[*contender]int{}
		t.alternate(t.cast, func(c *contender) error {
			leader, followers, err := t.roles(c)
			if err != nil {
				return err
			}
			// One follower is about to lead and one is not, so use both in turn.
			rounds[c]++
			follower := followers[rounds[c]%len(followers)]
			gap, err := t.longestGap(raw.At(follower.Addr), touch(c.data, 0), func() error { return strike(leader) })
			if err != nil {
				return err
			}
			t.recordTime(c.Subject, longestGap, gap)
			leader.Kill()
			return t.launch([]*testbed.Server{leader})
		})
	}
}

func failoverWithLargeTree(t *trial) {
	t.enlarge()
	failover(kill)(t)
}

// longestGap writes one request at a time from before the strike until a new
// epoch has lasted a while, and returns the longest time between two replies.
func (t *trial) longestGap(server raw.Servers, write raw.Request, strike func() error) (longest time.Duration, err error) {
	const calm = 250 * time.Millisecond
	session, err := server.Open(t.ctx, 0)
	if err != nil {
		return 0, err
	}
	defer func() { session.End() }()
	first, err := session.Call(write)
	if err != nil {
		return 0, err
	}
	struck := make(chan error, 1)
	defer time.AfterFunc(calm, func() { struck <- strike() }).Stop()

	var recovered time.Time
	began := time.Now()
	for last := began; recovered.IsZero() || last.Sub(recovered) < calm; {
		if t.ctx.Err() != nil || time.Since(began) > raw.Patience {
			return 0, errors.New("no write succeeded under a new leader")
		}
		reply, err := session.Call(write)
		if _, refused := errors.AsType[wire.Code](err); refused {
			return 0, err
		} else if err != nil {
			if session, err = t.reconnect(server, session); err != nil {
				return 0, err
			}
			continue
		}
		now := time.Now()
		longest, last = max(longest, now.Sub(last)), now
		if recovered.IsZero() && reply.Zxid.Epoch() > first.Zxid.Epoch() {
			recovered = now
		}
	}
	return longest, <-struck
}

// reconnect tries once to resume a session, and returns the old one if the
// server is not ready. It pauses far less than a real client would, so that the
// gap is the server's.
func (t *trial) reconnect(server raw.Servers, old *raw.Session) (*raw.Session, error) {
	old.Close()
	session, err := server.Resume(t.ctx, 0, old)
	if err == nil {
		return session, nil
	} else if errors.Is(err, wire.ErrSessionExpired) {
		return old, err
	}
	t.sleep(5 * time.Millisecond)
	return old, nil
}
