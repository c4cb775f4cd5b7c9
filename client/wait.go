package client

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// pace is the part of the session timeout between a recipe's rechecks of a node.
type pace float64

const (
	// holderPace comes just before the ping, which is then not sent.
	holderPace pace = 0.3
	// ridingPace leaves half the timeout for a reconnection, in which pings do not count.
	ridingPace pace = 1.0 / 6
	// waiterPace replaces every third ping. A dead holder would keep a waiter as long.
	waiterPace = 3 * holderPace
)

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
		_, err = c.awaitNews(ctx, w, node, waiterPace)
	}
	return err
}

// awaitNews uses up a one-shot watch on node. It also asks for the node now and
// then, because a server withholds the event if the client may no longer read it.
func (c *Client) awaitNews(ctx context.Context, w *Watch, node string, every pace) (deleted bool, err error) {
	defer w.Close()
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c.spawn(func() {
		for sleep(waiting, time.Duration(float64(c.SessionTimeout())*float64(every))) {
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
