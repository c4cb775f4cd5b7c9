package scenario

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/benchmarks/internal/results"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// roles finds the leader and the followers.
func (t *trial) roles(c *contender) (leader *testbed.Server, followers []*testbed.Server, err error) {
	leader, err = c.cluster.Load().Leader(t.ctx)
	return leader, slices.DeleteFunc(slices.Clone(c.voters()), func(s *testbed.Server) bool { return s == leader }), err
}

// without returns a view of c whose loads avoid one voter.
func (c *contender) without(absent *testbed.Server) *contender {
	others := slices.DeleteFunc(slices.Clone(c.servers.Addresses), func(address string) bool { return address == absent.Addr })
	return &contender{Subject: c.Subject, servers: raw.At(others...), data: c.data}
}

func (c *contender) observers() []*testbed.Server { return c.members()[len(c.voters()):] }

func withObservers(t *trial) {
	t.alternate(t.cast, func(c *contender) error { return t.observedWrites(c, noObserver) })
	t.each(t.cast, func(c *contender) error {
		if err := t.launch(c.observers()); err != nil {
			return err
		}
		// Only the observers are cold, and they see nothing but writes.
		_, err := t.load(c, shape(18, 64, 100), t.warmUp(c, standalone.warmUp))
		return err
	})
	t.alternate(t.cast, func(c *contender) error { return t.observedWrites(c, observed) })
	t.each(t.cast, func(c *contender) error {
		for _, s := range c.observers() {
			s.Kill()
		}
		return nil
	})
}

func (t *trial) observedWrites(c *contender, variant string) error {
	leader, _, err := t.roles(c)
	if err != nil {
		return err
	}
	before, err := leader.Usage()
	if err != nil {
		return err
	}
	result, err := t.beside(c, shape(18, 64, 100), func() error {
		if variant == noObserver {
			t.sleep(t.Round)
			return nil
		}
		return t.observerLag(c, leader)
	})
	after, usageErr := leader.Usage()
	if err = errors.Join(err, usageErr); err == nil {
		t.record(c.as(variant), throughput, result.PerSecond())
		t.record(c.as(variant), duration("leader's CPU for each write"), micros(after.CPU-before.CPU)/float64(result.Replies()))
	}
	return err
}

// observerLag times, for one round, from the leader's reply to a write until an
// observer's event for it.
func (t *trial) observerLag(c *contender, leader *testbed.Server) error {
	end := time.Now().Add(t.Round)
	sessions, err := raw.At(leader.Addr, c.observers()[0].Addr).OpenMany(t.ctx, 2)
	if err != nil {
		return err
	}
	defer raw.EndAll(sessions)
	writer, watcher := sessions[0], sessions[1]
	var lags []float64
	for len(lags) == 0 || time.Now().Before(end) {
		probe := fmt.Sprintf("%s/probe-%d", c.data.Root(), time.Now().UnixNano())
		if _, err := watcher.Call(raw.Request{Op: wire.OpExists, Path: probe, Watch: true}); !errors.Is(err, wire.ErrNoNode) {
			return errors.Join(errors.New("the probe could not be watched"), err)
		}
		if _, err := writer.Call(raw.Request{Op: wire.OpCreate, Path: probe, Mode: wire.ModeEphemeral}); err != nil {
			return err
		}
		acknowledged := time.Now()
		if err := awaitEvent(watcher, wire.EventCreated, probe); err != nil {
			return err
		}
		lags = append(lags, micros(time.Since(acknowledged)))
		t.sleep(10 * time.Millisecond)
	}
	t.record(c.as(observed), duration("observer's median lag"), results.Median(lags))
	return nil
}

func stoppedFollower(t *trial) {
	t.alternate(t.cast, func(c *contender) error {
		leader, followers, err := t.roles(c)
		if err != nil {
			return err
		}
		rest := c.without(followers[0])
		measure := func(variant string, d time.Duration) error {
			peak, err := peakRSS(leader, func() error {
				result, err := t.load(rest, shape(18, 64, 100), d)
				if err == nil {
					t.record(c.as(variant), results.Metric{Name: "writes"}, float64(result.Replies()))
				}
				return err
			})
			if err == nil {
				t.record(c.as(variant), rss, float64(peak))
			}
			return err
		}
		if err := measure(allRunning, t.Round); err != nil {
			return err
		}
		if err := followers[0].Pause(); err != nil {
			return err
		}
		if err := errors.Join(measure(oneStopped, 2*t.Round), followers[0].Resume()); err != nil {
			return err
		}
		return t.awaitCatchUp(followers[0])
	})
}

// awaitCatchUp waits until a server has applied a write that was made after the
// call: the opening of a session.
func (t *trial) awaitCatchUp(s *testbed.Server) error {
	return testbed.Await(t.ctx, func() error {
		if !s.Running() {
			return nil // The caller's next step reports it.
		}
		session, err := raw.At(s.Addr).Open(t.ctx, 0)
		if err == nil {
			session.End()
		}
		return err
	})
}

// enlarge adds a million nodes to the stage's trees, once.
func (t *trial) enlarge() {
	t.each(t.cast, func(c *contender) (err error) {
		if !c.large {
			c.large = true
			_, err = t.fill(c, million, perParent)
		}
		return err
	})
}

func blankMemberJoins(t *trial) {
	t.enlarge()
	t.alternate(t.cast, func(c *contender) error {
		_, followers, err := t.roles(c)
		if err != nil {
			return err
		}
		joiner := followers[0]
		joiner.Kill()
		if err := joiner.Wipe(); err != nil {
			return err
		}
		result, err := t.beside(c.without(joiner), shape(18, 64, 100), func() error {
			return t.timed(c.Subject, duration("time to join"), func() error {
				if err := t.launch(followers[:1]); err != nil {
					return err
				}
				return t.awaitCatchUp(joiner)
			})
		})
		if err != nil {
			return err
		}
		t.record(c.Subject, perSecond("writes meanwhile"), result.PerSecond())
		t.recordTime(c.Subject, duration("slowest write meanwhile"), result.Percentile(100))
		return holdsNodes(joiner, scaled(t, million))
	})
}

func holdsNodes(s *testbed.Server, want int) error {
	status, err := s.Status()
	if err == nil && status.Nodes < want {
		return fmt.Errorf("%v has %d nodes, want at least %d", s, status.Nodes, want)
	}
	return err
}

const soakTime = 10 * time.Minute

func soak(t *trial) {
	const stretches = 20
	epoch := func(c *contender) (wire.Epoch, error) {
		session, err := c.servers.Open(t.ctx, 0)
		if err != nil {
			return 0, err
		}
		defer session.End()
		reply, err := session.Call(touch(c.data, 0))
		return reply.Zxid.Epoch(), err
	}
	t.each(t.cast, func(c *contender) error {
		first, err := epoch(c)
		if err != nil {
			return err
		}
		for i := 0; i < stretches && t.ctx.Err() == nil; i++ {
			percent := []int{100, 10}[i%2]
			// An election may cost connections. The soak goes on, to count it.
			if err := t.rate(c, at(byWriteShare, float64(percent)), shape(18, 64, percent), scaled(t, soakTime)/stretches); err != nil {
				t.note(fmt.Errorf("%v: %w", c.Subject, err))
				t.sleep(scaled(t, 5*time.Second))
			}
			fmt.Fprintf(t.Progress, "  %d%%\n", (i+1)*100/stretches)
		}
		last, err := epoch(c)
		if err == nil {
			t.record(c.Subject, elections, float64(last-first))
			t.record(c.Subject, size("RSS of all three at the end"), float64(c.usage().RSS))
		}
		return err
	})
}
