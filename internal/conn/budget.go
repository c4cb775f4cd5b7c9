package conn

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/internal/zookeeper/config"
)

const (
	// tightOutputLimit is how much a connection may leave unread while the budget is tight.
	tightOutputLimit = 16 << 10
	// stuckAfter is how long a client may take none of its output before what that
	// shares with the tree counts too. The tree moves on, and leaves the old values to it.
	stuckAfter = time.Second
)

// budget bounds the memory that all connections together hold in output and in
// unfinished requests. Above half of it they are slowed. Above all of it, those
// that hold the most are closed.
type budget struct {
	limit    int64
	held     atomic.Int64
	shedding atomic.Bool
}

// budgetLimit always has room for one request and one reply of the largest size.
func budgetLimit(limits *config.Limits) int64 {
	limit := int64(limits.OutputBytes.Value)
	if limits.Memory > 0 {
		limit = min(limit, limits.Memory/4)
	}
	return max(limit, 4*int64(limits.Frame.Value))
}

func (b *budget) tight() bool { return b.held.Load() > b.limit/2 }

func (b *budget) exceeded() bool { return b.held.Load() > b.limit }

// holdings is the memory behind one connection. The outbox's lock guards it.
type holdings struct {
	owned       int // by the sealed segments
	shared      int // of theirs, with the tree
	inTransport int // the last write, until it has drained
	input       int
	stuck       bool
	charged     int // to the budget
}

// settle tells the budget what the connection holds now. It is called where that
// can have grown much or is about to stay, so a flush that sends all touches no shared counter.
func (o *outbox) settle() {
	h := &o.holdings
	holds := h.owned + h.inTransport + h.input
	if o.tail != nil {
		holds += cap(o.tail.bytes)
	}
	if h.stuck {
		holds += h.shared
	}
	if o.closed {
		holds = 0
	}
	if holds != h.charged {
		o.conn.hub.charge(holds - h.charged)
		h.charged = holds
	}
}

// chargeInput records the memory behind requests that are incomplete or being worked on.
func (o *outbox) chargeInput(bytes int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.holdings.input = bytes
	o.settle()
}

// noticeIfStuck is called by the sweep.
func (o *outbox) noticeIfStuck(now time.Duration) {
	if o.size.Load() == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.holdings.stuck = o.blocked && now-o.blockedAt >= stuckAfter
	o.settle()
}

func (o *outbox) charged() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.holdings.charged
}

func (h *Hub) charge(bytes int) {
	b := &h.budget
	if b.held.Add(int64(bytes)) > b.limit && b.shedding.CompareAndSwap(false, true) {
		h.background(h.shed) // The caller holds locks that closing needs.
	}
}

func (h *Hub) shed() {
	b := &h.budget
	for again := true; again; again = b.exceeded() && b.shedding.CompareAndSwap(false, true) {
		h.closeLargestHolders()
		b.shedding.Store(false)
	}
}

// closeLargestHolders leaves some room, so that it need not look at every connection again at once.
func (h *Hub) closeLargestHolders() {
	type holder struct {
		conn  *Conn
		bytes int
	}
	var holders []holder
	for _, c := range h.all() {
		if bytes := c.out.charged(); bytes > 0 {
			holders = append(holders, holder{c, bytes})
		}
	}
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(b.bytes, a.bytes) })
	limit := config.Limit[int]{Value: int(h.budget.limit), Setting: h.options.Limits.OutputBytes.Setting}
	if limit.Value < h.options.Limits.OutputBytes.Value {
		limit.Setting = config.MemoryLimitKey
	}
	for _, each := range holders {
		if h.budget.held.Load() <= h.budget.limit/8*7 {
			return
		}
		each.conn.close()
		h.incidents.shed.Add(1)
		each.conn.logLimit(limit, "closing the client that holds the most of the budget for output", "bytes", each.bytes)
	}
}

// awaitBudget reports whether a request above the frame limit must wait to be read.
// While the budget is tight they are read one at a time, or none might ever be
// complete before it is closed. The sweep offers the input again.
func (c *Conn) awaitBudget() bool {
	h := c.hub
	if h.largeRequest.CompareAndSwap(nil, c) || h.largeRequest.Load() == c || !h.budget.tight() {
		return false
	}
	c.holdInput()
	c.awaitsBudget.Store(true)
	return true
}

// accountForInput ends a Receive that has left this many bytes with the transport.
func (c *Conn) accountForInput(left int) {
	held := 2 * left // The transport's buffer grows by doubling.
	if t := c.translation; t != nil && t.frames != nil {
		held = t.inputMemory(left)
	}
	if held += c.jobBytes; held != c.inputHeld {
		c.inputHeld = held
		if c.out.chargeInput(held); held == 0 {
			c.hub.largeRequest.CompareAndSwap(c, nil)
		}
	}
}
