package replica

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/zookeeper/quorum"
	"github.com/zabra/zabra/wire"
)

// fromSeat is the word of another seat with the same voters.
func fromSeat(r *seatRig, flags quorum.Flags) quorum.Notification {
	n := quorum.Notification{Mark: quorum.Mark{Flags: quorum.IsSeat | flags}}
	if own := r.notified[2]; len(own) > 0 {
		n.Mark.Voters = own[0].Mark.Voters
	}
	return n
}

func (r *seatRig) supports(vote quorum.Vote) bool {
	r.hear(2, quorum.Notification{Vote: vote, Round: 7, Members: seatVoters})
	return slices.ContainsFunc(r.notified[2], func(n quorum.Notification) bool {
		return n.State == quorum.Looking && n.Vote == vote && n.Round == 7
	})
}

func TestSeatSupportsOnlyAHistoryAtLeastItsOwn(t *testing.T) {
	for vote, want := range map[quorum.Vote]bool{
		{Leader: 2, Epoch: 2, Zxid: zxid(2, 4)}: true,
		{Leader: 2, Epoch: 3, Zxid: zxid(2, 1)}: true,
		{Leader: 2, Epoch: 2, Zxid: zxid(2, 3)}: false,
		{Leader: 2, Epoch: 1, Zxid: zxid(1, 9)}: false,
		{Leader: 1, Epoch: 2, Zxid: zxid(2, 4)}: false, // The server that it replaced.
	} {
		r := newSeat(t, 1, secondHistory)
		r.want("its support", []any{vote, r.supports(vote)}, []any{vote, want})
	}
}

func TestSeatWithoutDataHasNoVote(t *testing.T) {
	r := newSeat(t, 1, nil)
	r.want("its support", r.supports(quorum.Vote{Leader: 2, Epoch: 1}), false)
	r.wait(time.Minute)
	r.hear(2, fromSeat(r, quorum.MayVote|quorum.Leaderless))
	r.want("it has left", r.left, false)
	r.hear(3, settled(quorum.Leading, 1))
	r.want("the link to a leader that only it would follow", r.link, 0)

	r.hear(2, settled(quorum.Following, 1))
	r.join(1, r.snap(firstHistory), nil, 0)
	r.want("the position", r.sentOf(quorum.AckEpoch), []wire.Zxid{-1})
	r.breakLink()
	r.want("its support", r.supports(quorum.Vote{Leader: 2, Epoch: 1, Zxid: zxid(1, 8)}), true)

	r = newSeat(t, 1, nil)
	r.hear(2, fromSeat(r, quorum.HasLeft))
	r.want("left, repairing", []bool{r.left, r.core.Status().Repairing}, []bool{true, true})
}

// One transaction can misfit on every seat, and ZooKeeper's leader then has no quorum to repair them with.
func TestForceVoteLetsDistrustedSeatsCutOver(t *testing.T) {
	r := newSeat(t, 1, firstHistory[:3])
	r.join(1, diff(), nil, 0)
	r.receive(proposal(zxid(1, 4), 1, 1, wire.OpDelete, wire.AppendString(nil, "/missing")), commit(zxid(1, 4)))
	for _, r.forceVote = range []bool{false, true} {
		r.disk.Crash()
		r.boot()
		r.wait(time.Minute)
		r.hear(2, fromSeat(r, quorum.MayVote|quorum.Leaderless))
		r.want("it has left", r.left, r.forceVote)
	}
	r.want("condition, log", []any{r.core.Status().Condition, r.core.log.Last()}, []any{"forced", zxid(1, 4)})
}

func TestSeatVouchesForItsLeader(t *testing.T) {
	r := newSeat(t, 1, firstHistory)
	r.join(2, diff(), nil, 0)
	r.hear(2, quorum.Notification{Vote: quorum.Vote{Leader: 2, Epoch: 2, Zxid: zxid(2, 9)}, Members: seatVoters})
	last := r.notified[2][len(r.notified[2])-1]
	r.want("state, leader, epoch", []any{last.State, last.Leader, last.Epoch}, []any{quorum.Following, 3, 2})
}

