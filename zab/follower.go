package zab

import (
	"fmt"
	"time"

	"github.com/zabra/zabra/wire"
)

// follower is the state of a member that follows, with or without a vote.
type follower struct {
	*Node
	leader *peer
	phase  Phase
	heard  time.Time
	acked  wire.Zxid

	owedPromise  kind // the answer to NEWEPOCH, while it awaits a save
	step         syncStep
	toldPosition bool
	offer        offer // from awaitingHistory on
}

// syncStep is how far a learner has come in its synchronization.
type syncStep int

const (
	catchingUp      syncStep = iota
	truncating               // was told TRUNC
	fetching                 // was told SNAP
	awaitingHistory          // was told NEWLEADER, and flushes its log
	savingEpoch
	acknowledged
	upToDateOnceSaved // was told UPTODATE
)

type offer struct {
	history  wire.Zxid
	ensemble uint64
}

func (n *Node) follow(p *peer) {
	if p.role == standing {
		n.castVote()
	} else {
		n.epochFloor = 0 // A sitting leader needs no vote.
	}
	n.attempt++
	n.follower = &follower{Node: n, leader: p, phase: Discovery, heard: n.now, acked: n.durable}
	n.election = election{}
	n.announce()
}

func (f *follower) tell(m message) {
	m.attempt = f.attempt
	f.send(f.leader, m)
}

func (f *follower) receive(m *message) error {
	f.heard = f.now
	inStep := f.phase != Discovery && f.step != truncating && f.step != fetching
	beforeOffer := inStep && f.step == catchingUp
	switch {
	case m.kind == kindProposal && inStep:
		return f.accept(m)
	case m.kind == kindCommit && inStep && m.committed <= f.last:
		f.commit(m.committed)
	case m.kind == kindPing:
		f.tell(message{kind: kindPong, number: m.number})
	case m.kind == kindSynced && f.phase == Broadcast:
		f.host.Confirmed(m.number, m.zxid)
	case m.kind == kindNewEpoch && f.phase == Discovery && f.owedPromise == 0:
		return f.receiveEpoch(wire.Epoch(m.number))
	case m.kind == kindTrunc && beforeOffer && m.zxid < f.last:
		f.truncate(m.zxid, m.committed)
	case m.kind == kindSnap && beforeOffer:
		f.fetch()
	case m.kind == kindNewLeader && beforeOffer && m.zxid == f.last:
		f.step, f.offer = awaitingHistory, offer{history: m.zxid, ensemble: m.number}
	case m.kind == kindUpToDate && f.step == acknowledged:
		f.step = upToDateOnceSaved
		f.found()
		f.establish()
	default:
		return fmt.Errorf("message of kind %d is out of place during %s at %v", m.kind, f.phase, f.last)
	}
	return nil
}

func (f *follower) accept(m *message) error {
	epoch := m.first.Epoch()
	continues := m.first == f.last+1 || epoch > f.last.Epoch() && m.first.Counter() == 1
	if m.previous != f.last || !continues || m.zxid < m.first || m.zxid.Epoch() != epoch ||
		epoch > f.state.AcceptedEpoch || m.committed > m.zxid {
		return fmt.Errorf("batch %v to %v does not continue the log at %v", m.first, m.zxid, f.last)
	}
	if f.last == 0 {
		f.copiedIn = f.state.AcceptedEpoch
	}
	f.commit(min(m.committed, f.last))
	f.append(Batch{First: m.first, Last: m.zxid, Payload: m.payload})
	f.commit(m.committed)
	return nil
}

func (f *follower) advance() {
	f.sendPromise()
	f.acknowledgeLeader()
	f.establish()
	// Before NEWLEADER is acknowledged, this only opens the leader's window.
	if f.durable > f.acked {
		f.acked = f.durable
		f.tell(message{kind: kindAck, zxid: f.durable})
	}
}

// tick notices a leader whose process is alive but stuck. One that is dead or
// cut off is the link layer's to notice, much sooner.
func (f *follower) tick() {
	if f.now.Sub(f.heard) > f.config.SyncTimeout {
		f.drop(f.leader, fmt.Errorf("it has been stuck for %v", f.config.SyncTimeout))
	}
}

func (f *follower) waiting() string {
	switch {
	case f.phase == Broadcast:
		return ""
	case f.phase == Discovery:
		return fmt.Sprintf("server %d to gather a quorum", f.leader.id)
	case f.step == fetching:
		return fmt.Sprintf("a snapshot from server %d", f.leader.id)
	}
	return fmt.Sprintf("synchronization with server %d", f.leader.id)
}
