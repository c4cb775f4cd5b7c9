package sim

import (
	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// trust checks a client that has just received something.
func (c *checker) trust(client *client) {
	if !client.trusting() || c.excusesLeases() {
		return
	}
	if c.expired[client.session] {
		c.world.failf("invariant 7: server %d answers session %v, which has expired", client.link.server.id, client.session)
	}
	for _, other := range c.world.clients {
		if client.holdsLock && other.holdsLock && other.trusting() && other != client {
			c.world.failf("invariant 7: sessions %v and %v both hold the lock", client.session, other.session)
		}
	}
}

// noteEnd checks a transaction when the first member applies it.
func (c *checker) noteEnd(txn *tree.Txn) {
	if !prepare.EndsSession(txn.Op) || txn.Code != wire.OK {
		return
	}
	if txn.Op == prepare.OpEndSession {
		c.world.tally["steps of ending sessions"]++
	}
	c.expired[txn.Session] = true
	for _, client := range c.world.clients {
		if client.session == txn.Session && client.trusting() && !c.excusesLeases() {
			c.world.failf("invariant 7: %v expires session %v, whose client trusts it for %v more", txn.Zxid, txn.Session, client.trustsUntil-c.world.now)
		}
	}
}

// excusesLeases allows for the one gap below feature.Leases: a leader there does
// not say that it has given a session up, which matters for a client that
// resumes its pings after a whole timeout.
func (c *checker) excusesLeases() bool {
	return c.world.firstLevel < feature.Leases && !c.world.strictLeases
}
