package client

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

var errUnproven = fmt.Errorf("%w: no recent answer shows that the session lasts", ErrConnectionLost)

// tenure is the time until which the session cannot have timed out, and so may
// hold locks. docs/client.md has the argument. A timer ends it, so that it
// depends on no socket.
type tenure struct {
	born  time.Time
	until atomic.Int64 // an offset from born; only the session's goroutine writes it

	mu      sync.Mutex // guards the rest
	current context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer // nil unless current is in force
}

func (t *tenure) left() time.Duration { return time.Duration(t.until.Load()) - time.Since(t.born) }

// extendTo is for every reply, so it takes no lock. The timer finds out when it fires.
func (t *tenure) extendTo(until time.Time) { t.until.Store(int64(until.Sub(t.born))) }

// shortenTo ends the tenure at until, unless it is extended first.
func (t *tenure) shortenTo(until time.Time) {
	t.extendTo(until)
	t.review()
}

// revoke ends the tenure now.
func (t *tenure) revoke(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.until.Store(0)
	t.end(cause)
}

// context returns one that ends with the tenure, or with parent.
func (t *tenure) context(parent context.Context) (context.Context, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	left := t.left()
	if left <= 0 {
		return nil, errUnproven
	}
	if t.timer == nil {
		t.current, t.cancel = context.WithCancelCause(parent)
		t.timer = time.AfterFunc(left, t.review)
	}
	return t.current, context.Cause(t.current)
}

func (t *tenure) review() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if left := t.left(); left <= 0 {
		t.end(errUnproven)
	} else if t.timer != nil {
		t.timer.Reset(left)
	}
}

func (t *tenure) end(cause error) {
	if t.timer != nil {
		t.timer.Stop()
		t.timer = nil
		t.cancel(cause)
	}
}
