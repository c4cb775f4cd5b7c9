package leader

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/session"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// longestPause is the most that one gap between two readings of the clock counts
// against sessions. While this process stood still, it could not hear them.
const longestPause = 500 * time.Millisecond

const expiriesLoggedAtOnce, expiriesLoggedEachSecond = 100, 10

// sessions times them on a clock that never runs faster than the real one, so none expires early.
type sessions struct {
	*session.Tracker
	clock  time.Duration
	readAt time.Time
	logged *rate.Limiter
}

// ExpiryBucket lists the sessions that expire at one time unless they show life.
type ExpiryBucket struct {
	At       time.Time
	Sessions []wire.SessionID
}

func (l *Leader) sessionClock() time.Duration {
	s, now := &l.sessions, l.options.Now()
	s.clock, s.readAt = s.clock+min(now.Sub(s.readAt), longestPause), now
	return s.clock
}

// takeOverSessions gives each its full timeout, since what the last leader heard is lost.
func (l *Leader) takeOverSessions() {
	l.sessions = sessions{Tracker: session.NewTracker(l.options.Tick), readAt: l.options.Now(), logged: rate.NewLimiter(expiriesLoggedEachSecond, expiriesLoggedAtOnce)}
	for _, s := range l.env.Tree.Sessions() {
		if prepare.IsEnding(s) {
			l.preparer.TakeOverEnding(s.ID)
		} else {
			l.sessions.Track(s.ID, s.Timeout, 0)
		}
	}
}

// Hear gives the sessions of a report a full timeout from now. It refuses those
// that it does not know, or has given up.
func (l *Leader) Hear(report []wire.SessionID) (refused []wire.SessionID) {
	now := l.sessionClock()
	for _, id := range report {
		if !l.sessions.Touch(id, now) {
			refused = append(refused, id)
		}
	}
	return refused
}

// prepareHandshake takes it for a report, as its connection does. Tracking begins only
// here: a tree that lags could bring back a session that has been given up since.
func (l *Leader) prepareHandshake(p *proposal, r *prepare.Request) {
	added := p.add(l.preparer.Prepare(p.payload, r, p.next, p.now))
	if added && r.Op == prepare.OpResumeSession {
		l.env.Counters.Resumes++
	}
	if owner, timeout := l.preparer.Owner(r.Session); added && owner == r.Conn {
		l.sessions.Track(r.Session, timeout, l.sessionClock())
	}
}

// SessionChanged takes each applied handshake, and each end of a session.
func (l *Leader) SessionChanged(txn *tree.Txn) {
	switch {
	case txn.Code != wire.OK:
	case prepare.IsHandshake(txn.Op):
		l.sessions.Touch(txn.Session, l.sessionClock())
	default:
		l.sessions.Forget(txn.Session)
	}
}

func (l *Leader) expireSilent() {
	l.expired = append(l.expired, l.sessions.Expired(l.sessionClock())...)
}

// logExpiry is the only word of a session whose member is gone.
func (l *Leader) logExpiry(id wire.SessionID) {
	if l.sessions.logged.AllowN(l.options.Now(), 1) {
		l.options.Logger.Info("expiring a session", "session", id)
	}
}

// Expire ends a session now.
func (l *Leader) Expire(id wire.SessionID) {
	l.sessions.Forget(id)
	l.expired = append(l.expired, id)
}

// Expiries lists the sessions by time of expiry.
func (l *Leader) Expiries() (buckets []ExpiryBucket) {
	s := &l.sessions
	for _, b := range s.Buckets() {
		buckets = append(buckets, ExpiryBucket{At: s.readAt.Add(b.Deadline - s.clock), Sessions: b.Sessions})
	}
	return buckets
}
