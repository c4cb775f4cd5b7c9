package client

import (
	"context"
	"errors"
	"fmt"
)

// renews reports whether cause ends only the session, and the client goes on to another.
func (c *Client) renews(cause error) bool {
	return c.options.RenewSession && errors.Is(cause, ErrSessionExpired) && c.trust.Err() == nil
}

// renew makes the next handshake ask for a new session. What the client has
// seen, its credentials and its watches carry over.
func (s *session) renew() {
	c := s.client
	c.options.Logger.Warn("the session has expired; starting another", "session", s.id)
	s.id, s.password = 0, nil
	c.mu.Lock()
	c.supersede()
	c.term, c.supersede = context.WithCancel(context.Background())
	c.mu.Unlock()
	c.tenure.revoke(ErrSessionExpired)
	c.setState(StateExpired)
	c.setState(StateConnecting)
}

// presentTerm returns a context that ends before another session replaces the
// present one. While it lasts, every answer has come from this session.
func (c *Client) presentTerm() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.term
}

// inOneSession runs attempt, and starts it over if its session is replaced before it succeeds.
func (c *Client) inOneSession(ctx context.Context, path string, attempt func(ctx, term context.Context) (*Lock, error)) (*Lock, error) {
	for {
		term := c.presentTerm()
		inTerm, cancel := endingWithEither(ctx, term)
		l, err := attempt(inTerm, term)
		cancel()
		if err == nil || term.Err() == nil {
			return l, err
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("%w (%w)", err, ctx.Err())
		}
		c.options.Logger.Info("queueing again in the new session", "path", path)
	}
}

// endingWithEither has the values and the deadline of first. It ends a moment after second does.
func endingWithEither(first, second context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(first)
	stop := context.AfterFunc(second, func() { cancel(context.Cause(second)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
