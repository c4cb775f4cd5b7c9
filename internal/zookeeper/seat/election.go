package seat

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/internal/zookeeper/quorum"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

const (
	// askInterval leaves room for the 200 ms of quiet that end an election of ZooKeeper's.
	askInterval = 400 * time.Millisecond
	// askAfterSupport is when a candidate that has its quorum will have become the leader.
	askAfterSupport = 300 * time.Millisecond
	// maxQuiet exceeds the longest silence that ZooKeeper needs before it repeats its vote.
	maxQuiet = 70 * time.Second
	// seatSilence is how long another seat's last word counts. Each speaks every askInterval.
	seatSilence = 3 * time.Second
	// firstLook is how long a seat looks for a leader before it says that there is none.
	firstLook = 3 * time.Second
	// rejoinPause keeps a seat that cannot join from asking for the tree without end.
	rejoinPause = 500 * time.Millisecond
)

// question makes a settled server name its leader, and a looking one its vote.
var question = quorum.Vote{Leader: math.MinInt64, Zxid: math.MinInt64, Epoch: math.MinInt64}

// election is what a seat knows from the election ports.
type election struct {
	peers       map[wire.ServerID]*peer // linked
	order       []*peer                 // the same, by id
	announced   quorum.Notification     // to the other seats
	hadLeader   bool
	notBefore   time.Time // of the next attempt to join
	neededUntil time.Time // no proposal is held back before
	leavingFor  string
}

type peer struct {
	id    wire.ServerID
	said  quorum.Notification
	heard time.Time // zero if it has not spoken
	// fresh says that the seat has not yet acted on what it said.
	fresh bool
	askAt time.Time
	// quiet lengthens the wait while it goes on looking. It calls the others
	// again only after a silence, which doubles, and any notification breaks that.
	quiet time.Duration
}

func (p *peer) isSeat() bool      { return p.said.Mark.Has(quorum.IsSeat) }
func (p *peer) isZooKeeper() bool { return !p.heard.IsZero() && !p.isSeat() }

func (p *peer) follows(leader wire.ServerID) bool {
	return !p.heard.IsZero() && p.said.Leader == leader && (p.said.State == quorum.Following || p.said.State == quorum.Leading)
}

func votersOf(members member.Config) (voters zab.Voters) {
	for _, m := range members.Voters() {
		voters = append(voters, zab.Voter{ID: m.ID, Group: m.Group, Weight: m.Weight})
	}
	return voters
}

func hashOf(voters zab.Voters) uint64 {
	var b []byte
	for _, v := range voters {
		b = wire.AppendInt64(wire.AppendInt64(wire.AppendInt64(b, int64(v.ID)), v.Group), v.Weight)
	}
	return xxhash.Sum64(b)
}

// checkVoters leaves addresses alone, since each server's file may name them differently.
func (s *Seat) checkVoters(text string) error {
	theirs, err := member.ParseText(text)
	if err != nil {
		return fmt.Errorf("cannot read its membership: %w", err)
	}
	s.estranged = nil
	if !slices.Equal(votersOf(theirs), s.voters) {
		s.estranged = fmt.Errorf("ZooKeeper's voters are not those in this server's file: give it the lines %q, and restart it", theirs.Lines())
	}
	return s.estranged
}

// PeerUp reports a new link with a server's election port.
func (s *Seat) PeerUp(id wire.ServerID) {
	s.election.peers[id] = &peer{id: id}
	s.election.sort()
}

// PeerDown reports its end.
func (s *Seat) PeerDown(id wire.ServerID) {
	delete(s.election.peers, id)
	s.election.sort()
}

func (e *election) sort() {
	e.order = slices.SortedFunc(maps.Values(e.peers), func(a, b *peer) int { return cmp.Compare(a.id, b.id) })
}

// Notified takes one notification.
func (s *Seat) Notified(from wire.ServerID, n quorum.Notification) {
	p := s.election.peers[from]
	if p == nil {
		return
	}
	if n.Mark.Has(quorum.IsSeat) && !p.isSeat() {
		p.askAt = s.now
	}
	if n != p.said {
		p.askSoon(s.now)
		// A server that has come to lead says so only when it is asked.
		if leader := s.election.peers[n.Leader]; leader != nil && n.State == quorum.Following {
			leader.askSoon(s.now)
		}
	}
	p.said, p.heard, p.fresh = n, s.now, true
}

func (p *peer) askSoon(now time.Time) {
	if p.quiet > 0 {
		p.quiet, p.askAt = 0, now.Add(askInterval)
	}
}

// loseLeader asks everyone anew: who led a moment ago may be gone.
func (e *election) loseLeader(now time.Time, wasUpToDate bool) {
	e.hadLeader = e.hadLeader || wasUpToDate
	if !wasUpToDate {
		e.notBefore = now.Add(rejoinPause)
	}
	for _, p := range e.order {
		if p.said.State != quorum.Looking {
			p.fresh = false
		}
		p.askAt, p.quiet = now, 0
	}
}

func (s *Seat) elect() {
	if s.phase < leaving && !s.retired {
		s.considerLeaving()
	}
	switch {
	case s.phase == leaving && s.settled():
		s.recordLeaving()
	case s.phase == looking && s.settled() && !s.retired:
		if p := s.bestLeader(); p != nil {
			s.join(p)
		} else if s.mayVote() {
			s.support()
		}
	}
	s.speak()
}

// seatsWith reports whether the seats that have some flags are a quorum.
func (s *Seat) seatsWith(flags quorum.Flags) bool {
	return s.voters.IsQuorum(func(id wire.ServerID) bool {
		if id == s.config.ID {
			return s.mark().Has(flags)
		}
		p := s.election.peers[id]
		return p != nil && p.said.Mark.Has(flags) && p.said.Mark.Voters == s.votersHash && s.now.Sub(p.heard) < seatSilence
	})
}

