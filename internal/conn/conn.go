// Package conn serves client connections: the handshake, reads, the order of
// requests, and one outgoing queue each.
//
// A read with nothing before it is answered on the goroutine that received it.
// A write goes to the replica and waits in the connection's pending queue, with
// the cheap reads that came behind it; applying the write answers them all. Any
// other request stays in the transport's buffer until that queue is empty.
//
// Output leaves the queue only while the session's lease holds: see package lease.
//
// Locks are taken in this order: the replica's, Conn.mu, the overseer's, the
// tree's, the watch table's, the outbox's, the lease table's. But for largeRead,
// the Hub's other locks are never held while taking another.
package conn

import (
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/internal/auth/sasl"
	"github.com/zabra/zabra/internal/lease"
	"github.com/zabra/zabra/internal/watch"
	"github.com/zabra/zabra/transport"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

type phase uint8

const (
	greeting phase = iota // no handshake yet
	opening               // the session is being opened or resumed
	open
	closing // takes no more requests, but still owes output
	closed
)

// Conn is one client connection. It implements transport.Handler.
type Conn struct {
	hub       *Hub
	link      transport.Conn
	id        tree.ConnID
	addr      netip.Addr
	accepted  time.Time
	meter     *meter
	watcher   *watch.Watcher
	out       outbox
	lease     lease.Lease
	multiTurn multiTurn
	sasl      sasl.ServerExchange
	vetted    vetted
	// translation is nil but for Keeper's dialects. The handshake sets it, before there is any output.
	translation *translation

	identities   atomic.Pointer[identities] // so that events can be filtered without mu
	listed       atomic.Bool                // the handshake is complete
	active       atomic.Bool                // the client showed life since the last sweep
	heldByServer atomic.Bool                // input is stalled through no fault of the client
	gone         atomic.Bool                // the phase is closed
	awaitsBudget atomic.Bool                // to send a large request
	deadline     atomic.Int64               // on the hub's clock; 0 for none

	// Set under mu before listed is, and constant from then on.
	session  wire.SessionID
	password [wire.PasswordSize]byte
	timeout  time.Duration
	tree     *tree.Tree
	readOnly bool // a session of this server alone, while it has no quorum

	mu           sync.Mutex // guards the rest
	phase        phase
	submitted    time.Duration // the handshake, on the hub's clock
	hasReadOnly  bool          // the client's handshake had that field
	keeperForm   bool          // the client reads a multiRead's reply as Keeper writes it
	formSettled  bool          // no later request changes keeperForm
	seq          uint32        // of the last write forwarded
	appliedSeq   uint32
	syncedTicket uint64
	pending      pendingQueue
	multiBytes   int // of its pending large multis
	fanOut       int // events that each of its recent writes caused
	enqueued     int // pending bytes that Hub.inFlight does not count yet
	retired      retired
	lastListing  int32   // the size of the last that was copied at once
	resumeAt     int     // resume input when at most this many are pending; -1 for never
	job          job     // has the connection's turn
	busy         bool    // the job is running
	countedAhead bool    // for the write that begins the input
	jobBytes     int     // of the request that it keeps
	inputHeld    int     // as the outbox was last told
	submission   *buffer // writes of the current Receive
	oversized    oversized
	inputEnded   bool
	arrived      time.Duration // when the current Receive began, on the hub's clock
	answered     int64         // requests that the current Receive answered at once
	stats        connStats
	overseen     *overseen
}

// Closed implements transport.Handler.
func (c *Conn) Closed() {
	c.mu.Lock()
	c.abandon()
	c.mu.Unlock()
	c.out.close()
	c.lease.End()
	c.hub.largeRequest.CompareAndSwap(c, nil)
	c.hub.remove(c)

	const removableAtOnce = 1000
	if c.watcher.Len() > removableAtOnce {
		c.hub.background(c.watcher.Close)
	} else {
		c.watcher.Close()
	}
}

// Drained implements transport.Handler.
func (c *Conn) Drained() {
	c.showLife()
	c.out.drained()
}

// EndOfInput implements transport.Handler. What the client has sent is still answered.
func (c *Conn) EndOfInput() {
	c.mu.Lock()
	c.inputEnded = true
	c.mu.Unlock()
	c.link.Resume()
}

// Deliver implements watch.Sink.
func (c *Conn) Deliver(frame []byte, acl []wire.ACL, audience int) {
	switch {
	case !c.may(wire.PermRead, acl):
	case c.out.addEvent(frame, audience > smallAudience):
		c.hub.writers.events++
		c.hub.incidents.eventBytes.Add(int64(len(frame)))
	default:
		c.logLimit(c.hub.options.Limits.UnreadEvents, "closing a client that does not read its watch events")
		c.out.close()
		c.link.Close()
	}
}

// close ends the connection without another byte. The session lives on.
func (c *Conn) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closeLocked()
}

func (c *Conn) closeLocked() {
	if c.phase != closed {
		c.hub.incidents.dropped.Add(1)
	}
	c.abandon()
	c.out.close()
	c.link.Close()
}

func (c *Conn) abandon() {
	if c.phase = closed; c.hub.options.Audit != nil && c.pending.len() > 0 {
		c.hub.rememberDeparted(c)
	}
	c.gone.Store(true)
	c.releaseLargeMultis(c.multiBytes)
	c.hub.inFlight.Add(int64(c.enqueued - c.pending.bytes - c.retired.bytes))
	c.pending, c.enqueued, c.retired = pendingQueue{}, 0, retired{}
}

// finishLocked ends the connection once its output has been flushed.
func (c *Conn) finishLocked() {
	if c.phase != closed {
		c.phase = closing
		c.setDeadline(c.hub.options.Limits.Handshake.Value + c.timeout)
		c.out.finish()
	}
}

func (c *Conn) setDeadline(after time.Duration) { c.deadline.Store(int64(c.hub.now() + after)) }

// reply queues an answer without a body.
func (c *Conn) reply(xid wire.Xid, code wire.Code) { c.endReply(c.beginReply(xid, code)) }

// beginReply locks the outbox. Append the body, and call endReply.
func (c *Conn) beginReply(xid wire.Xid, code wire.Code) (b []byte, start int) {
	return wire.BeginReply(c.out.begin(), xid, c.tree.Applied(), code)
}

func (c *Conn) endReply(b []byte, start int) { c.out.end(wire.EndFrame(b, start)) }
