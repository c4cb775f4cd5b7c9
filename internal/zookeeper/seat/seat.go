// Package seat is a member that follows a ZooKeeper leader with the vote of the
// server that it has replaced, or observes one without a vote. It is a state
// machine: packets, ticks and disk completions go in, and it starts no goroutine,
// touches no socket or disk, and reads no clock. Its methods must not overlap.
//
// The rules, on which docs/replication.md builds its argument:
//
//  1. Without the data of its id, it joins only a leader that a quorum of others follows.
//  2. It has one accepted and one current epoch for both protocols, durable before they are announced.
//  3. It acknowledges only what it has flushed, and applies only what is committed.
//  4. It changes its history only at NEWLEADER: history, then epoch, then acknowledgement.
//  5. It never stands, and supports only a candidate whose history is at least its own.
//  6. It leaves ZooKeeper, durably and for good, once a quorum of seats is leaderless or a voter has left.
//  7. It sits only under its own voters, and acknowledges no reconfig.
//  8. When its link ends, so do its clients' connections. Nothing is sent again.
package seat

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/zabra/zabra/internal/lineage"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/internal/zookeeper/quorum"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// Links is the part of a quorum.Network that a Seat uses.
type Links interface {
	Notify(to wire.ServerID, n quorum.Notification)
	Dial(link quorum.Link, leader wire.ServerID)
	Send(quorum.Packet)
	HangUp()
}

// Host is the rest of the member. None of it waits. A done function is called
// like any method of the Seat, and not at all after a failure of the disk.
type Host interface {
	// Append adds to the log, and Seat.Flushed follows.
	Append(b txnlog.Batch, committed wire.Zxid)
	// Truncate durably cuts off what is not yet applied, before any later Append.
	Truncate(last wire.Zxid, done func())
	Save(state zab.State, done func())
	// Replace builds a history, and makes it and the state durable in one step.
	// It calls Seat.Load before done. After an error nothing has changed.
	Replace(build func() (History, error), state zab.State, done func(error))

	// Answer gives a client the outcome of a request that has no transaction.
	Answer(*tree.Txn)
	// Serving says that clients may be served. Lost says that they must all go.
	Serving(leader wire.ServerID)
	Lost(cause string)
	// Left says that the member has durably left ZooKeeper, with all of its log flushed.
	Left(cause string)
}

// Config starts a Seat.
type Config struct {
	ID      wire.ServerID
	Members member.Config
	State   zab.State
	Seed    uint64 // random, and different at each start
	// ForceVote is an operator's word that a damaged history is the best that is left.
	ForceVote bool
	// InitTimeout bounds the wait after a torn end of the log. SyncTimeout bounds a leader's silence, and a flush.
	InitTimeout, SyncTimeout time.Duration
	Logger                   *slog.Logger
}

// HasLeft reports whether a member with this state must never follow ZooKeeper again.
func HasLeft(s zab.State) bool { return s.Ensemble != 0 || len(s.Roster) > 0 }

// phase is how far a seat has come with its leader.
type phase int

const (
	looking      phase = iota
	discovering        // awaits LEADERINFO
	promising          // saves the epoch
	promised           // awaits DIFF, TRUNC or SNAP
	receiving          // gathers the leader's history, up to NEWLEADER
	flushing           // makes that its own
	adopting           // saves the epoch that goes with it
	acknowledged       // awaits UPTODATE
	upToDate
	leaving
	left
)

// Seat is one member's part in a ZooKeeper ensemble.
type Seat struct {
	config       Config
	host         Host
	links        Links
	now, started time.Time

	voters     zab.Voters
	votersHash uint64
	state      zab.State // durable
	diskWork   int       // saves, truncations and replacements under way
	history    history

	phase    phase
	leader   leader // while the phase is between looking and leaving
	link     quorum.Link
	election election
	requests requests

	needsCopy  bool  // its tree holds what the leader's does not
	estranged  error // why ZooKeeper's voters may not be its own
	retired    bool
	lastLoss   string
	mismatches uint64
}

// leader is what a seat knows of its present link.
type leader struct {
	id    wire.ServerID
	round int64 // of its election
	epoch wire.Epoch
	heard time.Time
	// tip is the last transaction that it has sent or knows us to have, and committed the last that it has committed.
	tip, committed wire.Zxid

	offer    offer
	deferred []quorum.Packet // what came while the offer was being adopted
	held     []heldProposal
	unacked  []wire.Zxid
	serving  bool
}

// New returns a seat that is looking for a leader, or one that has left and only says so.
func New(config Config, from History, host Host, links Links, now time.Time) (*Seat, error) {
	s := &Seat{config: config, host: host, links: links, now: now, started: now, state: config.State, voters: votersOf(config.Members)}
	s.votersHash = hashOf(s.voters)
	s.election.peers = map[wire.ServerID]*peer{}
	s.requests.numbered = uint32(config.Seed)
	if HasLeft(s.state) {
		s.phase = left
		return s, nil
	}
	return s, s.Load(from)
}

// Committed returns how much of the log may be applied.
func (s *Seat) Committed() wire.Zxid { return s.history.committed }

// Flushed reports that the log is durable through z.
func (s *Seat) Flushed(z wire.Zxid) {
	if h := &s.history; z > h.durable {
		h.durable, h.flushProgress = z, s.now
	}
}

