package seat

import (
	"time"

	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/internal/zookeeper/quorum"
	"github.com/zabra/zabra/wire"
)

// A seat that is ahead of every surviving ZooKeeper can neither lead nor support
// one. So while they are a quorum by themselves, it logs a proposal only when
// that is committed or has waited holdLimit. It then holds none for holdPause.
const (
	holdLimit = 200 * time.Millisecond
	holdPause = 5 * time.Second
)

type heldProposal struct {
	txn     *apache.Txn
	request *request
	arrived time.Time
}

// follow takes the packets after NEWLEADER.
func (s *Seat) follow(p *quorum.Packet) error {
	switch established := s.phase == upToDate; {
	case p.Type == quorum.Proposal && s.isVoter(), p.Type == quorum.Inform && !s.isVoter():
		return s.hold(p)
	case p.Type == quorum.Commit:
		return s.noteCommit(p)
	case p.Type == quorum.Ping:
		s.links.Send(quorum.Packet{Type: quorum.Ping, Zxid: p.Zxid, Data: []byte{}})
	case p.Type == quorum.UpToDate && !established:
		s.phase = upToDate
		s.links.Send(quorum.Packet{Type: quorum.Ack, Zxid: wire.Zxid(s.leader.epoch) << 32})
	case p.Type == quorum.Sync && established:
		return s.synced()
	case p.Type == quorum.Revalidate && established:
		return s.revalidated(p.Data)
	case p.Type == quorum.CommitAndActivate, p.Type == quorum.InformAndActivate:
		return s.refuseReconfig()
	default:
		return s.misplaced(p)
	}
	return nil
}

func (s *Seat) hold(p *quorum.Packet) error {
	txn, err := s.admit(p)
	if txn == nil {
		return err
	}
	if isReconfig(txn) {
		return s.refuseReconfig()
	}
	s.leader.held = append(s.leader.held, heldProposal{txn, s.requests.claim(txn), s.now})
	return nil
}

// broadcast logs, acknowledges and commits what it can.
func (s *Seat) broadcast() {
	l, h := &s.leader, &s.history
	if err := s.release(); err != nil {
		s.hangUp(err)
		return
	}
	for ; len(l.unacked) > 0 && l.unacked[0] <= h.durable; l.unacked = l.unacked[1:] {
		if s.isVoter() {
			s.links.Send(quorum.Packet{Type: quorum.Ack, Zxid: l.unacked[0]})
		}
	}
	// Before UPTODATE the leader may have no quorum, and what it calls committed may yet be cut.
	if s.phase != upToDate {
		return
	}
	h.committed = max(h.committed, l.committed)
	// An imported tree may hold proposals that are still open.
	if !l.serving && h.applied == l.committed {
		l.serving = true
		s.host.Serving(l.id)
	}
	s.requests.notify(h.applied)
}

func (s *Seat) release() error {
	l, e := &s.leader, &s.election
	if len(l.held) == 0 {
		return nil
	}
	if oldest := l.held[0]; oldest.txn.Zxid > l.committed && s.now.Sub(oldest.arrived) >= holdLimit {
		e.neededUntil = s.now.Add(holdPause)
	}
	holds := s.retired || !s.now.Before(e.neededUntil) && s.zooKeeperSuffices()
	for ; len(l.held) > 0 && (!holds || l.held[0].txn.Zxid <= l.committed); l.held = l.held[1:] {
		if err := s.log(l.held[0].txn, l.held[0].request); err != nil {
			return err
		}
		l.unacked = append(l.unacked, l.held[0].txn.Zxid)
		l.held[0] = heldProposal{}
	}
	return nil
}

func (s *Seat) zooKeeperSuffices() bool {
	return s.voters.IsQuorum(func(id wire.ServerID) bool {
		p := s.election.peers[id]
		return id == s.leader.id || p != nil && p.isZooKeeper() && p.follows(s.leader.id)
	})
}
