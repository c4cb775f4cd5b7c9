package zab

import (
	"fmt"

	"github.com/zabra/zabra/internal/era"
	"github.com/zabra/zabra/wire"
)

// This file is the learner's side of synchronization.

func (f *follower) truncate(common, leaderCommitted wire.Zxid) {
	// What a later era gave up may have been answered. A snapshot leaves it on the
	// disk, but a candidate's must hold the common part, which a quorum may yet need.
	givenUp := !era.Same(f.last.Epoch(), f.state.AcceptedEpoch) &&
		(f.leader.role == leading || !era.Same(f.last.Epoch(), f.leader.rank.epoch) && leaderCommitted >= common)
	floor, lookup := BatchEnd{}, Purged
	if common >= f.committed && !givenUp {
		floor, lookup = f.host.FindFloor(f.id, common)
	}
	last := floor.Zxid
	if lookup != Found || last < f.committed {
		f.tell(message{kind: kindCannotTrunc})
		return
	}
	f.step, f.last, f.durable, f.acked, f.fingerprint = truncating, last, last, last, floor.Fingerprint
	f.members.truncate(last)
	done := f.AwaitDisk()
	f.host.BeginTruncate(last, func() {
		done()
		if f.follower == f {
			f.tellPosition()
		}
	})
}

// fetch first offers a history that this very leader has sent. The leader cannot
// know that it is sound, and a weak link would otherwise restart the copy for ever.
func (f *follower) fetch() {
	if f.copiedIn == f.state.AcceptedEpoch && !f.toldPosition {
		f.tellPosition()
		return
	}
	f.step = fetching
	f.host.Fetch(f.leader.id)
}

// Restored says that the snapshot asked for by Fetch has durably replaced the
// log, and gives the membership that it holds. A host that began the replacement
// before Looking, under AwaitDisk, must still report it.
func (n *Node) Restored(last wire.Zxid, m Membership) {
	asked := n.follower != nil && n.follower.step == fetching
	overtaken := n.looking() && len(n.diskWaits) > 0
	if !asked && !overtaken {
		panic(fmt.Sprintf("zab: restored to %v without a fetch", last))
	}
	n.last, n.durable, n.committed, n.fingerprint, n.copiedIn = last, last, last, 0, n.state.AcceptedEpoch
	n.members = memberships{list: []Membership{m}, certain: m.Since}
	if asked {
		n.follower.tellPosition()
	}
}

func (f *follower) tellPosition() {
	f.step, f.acked, f.toldPosition = catchingUp, f.last, true
	f.tell(message{kind: kindPosition, zxid: f.last, number: uint64(f.fingerprint)})
}

// acknowledgeLeader answers NEWLEADER. The order is the protocol's: history,
// epoch, acknowledgement. With the epoch first, a crash would leave a short log
// that outranks complete ones.
func (f *follower) acknowledgeLeader() {
	if f.step == awaitingHistory && f.durable >= f.offer.history {
		f.step = savingEpoch
		f.adopt(f.offer.ensemble)
		if !f.adoptionSaved() {
			f.save()
		}
	}
	if f.step == savingEpoch && f.adoptionSaved() {
		f.step, f.acked = acknowledged, f.durable
		f.tell(message{kind: kindAckNewLeader, zxid: f.durable})
	}
}

func (f *follower) adoptionSaved() bool {
	return f.saved.CurrentEpoch == f.state.CurrentEpoch && f.saved.Ensemble == f.state.Ensemble && !f.saved.Repairing && !f.saved.Doubtful
}

func (f *follower) establish() {
	if f.step == upToDateOnceSaved && f.phase != Broadcast && f.saved.Founded {
		f.phase = Broadcast
		f.host.Established(f.leader.id, f.state.CurrentEpoch)
	}
}
