package replica

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/zookeeper/quorum"
	"github.com/zabra/zabra/internal/zookeeper/seat"
	"github.com/zabra/zabra/wire"
)

// The two leaders of the story. The second never had 1:8.
var (
	firstHistory  = zxids(1, 8)
	secondHistory = slices.Concat(zxids(1, 7), zxids(2, 4))
)

// obligations is what a seat has told its leaders, and so must survive any crash.
type obligations struct {
	promised, adopted wire.Epoch
	acknowledged      []wire.Zxid
}

func (o *obligations) note(r *seatRig, p quorum.Packet) {
	switch {
	case p.Type == quorum.AckEpoch:
		o.promised = r.asked
	case p.Type == quorum.Ack && p.Zxid.Counter() == 0:
		o.adopted = p.Zxid.Epoch()
	case p.Type == quorum.Ack:
		o.acknowledged = append(o.acknowledged, p.Zxid)
	}
}

func (o *obligations) check(r *seatRig) {
	r.t.Helper()
	state, history := r.stored()
	if state.AcceptedEpoch < o.promised || state.CurrentEpoch < o.adopted {
		r.t.Fatalf("the disk has the epochs %d and %d, after %+v", state.AcceptedEpoch, state.CurrentEpoch, o)
	}
	owed := slices.DeleteFunc(slices.Clone(o.acknowledged), func(z wire.Zxid) bool { return z == zxid(1, 8) && state.AcceptedEpoch == 2 })
	r.must(holdsAll(history, owed))
	if state.CurrentEpoch == 2 { // It now outranks every history of the first epoch.
		r.must(holdsAll(history, secondHistory[:8]))
		r.want("a transaction that was cut", slices.Contains(history, zxid(1, 8)), false)
	}
}

// tellStory takes a seat through each way to synchronize, and to the cut-over.
func tellStory(r *seatRig) {
	r.join(1, diff(), firstHistory[3:6], 1)
	r.receive(commit(zxid(1, 6)), opening(zxid(1, 7)), opening(zxid(1, 8)))
	r.breakLink()
	r.join(1, trunc(zxid(1, 5)), firstHistory[5:], 2) // It cuts what is committed, and sends that again.
	r.breakLink()
	r.join(2, trunc(zxid(1, 7)), secondHistory[7:9], 1)
	r.breakLink()
	r.join(2, r.snap(secondHistory[:7]), secondHistory[6:10], 2)
	r.receive(commit(zxid(2, 2)), opening(zxid(2, 4)))
	r.breakLink()
	r.hear(2, fromSeat(r, quorum.MayVote|quorum.Leaderless))
}

func TestSeatSaysNothingThatIsNotDurable(t *testing.T) {
	r, owed := newSeat(t, 1, firstHistory[:3]), &obligations{}
	r.onSend = func(p quorum.Packet) {
		owed.note(r, p)
		owed.check(r)
	}
	tellStory(r)
	_, history := r.stored()
	r.want("the history", history, secondHistory)
	r.want("the tree", heldBy(r.tree), secondHistory[:9])
	r.want("it has left", r.left, true)
}

func TestPowerCutAtEveryStorageCallOfASeat(t *testing.T) {
	calls := 0
	for ; ; calls++ {
		r, owed := newSeat(t, uint64(calls), firstHistory[:3]), &obligations{}
		r.onSend = func(p quorum.Packet) { owed.note(r, p) }
		r.disk.HaltAfter(calls)
		if tellStory(r); r.left {
			break
		}
		owed.check(r) // if the cut loses all that it can
		r.disk.Crash()
		owed.check(r)

		// It goes on from whatever it finds.
		if r.boot(); r.left {
			r.want("the end of the log", r.core.log.Last(), zxid(2, 4))
			continue
		}
		_, history := r.stored()
		common := len(history)
		for !slices.Contains(secondHistory, history[common-1]) {
			common--
		}
		r.hear(2, settled(quorum.Following, 2))
		r.join(2, trunc(history[common-1]), secondHistory[common:], 0)
		r.want("the tree", heldBy(r.tree), secondHistory)
		r.want("serving", r.serving, true)
	}
	if t.Logf("%d storage calls", calls); calls < 50 {
		t.Error("the story is shorter than it should be")
	}
}

