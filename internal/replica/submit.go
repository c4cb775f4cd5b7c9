package replica

import (
	"slices"
	"sync"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

const (
	// parcelBytes is the size at which a parcel takes no more requests.
	parcelBytes = 128 << 10
	// forwardWindow bounds what one origin has passed on and not yet seen applied.
	forwardWindow = 4 << 20
)

// inbox has a lock of its own, because connections submit while they hold locks
// that applying takes too.
type inbox struct {
	mu      sync.Mutex
	parcels [][]byte
	spare   buffers
	ticket  uint64
	waiting bool // something has come since the last take
}

// Submit takes requests encoded by prepare.AppendRequest, and copies them. It
// reports whether a Step has become necessary.
func (c *Core) Submit(requests []byte) (wake bool) {
	in := &c.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	if n := len(in.parcels); n == 0 || len(in.parcels[n-1]) >= parcelBytes {
		in.parcels = append(in.parcels, in.spare.get())
	}
	last := &in.parcels[len(in.parcels)-1]
	*last = append(*last, requests...)
	wake, in.waiting = !in.waiting, true
	return wake
}

// Sync starts a linearizable sync, which Clients.Synced answers.
func (c *Core) Sync() (ticket uint64, wake bool) {
	in := &c.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	in.ticket++
	wake, in.waiting = !in.waiting, true
	return in.ticket, wake
}

// take empties the inbox into an origin, if there is one.
func (in *inbox) take(o *origin) (ticket uint64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if o != nil {
		for _, requests := range in.parcels {
			o.numbered++
			o.kept = append(o.kept, parcel{number: o.numbered, requests: requests})
		}
		for len(o.spent) > 0 {
			in.spare.put(o.spent.get())
		}
	}
	clear(in.parcels)
	in.parcels, in.waiting = in.parcels[:0], false
	return in.ticket
}

// parcel is a run of this server's requests, which travel and are forgotten together.
type parcel struct {
	number   uint64
	requests []byte
	// takenAt is where the leader's log ended when it had taken them all.
	takenAt wire.Zxid
}

// origin keeps this server's requests until their fate is settled.
type origin struct {
	kept        []parcel
	taken, sent int // how many of kept the present leader has taken, and was sent
	sentBytes   int
	numbered    uint64
	spent       buffers
	// greeted lists handshakes that are applied, but may still be in kept. They
	// have no sequence number, and a repeat could take a session back.
	greeted []greeting
}

type greeting struct {
	conn    tree.ConnID
	through uint64 // the last parcel that could hold it
}

func (c *Core) collect() { c.syncs.asked = c.inbox.take(&c.origin) }

func (c *Core) canForward() bool {
	return c.serving && c.origin.sent < len(c.origin.kept) && c.origin.sentBytes < forwardWindow
}

// forward passes requests and syncs to the leader, which may be this member.
func (c *Core) forward() {
	for o := &c.origin; c.canForward(); o.sent++ {
		p := o.kept[o.sent]
		o.sentBytes += len(p.requests)
		if c.leading != nil {
			c.deliveries = append(c.deliveries, delivery{origin: c.options.ID, number: p.number, requests: p.requests})
		} else {
			c.send(c.leader, note{kind: noteRequests, number: p.number, payload: p.requests})
		}
	}
	if c.serving && c.syncs.sent < c.syncs.asked {
		c.syncs.sent = c.syncs.asked
		c.node.Sync(c.syncs.asked)
	}
}

// noteTaken records that the leader has prepared or dropped all through a parcel.
func (o *origin) noteTaken(number uint64, at wire.Zxid) {
	for ; o.taken < o.sent && o.kept[o.taken].number <= number; o.taken++ {
		o.kept[o.taken].takenAt = at
	}
}

func (o *origin) noteHandshake(conn tree.ConnID) {
	if len(o.kept) > 0 {
		o.greeted = append(o.greeted, greeting{conn: conn, through: o.numbered})
	}
}

// settle forgets the parcels whose transactions are all applied.
func (o *origin) settle(applied wire.Zxid) {
	n := 0
	for ; n < o.taken && o.kept[n].takenAt <= applied; n++ {
		o.sentBytes -= len(o.kept[n].requests)
		o.spent.put(o.kept[n].requests)
	}
	if n == 0 {
		return
	}
	through := o.kept[n-1].number
	o.kept, o.taken, o.sent = slices.Delete(o.kept, 0, n), o.taken-n, o.sent-n
	o.greeted = slices.DeleteFunc(o.greeted, func(g greeting) bool { return g.through <= through })
}

// rewind prepares to send all that is kept to a new leader.
func (o *origin) rewind(clients Clients) {
	greeted := make(map[tree.ConnID]bool, len(o.greeted))
	for _, g := range o.greeted {
		greeted[g.conn] = true
	}
	var r prepare.Request
	for i, p := range o.kept {
		wanted := p.requests[:0]
		for rest := p.requests; len(rest) > 0; {
			after, err := prepare.DecodeRequest(rest, &r)
			if err != nil {
				break
			}
			if clients.Connected(r.Conn) && (r.Seq != 0 || !greeted[r.Conn]) {
				wanted = append(wanted, rest[:len(rest)-len(after)]...)
			}
			rest = after
		}
		o.kept[i].requests = wanted
	}
	o.taken, o.sent, o.sentBytes, o.greeted = 0, 0, 0, nil
}

func (o *origin) discard() { *o = origin{numbered: o.numbered} }

// syncs tracks the tickets of this server's clients.
type syncs struct {
	asked, sent, answered uint64
	confirmed             []confirmation
}

// confirmation says that a ticket is satisfied once a zxid is applied.
type confirmation struct {
	ticket uint64
	zxid   wire.Zxid
}

func (s *syncs) rewind() { s.sent, s.confirmed = s.answered, nil }

func (c *Core) answerSyncs() {
	s, n := &c.syncs, 0
	for c.serving && n < len(s.confirmed) && s.confirmed[n].zxid <= c.applied {
		n++
	}
	if n > 0 {
		s.answered = min(s.confirmed[n-1].ticket, s.sent)
		s.confirmed = slices.Delete(s.confirmed, 0, n)
		c.options.Clients.Synced(s.answered)
		c.output = true
	}
}
