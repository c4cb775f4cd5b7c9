package zab

import (
	"testing"
	"time"

	"github.com/zabra/zabra/wire"
)

// asyncScript is an AsyncHost whose disk work ends only when the test says so.
type asyncScript struct {
	*script
	work                      []func()
	readingFloor, readingNext bool
	told                      status // to its peers, most recently
	cause                     string // of the last Looking
}

// More actions. A bare kind is a message to server 1.
type (
	sentTo struct {
		id   wire.ServerID
		kind kind
	}
	express     sentTo
	truncated   wire.Zxid
	confirmed   uint64
	established wire.Epoch
	fetched     wire.ServerID
)

// newAsyncScript is newScript with these batches in its log.
func newAsyncScript(log ...Batch) *asyncScript {
	s := &asyncScript{script: newScript()}
	config := s.config
	if s.log = log; len(log) > 0 {
		config.Last = log[len(log)-1].Last
	}
	s.Node = NewAsync(config, s, s.now)
	s.LinkUp(1)
	return s
}

func (s *asyncScript) note(action any) { s.actions = append(s.actions, action) }

func (s *asyncScript) Send(to wire.ServerID, header, payload []byte) {
	switch k := kind(header[0]); {
	case k == kindStatus:
		s.told, _ = decodeStatus(s.id, payload)
	case to == 1:
		s.note(k)
	default:
		s.note(sentTo{to, k})
	}
}

func (s *asyncScript) SendExpress(to wire.ServerID, m []byte) { s.note(express{to, kind(m[0])}) }

func (s *asyncScript) BeginSave(state State, done func()) {
	s.Save(state)
	s.work = append(s.work, done)
}

func (s *asyncScript) BeginTruncate(last wire.Zxid, done func()) {
	s.Truncate(last)
	s.note(truncated(last))
	s.work = append(s.work, done)
}

func (s *asyncScript) FindFloor(_ wire.ServerID, z wire.Zxid) (BatchEnd, Lookup) {
	if s.readingFloor {
		return BatchEnd{}, Reading
	}
	floor, lookup := lookupOf(s.Floor(z))
	end := BatchEnd{Zxid: floor}
	for _, b := range s.log {
		if b.Last == floor {
			end.Fingerprint = b.Fingerprint()
		}
	}
	return end, lookup
}

func (s *asyncScript) FindNext(learner wire.ServerID, after wire.Zxid) (Batch, Lookup) {
	if s.readingNext {
		return Batch{}, Reading
	}
	return lookupOf(s.Next(learner, after))
}

func (s *asyncScript) Looking(cause string)                      { s.cause = cause }
func (s *asyncScript) Fetch(leader wire.ServerID)                { s.note(fetched(leader)) }
func (s *asyncScript) Confirmed(ticket uint64, _ wire.Zxid)      { s.note(confirmed(ticket)) }
func (s *asyncScript) Established(_ wire.ServerID, e wire.Epoch) { s.note(established(e)) }

// finishWork ends the disk work that has begun, but not what follows from it.
func (s *asyncScript) finishWork() {
	work := s.work
	s.work = nil
	for _, done := range work {
		done()
	}
	s.Advance()
}

func (s *asyncScript) hearFrom(id wire.ServerID, messages ...message) {
	if s.peer(id) == nil {
		s.LinkUp(id)
	}
	for _, m := range messages {
		s.Receive(id, encode(m))
		s.Advance()
	}
}

// skipThrough plays a peer's part on a prompt disk, and forgets the actions.
func (s *asyncScript) skipThrough(id wire.ServerID, messages ...message) {
	for _, m := range messages {
		for s.hearFrom(id, m); len(s.work) > 0; {
			s.finishWork()
		}
	}
	s.actions = nil
}

func (s *asyncScript) pass(d time.Duration) {
	s.Tick(s.now.Add(d))
	s.Advance()
}

func (s *asyncScript) expectPhase(t *testing.T, want Phase) {
	t.Helper()
	if got := s.Status().Phase; got != want {
		t.Fatalf("it is in %s, want %s; it last looked because %q", got, want, s.cause)
	}
}

// leadingBoth returns the established leader of servers 1 and 3.
func leadingBoth(t *testing.T) *asyncScript {
	s := newAsyncScript()
	s.skipThrough(1, asLeader...)
	s.skipThrough(3, asLeader...)
	if !s.Serves(1) || !s.Serves(3) {
		t.Fatalf("it does not lead both: %+v", s.Status())
	}
	return s
}

// followerWith is the status of a follower of server 2, with a change.
func followerWith(change func(*status)) message {
	peer, _ := decodeStatus(1, statusOf(following).payload)
	change(&peer)
	return message{kind: kindStatus, payload: peer.append(nil)}
}

func pong(round uint64) message { return message{kind: kindPong, number: round} }
