package conn

import (
	"github.com/zabra/zabra/internal/lease"
	"github.com/zabra/zabra/tree"
)

// Silenced implements lease.Holder. Silence that the server imposed counts as
// life; not reading one's replies does not.
func (c *Conn) Silenced() bool { return c.heldByServer.Load() }

// Renewed implements lease.Holder.
func (c *Conn) Renewed() { c.out.flushSoon() }

func (c *Conn) showLife() {
	if !c.active.Load() {
		c.active.Store(true)
	}
	c.lease.ShowLife()
}

// holdInput records that input is stalled through no fault of the client.
func (c *Conn) holdInput() {
	c.heldByServer.Store(true)
	c.lease.ShowLife() // A report may have been collected since Receive began.
}

// beginLease needs the replica's lock, which keeps the tree still.
func (c *Conn) beginLease() {
	c.tree.PeekEachEphemeral(c.session, func(string) bool {
		c.lease.NoteEphemeral()
		return false
	})
	c.lease.Begin(c.hub.options.Leases, c, c.session, c.timeout, c.submitted)
}

func (c *Conn) noteEphemerals(txn *tree.Txn) {
	for i := range txn.Effects {
		if e := &txn.Effects[i]; e.Kind == tree.Create && e.Mode.IsEphemeral() {
			c.lease.NoteEphemeral()
			return
		}
	}
}

// maySend guards every byte that a session's client gets. If it says no, Renewed follows.
func (c *Conn) maySend(output lease.Output) bool {
	verdict := c.lease.Ask(output)
	if verdict == lease.HoldAndHurry {
		c.hub.replica.Wake()
	}
	return verdict == lease.Send
}