func TestSeatShowsNothingBeforeItIsCommitted(t *testing.T) {
	r := newSeat(t, 1, firstHistory[:3])
	r.promise(2)
	r.offer(2, diff(), firstHistory[3:5], 0)
	r.want("the tree under a leader that may have no quorum", heldBy(r.tree), firstHistory[:3])
	r.want("serving", r.serving, false)

	// An import applies all of ZooKeeper's log, and with it a proposal that is still open.
	r = newSeat(t, 1, firstHistory[:3])
	r.join(1, trunc(zxid(1, 2)), firstHistory[2:3], 1)
	r.want("serving", r.serving, false)
	r.receive(commit(zxid(1, 3)))
	r.want("serving", r.serving, true)
}

func TestSeatCopiesTheTreeIfItHasAppliedWhatIsGone(t *testing.T) {
	r := newSeat(t, 1, firstHistory)
	r.join(2, trunc(zxid(1, 7)), secondHistory[7:], 0)
	r.want("the link", r.link, 0)
	r.promise(2)
	r.want("the position", r.sentOf(quorum.AckEpoch), []wire.Zxid{-1})
	r.offer(2, r.snap(secondHistory), nil, 0)
	r.want("the tree", heldBy(r.tree), secondHistory)
}

func TestSeatJoinsNoHistoryAtAPlaceThatItLacks(t *testing.T) {
	r := newSeat(t, 1, firstHistory[:3])
	r.join(1, diff(), nil, 0)
	r.breakLink()
	r.promise(3)
	r.offer(3, diff(), zxids(3, 1), 1)
	r.breakLink()
	r.join(4, trunc(zxid(2, 2)), zxids(4, 1), 0)
	r.want("the link", r.link, 0)
	r.promise(4)
	r.want("the position", r.sentOf(quorum.AckEpoch), []wire.Zxid{-1})
}

func TestSeatAdoptsNoOpenReconfig(t *testing.T) {
	r := newSeat(t, 1, firstHistory[:3])
	r.promise(1)
	r.receive(diff(), reconfig(zxid(1, 4)), quorum.Packet{Type: quorum.NewLeader, Zxid: zxid(1, 0), Data: []byte(seatVoters)})
	r.want("link, acknowledgements, log", []any{r.link, len(r.sentOf(quorum.Ack)), r.core.log.Last()}, []any{0, 0, zxid(1, 3)})
}

func reconfig(z wire.Zxid) quorum.Packet {
	return proposal(z, 1, 1, wire.OpReconfig, wire.AppendInt32(wire.AppendString(wire.AppendString(nil, "/zookeeper/config"), ""), int32(-1)))
}

func TestSeatKeepsWhatItsOwnLeaderProposed(t *testing.T) {
	r := newSeat(t, 1, firstHistory[:3])
	r.join(1, diff(), firstHistory[3:5], 2)
	r.breakLink()
	r.join(1, trunc(zxid(1, 3)), nil, 0)
	r.want("the link", r.link, 0)
	r.want("the end of the log", r.core.log.Last(), zxid(1, 5))
}

func TestSeatKeepsItsPromises(t *testing.T) {
	r := newSeat(t, 1, firstHistory)
	r.promise(3)
	r.want("a first promise", r.sent[1].Data, wire.AppendInt32(nil, int32(1)))
	r.disk.Crash()
	r.boot()
	r.promise(2)
	r.want("the link to an older leader", r.link, 0)
	r.promise(3)
	r.want("a repeated promise, which must not count", r.sent[1].Data, wire.AppendInt32(nil, int32(-1)))
}

