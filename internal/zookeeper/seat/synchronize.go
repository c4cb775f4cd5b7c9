package seat

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/internal/zookeeper/quorum"
	"github.com/zabra/zabra/wire"
)

const (
	protocolVersion int32 = 0x10000
	// noHistory as a last zxid asks for a SNAP, and makes no quorum.
	noHistory wire.Zxid = -1
	// repeatedPromise in place of the current epoch does not count, since two candidates can pick one epoch.
	repeatedPromise int32 = -1
)

// offer is the leader's history: ours up to base, or else its tree as of then, and what follows.
type offer struct {
	base wire.Zxid
	tree *apache.Copy
	txns []*apache.Txn
}

func (o *offer) after(z wire.Zxid) []*apache.Txn {
	return o.txns[sort.Search(len(o.txns), func(i int) bool { return o.txns[i].Zxid > z }):]
}

// holds needs a zxid of our own history. One zxid names one transaction, and all before it.
func (o *offer) holds(z wire.Zxid) bool {
	later := o.after(z - 1)
	return z <= o.base || len(later) > 0 && later[0].Zxid == z
}

func (s *Seat) join(p *peer) {
	p.fresh = false
	s.link++
	s.phase, s.leader = discovering, leader{id: p.id, round: p.said.Round, heard: s.now}
	kind := quorum.ObserverInfo
	if s.isVoter() {
		kind = quorum.FollowerInfo
	}
	const anyMembership = int64(0)
	data := wire.AppendInt64(wire.AppendInt32(wire.AppendInt64(nil, int64(s.config.ID)), protocolVersion), anyMembership)
	s.links.Dial(s.link, p.id)
	s.links.Send(quorum.Packet{Type: kind, Zxid: wire.Zxid(s.state.AcceptedEpoch) << 32, Data: data})
}

func (s *Seat) wantsCopy() bool { return s.needsCopy || !s.hasData() }

// synchronize takes the packets up to NEWLEADER, and changes nothing but the accepted epoch before that.
func (s *Seat) synchronize(p *quorum.Packet) error {
	l := &s.leader
	switch {
	case s.phase == discovering && p.Type == quorum.LeaderInfo && p.Zxid > 0 && p.Zxid.Counter() == 0:
		return s.promise(p.Zxid.Epoch())
	case s.phase == promised && p.Type == quorum.Snap && p.Tree != nil && p.Zxid >= 0 && p.Zxid.Epoch() <= l.epoch:
		l.offer = offer{base: p.Zxid, tree: p.Tree}
	case s.phase == promised && p.Type == quorum.Diff && !s.wantsCopy():
		l.offer = offer{base: s.history.last}
	case s.phase == promised && p.Type == quorum.Trunc && !s.wantsCopy() && p.Zxid >= 0 && p.Zxid <= s.history.last:
		l.offer = offer{base: p.Zxid}
	case s.phase == receiving:
		return s.gather(p)
	default:
		return s.misplaced(p)
	}
	s.phase, l.tip, l.committed = receiving, l.offer.base, l.offer.base
	return nil
}

func (s *Seat) promise(epoch wire.Epoch) error {
	state, current, last := s.state, int32(s.state.CurrentEpoch), s.history.last
	if epoch < state.AcceptedEpoch {
		return fmt.Errorf("its epoch %d is below the promised %d", epoch, state.AcceptedEpoch)
	}
	if epoch == state.AcceptedEpoch {
		current = repeatedPromise
	}
	switch {
	case s.wantsCopy():
		last = noHistory
	case last.Counter() == 0 && current != repeatedPromise:
		// A tree copied at the mark that opens an epoch holds no more than any leader of
		// the seat's current epoch. But one that stands before the mark would step down.
		last = 0
	}
	s.phase, s.leader.epoch, state.AcceptedEpoch = promising, epoch, epoch
	s.save(state, func() {
		s.phase = promised
		s.links.Send(quorum.Packet{Type: quorum.AckEpoch, Zxid: last, Data: wire.AppendInt32(nil, current)})
	})
	return nil
}

func (s *Seat) gather(p *quorum.Packet) error {
	l := &s.leader
	switch p.Type {
	case quorum.Proposal, quorum.Inform:
		txn, err := s.admit(p)
		if txn != nil {
			l.offer.txns = append(l.offer.txns, txn)
		}
		return err
	case quorum.Commit:
		return s.noteCommit(p)
	case quorum.Ping: // The next packet that the leader reads must acknowledge NEWLEADER.
		return nil
	case quorum.CommitAndActivate, quorum.InformAndActivate:
		return s.refuseReconfig()
	case quorum.NewLeader:
		if p.Zxid == wire.Zxid(l.epoch)<<32 {
			return s.adoptHistory(string(p.Data))
		}
	}
	return s.misplaced(p)
}