func (s *Seat) considerLeaving() {
	for _, p := range s.election.order {
		if p.said.Mark.Has(quorum.HasLeft) && s.voters.Has(p.id) {
			s.Leave(fmt.Sprintf("server %d has left ZooKeeper", p.id))
		}
	}
	const ready = quorum.MayVote | quorum.Leaderless
	if s.mark().Has(ready) && s.seatsWith(ready) {
		s.Leave("a quorum of seats has no ZooKeeper leader")
	}
}

// bestLeader believes only a server that says of itself that it leads.
func (s *Seat) bestLeader() (best *peer) {
	if s.now.Before(s.election.notBefore) {
		return nil
	}
	for _, p := range s.election.order {
		leads := p.fresh && p.isZooKeeper() && p.said.State == quorum.Leading && p.said.Leader == p.id
		if leads && s.mayJoin(p) && (best == nil || p.said.Epoch > best.said.Epoch) {
			best = p
		}
	}
	return best
}

// mayJoin keeps a seat that may have forgotten a promise from reviving a deposed leader.
func (s *Seat) mayJoin(leader *peer) bool {
	if s.checkVoters(leader.said.Members) != nil || !s.voters.Has(leader.id) {
		leader.fresh = false
		return false
	}
	return !s.isVoter() || s.intact() || s.voters.IsQuorum(func(id wire.ServerID) bool {
		p := s.election.peers[id]
		return p != nil && p.follows(leader.id) && p.said.Epoch == leader.said.Epoch
	})
}

// compareHistories takes the mark that opens an epoch for the last zxid before it, as ZooKeeper reports either.
func compareHistories(a, b quorum.Vote) int {
	position := func(v quorum.Vote) wire.Zxid { return max(v.Zxid, wire.Zxid(v.Epoch)<<32) }
	return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(position(a), position(b)))
}

func (s *Seat) ownVote() quorum.Vote {
	return quorum.Vote{Zxid: s.history.last, Epoch: int64(s.state.CurrentEpoch)}
}

// bestCandidate is the one on which ZooKeeper's looking voters will agree.
func (s *Seat) bestCandidate() (best quorum.Vote, found bool) {
	for _, p := range s.election.order {
		v := p.said.Vote
		stands := p.isZooKeeper() && p.said.State == quorum.Looking && s.voters.Has(p.id) && s.voters.Has(v.Leader) && v.Leader != s.config.ID
		if stands && (!found || cmp.Or(cmp.Compare(v.Epoch, best.Epoch), cmp.Compare(v.Zxid, best.Zxid), cmp.Compare(v.Leader, best.Leader)) > 0) {
			best, found = v, true
		}
	}
	return best, found
}

// support copies the best vote back to those who cast it.
func (s *Seat) support() {
	best, found := s.bestCandidate()
	if !found || compareHistories(best, s.ownVote()) < 0 {
		return
	}
	for _, p := range s.election.order {
		if p.fresh && p.isZooKeeper() && p.said.State == quorum.Looking && p.said.Vote == best {
			p.fresh, p.askAt = false, s.now.Add(askAfterSupport+p.quiet)
			s.links.Notify(p.id, quorum.Notification{State: quorum.Looking, Vote: best, Round: p.said.Round, Mark: s.mark()})
		}
	}
}

func (s *Seat) mark() quorum.Mark {
	m := quorum.Mark{Flags: quorum.IsSeat, Voters: s.votersHash}
	if s.mayVote() {
		m.Flags |= quorum.MayVote
	}
	hasLooked := s.election.hadLeader || s.now.Sub(s.started) >= firstLook
	if s.phase == looking && hasLooked || s.phase >= leaving {
		m.Flags |= quorum.Leaderless
	}
	if s.phase == left {
		m.Flags |= quorum.HasLeft
	}
	return m
}

func (s *Seat) standing() quorum.Notification {
	if s.phase != upToDate || !s.isVoter() {
		return quorum.Notification{State: quorum.Looking, Vote: question, Mark: s.mark()}
	}
	l := &s.leader
	vote := quorum.Vote{Leader: l.id, Zxid: wire.Zxid(l.epoch) << 32, Epoch: int64(l.epoch)}
	return quorum.Notification{State: quorum.Following, Vote: vote, Round: l.round, Mark: s.mark()}
}

// speak tells the seats of every change, and ZooKeeper's servers as little as will do.
func (s *Seat) speak() {
	own := s.standing()
	changed := own != s.election.announced
	s.election.announced = own
	for _, p := range s.election.order {
		due, unsettled := !s.now.Before(p.askAt), p.heard.IsZero() || p.said.State == quorum.Looking
		switch {
		case p.isSeat() && (due || changed):
			s.tell(p, own)
		case p.isSeat(), p.isZooKeeper() && (s.phase >= leaving || !s.voters.Has(p.id) && !p.fresh):
		case own.State == quorum.Following && p.fresh && unsettled:
			// A restarted server joins its leader only on the word of a quorum.
			p.fresh = false
			s.links.Notify(p.id, own)
		case due && (p.heard.IsZero() || s.voters.Has(p.id) && (s.phase == looking || unsettled)):
			s.tell(p, quorum.Notification{State: quorum.Looking, Vote: question, Mark: own.Mark})
			if p.isZooKeeper() && unsettled {
				p.quiet = min(p.quiet+p.quiet/2+askInterval/4, maxQuiet)
			}
		}
	}
}

func (s *Seat) tell(p *peer, n quorum.Notification) {
	p.askAt = s.now.Add(askInterval + p.quiet)
	s.links.Notify(p.id, n)
}
