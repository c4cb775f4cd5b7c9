package client

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zabra/zabra/wire"
)

func TestRechecksTakeThePlaceOfPings(t *testing.T) {
	hold := func(ctx context.Context, c *Client) {
		l := &Lock{claim: newClaim(c, c.presentTerm(), "/lock", mutexClaim)}
		l.claim.node = "/lock/mine"
		_ = l.hold(ctx)
	}
	wait := func(ctx context.Context, c *Client) { _ = c.awaitChange(ctx, "/lock/theirs") }
	for name, test := range map[string]struct {
		options         Options
		start           func(context.Context, *Client)
		rechecks, pings int // in ten session timeouts, where an idle client pings 30 times
	}{
		"holder":                {Options{}, hold, 33, 0},
		"holder that rides out": {Options{RideOutReconnections: true}, hold, 60, 0},
		"waiter":                {Options{}, wait, 11, 22},
	} {
		synctest.Test(t, func(t *testing.T) {
			c, p, _ := script(t, "a", test.options)
			go test.start(t.Context(), c)
			replies := map[wire.Op][]byte{wire.OpGetData: append(wire.AppendString(nil, ""), emptyStat...), wire.OpExists: emptyStat}
			sent := map[wire.Op]int{}
			for start := time.Now(); ; {
				xid, op, _ := p.request()
				if op == 0 || time.Since(start) > 10*scriptTimeout {
					break
				}
				sent[op]++
				p.reply(xid, 1, replies[op])
			}
			expect(t, name+": [rechecks pings]", [2]int{sent[wire.OpExists], sent[wire.OpPing]}, [2]int{test.rechecks, test.pings})
		})
	}
}
