package zab

import (
	"slices"
	"strings"
	"testing"
)

func TestCandidateGivesUpForAFollowerWithMoreHistory(t *testing.T) {
	s := newAsyncScript()
	s.hear(statusOf(looking))
	s.expectPhase(t, Discovery)
	s.hear(followerWith(func(p *status) { p.rank.last = first }))
	s.expect(t)
	if s.expectPhase(t, Election); !strings.Contains(s.cause, "more history") {
		t.Errorf("it gave up because %q", s.cause)
	}
}

func TestMemberWithoutAVoteIsInvitedOnlyByAnEstablishedLeader(t *testing.T) {
	const observer = 4
	s := newAsyncScript()
	s.skipThrough(1, asLeader[:2]...)
	s.hearFrom(observer, statusOf(following))
	s.hear(message{kind: kindFirstPromise})
	s.finishWork()
	s.expect(t, saved{2, 2}, kindNewLeader)
	s.hear(message{kind: kindAckNewLeader})
	s.expect(t, established(2), kindUpToDate, sentTo{observer, kindNewEpoch})
}

func TestRepairingMemberIsInvitedOnlyAfterAQuorumConfirmsTheLeader(t *testing.T) {
	s := newAsyncScript()
	s.skipThrough(1, asLeader...)
	s.hearFrom(3, followerWith(func(p *status) { p.repairing = true }))
	s.expect(t, express{1, kindPing}, express{3, kindPing})
	s.hearFrom(3, pong(1))
	s.expect(t)
	s.hear(pong(1))
	s.expect(t, sentTo{3, kindNewEpoch})
}

func TestPongCountsOnlyFromAVoterThatHasAdoptedTheEpoch(t *testing.T) {
	s := newAsyncScript()
	s.skipThrough(1, asLeader...)
	s.skipThrough(3, asLeader[:3]...)
	s.Sync(7)
	s.Advance()
	s.hearFrom(3, pong(1))
	s.expect(t, express{1, kindPing}, express{3, kindPing})
	s.hearFrom(3, message{kind: kindAckNewLeader})
	s.expect(t, confirmed(7), sentTo{3, kindUpToDate})
}

func TestSyncNeedsAPongOfARoundThatBeganAfterIt(t *testing.T) {
	s := leadingBoth(t)
	s.pass(s.config.SyncTimeout / 10)
	s.expect(t, express{1, kindPing}, express{3, kindPing})
	s.Sync(7)
	s.hear(pong(1))
	s.expect(t, express{1, kindPing}, express{3, kindPing})
	s.hearFrom(3, pong(1))
	s.expect(t)
	s.hear(pong(2)) // That server 3 is a round behind takes nothing back.
	s.expect(t, confirmed(7))
}

func TestDiffNeedsTheSameLastBatch(t *testing.T) {
	ours := Batch{First: first, Last: first, Payload: []byte("ours")}
	theirs := Batch{First: first, Last: first, Payload: []byte("theirs")}
	for fingerprint, want := range map[Fingerprint]kind{ours.Fingerprint(): kindNewLeader, 0: kindNewLeader, theirs.Fingerprint(): kindSnap} {
		s := newAsyncScript(ours)
		s.skipThrough(1, statusOf(looking), statusOf(following), message{kind: kindFirstPromise}, message{kind: kindAckNewLeader, zxid: first})
		s.skipThrough(3, followerWith(func(p *status) {
			p.rank.last, p.ensemble, p.fingerprint = first, s.state.Ensemble, fingerprint
		}))
		s.hearFrom(3, message{kind: kindFirstPromise})
		s.finishWork()
		if !slices.Contains(s.actions, any(sentTo{3, want})) {
			t.Errorf("fingerprint %x: %v, want kind %d", fingerprint, s.actions, want)
		}
	}
}
