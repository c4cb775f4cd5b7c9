package lease

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zabra/zabra/wire"
)

const (
	term    = time.Second
	session = wire.SessionID(7)
)

// rig is one lease, its holder, and a table whose clock the test moves.
type rig struct {
	*testing.T
	*Table
	lease    Lease
	now      time.Duration
	silenced bool
	renewals atomic.Int32
}

func (r *rig) Silenced() bool { return r.silenced }
func (r *rig) Renewed()       { r.renewals.Add(1) }

func newRig(t *testing.T) *rig {
	r := &rig{T: t}
	r.Table = &Table{Now: func() time.Duration { return r.now }}
	r.lease.Begin(r.Table, r, session, 3*term, 0)
	return r
}

// lapsed returns a rig whose lease has just run out.
func lapsed(t *testing.T) *rig {
	r := newRig(t)
	r.now = term
	return r
}

func (r *rig) ask(output Output, want Verdict) {
	r.Helper()
	if got := r.lease.Ask(output); got != want {
		r.Fatalf("at %v the verdict is %d, want %d", r.now, got, want)
	}
}

func (r *rig) expectSessions(report Report, want ...wire.SessionID) Report {
	r.Helper()
	if got := report.Sessions(); !slices.Equal(got, want) {
		r.Fatalf("the report has %v, want %v", got, want)
	}
	return report
}

func (r *rig) reportLife() Report {
	r.Helper()
	r.lease.ShowLife()
	r.lease.ShowLife()
	return r.expectSessions(r.Collect(), session)
}

func (r *rig) expectLapseAt(end time.Duration) {
	r.Helper()
	r.now = end - 1
	r.ask(Replies, Send)
	r.now = end
	r.ask(Replies, HoldAndHurry)
}

func TestFirstTermCountsFromTheHandshake(t *testing.T) { newRig(t).expectLapseAt(term) }

func TestTermCountsFromCollection(t *testing.T) {
	r := lapsed(t)
	report := r.reportLife()
	r.now += term / 2
	if report.Confirm(nil) {
		t.Error("a holder that does not wait was told")
	}
	r.expectLapseAt(2 * term)
}

func TestLateConfirmationDoesNotShortenTheLease(t *testing.T) {
	r := newRig(t)
	older := r.reportLife()
	r.now = term
	r.reportLife().Confirm(nil)
	older.Confirm(nil)
	r.expectLapseAt(2 * term)
}

func TestRefusedSessionIsNotRenewedButIsReportedAgain(t *testing.T) {
	r := lapsed(t)
	r.ask(Replies, HoldAndHurry)
	r.CollectUrgent()
	if r.Collect().Confirm([]wire.SessionID{9, 8, session}) || r.renewals.Load() != 0 {
		t.Error("the holder was told")
	}
	r.ask(Replies, Hold)
	r.expectSessions(r.Collect(), session).Confirm([]wire.SessionID{8})
	r.ask(Replies, Send)
}

func TestRetryReportsAgainAndRenewsNothing(t *testing.T) {
	r := lapsed(t)
	lost := r.reportLife()
	r.expectSessions(r.Collect())
	lost.Retry()
	r.expectSessions(r.Collect(), session)
	r.ask(Replies, HoldAndHurry)
}

func TestHeldReplyIsReportedAtOnceAndOnlyOnce(t *testing.T) {
	r := lapsed(t)
	var bystander Lease
	bystander.Begin(r.Table, r, 8, 3*term, 0)
	bystander.ShowLife()
	r.ask(Replies, HoldAndHurry)
	r.ask(Replies, Hold)
	wasUrgent := r.Urgent()
	report := r.expectSessions(r.CollectUrgent(), session)
	if !wasUrgent || r.Urgent() {
		t.Errorf("urgent before the report: %v, after it: %v", wasUrgent, r.Urgent())
	}
	if !report.Confirm(nil) || r.renewals.Load() != 1 {
		t.Errorf("the holder was told %d times", r.renewals.Load())
	}
	r.expectSessions(r.Collect(), 8, session)
	r.expectLapseAt(2 * term)
}

func TestOnlyAnOwnersEventsWaitAndTheyAreNoSignOfLife(t *testing.T) {
	r := lapsed(t)
	r.ask(OnlyEvents, Send)
	r.lease.NoteEphemeral()
	r.ask(OnlyEvents, Hold)
	if r.now += 9 * term; r.Urgent() || !r.Idle() || r.lease.Overdue() {
		t.Error("the event was taken for a reply")
	}
	if !r.reportLife().Confirm(nil) {
		t.Error("the holder was not told")
	}
	r.ask(OnlyEvents, Send)
}

func TestReplyIsOverdueAfterOneTermUntilItLeaves(t *testing.T) {
	r := lapsed(t)
	r.ask(Replies, HoldAndHurry)
	stale := r.CollectUrgent()
	if r.now += term - 1; r.lease.Overdue() {
		t.Error("it is overdue early")
	}
	r.now++
	stale.Confirm(nil)
	if r.ask(Replies, HoldAndHurry); !r.lease.Overdue() {
		t.Error("a confirmation that came too late restarted the wait")
	}
	r.CollectUrgent().Confirm(nil)
	if r.ask(Replies, Send); r.lease.Overdue() {
		t.Error("it is overdue after it has left")
	}
}

func TestSilencedSessionStaysInTheReports(t *testing.T) {
	r := newRig(t)
	r.silenced = true
	r.reportLife()
	r.silenced = false
	r.expectSessions(r.Collect(), session)
	r.expectSessions(r.Collect())
}

func TestEndedLeaseRestrictsNothingAndIsForgotten(t *testing.T) {
	r := lapsed(t)
	r.lease.ShowLife()
	r.ask(Replies, HoldAndHurry)
	r.lease.End()
	r.now += term
	if r.ask(Replies, Send); r.lease.Overdue() {
		t.Error("it is overdue")
	}
	r.Tidy()
	r.expectSessions(r.CollectUrgent())
	r.expectSessions(r.Collect())
}

func TestConfirmationBetweenTheCheckAndTheWaitIsSeen(t *testing.T) {
	r := lapsed(t)
	r.lease.NoteEphemeral()
	report := r.reportLife()
	// Ask reads the clock and the lease before it takes the table's lock.
	if r.lease.holds() {
		t.Fatal("the lease has not lapsed")
	}
	report.Confirm(nil)
	if verdict := r.lease.wait(OnlyEvents); verdict != Send {
		t.Errorf("the verdict is %d, and nobody will wake the holder", verdict)
	}
}

func TestNoWakeUpIsLostWhenAskRacesWithConfirm(t *testing.T) {
	for range 10_000 {
		r := lapsed(t)
		report := r.reportLife()
		var verdict Verdict
		var both sync.WaitGroup
		both.Go(func() { verdict = r.lease.Ask(Replies) })
		both.Go(func() { report.Confirm(nil) })
		if both.Wait(); (verdict == Send) != (r.renewals.Load() == 0) {
			t.Fatalf("the verdict is %d, with %d renewals", verdict, r.renewals.Load())
		}
	}
}