func (s *Seat) linked() bool { return s.phase > looking && s.phase < leaving }

func (s *Seat) isVoter() bool { return s.voters.Has(s.config.ID) }

// settled reports whether the disk holds all that the seat would say of itself.
func (s *Seat) settled() bool { return s.diskWork == 0 && s.history.durable == s.history.last }

// hasData is false for a directory that was empty, or was found damaged.
func (s *Seat) hasData() bool { return !s.state.Repairing && s.state.CurrentEpoch != 0 }

// intact reports whether the seat holds all that its id has acknowledged. A torn
// end is seldom acknowledged, so it is trusted after a wait, as zab trusts it.
func (s *Seat) intact() bool {
	inDoubt := s.state.Doubtful && s.now.Sub(s.started) < s.config.InitTimeout
	return s.hasData() && !inDoubt
}

func (s *Seat) mayVote() bool {
	trusted := s.intact() || s.config.ForceVote && s.history.last != 0
	return s.isVoter() && trusted && s.estranged == nil && !s.retired
}

// Tick tells the time.
func (s *Seat) Tick(now time.Time) {
	s.now = now
	limit, h := s.config.SyncTimeout, &s.history
	switch {
	case !s.linked():
	case h.durable < h.last && now.Sub(h.flushProgress) > limit:
		s.hangUp(fmt.Errorf("this server's disk has stalled for %v", limit))
	case s.phase == discovering && now.Sub(s.leader.heard) > s.config.InitTimeout,
		s.phase == upToDate && now.Sub(s.leader.heard) > limit:
		s.hangUp(errors.New("it has fallen silent"))
	case s.requests.overdue(now.Add(-limit)):
		s.hangUp(fmt.Errorf("it has left a request unanswered for %v", limit))
	}
}

// Advance acts on everything reported since it was last called.
func (s *Seat) Advance() {
	if s.phase == flushing && s.settled() {
		s.adoptEpoch()
	}
	if s.phase == acknowledged || s.phase == upToDate {
		s.broadcast()
	}
	s.elect()
}

// FromLeader takes one packet, and may keep it. A malformed or misplaced one ends the link, and nothing else.
func (s *Seat) FromLeader(link quorum.Link, p quorum.Packet) {
	if link != s.link || !s.linked() {
		return
	}
	s.leader.heard = s.now
	var err error
	switch s.phase {
	case flushing, adopting:
		s.leader.deferred = append(s.leader.deferred, p)
	case acknowledged, upToDate:
		err = s.follow(&p)
	default:
		err = s.synchronize(&p)
	}
	if err != nil {
		s.hangUp(err)
	}
}

// LeaderDown reports the end of a link.
func (s *Seat) LeaderDown(link quorum.Link, cause error) {
	if link == s.link && s.linked() {
		s.hangUp(cause)
	}
}

func (s *Seat) misplaced(p *quorum.Packet) error {
	return fmt.Errorf("a packet of type %d with zxid %v is out of place after %v", p.Type, p.Zxid, s.leader.tip)
}

// hangUp drops what was held back or only offered: none of that was acknowledged.
func (s *Seat) hangUp(cause error) {
	s.lastLoss = fmt.Sprintf("lost ZooKeeper's leader %d: %v", s.leader.id, cause)
	s.links.HangUp()
	s.link++
	s.election.loseLeader(s.now, s.phase == upToDate)
	s.phase, s.leader, s.requests = looking, leader{}, requests{numbered: s.requests.numbered}
	s.history.forgetRequests()
	s.host.Lost(s.lastLoss)
}

// whileLinked returns a done function for disk work, which goes on only if the link still stands.
func (s *Seat) whileLinked(then func()) (done func()) {
	link := s.link
	s.diskWork++
	return func() {
		if s.diskWork--; link == s.link {
			then()
		}
	}
}

func (s *Seat) save(state zab.State, then func()) {
	done := s.whileLinked(then)
	s.host.Save(state, func() {
		state.Repairing = state.Repairing || s.state.Repairing // Only a replacement ends that.
		s.state = state
		done()
	})
}

// Distrust says that a transaction did not fit the tree. The seat has no vote until it has the leader's.
func (s *Seat) Distrust(cause error) {
	if s.linked() {
		s.hangUp(cause)
	}
	s.state.Repairing = true // Losing the vote needs no wait for the disk.
	s.save(s.state, func() {})
}

// Retire prepares for a clean stop: from now on the seat logs only what is committed.
func (s *Seat) Retire() { s.retired = true }

// Drained reports whether a retired seat has nothing more to wait for.
func (s *Seat) Drained() bool { return s.phase != upToDate || s.history.committed == s.history.last }

// Leave is the cut-over, once the disk has settled.
func (s *Seat) Leave(cause string) {
	if s.phase >= leaving {
		return
	}
	if s.linked() {
		s.hangUp(errors.New(cause))
	}
	s.phase, s.election.leavingFor = leaving, cause
}

func (s *Seat) recordLeaving() {
	state := s.state
	state.Ensemble = lineage.Inherited
	state.Repairing = state.Repairing || s.isVoter() && !s.hasData()
	s.save(state, func() {
		s.phase, s.history = left, history{}
		s.host.Left(s.election.leavingFor)
	})
}
