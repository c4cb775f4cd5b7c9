package replica

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/zabra/zabra/wire"
)

const (
	keptElections = 16
	// A member that does not serve says what it waits for whenever that changes,
	// but not more often than the first of these, nor less often than the second.
	minWaitLogInterval = time.Second
	maxWaitLogInterval = 30 * time.Second
)

// elections is what a member tells its operator about them.
type elections struct {
	logger     *slog.Logger
	standalone bool
	hook       func(took time.Duration) // may be nil

	recent     []Election
	count      uint64
	underWay   bool
	loggedAt   time.Time
	loggedWait string
}

func (e *elections) begin(now time.Time, cause string, last wire.Zxid) {
	if !e.standalone || e.count > 0 {
		e.logger.Info("looking for a leader", "cause", cause, "zxid", last)
	}
	if e.underWay {
		return
	}
	e.underWay, e.count, e.loggedAt, e.loggedWait = true, e.count+1, now, ""
	if len(e.recent) == keptElections {
		e.recent = slices.Delete(e.recent, 0, 1)
	}
	e.recent = append(e.recent, Election{Began: now, Cause: cause})
}

func (e *elections) end(now time.Time, leader wire.ServerID, epoch wire.Epoch, role Role, applied wire.Zxid) {
	last := &e.recent[len(e.recent)-1]
	e.underWay, last.Took, last.Leader, last.Epoch = false, now.Sub(last.Began), leader, epoch
	if e.hook != nil {
		e.hook(last.Took)
	}
	if !e.standalone {
		e.logger.Info("serving", "role", role, "leader", leader, "epoch", epoch, "zxid", applied, "after", last.Took)
	}
}

func (e *elections) logWaiting(now, since time.Time, waitingFor func() string) {
	quiet := now.Sub(e.loggedAt)
	if quiet < minWaitLogInterval || !e.logger.Enabled(context.Background(), slog.LevelWarn) {
		return
	}
	if waiting := waitingFor(); waiting != e.loggedWait || quiet >= maxWaitLogInterval {
		e.loggedAt, e.loggedWait = now, waiting
		e.logger.Warn("not serving", "waiting_for", waiting, "for", now.Sub(since).Round(time.Millisecond))
	}
}
