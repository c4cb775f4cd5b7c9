package session

import (
	"maps"
	"slices"
	"time"

	"github.com/zabra/zabra/wire"
)

// Tracker sorts sessions into buckets by deadline: the last sign of life plus the
// timeout, rounded up to the next tick. Most signs of life so move nothing.
//
// Times are durations since any fixed moment, from a clock that never jumps. A
// Tracker is not safe for concurrent use.
type Tracker struct {
	tick     time.Duration
	sessions map[wire.SessionID]tracked
	buckets  map[time.Duration]map[wire.SessionID]struct{} // by deadline; none is empty
}

type tracked struct{ timeout, deadline time.Duration }

// Bucket is the sessions that expire together, ordered by id.
type Bucket struct {
	Deadline time.Duration
	Sessions []wire.SessionID
}

// NewTracker returns a Tracker whose buckets are one positive tick wide.
func NewTracker(tick time.Duration) *Tracker {
	return &Tracker{
		tick:     tick,
		sessions: map[wire.SessionID]tracked{},
		buckets:  map[time.Duration]map[wire.SessionID]struct{}{},
	}
}

// Track gives a session, new or not, a full timeout from now.
func (t *Tracker) Track(id wire.SessionID, timeout, now time.Duration) {
	t.Forget(id)
	deadline := t.deadline(timeout, now)
	t.sessions[id] = tracked{timeout: timeout, deadline: deadline}
	if t.buckets[deadline] == nil {
		t.buckets[deadline] = map[wire.SessionID]struct{}{}
	}
	t.buckets[deadline][id] = struct{}{}
}

func (t *Tracker) deadline(timeout, now time.Duration) time.Duration {
	return ((now+timeout)/t.tick + 1) * t.tick
}

// Touch notes a sign of life. It does not revive a session that has expired or been forgotten.
func (t *Tracker) Touch(id wire.SessionID, now time.Duration) (tracked bool) {
	s, tracked := t.sessions[id]
	if tracked && t.deadline(s.timeout, now) > s.deadline {
		t.Track(id, s.timeout, now)
	}
	return tracked
}

// Forget stops tracking a session.
func (t *Tracker) Forget(id wire.SessionID) {
	s, ok := t.sessions[id]
	if !ok {
		return
	}
	delete(t.sessions, id)
	if delete(t.buckets[s.deadline], id); len(t.buckets[s.deadline]) == 0 {
		delete(t.buckets, s.deadline)
	}
}

// Expired forgets the sessions whose deadline has come, and returns them ordered by id.
func (t *Tracker) Expired(now time.Duration) []wire.SessionID {
	var expired []wire.SessionID
	for deadline, bucket := range t.buckets {
		if deadline <= now {
			for id := range bucket {
				expired = append(expired, id)
			}
		}
	}
	for _, id := range expired {
		t.Forget(id)
	}
	slices.Sort(expired)
	return expired
}

// Buckets lists the tracked sessions, the soonest deadline first.
func (t *Tracker) Buckets() []Bucket {
	buckets := make([]Bucket, 0, len(t.buckets))
	for _, deadline := range slices.Sorted(maps.Keys(t.buckets)) {
		buckets = append(buckets, Bucket{Deadline: deadline, Sessions: slices.Sorted(maps.Keys(t.buckets[deadline]))})
	}
	return buckets
}
