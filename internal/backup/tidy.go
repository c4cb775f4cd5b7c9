package backup

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zabra/zabra/internal/store"
)

const (
	// The logs of one mergeSpan become one object, as long as that stays below mergedSize.
	mergeSpan  = time.Minute
	mergedSize = 4 << 20
	// parallelCalls hides the round trips to an object store.
	parallelCalls = 8
)

// tidier removes nothing without having read what takes its place.
type tidier struct {
	place Place
	keep  time.Duration
}

func (t tidier) run(ctx context.Context, now time.Time) error {
	c, err := list(ctx, t.place)
	if err != nil {
		return err
	}
	return errors.Join(t.prune(ctx, c, now.Add(-t.keep)), t.dropCovered(ctx, c), t.merge(ctx, c, now))
}

// prune keeps the newest sound snapshot from before the horizon, and all that follows it.
func (t tidier) prune(ctx context.Context, c *catalog, horizon time.Time) (damage error) {
	for i, base := range slices.Backward(c.snapshots) {
		if base.time().After(horizon) {
			continue
		}
		outdated := func(o object) bool { return o.last <= base.last }
		old := slices.Clone(c.snapshots[:i])
		for _, o := range slices.Concat(c.logs, c.gaps) {
			if outdated(o) {
				old = append(append(old, c.covered[o]...), o)
			}
		}
		if len(old) == 0 {
			break
		}
		if err := verifySnapshot(ctx, t.place, base); err != nil {
			damage = errors.Join(damage, err)
			continue
		}
		c.logs = slices.DeleteFunc(c.logs, outdated)
		// Snapshots go first, so that an interruption leaves none whose log has holes.
		if err := t.remove(ctx, old[:i]); err != nil {
			return err
		}
		return errors.Join(damage, t.remove(ctx, old[i:]))
	}
	return damage
}

func (t tidier) remove(ctx context.Context, objects []object) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for _, o := range objects {
		group.Go(func() error { return t.place.Remove(ctx, o.name()) })
	}
	return group.Wait()
}

// dropCovered finishes the last round's merges.
func (t tidier) dropCovered(ctx context.Context, c *catalog) (failures error) {
	for _, wider := range c.logs {
		if parts := c.covered[wider]; len(parts) > 0 {
			_, err := readLog(ctx, t.place, wider)
			if err == nil {
				err = t.remove(ctx, parts)
			}
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

func (t tidier) merge(ctx context.Context, c *catalog, now time.Time) (failures error) {
	period := func(o object) time.Time { return o.time().Truncate(mergeSpan) }
	for logs := c.logs; len(logs) > 0; {
		n, size, first := 1, logs[0].size, logs[0]
		for ; n < len(logs); n++ {
			next := logs[n]
			if size += next.size; size > mergedSize || next.after != logs[n-1].last || next.ensemble != first.ensemble || !period(next).Equal(period(first)) {
				break
			}
		}
		if n > 1 && period(first).Add(mergeSpan).Before(now) {
			failures = errors.Join(failures, t.join(ctx, logs[:n]))
		}
		logs = logs[n:]
	}
	return failures
}

func (t tidier) join(ctx context.Context, parts []object) error {
	var all []*store.Excerpt
	err := eachLog(ctx, t.place, parts, func(e *store.Excerpt) error { all = append(all, e); return nil })
	if err != nil {
		return err
	}
	return putLog(ctx, t.place, all)
}
