package scenario

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zabra/zabra/benchmarks/internal/load"
	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/benchmarks/internal/results"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

const crowd = 10_000

func manyConnections(t *trial) {
	t.alternate(append(slices.Clone(t.cast), t.nullContender(usualTree)), func(c *contender) error {
		if c.null != nil {
			many, err := t.openCrowd(c, c.Subject)
			raw.EndAll(many)
			return err
		}
		measure := func(variant string, metric results.Metric, sessions []*raw.Session, spec load.Spec) error {
			spec.Duration = t.Round / 2
			result, err := load.RunOn(t.ctx, sessions, c.data, spec)
			if err == nil {
				t.record(c.as(variant), metric, result.PerSecond())
			}
			return err
		}
		few, err := c.servers.OpenMany(t.ctx, 64)
		if err != nil {
			return err
		}
		defer raw.EndAll(few)
		if err := errors.Join(
			measure(fewSessions, pipelinedReads, few[:16], shape(16, 64, 0)),
			measure(fewSessions, unpipelinedReads, few, shape(64, 1, 0))); err != nil {
			return err
		}
		many, err := t.openCrowd(c, c.as(manySessions))
		if err != nil {
			return err
		}
		defer raw.EndAll(many)
		return errors.Join(
			measure(manySessions, pipelinedReads, many[:16], shape(16, 64, 0)),
			measure(manySessions, unpipelinedReads, many, shape(len(many), 1, 0)))
	})
}

func (t *trial) openCrowd(c *contender, subject results.Subject) (sessions []*raw.Session, err error) {
	err = t.timed(subject, openTime, func() (err error) {
		sessions, err = c.servers.OpenMany(t.ctx, scaled(t, crowd))
		return err
	})
	return sessions, err
}

func idleSessions(t *trial) {
	t.alternate(t.contenders(""), func(c *contender) error { return t.idleMemory(c, cappedHeap()) })
}

func (t *trial) idleMemory(c *contender, options testbed.Options) error {
	return t.onFresh(c, options, func() error {
		t.settle()
		before := c.usage().RSS
		sessions, err := c.servers.OpenMany(t.ctx, scaled(t, crowd))
		if err != nil {
			return err
		}
		defer raw.EndAll(sessions)
		t.settle()
		after, err := c.members()[0].Usage()
		if err == nil {
			t.record(c.Subject, rss, float64(after.RSS))
			t.record(c.Subject, perConnection, float64(after.RSS-before)/float64(len(sessions)))
		}
		return err
	})
}

func fanOut(t *trial) {
	const firingsPerRound = 7
	watchers := map[*contender][]*raw.Session{}
	defer func() {
		for _, sessions := range watchers {
			raw.EndAll(sessions)
		}
	}()
	fire := func(c *contender) (float64, error) {
		var times []float64
		for range firingsPerRound {
			took, err := fireWatches(c.data, watchers[c][0], watchers[c][1:])
			if err != nil {
				return 0, err
			}
			times = append(times, micros(took))
		}
		return results.Median(times), nil
	}
	t.each(t.cast, func(c *contender) (err error) {
		if watchers[c], err = c.servers.OpenMany(t.ctx, 1+scaled(t, 5000)); err == nil {
			_, err = fire(c) // To warm up.
		}
		return err
	})
	t.alternate(t.cast, func(c *contender) error {
		took, err := fire(c)
		if err == nil {
			t.record(c.Subject, lastEvent, took)
		}
		return err
	})
}

// touch is a write that leaves a node with a value that loads accept.
func touch(data *load.Dataset, node int) raw.Request {
	return raw.Request{Op: wire.OpSetData, Path: data.Path(node), Data: load.AppendValue(nil, data.ValueSize, node, 1)}
}

