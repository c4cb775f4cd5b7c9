// Package lease decides when a member may answer a session.
//
// A session expires one timeout, T, after the leader last heard of it, and a
// client trusts what it receives for 2T/3. So a member sends a session nothing
// later than T/3 after it sent a report of it that the leader has confirmed.
//
// Connections use a [Lease] each, and the replica takes each [Report] from their
// [Table]. Everything is safe for concurrent use, and nothing waits.
package lease

import (
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/wire"
)

// Holder is the connection that a lease belongs to.
type Holder interface {
	// Silenced reports whether the server keeps the client from showing life. It takes no lock.
	Silenced() bool
	// Renewed says that output which was held back may be offered again.
	Renewed()
}

// Output is what a connection wants to send.
type Output bool

// The kinds of output.
const (
	OnlyEvents Output = false
	Replies    Output = true
)

// Verdict is the answer to Ask.
type Verdict int

// The verdicts.
const (
	Send Verdict = iota
	Hold
	HoldAndHurry // the table wants to report at once: wake whoever collects
)

// Lease is one connection's right to answer. The zero value restricts nothing.
type Lease struct {
	inForce   atomic.Bool
	ownsNodes atomic.Bool
	listed    atomic.Bool  // in the table's next report; changed under its lock
	until     atomic.Int64 // on the table's clock, as is heldSince
	heldSince atomic.Int64 // of a reply, or 0

	// Constant once in force.
	table   *Table
	holder  Holder
	session wire.SessionID
	term    time.Duration

	// The table's lock guards these.
	waiting bool // the holder wants Renewed
	hurried bool // a report has been hurried for it, and is not yet settled
}

// Begin puts the lease in force, once. The handshake is its first report: give
// the time before that was submitted.
func (l *Lease) Begin(t *Table, holder Holder, session wire.SessionID, timeout, submitted time.Duration) {
	l.table, l.holder, l.session, l.term = t, holder, session, timeout/3
	l.until.Store(int64(submitted + l.term))
	l.inForce.Store(true)
}

// End lifts the lease, when its client has closed the session or its connection is gone.
func (l *Lease) End() { l.inForce.Store(false) }

// NoteEphemeral records that the session owns, or did own, an ephemeral node.
func (l *Lease) NoteEphemeral() { l.ownsNodes.Store(true) }

// OwnsNodes reports whether NoteEphemeral has been called.
func (l *Lease) OwnsNodes() bool { return l.ownsNodes.Load() }

// ShowLife puts the session in the next report.
func (l *Lease) ShowLife() {
	if l.inForce.Load() && !l.listed.Load() {
		l.table.mu.Lock()
		l.table.list(l)
		l.table.mu.Unlock()
	}
}

// Ask says whether output may be sent now. While the lease holds it takes no lock.
//
// A reply that is held back counts as life, since its client waits for it. An
// event does not, or a dead client with a watch would keep its locks for ever.
// So an event waits for its client's next ping, unless no lock is at stake.
func (l *Lease) Ask(output Output) Verdict {
	if !l.inForce.Load() || output == OnlyEvents && !l.ownsNodes.Load() {
		return Send
	}
	if !l.holds() {
		if verdict := l.wait(output); verdict != Send {
			return verdict
		}
	}
	if l.heldSince.Load() != 0 {
		l.heldSince.Store(0)
	}
	return Send
}

func (l *Lease) holds() bool { return l.table.Now() < time.Duration(l.until.Load()) }

func (l *Lease) wait(output Output) Verdict {
	t := l.table
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.holds() { // It was renewed a moment ago.
		return Send
	}
	l.waiting = true
	if output == OnlyEvents || l.hurried {
		return Hold
	}
	l.heldSince.CompareAndSwap(0, int64(max(t.Now(), 1)))
	l.hurried = true
	t.waitedFor = append(t.waitedFor, l)
	t.urgent.Store(true)
	return HoldAndHurry
}

// Overdue reports whether a reply has waited T/3. The client should then be sent to another member.
func (l *Lease) Overdue() bool {
	since := time.Duration(l.heldSince.Load())
	return since != 0 && l.inForce.Load() && l.table.Now()-since >= l.term
}
