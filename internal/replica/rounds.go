package replica

import (
	"slices"

	"github.com/zabra/zabra/wire"
)

// rounds holds what waits for proof that the leader still leads.
type rounds struct {
	ticket  uint64
	waiters []roundWaiter
	ready   int  // how many of them are confirmed
	begun   bool // zab has been asked since it last advanced
}

type roundWaiter struct {
	ticket    uint64
	committed wire.Zxid
	then      func(committed wire.Zxid)
}

// afterRound calls then once the leader has had all that this member sent before,
// and a quorum has since confirmed it. Whatever had been committed anywhere by now
// is at or below its argument. Nothing is called if the leader is lost first.
func (c *Core) afterRound(then func(committed wire.Zxid)) {
	r := &c.rounds
	r.ticket, r.begun = r.ticket+1, true
	r.waiters = append(r.waiters, roundWaiter{ticket: r.ticket, then: then})
	c.node.Sync(r.ticket)
}

func (r *rounds) confirm(ticket uint64, committed wire.Zxid) {
	for ; r.ready < len(r.waiters) && r.waiters[r.ready].ticket <= ticket; r.ready++ {
		r.waiters[r.ready].committed = committed
	}
}

// finish runs the waiters that are confirmed, after zab has advanced.
func (r *rounds) finish() {
	r.begun = false
	for _, w := range r.waiters[:r.ready] {
		w.then(w.committed)
	}
	r.waiters, r.ready = slices.Delete(r.waiters, 0, r.ready), 0
}

func (r *rounds) forget() { r.waiters, r.ready = nil, 0 }
