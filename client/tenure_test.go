package client

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zabra/zabra/wire"
)

func tenureOf(t *testing.T, c *Client) context.Context {
	held, err := c.tenure.context(c.trust)
	expect(t, "the tenure's error", err, nil)
	return held
}

func TestRidingOutCountsFromTheSendingOfTheLastAnsweredRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, _ := script(t, "a", Options{RideOutReconnections: true})
		held := tenureOf(t, c)
		time.Sleep(time.Second)
		sent := time.Now()
		c.Go(t.Context(), StatOp{"/"})
		xid, _, _ := p.request()
		time.Sleep(2 * time.Second)
		p.reply(xid, 1, emptyStat)
		p.request()
		p.reply(wire.XidPing, 0, nil) // It may have been sent unasked, before the ping was.
		p.Close()
		<-held.Done()
		expect(t, "the end", time.Since(sent), scriptTimeout*2/3)
		expect(t, "the doubt", errors.Is(context.Cause(held), ErrConnectionLost), true)
	})
}

func TestOnlyAWritableServerProlongsTheRide(t *testing.T) {
	for readOnly, want := range map[bool]time.Duration{true: scriptTimeout * 2 / 3, false: time.Second + scriptTimeout*2/3} {
		synctest.Test(t, func(t *testing.T) {
			c, p, peers := script(t, "a", Options{RideOutReconnections: true})
			c.options.AllowReadOnly = true
			held, start := tenureOf(t, c), time.Now()
			time.Sleep(time.Second)
			p.Close()
			(<-peers).grant(7, readOnly)
			<-held.Done()
			expect(t, "the end, to 100 ms,", time.Since(start).Truncate(100*time.Millisecond), want)
		})
	}
}

func TestLockIsNotHeldInTheNextSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p, peers := script(t, "a", Options{RenewSession: true})
		l := &Lock{claim: newClaim(c, c.presentTerm(), "/lock", mutexClaim)}
		l.claim.node = "/lock/mine"
		p.Close()
		_, _ = (<-peers).Write(wire.AppendConnectResponse(nil, &wire.Handshake{}))
		p = <-peers
		expect(t, "the session asked for", p.hello.Session, 0)
		p.grant(8, false)
		go func() { // A large session ends in steps, so its node can outlast it.
			xid, _, _ := p.request()
			p.reply(xid, 1, append(wire.AppendString(nil, ""), emptyStat...))
		}()
		expect(t, "the refusal", errors.Is(l.hold(t.Context()), ErrSessionExpired), true)
	})
}
