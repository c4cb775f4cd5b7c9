package control

import (
	"math"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Enforced is a rule at work on one member.
type Enforced struct {
	Rule
	// Hits counts the requests that a limit has delayed, or the connections that a ban or drain has turned away.
	Hits atomic.Int64

	target               Target
	reads, writes, bytes bucket
}

// Set is the rules in force on one member. It is safe for concurrent use, and nil is empty.
type Set struct{ rules []*Enforced }

// Replace returns the set for these rules. Those that have not changed keep their hits and debts.
func (s *Set) Replace(rules Rules) *Set {
	if len(rules) == 0 {
		return nil
	}
	next := new(Set)
	for _, rule := range rules {
		e := s.find(func(e *Enforced) bool { return e.Rule == rule })
		if e == nil {
			e = &Enforced{Rule: rule, reads: newBucket(rule.Reads), writes: newBucket(rule.Writes), bytes: newBucket(rule.Bytes)}
			e.target, _ = ParseTarget(rule.Target) // A drain's is none, and so names no client.
		}
		next.rules = append(next.rules, e)
	}
	return next
}

// All returns the rules, which the caller must not change.
func (s *Set) All() []*Enforced {
	if s == nil {
		return nil
	}
	return s.rules
}

func (s *Set) find(wanted func(*Enforced) bool) *Enforced {
	if i := slices.IndexFunc(s.All(), wanted); i >= 0 {
		return s.rules[i]
	}
	return nil
}

// BanOf returns a ban that is in force against a client, or nil.
func (s *Set) BanOf(c Client) *Enforced {
	return s.find(func(e *Enforced) bool { return e.Kind == Ban && e.target.names(c) && !e.Lapsed(time.Now()) })
}

// DrainOf returns the rule that drains a member, or nil.
func (s *Set) DrainOf(member string) *Enforced {
	return s.find(func(e *Enforced) bool { return e.Kind == Drain && e.Target == member })
}

// Cost is what a request takes from a limit.
type Cost struct{ Reads, Writes, Bytes int }

// Bill gathers what one request costs under each limit that may concern its client.
type Bill []billed

type billed struct {
	*Enforced
	cost Cost
}

// BillFor is empty if no limit can concern the client.
func (s *Set) BillFor(c Client) (bill Bill) {
	for _, e := range s.All() {
		if e.Kind == Limit && (e.target.Subtree != "" || e.target.names(c)) {
			bill = append(bill, billed{Enforced: e})
		}
	}
	return bill
}

// Clear begins the next request.
func (b Bill) Clear() {
	for i := range b {
		b[i].cost = Cost{}
	}
}

// Add counts one operation, whose path is empty if it has none. It asks for the size only if a limit needs it.
func (b Bill) Add(path string, write bool, size func() int) {
	for i := range b {
		item := &b[i]
		if !item.covers(path) {
			continue
		}
		if write {
			item.cost.Writes++
		} else {
			item.cost.Reads++
		}
		if item.Bytes > 0 {
			item.cost.Bytes += size()
		}
	}
}

// queueLength bounds how far ahead turns are given out. Or else a client that
// gives up and reconnects would leave a debt that grows without end.
const queueLength = 10 * time.Second

// Pay takes the request's turn under every limit, and says how long it must wait for
// that. If the queue is too long it takes none, and says when to try again, which is no new hit.
func (b Bill) Pay(again bool) (wait time.Duration, paid bool) {
	var now time.Time
	for i := range b {
		if e, cost := b[i].Enforced, b[i].cost; cost != (Cost{}) {
			now = time.Now()
			own := max(e.reads.debt(now, cost.Reads), e.writes.debt(now, cost.Writes), e.bytes.debt(now, cost.Bytes))
			if wait = max(wait, own); own > 0 && !again {
				e.Hits.Add(1)
			}
		}
	}
	if wait > queueLength {
		return wait - queueLength, false
	}
	for i := range b {
		e, cost := b[i].Enforced, b[i].cost
		e.reads.take(now, cost.Reads)
		e.writes.take(now, cost.Writes)
		e.bytes.take(now, cost.Bytes)
	}
	return wait, true
}

// PayLate adds bytes to what a request has paid. Later requests wait for them.
func (b Bill) PayLate(path string, bytes int) {
	for i := range b {
		if item := &b[i]; item.covers(path) {
			item.bytes.take(time.Now(), bytes)
		}
	}
}

func (e *Enforced) covers(path string) bool {
	return e.target.Subtree == "" || path != "" && e.target.holds(path)
}

// bucket holds a second's worth. A request waits for the debts before it and not for
// its own, so one that is larger than the bucket still passes.
type bucket struct{ *rate.Limiter }

func newBucket(perSecond float64) bucket {
	if perSecond <= 0 {
		return bucket{}
	}
	return bucket{rate.NewLimiter(rate.Limit(perSecond), int(min(math.Ceil(perSecond), math.MaxInt32)))}
}

func (b bucket) debt(now time.Time, n int) time.Duration {
	if b.Limiter == nil || n == 0 {
		return 0
	}
	return time.Duration(-b.TokensAt(now) / float64(b.Limit()) * float64(time.Second))
}

func (b bucket) take(now time.Time, n int) {
	if b.Limiter == nil {
		return
	}
	const largest = 64 << 20 // No reply is larger, whatever a multiRead asks for.
	for left, burst := min(n, largest), b.Burst(); left > 0; left -= burst {
		b.ReserveN(now, min(left, burst))
	}
}
