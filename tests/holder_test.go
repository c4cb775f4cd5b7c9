package tests

import (
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// holder owns a lock, and pings a third of its timeout after each answer, as an
// idle client does. It never moves to another server, nor tires of waiting.
type holder struct {
	t       *testing.T
	lock    string
	timeout time.Duration

	mu                   sync.Mutex
	answeredAt, closedAt time.Time
}

func hold(t *testing.T, s *testbed.Server, lock string, timeout time.Duration) *holder {
	t.Helper()
	c := connectWithTimeout(t, s, timeout)
	c.do(ephemeral(lock))
	h := &holder{t: t, lock: lock, timeout: timeout, answeredAt: time.Now()}
	go func() { // It ends with the connection.
		for idle(c.Conn, timeout/3) && ping(c.Conn) {
			h.stamp(&h.answeredAt)
		}
		h.stamp(&h.closedAt)
	}()
	return h
}

// idle reports whether the connection stays open for so long.
func idle(c *testbed.Conn, period time.Duration) bool {
	c.Timeout = period
	_, err := c.Receive()
	return errors.Is(err, os.ErrDeadlineExceeded)
}

func ping(c *testbed.Conn) (answered bool) {
	c.Timeout = time.Hour
	_, err := c.Do(testbed.Request{Op: wire.OpPing})
	return err == nil
}

func (h *holder) stamp(moment *time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*moment = time.Now()
}

func (h *holder) closed() (at time.Time, closed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.closedAt, !h.closedAt.IsZero()
}

func (h *holder) awaitClosed() (at time.Time) {
	h.t.Helper()
	await(h.t, func() error {
		if at, _ = h.closed(); at.IsZero() {
			return errors.New("the holder of " + h.lock + " is still connected")
		}
		return nil
	})
	return at
}

// wantCutOffBefore checks that the holder no longer trusted its last answer,
// which a client does for two thirds of its timeout, when the lock was lost.
func (h *holder) wantCutOffBefore(lostAt time.Time) {
	h.t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	margin := lostAt.Sub(h.answeredAt).Round(time.Millisecond)
	switch trusted := 2 * h.timeout / 3; {
	case margin < 0:
		h.t.Errorf("the holder of %s was answered %v after it had lost the lock", h.lock, -margin)
	case margin < trusted:
		h.t.Errorf("the holder of %s lost the lock %v after an answer that it trusts for %v", h.lock, margin, trusted)
	default:
		h.t.Logf("the holder of %s was last answered %v before it lost the lock", h.lock, margin)
	}
}
