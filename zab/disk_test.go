package zab

import (
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/wire"
)

var twoBatches = []Batch{{First: first, Last: first}, {First: first + 1, Last: first + 1}}

// promisedFollower has promised epoch 2 to server 1.
func promisedFollower(log ...Batch) *asyncScript {
	s := newAsyncScript(log...)
	s.skipThrough(1, statusOf(leading), message{kind: kindNewEpoch, number: 2})
	return s
}

func (s *asyncScript) expectOnlyPongs(t *testing.T) {
	t.Helper()
	s.hear(message{kind: kindPing, number: 1})
	s.expect(t, express{1, kindPong})
}

func TestFollowerSaysNothingThatItHasNotSaved(t *testing.T) {
	s := newAsyncScript()
	s.hear(asFollower[:2]...)
	s.expect(t, saved{2, 1})
	s.expectOnlyPongs(t)
	if s.announce(); s.told.accepted != 1 {
		t.Fatalf("it advertises epoch %d before it is saved", s.told.accepted)
	}
	s.finishWork()
	s.expect(t, kindFirstPromise)

	s.hear(asFollower[2:]...)
	s.expectOnlyPongs(t)
	s.Flushed(first)
	s.Advance()
	s.expect(t, saved{2, 2}, kindAck)
	s.expectOnlyPongs(t)
	s.finishWork()
	s.expect(t, kindAckNewLeader)
}

func TestCandidateOffersNothingThatItHasNotSaved(t *testing.T) {
	s := newAsyncScript()
	s.hear(asLeader[:2]...)
	s.expect(t, saved{2, 1})
	s.finishWork()
	s.expect(t, kindNewEpoch)
	s.hear(message{kind: kindFirstPromise})
	s.expect(t, saved{2, 2})
	s.finishWork()
	s.expect(t, kindNewLeader)
}

func TestPositionWaitsForTheTruncation(t *testing.T) {
	s := promisedFollower(twoBatches[0], twoBatches[1])
	s.hear(message{kind: kindTrunc, zxid: first})
	s.expect(t, truncated(first))
	s.expectOnlyPongs(t)
	s.finishWork()
	s.expect(t, kindPosition)
}

func TestTruncationThatOutlastsItsLeaderTellsNoPosition(t *testing.T) {
	s := promisedFollower(twoBatches[0], twoBatches[1])
	s.hear(message{kind: kindTrunc, zxid: first})
	s.Resign("a test")
	s.Advance()
	s.expectPhase(t, Election)
	s.finishWork()
	s.expect(t, truncated(first))
	s.expectPhase(t, Discovery)
}

func TestMemberWithDiskWorkTakesNoRole(t *testing.T) {
	for name, peer := range map[string]role{"follower": leading, "candidate": looking} {
		t.Run(name, func(t *testing.T) {
			s := newAsyncScript()
			done := s.AwaitDisk()
			s.hear(statusOf(peer))
			s.pass(time.Second)
			if s.expectPhase(t, Election); !s.told.flushing {
				t.Error("its peers would count on its vote")
			}
			done()
			s.Advance()
			s.expectPhase(t, Discovery)
		})
	}
}

func TestStalledSaveEndsTheRole(t *testing.T) {
	for name, story := range map[string][]message{"follower": asFollower[:2], "candidate": asLeader[:2]} {
		t.Run(name, func(t *testing.T) {
			s := newAsyncScript()
			s.hear(story...)
			s.pass(s.config.SyncTimeout - time.Millisecond)
			s.expectPhase(t, Discovery)
			s.pass(time.Millisecond)
			if s.expectPhase(t, Election); !s.DiskStalled() || !strings.Contains(s.cause, "disk") {
				t.Errorf("it gave up because %q", s.cause)
			}
			s.actions = nil
			s.finishWork()
			s.expect(t)
		})
	}
}

func TestLookupsThatReadAreAskedAgain(t *testing.T) {
	s := newAsyncScript(twoBatches...)
	s.readingFloor, s.readingNext = true, true
	s.skipThrough(1, asLeader[:2]...)
	s.hear(message{kind: kindFirstPromise})
	s.finishWork()
	s.expect(t, saved{2, 2})
	s.readingFloor = false
	s.Advance()
	s.expect(t)
	s.readingNext = false
	s.Advance()
	s.expect(t, kindProposal, kindProposal, kindNewLeader)
}

func TestSnapshotMayBeRestoredAfterItsLeaderIsLost(t *testing.T) {
	s, last := promisedFollower(), wire.NewZxid(2, 9)
	s.hear(message{kind: kindSnap})
	s.expect(t, fetched(1))
	done := s.AwaitDisk()
	s.Resign("a test")
	s.Advance()
	s.expectPhase(t, Election)

	s.Restored(last, Membership{Voters: majority(1, 2, 3)})
	done()
	s.Advance()
	s.expect(t)
	if s.expectPhase(t, Discovery); s.told.rank.last != last || s.Committed() != last {
		t.Errorf("it advertises %v, and has committed %v", s.told.rank.last, s.Committed())
	}
}
