package tests

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// roamer keeps one session through faults, by moving it from server to server.
type roamer struct {
	ctx   context.Context
	addrs []string
	next  int
	hello wire.Handshake
	conn  *testbed.Conn
}

// roamerPatience is how long a roamer stays with a silent server.
const roamerPatience = 2 * time.Second

// errLost means that requests may or may not have taken effect.
var errLost = errors.New("connection lost")

func addrsOf(servers []*testbed.Server) (addrs []string) {
	for _, s := range servers {
		addrs = append(addrs, s.Addr)
	}
	return addrs
}

func newRoamer(t *testing.T, addrs []string, first int) *roamer {
	return &roamer{ctx: t.Context(), addrs: addrs, next: first, hello: wire.Handshake{Timeout: 40 * time.Second}}
}

// reconnect leaves out the last zxid seen, so that a server that has lost writes
// is caught instead of avoided. Once it returns, requests sent on the old
// connection can no longer take effect.
func (r *roamer) reconnect() error {
	var expired error
	err := testbed.Await(r.ctx, func() error {
		r.close()
		addr := r.addrs[r.next%len(r.addrs)]
		r.next++
		conn, err := testbed.Open(addr)
		if err != nil {
			return err
		}
		r.conn, conn.Timeout = conn, roamerPatience
		if err = conn.Handshake(r.hello); errors.Is(err, wire.ErrSessionExpired) {
			expired = fmt.Errorf("%s: %w", addr, err)
			return nil
		}
		return err
	})
	if err = errors.Join(err, expired); err == nil {
		r.hello = r.conn.Granted
	}
	return err
}

func (r *roamer) pipeline(requests ...testbed.Request) ([]testbed.Result, error) {
	results, err := r.conn.Pipeline(requests...)
	if err != nil && !errors.Is(err, testbed.ErrProtocol) {
		err = errLost
	}
	return results, err
}

func (r *roamer) close() {
	if r.conn != nil {
		r.conn.Close()
	}
}

// crowd runs clients in the background, and counts what they get done.
type crowd struct {
	t        *testing.T
	done     atomic.Int64
	stopping atomic.Bool
	clients  sync.WaitGroup
}

func newCrowd(t *testing.T) *crowd {
	c := &crowd{t: t}
	t.Cleanup(c.stop)
	return c
}

// repeat calls step until the crowd stops. An error fails the test.
func (c *crowd) repeat(r *roamer, step func() error) {
	c.clients.Go(func() {
		defer r.close()
		for !c.stopping.Load() {
			if err := step(); err != nil {
				if !errors.Is(err, context.Canceled) { // The test has ended already.
					c.t.Error(err)
				}
				c.stopping.Store(true)
			}
		}
	})
}

// awaitProgress waits until n more operations have succeeded.
func (c *crowd) awaitProgress(n int) {
	c.t.Helper()
	goal := c.done.Load() + int64(n)
	await(c.t, func() error {
		if c.stopping.Load() {
			c.t.FailNow()
		}
		if missing := goal - c.done.Load(); missing > 0 {
			return fmt.Errorf("clients are stuck, %d of %d operations short", missing, n)
		}
		return nil
	})
}

func (c *crowd) stop() {
	c.stopping.Store(true)
	c.clients.Wait()
}
