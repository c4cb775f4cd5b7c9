package replica

import (
	"time"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

const (
	// activityInterval is how often a member tells the leader which sessions live.
	activityInterval = 100 * time.Millisecond
	// longestPause is the most that one gap between ticks counts against
	// sessions. While this process stood still, it could not hear them.
	longestPause = 500 * time.Millisecond
)

type activity struct {
	clock    time.Duration // what sessions are timed by
	polledAt time.Time
	active   []wire.SessionID // scratch
}

func (c *Core) reportActivity(now time.Time) {
	a := &c.activity
	elapsed := now.Sub(a.polledAt)
	if elapsed < activityInterval-TickInterval/2 {
		return
	}
	a.clock, a.polledAt = a.clock+min(elapsed, longestPause), now
	a.active = c.options.Clients.Active(a.active[:0])
	if c.leading != nil {
		c.touch(a.active)
	} else if len(a.active) > 0 {
		c.send(c.leader, note{kind: noteActive, payload: appendIDs(nil, a.active)})
	}
}

// sessionNow is never earlier than the moment that it stands for, so no session
// expires early.
func (c *Core) sessionNow() time.Duration {
	return c.activity.clock + min(c.env.Now().Sub(c.activity.polledAt), longestPause)
}

func (c *Core) touch(sessions []wire.SessionID) {
	now := c.sessionNow()
	for _, id := range sessions {
		c.leading.sessions.Touch(id, now)
	}
}

func (c *Core) noteSession(txn *tree.Txn) {
	handshake := txn.Op == wire.OpCreateSession || txn.Op == prepare.OpResumeSession
	if handshake {
		c.origin.noteHandshake(txn.Conn)
	}
	switch {
	case c.leading == nil || txn.Code != wire.OK:
	case handshake:
		c.leading.sessions.Track(txn.Session, txn.Timeout, c.sessionNow())
	case txn.Op == wire.OpCloseSession:
		c.leading.sessions.Forget(txn.Session)
	}
}

func (c *Core) expireSessions() {
	c.leading.expired = append(c.leading.expired, c.leading.sessions.Expired(c.activity.clock)...)
}

// Expire asks the leader, if there is one, to expire a session now.
func (c *Core) Expire(id wire.SessionID) {
	if c.leading != nil {
		c.leading.expired = append(c.leading.expired, id)
	} else if c.serving {
		c.send(c.leader, note{kind: noteExpire, number: uint64(id)})
	}
}

// Expiries lists the sessions by time of expiry. Only a leader has any.
func (c *Core) Expiries() (buckets []ExpiryBucket) {
	if c.leading == nil {
		return nil
	}
	for _, b := range c.leading.sessions.Buckets() {
		buckets = append(buckets, ExpiryBucket{At: c.activity.polledAt.Add(b.Deadline - c.activity.clock), Sessions: b.Sessions})
	}
	return buckets
}

// reapNodes looks for empty containers and TTL nodes that are due.
func (c *Core) reapNodes(now time.Time) {
	if l := c.leading; len(l.reapable) == 0 && now.Sub(l.reapedAt) >= c.options.ReapInterval {
		l.reapedAt, l.reapable = now, l.preparer.ReapCandidates(now.UnixMilli())
	}
}