func TestLoneSeatStaysBehindZooKeeper(t *testing.T) {
	r := newSeat(t, 1, firstHistory[:3])
	r.hear(2, settled(quorum.Following, 1))
	r.join(1, diff(), nil, 0)
	r.receive(opening(zxid(1, 4)), opening(zxid(1, 5)), commit(zxid(1, 4)))
	r.want("the end of the log", r.core.log.Last(), zxid(1, 4))
	r.wait(time.Second) // Its vote is needed.
	r.receive(opening(zxid(1, 6)))
	r.want("the acknowledgements", r.sentOf(quorum.Ack)[2:], firstHistory[3:6])
}

func TestRetiredSeatEndsAtItsCommitPoint(t *testing.T) {
	r := newSeat(t, 1, firstHistory[:3])
	r.join(1, diff(), firstHistory[3:4], 1)
	r.core.Retire()
	r.receive(opening(zxid(1, 5)))
	r.want("drained", r.core.seat.Drained(), false)
	r.receive(commit(zxid(1, 4)))
	r.want("drained", r.core.seat.Drained(), true)
	r.want("the end of the log", r.core.log.Last(), zxid(1, 4))
}

func TestSeatReportsADigestThatDiffers(t *testing.T) {
	r := newSeat(t, 1, firstHistory[:3])
	r.join(1, diff(), nil, 0)
	for _, z := range firstHistory[3:5] {
		p := opening(z)
		p.Data = wire.AppendInt64(wire.AppendInt32(p.Data, int32(2)), int64(12345))
		r.receive(p, commit(z))
	}
	r.want("mismatches", r.core.Status().Counters.DigestMismatches, 1)
}

func creation(path string, ephemeral bool) []byte {
	b := wire.AppendACLs(wire.AppendBuffer(wire.AppendString(nil, path), nil), []wire.ACL{{Perms: wire.PermAll, Scheme: "world", ID: "anyone"}})
	return wire.AppendInt32(wire.AppendBool(b, ephemeral), int32(1))
}

func TestSeatWorksOutWhatACloseDeletes(t *testing.T) {
	r, owner, other := newSeat(t, 1, firstHistory[:2]), wire.SessionID(zxid(1, 1)), wire.SessionID(zxid(1, 2))
	r.join(1, diff(), nil, 0)
	r.receive(proposal(zxid(1, 3), owner, 1, wire.OpCreate, creation("/applied", true)), commit(zxid(1, 3)),
		proposal(zxid(1, 4), owner, 2, wire.OpCreate, creation("/taken", true)), commit(zxid(1, 4)),
		proposal(zxid(1, 5), owner, 3, wire.OpCreate, creation("/open", true)),
		proposal(zxid(1, 6), other, 1, wire.OpDelete, wire.AppendString(nil, "/taken")),
		proposal(zxid(1, 7), other, 2, wire.OpCreate, creation("/taken", true)),
		proposal(zxid(1, 8), owner, 0, wire.OpCloseSession, nil))
	for _, z := range firstHistory[4:] {
		r.receive(commit(z))
	}
	r.want("ephemerals", []any{r.tree.Counts().Ephemerals, r.tree.Ephemerals(other), r.serving}, []any{1, []string{"/taken"}, true})
}

func TestSeatWhoseTreeIsWrongLosesItsVote(t *testing.T) {
	r := newSeat(t, 1, firstHistory[:3])
	r.join(1, diff(), nil, 0)
	r.receive(proposal(zxid(1, 4), 1, 1, wire.OpDelete, wire.AppendString(nil, "/missing")), commit(zxid(1, 4)))
	state, _ := r.stored()
	r.want("serving, repairing", []bool{r.serving, state.Repairing}, []bool{false, true})
	r.hear(2, settled(quorum.Following, 1))
	r.join(1, r.snap(firstHistory[:4]), nil, 0)
	state, _ = r.stored()
	r.want("serving, repairing", []bool{r.serving, state.Repairing}, []bool{true, false})
}

