package conn

import (
	"encoding/binary"

	"github.com/zabra/zabra/wire"
)

// stalledInputLimit is how much input may gather behind a request that has to
// wait. Reading on that far saves pausing the socket, and lets pings prove life.
const stalledInputLimit = 256 << 10

const requestPrefixSize = wire.FramePrefixSize + wire.RequestHeaderSize

// request is one decoded frame. Its body is borrowed from the transport.
type request struct {
	xid  wire.Xid
	op   wire.Op
	body []byte
}

// oversized is a request above the frame limit, whose bytes are being skipped.
type oversized struct {
	xid       wire.Xid
	remaining int
	active    bool
}

// Receive implements transport.Handler.
func (c *Conn) Receive(input []byte) (consumed int) {
	if c.translation != nil {
		return c.receiveTranslated(input)
	}
	consumed, _ = c.receive(input)
	return consumed
}

// receive takes ZooKeeper's frames, and reports whether the first that it leaves has to wait.
func (c *Conn) receive(input []byte) (consumed int, stalled bool) {
	c.showLife()
	c.mu.Lock()
	c.arrived, c.resumeAt = c.hub.now(), -1
	if c.heldByServer.Load() {
		c.heldByServer.Store(false)
	}
	receivedBefore := c.stats.received
	c.followOversight()

	for warm := 0; !stalled; {
		if consumed >= warm && c.phase == open && c.pending.len() == 0 {
			warm = consumed + c.prefetchReads(input[consumed:])
		}
		var n int
		if n, stalled = c.step(input[consumed:]); n == 0 {
			break
		}
		consumed += n
	}

	c.submit()
	c.recordBatch(c.stats.received-receivedBefore, consumed)
	c.accountForInput(len(input) - consumed)
	c.startJob()
	if c.inputEnded && !stalled && c.phase != closing && (c.translation == nil || !c.translation.more) && c.awaitIdle() {
		c.finishLocked()
	}
	c.mu.Unlock()

	if stalled && len(input)-consumed >= stalledInputLimit {
		c.link.Pause()
	}
	c.out.flush()
	return consumed, stalled
}

// step handles the first request of input. If it must stall, it has arranged
// for input to be offered again. With neither result, more input is needed.
func (c *Conn) step(input []byte) (consumed int, stall bool) {
	switch {
	case c.phase >= closing:
		return len(input), false
	case c.job != nil || c.phase == opening:
		c.holdInput()
		return 0, true
	case c.phase == greeting:
		return c.greet(input)
	case len(input) == 0 && !c.oversized.active:
		return 0, false
	case !c.readOnly && c.awaitLeader(), c.out.awaitRoom():
		return 0, true
	case c.oversized.active:
		return c.skipOversized(input)
	case len(input) < wire.FramePrefixSize:
		return 0, false
	}

	size := int(int32(binary.BigEndian.Uint32(input)))
	if size < wire.RequestHeaderSize {
		c.log().Warn("closing a client that sent a malformed frame", "length", size)
		c.closeLocked()
		return len(input), false
	}
	if size > c.hub.options.Limits.Frame.Value {
		if consumed, admitted := c.admitLarge(input, size); !admitted {
			return consumed, false
		}
		if c.awaitBudget() {
			return 0, true
		}
	}
	end := wire.FramePrefixSize + size
	if len(input) < end {
		return 0, false
	}
	r := header(input)
	r.body = input[requestPrefixSize:end]
	if c.overseen != nil {
		stall = !c.dispatchOverseen(r, input)
	} else {
		stall = !c.dispatch(&r)
	}
	if stall {
		return 0, true
	}
	c.count(&r)
	return end, false
}

func header(frame []byte) request {
	return request{
		xid: wire.Xid(binary.BigEndian.Uint32(frame[4:])),
		op:  wire.Op(binary.BigEndian.Uint32(frame[8:])),
	}
}

// admitLarge decides on a frame above jute.maxbuffer. Closing would make the
// client retry for ever, so one that is merely too large is skipped and refused.
func (c *Conn) admitLarge(input []byte, size int) (consumed int, admitted bool) {
	limits := &c.hub.options.Limits
	skippable := size <= 2*limits.Frame.Value
	limit := limits.Frame
	if skippable || size <= limits.SetWatchesFrame.Value {
		if len(input) < requestPrefixSize {
			return 0, false
		}
	}
	var r request
	if len(input) >= requestPrefixSize {
		if r = header(input); !c.identities.Load().sufficient {
			c.refuseUnauthenticated(&r)
			return len(input), false
		}
	}
	if r.op == wire.OpSetWatches || r.op == wire.OpSetWatches2 {
		if limit = limits.SetWatchesFrame; size <= limit.Value {
			return 0, true
		}
		skippable = false // Refusing it would lose the watches unnoticed.
	}
	if !skippable {
		c.logLimit(limit, "closing a client whose request is too large", "bytes", size)
		c.closeLocked()
		return len(input), false
	}
	c.hub.incidents.oversized.Add(1)
	c.logLimit(limit, "refusing a request that is too large", "operation", r.op.String(), "bytes", size)
	c.oversized = oversized{xid: r.xid, remaining: size - wire.RequestHeaderSize, active: true}
	c.count(&r)
	return requestPrefixSize, false
}

// skipOversized answers only after the last byte: the Java client does not
// expect a reply to a request that it is still writing.
func (c *Conn) skipOversized(input []byte) (consumed int, stall bool) {
	if c.oversized.remaining > 0 {
		consumed = min(c.oversized.remaining, len(input))
		c.oversized.remaining -= consumed
		return consumed, false
	}
	if !c.awaitIdle() {
		return 0, true
	}
	c.reply(c.oversized.xid, wire.ErrBadArguments)
	c.oversized = oversized{}
	return c.step(input)
}

// awaitIdle reports whether nothing is pending. If not, input resumes when that is so.
func (c *Conn) awaitIdle() bool {
	if c.pending.len() == 0 {
		return true
	}
	c.stallUntilPending(0)
	return false
}

func (c *Conn) stallUntilPending(atMost int) {
	c.resumeAt = atMost
	c.holdInput()
}

// awaitLeader reports whether the server has no leader. If so, input resumes when it has one.
func (c *Conn) awaitLeader() bool {
	if c.hub.serving.Load() {
		return false
	}
	// Hub.Serving stores, then looks for held connections; so hold, then look again.
	c.holdInput()
	return !c.hub.serving.Load()
}