// fireWatches has every watcher watch one node, and times a write to it until
// the last has its event.
func fireWatches(data *load.Dataset, writer *raw.Session, watchers []*raw.Session) (time.Duration, error) {
	write := touch(data, 0)
	watch := raw.Request{Op: wire.OpExists, Path: write.Path, Watch: true}.Append(nil, 1)
	for _, s := range watchers {
		s.Wait(0)
		if _, err := s.Write(watch); err != nil {
			return 0, err
		}
	}
	for _, s := range watchers {
		if reply, err := s.Receive(1); err != nil || reply.Code != wire.OK {
			return 0, errors.Join(err, reply.Err())
		}
	}
	began := time.Now()
	if _, err := writer.Call(write); err != nil {
		return 0, err
	}
	for _, s := range watchers {
		if err := awaitEvent(s, wire.EventDataChanged, write.Path); err != nil {
			return 0, err
		}
	}
	return time.Since(began), nil
}

func awaitEvent(s *raw.Session, kind wire.EventType, want string) error {
	got, err := s.Event(kind)
	if err == nil && got != want {
		return fmt.Errorf("got an event for %q, want %s", got, want)
	}
	return err
}

func lockHandOff(t *trial) {
	t.each(t.cast, func(c *contender) error {
		_, err := t.contend(c, t.warmUp(c, 10*time.Second))
		return err
	})
	t.alternate(t.cast, func(c *contender) error {
		rate, err := t.contend(c, t.Round)
		if err == nil {
			t.record(c.Subject, handOffs, rate)
		}
		return err
	})
}

// lock is the usual recipe: queue with a sequential node, and watch the one ahead.
type lock struct {
	path string

	mu         sync.Mutex
	lastHolder string
	turns      int
}

// contend has 100 sessions take turns at a lock, and returns the turns a second.
func (t *trial) contend(c *contender, d time.Duration) (float64, error) {
	sessions, err := c.servers.OpenMany(t.ctx, 100)
	if err != nil {
		return 0, err
	}
	defer raw.EndAll(sessions)
	reply, err := sessions[0].Call(raw.Request{Op: wire.OpCreate, Path: c.data.Root() + "/lock-", Mode: wire.ModeSequential})
	if err != nil {
		return 0, err
	}
	l := &lock{path: reply.Body.Text()}
	group, ctx := errgroup.WithContext(t.ctx)
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	began := time.Now()
	for _, s := range sessions {
		group.Go(func() error {
			for {
				if err := l.takeTurn(s); err != nil {
					s.End() // Those behind it move up.
					return err
				}
				if ctx.Err() != nil {
					return nil
				}
			}
		})
	}
	err = group.Wait()
	return float64(l.turns) / time.Since(began).Seconds(), err
}

func (l *lock) takeTurn(s *raw.Session) error {
	reply, err := s.Call(raw.Request{Op: wire.OpCreate, Path: l.path + "/n", Mode: wire.ModeEphemeralSequential})
	if err != nil {
		return err
	}
	own := reply.Body.Text()
	if err := l.await(s, path.Base(own)); err != nil {
		return err
	}
	l.mu.Lock()
	previous := l.lastHolder
	l.lastHolder = own
	l.turns++
	l.mu.Unlock()
	if own <= previous {
		return fmt.Errorf("%s got the lock after %s", own, previous)
	}
	_, err = s.Call(raw.Request{Op: wire.OpDelete, Path: own})
	return err
}

func (l *lock) await(s *raw.Session, name string) error {
	for {
		reply, err := s.Call(raw.Request{Op: wire.OpGetChildren, Path: l.path})
		if err != nil {
			return err
		}
		ahead := slices.DeleteFunc(reply.Body.Texts(), func(other string) bool { return other >= name })
		if len(ahead) == 0 {
			return reply.Body.Err()
		}
		next := l.path + "/" + slices.Max(ahead)
		if _, err = s.Call(raw.Request{Op: wire.OpGetData, Path: next, Watch: true}); err == nil {
			err = awaitEvent(s, wire.EventDeleted, next)
		}
		if err != nil && !errors.Is(err, wire.ErrNoNode) {
			return err
		}
	}
}