// admit returns the next transaction of the leader's history, or nil for one that it repeats.
func (s *Seat) admit(p *quorum.Packet) (*apache.Txn, error) {
	l := &s.leader
	if p.Zxid <= l.committed {
		return nil, nil
	}
	informs := p.Type == quorum.Inform
	if !apache.Follows(p.Zxid, l.tip) || p.Zxid.Epoch() > l.epoch || informs && l.committed != l.tip {
		return nil, s.misplaced(p)
	}
	txn, err := apache.DecodeTxn(p.Data)
	if err != nil {
		return nil, err
	}
	if txn.Zxid != p.Zxid {
		return nil, s.misplaced(p)
	}
	if l.tip = p.Zxid; informs {
		l.committed = p.Zxid
	}
	return txn, nil
}

func (s *Seat) noteCommit(p *quorum.Packet) error {
	l := &s.leader
	if p.Zxid > l.committed && (p.Zxid > l.tip || !apache.Follows(p.Zxid, l.committed)) {
		return s.misplaced(p)
	}
	l.committed = max(l.committed, p.Zxid)
	return nil
}

func isReconfig(txn *apache.Txn) bool { return txn.Op == wire.OpReconfig }

func (s *Seat) refuseReconfig() error {
	s.estranged = errors.New("ZooKeeper's membership is being changed, which a seat takes no part in: give this server the present lines, and restart it")
	return s.estranged
}

func (s *Seat) adoptHistory(members string) error {
	l := &s.leader
	o, open := l.offer, l.offer.after(l.committed)
	if err := s.checkVoters(members); err != nil {
		return err
	}
	if slices.ContainsFunc(open, isReconfig) {
		return s.refuseReconfig()
	}
	if s.isVoter() && s.hasData() && s.state.CurrentEpoch == l.epoch && l.tip < s.history.last {
		return fmt.Errorf("its history ends at %v, but it has proposed %v to this server: is it of another ensemble?", l.tip, s.history.last)
	}
	l.offer = offer{}
	for _, txn := range open {
		l.unacked = append(l.unacked, txn.Zxid)
	}
	if o.tree != nil {
		s.replace(o, len(o.txns)-len(open))
		return nil
	}
	return s.merge(&o)
}

// merge cuts only what the leader really lacks. TRUNC may name an earlier place,
// and what follows that may have been acknowledged, and be counted.
func (s *Seat) merge(o *offer) error {
	h := &s.history
	if !o.holds(h.applied) || o.base > h.applied && !h.awaits(o.base) {
		s.needsCopy = true
		return fmt.Errorf("this server's tree at %v is no part of its history, so it will be asked for its own", h.applied)
	}
	keep := h.applied
	for _, e := range h.unapplied {
		if o.holds(e.zxid) {
			keep = e.zxid
		}
	}
	if keep < h.committed {
		s.needsCopy = true
		return fmt.Errorf("it lacks the committed transaction %v", h.committed)
	}
	s.phase = flushing
	if keep < h.last {
		h.cut(keep)
		s.host.Truncate(keep, s.whileLinked(func() {}))
	}
	for _, txn := range o.after(keep) {
		if err := s.log(txn, nil); err != nil {
			return err
		}
	}
	return nil
}

// replace keeps the open proposals in the same step, since the seat may have acknowledged them before.
func (s *Seat) replace(o offer, committed int) {
	s.phase = adopting
	state, link := s.state, s.link
	state.CurrentEpoch, state.Repairing, state.Doubtful = s.leader.epoch, false, false
	done := s.whileLinked(s.acknowledgeLeader)
	s.host.Replace(func() (History, error) { return build(o, committed) }, state, func(err error) {
		if err == nil {
			s.state, s.needsCopy = state, false
		} else {
			s.LeaderDown(link, err)
		}
		done()
	})
}

func (s *Seat) adoptEpoch() {
	s.phase = adopting
	state := s.state
	state.CurrentEpoch, state.Doubtful = s.leader.epoch, false
	s.save(state, s.acknowledgeLeader)
}

func (s *Seat) acknowledgeLeader() {
	s.phase = acknowledged
	s.links.Send(quorum.Packet{Type: quorum.Ack, Zxid: wire.Zxid(s.leader.epoch) << 32})
	deferred, link := s.leader.deferred, s.link
	s.leader.deferred = nil
	for _, p := range deferred {
		s.FromLeader(link, p)
	}
}
