package conn

import "time"

const (
	sweepInterval = 100 * time.Millisecond
	// leaderPatience is the longest that a session's connection waits for a leader.
	leaderPatience = 4 * time.Second
	// handshakePatience is how long after losing its leader a server holds new
	// clients for the next one, rather than sending them on to another server.
	handshakePatience = time.Second
)

func (h *Hub) leaderlessFor() time.Duration { return h.now() - time.Duration(h.leaderlessFrom.Load()) }

func (h *Hub) expectsLeader() bool { return h.leaderlessFor() < handshakePatience }

// sweepUntilStopped enforces all deadlines, so that no connection needs a timer.
func (h *Hub) sweepUntilStopped() {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	var conns []*Conn // Reused, or an idle server's memory would fill with copies.
	for {
		select {
		case <-h.stop:
			return
		case <-ticker.C:
			conns = h.appendAll(conns[:0])
			h.sweep(conns)
			clear(conns)
		}
	}
}

func (h *Hub) sweep(conns []*Conn) {
	leaderless := !h.serving.Load()
	waited := h.leaderlessFor() // Read second, since Serving stores it first.
	h.askStanding()
	h.forgetDeparted()
	h.forgetStaleTrails()
	h.expel(conns)
	h.writers.sweep()
	h.callNextMulti(0)
	now := h.now()
	for _, c := range conns {
		c.out.noticeIfStuck(now)
		if c.awaitsBudget.Load() && c.awaitsBudget.Swap(false) {
			c.link.Resume()
		}
		listed := c.listed.Load()
		if listed && c.readOnly {
			if c.active.Swap(false) {
				c.setDeadline(c.timeout)
			}
			if h.serving.Load() {
				c.close()
			}
		}
		switch deadline := time.Duration(c.deadline.Load()); {
		case deadline != 0 && now > deadline:
			if !listed {
				c.logHandshakeLimit()
			}
			c.close()
		case listed && h.refusesSessions.Load():
			c.close()
		case c.lease.Overdue():
			c.log().Warn("closing a client whose session the leader has not confirmed in time", "timeout", c.timeout)
			c.close()
		case !leaderless || listed && c.readOnly:
		case !listed:
			c.stopWaitingForLeader()
		// The client should move while its session still has time.
		case waited+sweepInterval > min(c.timeout/3, leaderPatience):
			c.log().Warn("closing a client because this server has no leader")
			c.close()
		}
	}
}

// stopWaitingForLeader ends a handshake's wait once no leader is expected soon.
func (c *Conn) stopWaitingForLeader() {
	if !c.heldByServer.Load() || c.hub.expectsLeader() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch c.phase {
	case greeting:
		c.link.Resume()
	case opening:
		c.closeLocked()
	}
}
