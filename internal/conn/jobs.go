package conn

import "bytes"

// next is what a job leaves its connection to do.
type next uint8

const (
	goOn next = iota
	hangUp
	// runAgain continues the job once the client has read what is queued.
	runAgain
)

func goOnIf(keepOpen bool) next {
	if keepOpen {
		return goOn
	}
	return hangUp
}

// A job answers one request without Conn.mu. It may block or take long.
type job func() next

// inBackground has a job run when the current Receive has ended, and holds later requests until it is done.
func (c *Conn) inBackground(j job) { c.job = j }

// runInBackground is inBackground for a function that reports whether the connection may go on.
func (c *Conn) runInBackground(r request, answer func(request) (keepOpen bool)) {
	kept, arrived := c.keep(r), c.arrived
	c.inBackground(func() next {
		defer c.logSlowJob(kept, arrived)
		return goOnIf(answer(kept))
	})
}

// keep copies a request for the connection's job.
func (c *Conn) keep(r request) request {
	c.jobBytes = len(r.body)
	return request{xid: r.xid, op: r.op, body: bytes.Clone(r.body)}
}

// startJob runs under Conn.mu. A client that does not read is not held by the server, so its session can expire.
func (c *Conn) startJob() {
	if c.job == nil || c.busy || c.phase == closed {
		return
	}
	if c.out.awaitRoom() {
		c.heldByServer.Store(false)
		return
	}
	c.busy = true
	j := c.job
	c.hub.background(func() { c.endJob(j()) })
}

func (c *Conn) endJob(then next) {
	c.mu.Lock()
	if c.busy = false; then != runAgain {
		c.job, c.jobBytes = nil, 0
	}
	if then == hangUp {
		c.finishLocked()
	}
	c.mu.Unlock()
	c.out.flush()
	c.link.Resume()
}
