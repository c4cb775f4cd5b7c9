package conn

import (
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/wire"
)

// A request that a limit holds back stays in the transport's buffer, and so does
// all that follows it. Its client must go on hearing from the server meanwhile, or
// it would give the connection up. Every client takes the reply to a ping out of turn.

const (
	// shortestHold lets a high rate pass its requests in batches.
	shortestHold = 5 * time.Millisecond
	// longestHold is how soon a connection looks again, for its rule may be gone.
	longestHold = 250 * time.Millisecond
	// silentTimeouts is how long a held client may keep locks without sending a byte. The C client
	// sends no ping while it awaits a reply, so only reconnecting tells it from a frozen one.
	silentTimeouts = 2
)

// pace is a connection's state under limits. Its times are on the hub's clock.
type pace struct {
	turn  turn // of the request that begins the input
	timer *time.Timer
	// lookedAhead is how much of the input has had its pings answered.
	lookedAhead int
	heldAt      time.Duration
	pingedAt    time.Duration
	// heard is how much of the input had come by heardAt. Any more shows that the client lives.
	heard   int
	heardAt time.Duration
	// blindSince, unless 0, is when the backlog grew so long that the client's pings are out of sight.
	blindSince time.Duration
}

type turn struct {
	paid bool
	at   time.Duration // when to go on, or if not paid, to try again
}

func (p *pace) passed(bytes int) {
	p.turn, p.lookedAhead, p.heard = turn{}, max(0, p.lookedAhead-bytes), max(0, p.heard-bytes)
}

// awaitTurn reports whether the request may go on. If not, input resumes in time.
func (c *Conn) awaitTurn(r request, input []byte) bool {
	o, ids := c.overseen, c.identities.Load()
	if o.identities != ids {
		o.identities, o.bill = ids, o.rules.BillFor(c.client())
	}
	// A huge setWatches may be the only one that the server reads, so others would wait behind it.
	isHuge := wire.RequestHeaderSize+len(r.body) > c.hub.options.Limits.Frame.Value
	if len(o.bill) == 0 || opcode.Of(r.op).Is(opcode.Unlimited) || isHuge || !ids.sufficient {
		return true
	}
	t := &o.pace.turn
	if !t.paid && c.arrived >= t.at {
		o.bill.Clear()
		for part := range r.parts {
			o.bill.Add(part.path, r.isWrite(), func() int { return part.bytes + c.replySize(part) })
		}
		var wait time.Duration
		if wait, t.paid = o.bill.Pay(t.at != 0); !t.paid {
			wait += rand.N(longestHold) // Or the same connection would get each place in the queue.
		}
		if t.at = 0; wait > 0 {
			t.at = c.hub.now() + wait
		}
	}
	if t.paid && c.arrived >= t.at {
		return true
	}
	c.hold(input)
	return false
}

// chargeLate has the next requests wait for bytes that could not be foreseen. It is for a job.
func (c *Conn) chargeLate(unforeseen []part) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.overseen != nil {
		for _, each := range unforeseen {
			c.overseen.bill.PayLate(each.path, each.bytes)
		}
	}
}

func (c *Conn) hold(input []byte) {
	p, now := &c.overseen.pace, c.hub.now()
	blind := len(input) >= stalledInputLimit
	if blind || len(input) != p.heard {
		p.heard, p.heardAt = len(input), now
	}
	if now-p.heardAt > silentTimeouts*c.timeout && c.lease.OwnsNodes() {
		c.log().Warn("closing a limited client that owns ephemerals and may be frozen", "silent", now-p.heardAt)
		c.closeLocked()
		return
	}
	c.holdInput()
	c.answerPingsAhead(input, now)
	if now-p.heldAt > c.timeout/4 {
		p.blindSince = 0
	}
	if p.heldAt = now; p.blindSince == 0 && blind {
		p.blindSince = now
	}
	// A client that keeps sending sends no pings, and one with a long backlog waits for
	// the answer to a ping that is still in its own buffer. Both get one unasked.
	silentTooLong := now-max(p.pingedAt, c.stats.lastResponse) >= c.timeout/2
	pingMayBeStuck := p.blindSince != 0 && now-max(p.pingedAt, p.blindSince) >= c.timeout/4
	if silentTooLong || pingMayBeStuck {
		c.answerPing(now)
	}
	wait := max(shortestHold, min(p.turn.at-now, longestHold, c.timeout/16))
	if p.timer == nil {
		p.timer = time.AfterFunc(wait, c.link.Resume)
	} else {
		p.timer.Reset(wait)
	}
}

// answerPingsAhead stops at a frame that is incomplete, malformed or too large.
func (c *Conn) answerPingsAhead(input []byte, now time.Duration) {
	p := &c.overseen.pace
	for rest := input[p.lookedAhead:]; len(rest) >= requestPrefixSize; rest = input[p.lookedAhead:] {
		size := int(int32(binary.BigEndian.Uint32(rest)))
		if size < wire.RequestHeaderSize || size > c.hub.options.Limits.Frame.Value || wire.FramePrefixSize+size > len(rest) {
			return
		}
		if header(rest).op == wire.OpPing {
			c.answerPing(now)
		}
		p.lookedAhead += wire.FramePrefixSize + size
	}
}

// answerPing gives no zxid. A client that took it as seen would miss events, if its setWatches is still held.
func (c *Conn) answerPing(now time.Duration) {
	c.endReply(wire.BeginReply(c.out.begin(), wire.XidPing, 0, wire.OK))
	c.overseen.pace.pingedAt = now
}

// isSlowed reports whether a limit has held a request back within the last second.
func (c *Conn) isSlowed() bool {
	return c.overseen != nil && c.overseen.pace.heldAt != 0 && c.hub.now()-c.overseen.pace.heldAt < time.Second
}
