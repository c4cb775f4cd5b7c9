// Package scenario runs the benchmarks of BENCHMARKS.md. It starts real server
// processes, and sees them only through their sockets and process statistics.
//
// A JVM takes long to warm up, so most scenarios play on a stage: servers that
// are started and warmed once, and kept while consecutive scenarios ask for
// them. A server that fails is dropped from its scenario, which goes on with
// the other, and is replaced before the next.
package scenario

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/results"
	"github.com/zabra/zabra/internal/rig/testbed"
)

// Options applies to a whole run.
type Options struct {
	// Kinds are the servers to measure.
	Kinds  []testbed.Kind
	Round  time.Duration
	Rounds int
	// Quick shrinks sizes and warm-ups a hundredfold. Its figures mean nothing.
	Quick      bool
	ServerArgs []string // More flags for Zabra.
	// NullCommand starts a null server, which prints its address.
	NullCommand []string
	Progress    io.Writer
}

// Run runs scenarios in order, and passes each one's results to done. It fails
// only if ctx is cancelled or done fails.
func Run(ctx context.Context, scenarios []Scenario, options Options, done func(*results.Scenario) error) error {
	r := &runner{Options: options, setup: describe(options), versions: map[testbed.Kind]string{}}
	defer r.clearStage()
	for i, s := range scenarios {
		kinds := s.kinds(options.Kinds)
		if len(kinds) == 0 {
			continue
		}
		fmt.Fprintf(r.Progress, "[%d/%d] %s\n", i+1, len(scenarios), s.Name)
		result := r.run(ctx, s, kinds)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		if err := done(result); err != nil {
			return err
		}
	}
	return nil
}

type runner struct {
	Options
	setup    []results.Fact
	versions map[testbed.Kind]string
	stage    *stage

	mu      sync.Mutex // Guards running, which the time limit's goroutine reads.
	running []*contender
}

func (r *runner) run(ctx context.Context, s Scenario, kinds []testbed.Kind) *results.Scenario {
	if s.stage != r.stage {
		r.clearStage()
		r.stage = s.stage
	}
	result := &results.Scenario{Name: s.Name, About: s.About, Started: time.Now().UTC().Truncate(time.Second)}
	began, limit := time.Now(), r.timeLimit(s)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not finished within %v", limit))
	defer cancel()
	t := &trial{runner: r, ctx: ctx, kinds: kinds, result: result}
	t.play(s)
	r.closeIf(func(c *contender) bool { return !c.onStage || c.failed || ctx.Err() != nil })

	result.Seconds = time.Since(began).Round(100 * time.Millisecond).Seconds()
	result.Setup = slices.Clone(r.setup)
	for _, kind := range kinds {
		if version := r.versions[kind]; version != "" {
			result.Setup = append(result.Setup, results.Fact{Name: kind.String(), Value: version})
		}
	}
	return result
}

// timeLimit is a few times what the slowest scenario needs, with its warm-up.
func (r *runner) timeLimit(s Scenario) time.Duration {
	if r.Quick {
		return 2 * time.Minute
	}
	return s.lasts + 3*time.Minute + time.Duration(r.Rounds)*(time.Minute+10*r.Round)
}

func (t *trial) play(s Scenario) {
	defer func() {
		if p := recover(); p != nil {
			t.note(fmt.Errorf("the benchmark panicked: %v\n%s", p, debug.Stack()))
		}
	}()
	// Killing the servers ends every wait for them.
	defer context.AfterFunc(t.ctx, func() {
		for _, c := range t.live() {
			c.kill()
		}
	})()
	if s.stage != nil {
		t.enter(s.stage)
	}
	s.run(t)
	if t.ctx.Err() != nil {
		t.note(context.Cause(t.ctx))
	}
}

func (r *runner) live() []*contender {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.running)
}

func (r *runner) adopt(c *contender) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = append(r.running, c)
}

func (r *runner) clearStage() { r.closeIf(func(*contender) bool { return true }) }

func (r *runner) closeIf(unwanted func(*contender) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = slices.DeleteFunc(r.running, func(c *contender) bool {
		if !unwanted(c) {
			return false
		}
		if err := c.close(); err != nil {
			fmt.Fprintf(r.Progress, "  cleaning up after %v: %v\n", c.Subject, err)
		}
		return true
	})
}
