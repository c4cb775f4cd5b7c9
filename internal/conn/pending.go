package conn

import (
	"bytes"
	"time"

	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// maxPending bounds how many of one client's writes another's can find ahead of it.
const maxPending = 2048

type pendingKind uint8

const (
	pendingWrite pendingKind = iota
	pendingRead              // a sync is one too, and waits for its ticket as well
)

// pendingRequest waits for its answer. Only a read or sync keeps its body, and
// a write when it is to be audited or is one of Keeper's.
type pendingRequest struct {
	request
	kind    pendingKind
	keepers bool  // the write is one of Keeper's, or has such a step
	output  int32 // what its reply is expected to hold, if it is a listing or a multiRead
	size    int
	ticket  uint64
	arrived time.Duration
}

// pendingQueue is a ring of requests in the order received.
type pendingQueue struct {
	ring        []pendingRequest // a power of two long
	head, count int
	bytes       int
	syncs       int
	output      int

	writes, writeBytes int
}

func (q *pendingQueue) len() int { return q.count }

func (q *pendingQueue) at(i int) *pendingRequest { return &q.ring[(q.head+i)&(len(q.ring)-1)] }

func (q *pendingQueue) push(p pendingRequest) {
	if q.count == len(q.ring) {
		grown := make([]pendingRequest, max(1, 2*q.count))
		for i := range q.count {
			grown[i] = *q.at(i)
		}
		q.ring, q.head = grown, 0
	}
	*q.at(q.count) = p
	q.count++
	q.tally(&p, 1)
}

func (q *pendingQueue) pop() pendingRequest {
	head := q.at(0)
	p := *head
	head.body = nil
	q.head++
	q.count--
	q.tally(&p, -1)
	return p
}

func (q *pendingQueue) tally(p *pendingRequest, sign int) {
	q.bytes, q.output = q.bytes+sign*p.size, q.output+sign*int(p.output)
	if p.kind == pendingWrite {
		q.writes, q.writeBytes = q.writes+sign, q.writeBytes+sign*p.size
	} else if p.op == wire.OpSync {
		q.syncs += sign
	}
}

// enqueue reports false, and stalls, if the connection or the server has too
// much pending. An empty queue takes any one request, so nobody is starved.
func (c *Conn) enqueue(p pendingRequest) bool {
	limits := &c.hub.options.Limits
	if n := c.pending.len(); n > 0 && (n >= maxPending || p.kind == pendingWrite && c.hasFairShare(p.op) ||
		c.pending.bytes+p.size > limits.BufferedBytes.Value ||
		c.hub.inFlight.Load() > int64(limits.InFlightBytes.Value)) {
		c.stallUntilPending(n / 2)
		return false
	}
	if isLargeMulti(&p) && !c.admitLargeMulti(p.size) {
		return false
	}
	if p.kind != pendingWrite || p.keepers || c.hub.options.Audit != nil {
		p.body = bytes.Clone(p.body)
	} else {
		p.body = nil
	}
	p.arrived = c.arrived
	c.pending.push(p)
	c.enqueued += p.size
	return true
}

// deferRead takes no more listings and multiReads than the outbox has room for. The rest would be
// answered by promise, at several times the cost, and so slow a server just when it is behind.
func (c *Conn) deferRead(r *request) bool {
	p := pendingRequest{request: *r, kind: pendingRead, size: len(r.body)}
	if isMulti := r.op == wire.OpMultiRead; isMulti || opcode.Of(r.op).Is(opcode.Lists) {
		if int64(c.pending.output) > c.hub.outputLimit/2 {
			c.stallUntilPending(c.pending.len() / 2)
			return false
		}
		if isMulti {
			for range r.parts {
				p.output += readPartSize
			}
		} else {
			p.output = c.lastListing
		}
	}
	return c.enqueue(p)
}

func (c *Conn) write(r *request) bool {
	identities := c.identities.Load().encoded
	p := pendingRequest{request: *r, kind: pendingWrite, size: len(r.body) + len(identities)}
	forwarded, code := *r, wire.OK
	if c.hub.options.Keeper {
		forwarded.op, code = c.adaptToKeeper(&p)
	}
	if code == wire.OK {
		code = c.refusal(&forwarded)
	}
	if code != wire.OK || c.readOnly {
		return c.answerWriteLocally(r, code)
	}
	// Reads behind a sync run when it completes, and must not see a later write.
	if c.pending.syncs > 0 {
		return c.awaitIdle()
	}
	if c.awaitQuotaCounts(&forwarded) || !c.enqueue(p) {
		return false
	}
	c.seq, c.countedAhead = prepare.NextSeq(c.seq), false
	c.forward(forwarded.op, identities, r.body)
	if r.op == wire.OpCloseSession {
		c.phase = closing
	}
	return true
}

// refusal is the code of a write that this server turns down without asking the leader.
func (c *Conn) refusal(r *request) wire.Code {
	switch {
	case c.readOnly && r.op != wire.OpCloseSession:
		return wire.ErrNotReadOnly
	case c.hub.options.RefuseEphemerals && prepare.CreatesEphemeral(r.op, r.body):
		return wire.ErrEphemeralOnLocalSession
	case c.hub.diskFull.Load() && prepare.NeedsDisk(r.op, r.body):
		return prepare.ErrShortage
	}
	return wire.OK
}

func (c *Conn) answerWriteLocally(r *request, code wire.Code) bool {
	if !c.awaitIdle() {
		return false
	}
	c.reply(r.xid, code)
	c.answered++
	if r.op == wire.OpCloseSession {
		c.finishLocked()
	}
	return true
}

// forward adds to the writes that submit hands over at the end of this Receive.
func (c *Conn) forward(op wire.Op, identities, body []byte) {
	if c.submission == nil {
		c.submission = c.hub.submissions.get()
	}
	c.submission.bytes = prepare.AppendRequest(c.submission.bytes, &prepare.Request{
		Session: c.session, Conn: c.id, Seq: c.seq, Op: op, Identities: identities, Body: body,
	})
}

func (c *Conn) submit() {
	if c.enqueued != 0 {
		c.hub.inFlight.Add(int64(c.enqueued))
		c.enqueued = 0
	}
	if c.submission != nil {
		c.hub.replica.Submit(c.submission.bytes)
		c.hub.submissions.put(c.submission)
		c.submission = nil
	}
}

func (c *Conn) sync(r *request) bool {
	if c.readOnly {
		return c.answerWriteLocally(r, wire.ErrNotReadOnly)
	}
	if !c.deferRead(r) {
		return false
	}
	c.pending.at(c.pending.len() - 1).ticket = c.hub.startSync(c)
	return true
}

// applied answers the write at the head of the queue, and the reads behind it,
// before the applier goes on to the session's next write.
func (c *Conn) applied(txn *tree.Txn, outcomes []tree.Outcome, events int) (answered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase == closed {
		return false
	}
	if c.appliedSeq = prepare.NextSeq(c.appliedSeq); txn.Seq != c.appliedSeq || c.pending.len() == 0 || c.pending.at(0).kind != pendingWrite {
		c.log().Error("closing a client whose write was applied out of order", "seq", txn.Seq, "expected", c.appliedSeq)
		c.closeLocked()
		return false
	}
	p := c.pending.pop()
	if isLargeMulti(&p) {
		c.releaseLargeMultis(p.size)
	}
	c.noteEphemerals(txn)
	c.noteFanOut(events)
	if p.keepers {
		c.out.end(prepare.AppendKeeperReply(c.out.begin(), p.xid, p.body, txn, outcomes))
	} else {
		c.out.end(prepare.AppendReply(c.out.begin(), p.xid, txn, outcomes))
	}
	if audit := c.hub.options.Audit; audit != nil {
		audit.Write(c.auditClient(), txn, prepare.RequestPath(p.op, p.body))
	}
	c.retire(&p, txn.Effects)
	if p.op == wire.OpCloseSession {
		c.lease.End()
		c.finishLocked() // Before the flush is asked for, which another goroutine may do at once.
	}
	c.answerDeferred()
	return true
}

func (c *Conn) synced(ticket uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase != closed {
		c.syncedTicket = ticket
		c.answerDeferred()
	}
}

func (c *Conn) answerDeferred() {
	for done := 0; c.pending.len() > 0; done++ {
		if head := c.pending.at(0); head.kind == pendingWrite || head.ticket > c.syncedTicket {
			break
		}
		if done%tree.PrefetchWidth == 0 {
			c.prefetchDeferred()
		}
		p := c.pending.pop()
		c.answer(p.request)
		c.retire(&p, nil)
	}
	if c.pending.len() <= c.resumeAt {
		c.resumeAt = -1
		c.link.Resume()
	}
	c.out.flushSoon()
}

// retire accounts for an answered request. Those that arrived together are
// settled together, which saves a clock reading and shared counters for each.
func (c *Conn) retire(p *pendingRequest, effects []tree.Effect) {
	run := &c.retired
	run.bytes += p.size
	if p.kind == pendingWrite {
		run.writes++
	} else {
		run.reads++
	}
	if c.pending.len() > 0 && c.pending.at(0).arrived == p.arrived {
		return
	}
	c.hub.inFlight.Add(int64(-run.bytes))
	c.recordLatency(p.arrived, run.reads, run.writes)
	c.logIfSlow(c.stats.lastLatency, p.request, effects)
	*run = retired{}
}

// retired sums answered requests that are not yet settled.
type retired struct {
	bytes         int
	reads, writes int64
}
