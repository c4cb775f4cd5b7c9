package client

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// recheckInterval is the longest that a recipe overlooks a deletion which no event reports.
const recheckInterval = time.Second

// retry repeats step, which must be safe to repeat, across lost connections.
// Requests wait for the next connection, so it does not spin.
func (c *Client) retry(ctx context.Context, step func() error) error {
	for {
		err := step()
		if !transient(err) {
			return err
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w (%w)", err, ctx.Err())
		}
	}
}

// insist repeats step until a server that takes writes has answered it. The client's end is no error.
func (c *Client) insist(step func() error) error {
	for {
		err := c.retry(c.life, step)
		if c.Err() != nil {
			return nil
		}
		if !refusedForNow(err) {
			return err
		}
		sleep(c.life, probeInterval)
	}
}

func (c *Client) awaitChange(ctx context.Context, node string) error {
	_, _, w, err := c.GetWatch(ctx, node)
	if err == nil {
		_, err = c.awaitNews(ctx, w, node)
	}
	return err
}

// awaitNews uses up a one-shot watch on node. It also asks for the node now and
// then, because a server withholds the event if the client may no longer read it.
func (c *Client) awaitNews(ctx context.Context, w *Watch, node string) (deleted bool, err error) {
	defer w.Close()
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c.spawn(func() {
		for sleep(waiting, min(recheckInterval, c.SessionTimeout()/6)) {
			if _, found, err := c.Exists(waiting, node); err == nil && !found {
				stop(ErrNoNode)
			}
		}
	})
	event, err := w.Next(waiting)
	if ctx.Err() == nil && errors.Is(context.Cause(waiting), ErrNoNode) {
		return true, nil
	}
	return event.Type == EventDeleted, err
}

func await(ctx context.Context, w *Watch) error {
	defer w.Close()
	_, err := w.Next(ctx)
	return err
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