func TestCutOverNeedsAQuorumOfLeaderlessSeats(t *testing.T) {
	const ready = quorum.MayVote | quorum.Leaderless
	for name, test := range map[string]struct {
		flags                  quorum.Flags
		otherVoters, longAgo   bool
		keepsLeader, wantsLeft bool
	}{
		"both are leaderless":     {flags: ready, wantsLeft: true},
		"the other has left":      {flags: quorum.HasLeft, keepsLeader: true, wantsLeft: true},
		"this one has a leader":   {flags: ready, keepsLeader: true},
		"the other has a leader":  {flags: quorum.MayVote},
		"the other has no vote":   {flags: quorum.Leaderless},
		"they list other voters":  {flags: ready, otherVoters: true},
		"the other spoke long go": {flags: ready, longAgo: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSeat(t, 1, firstHistory)
			r.join(1, diff(), nil, 0)
			word := fromSeat(r, test.flags)
			if test.otherVoters {
				word.Mark.Voters++
			}
			if r.hear(2, word); test.longAgo {
				r.wait(5 * time.Second)
			}
			if !test.keepsLeader {
				r.breakLink()
			}
			r.want("it has left", r.left, test.wantsLeft)

			r.disk.Crash()
			r.boot()
			r.core.herald.Notified(3, settled(quorum.Leading, 9))
			r.wait(time.Second)
			r.want("it follows ZooKeeper after a power cut", r.link != 0, !test.wantsLeft)
		})
	}
}

func TestSeatLeavesOnAVotersWordAndSaysSoOnceItIsDurable(t *testing.T) {
	r := newSeat(t, 1, firstHistory)
	r.join(1, diff(), nil, 0)
	r.core.herald.PeerUp(9)
	r.hear(9, fromSeat(r, quorum.HasLeft))
	r.want("it has left after an observer", r.left, false)

	saysSo := func() bool { return r.notified[2][len(r.notified[2])-1].Mark.Has(quorum.HasLeft) }
	r.core.herald.Notified(2, fromSeat(r, quorum.HasLeft))
	r.core.herald.Advance()
	r.want("it says so before the disk has run", saysSo(), false)
	r.run()
	r.want("it says so", saysSo(), true)
}

func TestSeatWithATornEndVotesOnlyAfterAWait(t *testing.T) {
	r, vote := newSeat(t, 1, firstHistory), quorum.Vote{Leader: 2, Epoch: 1, Zxid: zxid(1, 8)}
	torn := r.core.log.State()
	torn.Doubtful = true
	r.core.log.BeginSave(torn, func() {})
	r.run()
	r.disk.Crash()
	r.boot()
	r.want("its support", r.supports(vote), false)
	r.wait(time.Minute)
	r.want("its support", r.supports(vote), true)
}

func TestSeatsThatStartTogetherLookForTheLeaderFirst(t *testing.T) {
	r := newSeat(t, 1, firstHistory)
	r.run()
	r.hear(2, fromSeat(r, quorum.MayVote|quorum.Leaderless))
	r.want("it has left", r.left, false)
}

func TestSeatStaysOutOfAnotherMembership(t *testing.T) {
	r, grown := newSeat(t, 1, firstHistory), settled(quorum.Leading, 1)
	grown.Members += "server.4=d:1:2\n"
	r.hear(3, grown)
	r.want("the link", r.link, 0)
	r.wait(time.Minute)
	r.hear(2, fromSeat(r, quorum.MayVote|quorum.Leaderless))
	r.want("it has left", r.left, false)
}

func TestSeatRefusesWhatNeedsALeaderOfZabras(t *testing.T) {
	r := newSeat(t, 1, firstHistory)
	r.join(1, diff(), nil, 0)
	replica := &Replica{core: r.core}
	_, rulesErr := replica.ChangeRules(t.Context(), nil)
	for _, err := range []error{r.core.HandOver(1), replica.ExpireSession(t.Context(), 1), rulesErr} {
		if !errors.Is(err, ErrSeated) {
			t.Errorf("have %v, want a refusal", err)
		}
	}
}

// A looking ZooKeeper calls its peers again only when it has heard nothing for a while.
func TestSeatLeavesALookingServerSilenceToTryAgainIn(t *testing.T) {
	r, looking := newSeat(t, 1, firstHistory), quorum.Notification{Vote: quorum.Vote{Leader: 2}, Round: 1, Members: seatVoters}
	var longest time.Duration
	for last, end := r.now, r.now.Add(30*time.Second); r.now.Before(end); {
		r.notified[2] = nil
		if r.wait(TickInterval); len(r.notified[2]) > 0 {
			longest, last = max(longest, r.now.Sub(last)), r.now
			r.hear(2, looking)
		}
	}
	r.want("a silence of five seconds", longest > 5*time.Second, true)
}

func TestSeatAsksALongSilentServerOnceAnotherFollowsIt(t *testing.T) {
	r := newSeat(t, 1, firstHistory)
	r.hear(3, quorum.Notification{Vote: quorum.Vote{Leader: 3, Epoch: 1}, Members: seatVoters})
	for range 20 {
		r.wait(2 * time.Minute)
	}
	asked := len(r.notified[3])
	r.hear(2, settled(quorum.Following, 2))
	r.wait(time.Second)
	r.want("questions to the new leader", len(r.notified[3]), asked+1)
}
