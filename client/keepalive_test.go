package client

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zabra/zabra/wire"
)

func TestNoPingOvertakesTheLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, peers := script(t, "a", Options{})
		c.options.SASL = &Login{"bob", "builder"}
		p.Close()
		<-peers // The first try is impatient.
		p = <-peers
		time.Sleep(scriptTimeout/3 + 200*time.Millisecond)
		p.grant(7, false)
		_, op, _ := p.request()
		expect(t, "the first request", op, wire.OpSASL)
		_, op, _ = p.request()
		expect(t, "the next, while the login is unanswered,", op, 0)
	})
}

func TestRepliesToABacklogKeepTheConnectionButNoLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, _ := script(t, "a", Options{})
		held, start := tenureOf(t, c), time.Now()
		doubted := make(chan time.Duration, 1)
		context.AfterFunc(held, func() { doubted <- time.Since(start) })
		backlog := make([]*Pending, 20)
		for i := range backlog {
			backlog[i] = c.Go(t.Context(), StatOp{"/a"})
		}
		for _, pending := range backlog {
			xid, _, _ := p.request()
			time.Sleep(time.Second)
			p.reply(xid, 1, emptyStat)
			_, err := pending.Wait(t.Context())
			expect(t, "the error", err, nil)
		}
		expect(t, "the time of a lock's doubt", <-doubted, scriptTimeout*2/3)
	})
}

func TestBusyCacheSaysAtOnceThatItIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, _ := script(t, "a", Options{})
		go func() {
			xid, _, _ := p.request()
			p.reply(xid, 1, nil)
			xid, _, _ = p.request()
			p.reply(xid, 1, append(wire.AppendString(nil, ""), emptyStat...))
		}()
		cache, err := c.Cache(t.Context(), "/")
		expect(t, "the error", err, nil)
		changed, start := cache.Changed(), time.Now()
		// The cache waits for its lock with events to read, until the connection is gone.
		cache.watch.mu.Lock()
		for i := range 200 {
			cache.watch.events = append(cache.watch.events, Event{Type: EventDataChanged, Path: fmt.Sprint("/", i)})
		}
		cache.watch.wakeReaders()
		p.Close()
		<-cache.trust.Done()
		cache.watch.mu.Unlock()
		<-changed
		expect(t, "the delay", time.Since(start), 0)
		expect(t, "the doubt", errors.Is(cache.Err(), ErrConnectionLost), true)
	})
}
