package replica

import (
	"slices"
	"sync"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/recycle"
	"github.com/zabra/zabra/internal/replica/leader"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

const (
	// bundleBytes is the size at which a bundle takes no more requests.
	bundleBytes = 128 << 10
	// forwardWindow bounds what one origin has passed on and not yet seen applied.
	forwardWindow = 4 << 20
)

// inbox has a lock of its own, because connections submit while they hold locks
// that applying takes too.
type inbox struct {
	mu      sync.Mutex
	bundles [][]byte
	spare   recycle.Buffers
	ticket  uint64
	waiting bool // something has come since the last collect
}

// Submit takes requests encoded by prepare.AppendRequest, and copies them. It
// reports whether a Step has become necessary.
func (c *Core) Submit(requests []byte) (wake bool) {
	in := &c.forwarder.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	if n := len(in.bundles); n == 0 || len(in.bundles[n-1]) >= bundleBytes {
		in.bundles = append(in.bundles, in.spare.Get())
	}
	last := &in.bundles[len(in.bundles)-1]
	*last = append(*last, requests...)
	wake, in.waiting = !in.waiting, true
	return wake
}

// Sync starts a linearizable sync, which Clients.Synced answers.
func (c *Core) Sync() (ticket uint64, wake bool) {
	in := &c.forwarder.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	in.ticket++
	wake, in.waiting = !in.waiting, true
	return in.ticket, wake
}

// forwarder keeps this server's requests and syncs until their fate is settled.
type forwarder struct {
	inbox inbox

	kept        []bundle
	taken, sent int // how many of kept the present leader has taken, and was sent
	sentBytes   int
	numbered    uint64
	spent       recycle.Buffers
	// greeted lists handshakes that are applied, but may still be in kept. They
	// have no sequence number, and a repeat could take a session back.
	greeted []greeting

	syncsAsked, syncsSent, syncsAnswered uint64
}

// bundle is a run of requests, which travel and are forgotten together.
type bundle struct {
	number   uint64
	requests []byte
	// takenAt is where the leader's log ended when it had taken them all.
	takenAt  wire.Zxid
	blamedIn wire.Epoch // whose leader was lost after it was sent, and before it was taken
}

type greeting struct {
	conn    tree.ConnID
	through uint64 // the last bundle that could hold it
}

// collect empties the inbox.
func (f *forwarder) collect() {
	in := &f.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, requests := range in.bundles {
		f.numbered++
		f.kept = append(f.kept, bundle{number: f.numbered, requests: requests})
	}
	for len(f.spent) > 0 {
		in.spare.Put(f.spent.Get())
	}
	clear(in.bundles)
	in.bundles, in.waiting, f.syncsAsked = in.bundles[:0], false, in.ticket
}

func (f *forwarder) windowOpen() bool { return f.sent < len(f.kept) && f.sentBytes < forwardWindow }

func (c *Core) canForward() bool {
	f := &c.forwarder
	return c.standing.inStep && (f.windowOpen() || f.syncsSent < f.syncsAsked)
}

// forward passes requests and syncs to the leader, which may be this member.
func (c *Core) forward() {
	f := &c.forwarder
	f.collect()
	if !c.canForward() {
		return
	}
	for ; f.windowOpen(); f.sent++ {
		b := f.kept[f.sent]
		f.sentBytes += len(b.requests)
		if c.leader != nil {
			c.leader.Take(leader.Bundle{Origin: c.options.ID, Number: b.number, Requests: b.requests})
		} else {
			c.peers.tell(c.standing.leader, message{kind: msgRequests, number: b.number, payload: b.requests})
		}
	}
	if f.syncsSent < f.syncsAsked {
		f.syncsSent = f.syncsAsked
		c.forwardSync(f.syncsAsked)
	}
}

func (c *Core) forwardSync(ticket uint64) {
	c.afterRound(func(committed wire.Zxid) {
		c.machine.WhenApplied(committed, func() {
			c.forwarder.syncsAnswered, c.output = ticket, true
			c.options.Clients.Synced(ticket)
		})
	})
}

// noteTaken records that the leader has prepared or dropped all through a bundle.
func (f *forwarder) noteTaken(number uint64, at wire.Zxid) {
	for ; f.taken < f.sent && f.kept[f.taken].number <= number; f.taken++ {
		f.kept[f.taken].takenAt = at
	}
}

func (f *forwarder) noteHandshake(conn tree.ConnID) {
	if len(f.kept) > 0 {
		f.greeted = append(f.greeted, greeting{conn: conn, through: f.numbered})
	}
}

// settle forgets the bundles whose transactions are all applied.
func (f *forwarder) settle(applied wire.Zxid) {
	n := 0
	for ; n < f.taken && f.kept[n].takenAt <= applied; n++ {
		f.sentBytes -= len(f.kept[n].requests)
		f.spent.Put(f.kept[n].requests)
	}
	if n == 0 {
		return
	}
	through := f.kept[n-1].number
	f.kept, f.taken, f.sent = slices.Delete(f.kept, 0, n), f.taken-n, f.sent-n
	f.greeted = slices.DeleteFunc(f.greeted, func(g greeting) bool { return g.through <= through })
}

// blameUntaken reports whether a request may be what kills leaders. Within one epoch, only a link was lost.
func (f *forwarder) blameUntaken(epoch wire.Epoch) (again bool) {
	for i := f.taken; i < f.sent; i++ {
		b := &f.kept[i]
		again = again || b.blamedIn != 0 && b.blamedIn != epoch && len(b.requests) > 0
		b.blamedIn = epoch
	}
	return again
}

// pause forgets what a lost leader has taken, since it may have proposed that in vain.
func (f *forwarder) pause() { f.taken, f.sent, f.sentBytes, f.syncsSent = 0, 0, 0, f.syncsAnswered }

// rewind leaves out what a new leader must not be sent.
func (f *forwarder) rewind(connected func(tree.ConnID) bool) {
	greeted := make(map[tree.ConnID]bool, len(f.greeted))
	for _, g := range f.greeted {
		greeted[g.conn] = true
	}
	var r prepare.Request
	for i, b := range f.kept {
		wanted := b.requests[:0]
		for rest := b.requests; len(rest) > 0; {
			after, err := prepare.DecodeRequest(rest, &r)
			if err != nil {
				break
			}
			if connected(r.Conn) && (r.Seq != 0 || !greeted[r.Conn]) {
				wanted = append(wanted, rest[:len(rest)-len(after)]...)
			}
			rest = after
		}
		f.kept[i].requests = wanted
	}
	f.greeted = nil
}

// discard drops the requests of connections that are all gone.
func (f *forwarder) discard() {
	f.pause()
	f.kept, f.greeted = nil, nil
}
