package replica

import (
	"slices"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/jute"
	"github.com/zabra/zabra/internal/lease"
	"github.com/zabra/zabra/wire"
)

const (
	// reportInterval is how often a member tells the leader which sessions live.
	reportInterval = 100 * time.Millisecond
	// idleReportInterval is the longest between empty reports, which only measure the lag.
	idleReportInterval = 500 * time.Millisecond

	// maxHurried is how many unconfirmed reports stop the next urgent one, so that more share it.
	maxHurried     = 4
	maxUnconfirmed = 256
)

// reports holds those of this member's that the leader has not confirmed.
type reports struct {
	numbered    uint64
	unconfirmed []sentReport
	regularAt   time.Time
}

type sentReport struct {
	lease.Report
	number uint64
	at     time.Time
}

func (r *reports) retry() {
	for _, sent := range r.unconfirmed {
		sent.Retry()
	}
	r.unconfirmed = nil
}

func (c *Core) reportRegularly(now time.Time) {
	leases := c.options.Leases
	if !c.standing.inStep {
		leases.Tidy()
		return
	}
	interval := reportInterval
	if leases.Idle() && !leases.Urgent() {
		interval = min(idleReportInterval, c.options.SyncTimeout/10)
	}
	if now.Sub(c.reports.regularAt) >= interval-TickInterval/2 {
		c.reports.regularAt = now
		c.report(now, leases.Collect())
		if leases.Urgent() {
			c.report(now, leases.CollectUrgent())
		}
	}
}

func (c *Core) canHurry() bool {
	return c.options.Leases.Urgent() && c.standing.inStep && len(c.reports.unconfirmed) < maxHurried
}

func (c *Core) reportUrgently() {
	if c.canHurry() {
		c.report(c.env.Now(), c.options.Leases.CollectUrgent())
	}
}

func (c *Core) report(now time.Time, report lease.Report) {
	r, to := &c.reports, c.standing.leader
	if len(r.unconfirmed) == maxUnconfirmed {
		r.unconfirmed[0].Retry()
		r.unconfirmed = slices.Delete(r.unconfirmed, 0, 1)
	}
	r.numbered++
	number, sessions := r.numbered, report.Sessions()
	r.unconfirmed = append(r.unconfirmed, sentReport{report, number, now})
	c.standing.lag.expect(now)

	switch {
	case c.seat != nil:
		c.seat.Report(sessions, func(refused []wire.SessionID) { c.confirmed(number, c.machine.Applied(), refused) })
	case c.leader != nil:
		c.hearReport(sessions, func(committed wire.Zxid, refused []wire.SessionID) { c.confirmed(number, committed, refused) })
	case min(c.maxLevel(), c.env.Links.Level(to)) >= feature.Leases:
		c.peers.tellExpress(to, message{kind: msgReport, number: number, payload: jute.AppendLongs(nil, sessions)})
	default:
		// This leader confirms nothing, but the answer to a sync shows that it has
		// had the report. The log then shows whom it had given up.
		c.peers.tell(to, message{kind: msgActive, payload: jute.AppendLongs(nil, sessions)})
		c.afterRound(func(committed wire.Zxid) {
			c.machine.WhenApplied(committed, func() { c.confirmed(number, committed, nil) })
		})
	}
}

// hearReport is the leader's side. The round proves that no later leader had begun
// to time the sessions when the report came, so none can expire them any sooner.
func (c *Core) hearReport(sessions []wire.SessionID, confirm func(committed wire.Zxid, refused []wire.SessionID)) {
	refused := c.leader.Hear(sessions)
	c.afterRound(func(committed wire.Zxid) { confirm(committed, refused) })
}

func (c *Core) confirmed(number uint64, committed wire.Zxid, refused []wire.SessionID) {
	r := &c.reports
	i := slices.IndexFunc(r.unconfirmed, func(sent sentReport) bool { return sent.number == number })
	if i < 0 {
		return
	}
	sent := r.unconfirmed[i]
	r.unconfirmed = slices.Delete(r.unconfirmed, i, i+1)
	if sent.Confirm(refused) {
		c.output = true
	}
	c.standing.lag.learn(sent.at, committed)
}
