package conn

import (
	"crypto/hmac"
	"crypto/sha256"

	"github.com/zabra/zabra/wire"
)

// ReadOnly reports whether the server has no quorum, and serves the clients that accept that.
func (h *Hub) ReadOnly() bool {
	return !h.serving.Load() && !h.expectsLeader() && h.mayServeStale.Load() && !h.unloaded.Load()
}

// openWithoutQuorum gives a client a session of this server alone, or closes.
// It never says "expired": only a leader can know that.
func (c *Conn) openWithoutQuorum(hello *wire.Handshake) {
	if !hello.ReadOnly || !c.hub.ReadOnly() {
		c.closeLocked()
		return
	}
	if !c.negotiate(hello) {
		return
	}
	if c.hub.unloaded.Load() { // since the check above, so c.tree may be the stand-in
		c.closeLocked()
		return
	}
	if hello.Session == 0 {
		c.session = c.hub.options.SessionIDs.Next()
	}
	c.password = c.hub.readOnlyPassword(c.session)
	if hello.Session != 0 && !hmac.Equal(hello.Password, c.password[:]) {
		c.closeLocked()
		return
	}
	c.readOnly = true
	c.heldByServer.Store(false)
	c.welcome()
}

// readOnlyPassword is derived, so that such sessions, which own nothing, need no table.
func (h *Hub) readOnlyPassword(id wire.SessionID) [wire.PasswordSize]byte {
	mac := hmac.New(sha256.New, h.readOnlyKey[:])
	mac.Write(wire.AppendInt64(nil, id))
	return [wire.PasswordSize]byte(mac.Sum(nil))
}