func TestGarbageFromZooKeeperEndsOnlyItsLink(t *testing.T) {
	next, cutShort := zxid(1, 4), opening(zxid(1, 4))
	cutShort.Data = cutShort.Data[:20]
	for name, p := range map[string]quorum.Packet{
		"a gap":                 opening(zxid(1, 5)),
		"a later epoch":         opening(zxid(2, 1)),
		"two zxids":             {Type: quorum.Proposal, Zxid: next, Data: opening(zxid(1, 9)).Data},
		"a short transaction":   cutShort,
		"an unknown operation":  proposal(next, 1, 1, 99, nil),
		"an invalid path":       proposal(next, 1, 1, wire.OpCreate, creation("no slash", false)),
		"a reconfig":            reconfig(next),
		"a commit of nothing":   commit(next),
		"a late TRUNC":          trunc(zxid(1, 1)),
		"a stray revalidation":  {Type: quorum.Revalidate, Data: make([]byte, 9)},
		"an observer's packet":  {Type: quorum.Inform, Zxid: next, Data: opening(next).Data},
		"a learner's own kinds": {Type: quorum.Request},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSeat(t, 1, firstHistory[:3])
			r.join(1, diff(), nil, 0)
			r.receive(p)
			r.want("link, dismissals, log", []any{r.link, r.dismissed, r.core.log.Last()}, []any{0, 1, zxid(1, 3)})
			r.join(1, diff(), firstHistory[3:], 0)
			r.want("the tree", heldBy(r.tree), firstHistory)
		})
	}
}

// FuzzLeader sends a seat any packets after its promise. It must neither fail nor store what it cannot start from.
func FuzzLeader(f *testing.F) {
	newLeader := quorum.Packet{Type: quorum.NewLeader, Zxid: zxid(2, 0), Data: []byte(seatVoters)}
	for _, method := range []quorum.Packet{diff(), trunc(zxid(1, 2))} {
		var stream []byte
		for _, p := range []quorum.Packet{
			method, opening(zxid(1, 3)), commit(zxid(1, 3)), newLeader, {Type: quorum.UpToDate}, {Type: quorum.Sync},
			proposal(zxid(2, 1), wire.SessionID(zxid(1, 1)), 1, wire.OpCreate, creation("/a", true)), commit(zxid(2, 1)),
			proposal(zxid(2, 2), wire.SessionID(zxid(1, 1)), 2, wire.OpCloseSession, nil), commit(zxid(2, 2)),
		} {
			stream = p.Append(stream)
		}
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		r := newSeat(t, 1, firstHistory[:3])
		r.promise(2)
		for in := bytes.NewReader(stream); r.link != 0; {
			p, err := quorum.ReadPacket(in)
			if err != nil {
				break
			}
			r.receive(p)
		}
		r.must(r.core.Err())
		r.disk.Crash()
		r.boot()
		r.want("it has left", seat.HasLeft(r.core.log.State()), false)
	})
}

// ZooKeeper's next leader may know the same history by its last transaction.
func TestSeatIsNotAheadByTheMarkOfAnEpoch(t *testing.T) {
	r := newSeat(t, 1, nil)
	copied := r.snap(firstHistory)
	copied.Zxid = zxid(2, 0)
	r.hear(2, settled(quorum.Following, 2))
	r.join(2, copied, nil, 0)
	r.breakLink()
	r.join(3, r.snap(firstHistory), nil, 0)
	r.want("the position", r.sentOf(quorum.AckEpoch), []wire.Zxid{0})
	r.receive(opening(zxid(3, 1)), commit(zxid(3, 1)))
	_, history := r.stored()
	r.want("the history", history, append(slices.Clone(firstHistory), zxid(3, 1)))
}
