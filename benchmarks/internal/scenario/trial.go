package scenario

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/load"
	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/benchmarks/internal/results"
	"github.com/zabra/zabra/internal/rig/testbed"
)

// trial is one run of one scenario.
type trial struct {
	*runner
	ctx    context.Context
	kinds  []testbed.Kind
	cast   []*contender // The stage's servers.
	result *results.Scenario
}

// scaled shrinks a size or a time for a quick run.
func scaled[T int | time.Duration](t *trial, n T) T {
	if t.Quick {
		return max(n/100, 1)
	}
	return n
}

func (t *trial) note(err error) {
	fmt.Fprintf(t.Progress, "  FAILED: %v\n", err)
	t.result.Failures = append(t.result.Failures, err.Error())
}

// each runs step for every contender that has not failed.
func (t *trial) each(contenders []*contender, step func(*contender) error) {
	for _, c := range contenders {
		if c.failed || t.ctx.Err() != nil {
			continue
		}
		if err := step(c); err != nil && t.ctx.Err() == nil {
			c.failed = true
			t.note(fmt.Errorf("%v: %w", c.Subject, err))
			c.showLogs(t.Progress)
			c.kill() // It must not disturb the others.
		}
	}
}

// alternate gives the contenders turns, round after round, so that a change in
// the machine's mood falls on all alike.
func (t *trial) alternate(contenders []*contender, round func(*contender) error) {
	for range t.Rounds {
		t.each(contenders, func(c *contender) error {
			t.settle()
			return round(c)
		})
	}
}

// settle waits, for a while, until no server is still busy with a snapshot, a
// collection or a compilation that would be charged to the next one measured.
func (t *trial) settle() { t.settleWithin(5 * time.Second) }

func (t *trial) settleWithin(patience time.Duration) {
	const interval, idle = 100 * time.Millisecond, 10 * time.Millisecond
	busy := func() (total time.Duration) {
		for _, c := range t.live() {
			total += c.usage().CPU
		}
		return total
	}
	for waited := time.Duration(0); waited < scaled(t, patience); waited += interval {
		before := busy()
		if t.sleep(interval); busy()-before <= idle {
			break
		}
	}
	// ZooKeeper does not flush its snapshots, so the kernel would write them in a later turn.
	flushDirtyPages()
}

func (t *trial) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
	}
}

// record keeps a sample, unless the time limit cut its measurement short.
func (t *trial) record(subject results.Subject, metric results.Metric, value float64) {
	if t.ctx.Err() == nil && !math.IsNaN(value) && !math.IsInf(value, 0) {
		t.result.Add(subject, metric, math.Round(value*1000)/1000)
	}
}

func (t *trial) recordTime(subject results.Subject, metric results.Metric, d time.Duration) {
	t.record(subject, metric, micros(d))
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// timed records how long step takes.
func (t *trial) timed(subject results.Subject, metric results.Metric, step func() error) error {
	began := time.Now()
	if err := step(); err != nil {
		return fmt.Errorf("%s: %w", metric.Name, err)
	}
	t.recordTime(subject, metric, time.Since(began))
	return nil
}

// shape is a closed loop of getData and setData.
func shape(sessions, depth, writePercent int) load.Spec {
	return load.Spec{Sessions: sessions, Depth: depth, Mix: load.Writes(writePercent)}
}

// load runs a load on a contender's dataset.
func (t *trial) load(c *contender, spec load.Spec, duration time.Duration) (load.Result, error) {
	spec.Duration = duration
	return load.Run(t.ctx, c.servers, c.data, spec)
}

// rate runs a load and records its throughput.
func (t *trial) rate(c *contender, metric results.Metric, spec load.Spec, duration time.Duration) error {
	result, err := t.load(c, spec, duration)
	if err == nil {
		t.record(c.Subject, metric, result.PerSecond())
	}
	return err
}

// beside runs work while a load runs, and returns the load's result.
func (t *trial) beside(c *contender, spec load.Spec, work func() error) (load.Result, error) {
	sessions, err := c.servers.OpenMany(t.ctx, spec.Sessions)
	if err != nil {
		return load.Result{}, err
	}
	defer raw.EndAll(sessions)
	ctx, stop := context.WithCancel(t.ctx)
	worked := make(chan error, 1)
	go func() {
		defer stop()
		worked <- work()
	}()
	spec.Duration = time.Hour
	result, err := load.RunOn(ctx, sessions, c.data, spec)
	return result, errors.Join(err, <-worked)
}

// peakRSS runs work, and returns the most that a server held meanwhile.
func peakRSS(server *testbed.Server, work func() error) (peak int64, err error) {
	worked := make(chan error, 1)
	go func() { worked <- work() }()
	for tick := time.Tick(20 * time.Millisecond); ; {
		usage, usageErr := server.Usage()
		peak = max(peak, usage.RSS)
		select {
		case err := <-worked:
			return peak, errors.Join(err, usageErr)
		case <-tick:
		}
	}
}
