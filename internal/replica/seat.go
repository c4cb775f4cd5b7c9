package replica

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/quorum"
	"github.com/zabra/zabra/internal/zookeeper/seat"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// Until the cut-over a seat drives the log and the machine, and zab's node lies idle.

// Migration makes a member follow ZooKeeper's leader, unless it has left that for good.
type Migration struct {
	// Links is started and stopped by the replica. The caller closes it, after the replica.
	Links interface {
		seat.Links
		Start(quorum.Handler)
		Stop()
	}
	// Founded reports whether a peer on Network belongs to an ensemble that has had a leader of Zabra's.
	Founded func(wire.ServerID) bool
	// Left is called once, under the core lock. Network should dial nobody before.
	Left func()
}

// ErrSeated refuses what only a leader of Zabra's can do.
var ErrSeated = errors.New("this server follows ZooKeeper's leader, and can do that only after the cut-over")

var errSeatWithoutSetting = errors.New("this server holds a vote in a ZooKeeper ensemble, and has not seen the cut-over: " +
	"set zabra.migration.follow=true again, or go back with zabractl export")

func (c *Core) takeSeat(recovered *store.Recovered, random *rand.Rand) (err error) {
	o, state := &c.options, c.log.State()
	if o.MustHaveLeft && !seat.HasLeft(state) && state.CurrentEpoch != 0 {
		return errSeatWithoutSetting
	}
	if o.Migration == nil {
		return nil
	}
	c.herald, err = seat.New(seat.Config{
		ID: o.ID, Members: o.Members, State: state, Seed: random.Uint64(), ForceVote: o.ForceVote,
		InitTimeout: o.InitTimeout, SyncTimeout: o.SyncTimeout, Logger: c.logger,
	}, seat.History{Tree: recovered.Tree, Tail: recovered.Tail}, seatHost{c}, o.Migration.Links, c.env.Now())
	if seat.HasLeft(state) {
		o.Migration.Left()
	} else {
		c.seat = c.herald
	}
	return err
}

// seatClients gives a transaction of ZooKeeper's the connection that waits for it, which no log holds.
type seatClients struct {
	Clients
	c *Core
}

func (s seatClients) Applied(txn *tree.Txn, outcomes []tree.Outcome) {
	if s.c.seat != nil {
		s.c.seat.Address(txn)
	}
	s.Clients.Applied(txn, outcomes)
}

func (c *Core) committed() wire.Zxid {
	if c.seat != nil {
		return c.seat.Committed()
	}
	return c.node.Committed()
}

func (c *Core) stepSeated() Outcome {
	c.forwardToZooKeeper()
	c.reportUrgently()
	c.seat.Advance()
	for bytes := 0; bytes < c.env.BatchBytes && c.clientsKeepUp() && c.canApply(); {
		bytes += c.applySeated()
	}
	c.seat.Advance()
	if c.standing.lag.reach(c.machine.Applied()) {
		c.updateServing()
	}
	c.log.Release()
	c.log.ConsiderSnapshot(c.machine.Tree())
	c.log.ConsiderSurvey(c.machine.Tree())
	outcome := Outcome{More: (c.canApply() || c.canForward() || c.canHurry()) && c.err == nil, Output: c.output}
	c.output = false
	return outcome
}

func (c *Core) applySeated() (bytes int) {
	b := c.log.After(c.machine.Applied())
	c.seat.Apply(func() {
		if err := c.machine.Apply(txnlog.Batch(b)); err != nil {
			c.fail("apply a batch", err)
		}
	})
	c.log.Applied(b)
	c.countApplied(b)
	c.output = true
	if err := c.machine.TakeMisfit(); err != nil {
		c.logger.Error("a transaction of ZooKeeper's does not fit; this server has no vote until it has copied the leader's tree", "error", err)
		c.seat.Distrust(err)
	}
	return len(b.Payload)
}

// forwardToZooKeeper forgets each request as it goes, since a seat sends nothing twice.
func (c *Core) forwardToZooKeeper() {
	f := &c.forwarder
	if f.collect(); !c.canForward() {
		return
	}
	var r prepare.Request
	for _, b := range f.kept {
		for rest := b.requests; len(rest) > 0; {
			var err error
			if rest, err = prepare.DecodeRequest(rest, &r); err == nil && (r.Seq != 0 || c.options.Clients.Connected(r.Conn)) {
				c.seat.Forward(&r)
			}
		}
		f.spent.Put(b.requests)
	}
	f.kept, f.greeted = nil, nil
	if ticket := f.syncsAsked; f.syncsSent < ticket {
		f.syncsSent = ticket
		c.seat.Sync(func() {
			f.syncsAnswered, c.output = ticket, true
			c.options.Clients.Synced(ticket)
		})
	}
}

// tickSeat goes on after the cut-over, to tell the other seats, until the links to Zabra's peers can.
func (c *Core) tickSeat() {
	c.herald.Tick(c.env.Now())
	for _, id := range c.peers.linked {
		if c.seat != nil && c.members.Voters().Has(id) && c.options.Migration.Founded(id) {
			c.seat.Leave(fmt.Sprintf("server %d has had a leader of Zabra's", id))
		}
	}
	c.herald.Advance()
	if c.log.State().Founded {
		c.herald = nil
		c.options.Migration.Links.Stop()
	}
}

// protocolStatus is zab's, or the seat's in its terms.
func (c *Core) protocolStatus() zab.Status {
	if c.seat == nil {
		return c.node.Status()
	}
	s, z := c.seat.Status(), zab.Status{State: c.log.State(), Voter: c.members.Voters().Has(c.options.ID)}
	z.Phase, z.Leader, z.Waiting, z.Condition = s.Phase, s.Leader, s.Waiting, "seat"
	return z
}

func (c *Core) seatStatus() *seat.Status {
	if c.seat == nil {
		return nil
	}
	return new(c.seat.Status())
}

// seatHost passes what the seat asks for to the part that owns it.
type seatHost struct{ c *Core }

func (h seatHost) Append(b txnlog.Batch, committed wire.Zxid) {
	h.c.log.Append(zab.Batch(b), committed)
}
func (h seatHost) Truncate(last wire.Zxid, done func()) { h.c.log.BeginTruncate(last, done) }
func (h seatHost) Save(state zab.State, done func())    { h.c.log.BeginSave(state, done) }

func (h seatHost) Replace(build func() (seat.History, error), state zab.State, done func(error)) {
	c := h.c
	c.logger.Info("storing the tree of ZooKeeper's leader", "zxid", c.log.Last())
	var built seat.History
	c.log.BeginReplace(func(s *store.Store) (_ *store.Staged, err error) {
		if built, err = build(); err != nil {
			return nil, err
		}
		return s.StageTree(built.Tree, built.Tail)
	}, state, func(recovered *store.Recovered, err error) {
		if err == nil {
			if err := errors.Join(c.install(recovered), c.seat.Load(built)); err != nil {
				c.fail("adopt the leader's snapshot", err)
				return
			}
		}
		done(err)
	})
}

func (h seatHost) Answer(txn *tree.Txn) {
	h.c.options.Clients.(seatClients).Clients.Applied(txn, nil)
	h.c.output = true
}

func (h seatHost) Serving(leader wire.ServerID) {
	c, now := h.c, h.c.env.Now()
	c.standing.established, c.standing.inStep, c.standing.leader = true, true, leader
	c.logger.Info("following ZooKeeper", "leader", leader)
	c.elections.end(now, leader, c.log.State().CurrentEpoch, c.role(c.protocolStatus()), c.machine.Applied())
	c.report(now, c.options.Leases.Collect())
	c.updateServing()
}

// Lost closes the connections, since ZooKeeper may be expiring their sessions.
func (h seatHost) Lost(cause string) {
	c := h.c
	c.loseLeader()
	c.forwarder.discard()
	c.options.Clients.Dismiss()
	c.elections.begin(c.env.Now(), cause, c.log.Last())
}

func (h seatHost) Left(cause string) {
	c := h.c
	c.logger.Warn("the cut-over: this server has left ZooKeeper for good", "cause", cause, "zxid", c.log.Last())
	c.congestion.Set(false, c.node)
	c.seat = nil
	c.startNode(c.log.State())
	// What came over these links went unheard.
	for _, id := range c.peers.linked {
		c.env.Links.Drop(id, errors.New("this server has left ZooKeeper"))
	}
	c.options.Migration.Left()
	c.herald.Advance()
}

// zooKeeperHandler is the face that a Replica shows to ZooKeeper's servers, and to other seats.
type zooKeeperHandler Replica

func (h *zooKeeperHandler) tell(event func(*seat.Seat)) {
	(*Replica)(h).do(func() {
		c := h.core
		if c.herald == nil || c.err != nil {
			return
		}
		if event(c.herald); c.seat == nil {
			c.herald.Advance()
		}
	})
}

func (h *zooKeeperHandler) PeerUp(id wire.ServerID)   { h.tell(func(s *seat.Seat) { s.PeerUp(id) }) }
func (h *zooKeeperHandler) PeerDown(id wire.ServerID) { h.tell(func(s *seat.Seat) { s.PeerDown(id) }) }

func (h *zooKeeperHandler) Notified(from wire.ServerID, n quorum.Notification) {
	h.tell(func(s *seat.Seat) { s.Notified(from, n) })
}

func (h *zooKeeperHandler) FromLeader(link quorum.Link, packets []quorum.Packet) {
	h.tell(func(s *seat.Seat) {
		for _, p := range packets {
			s.FromLeader(link, p)
		}
	})
}

func (h *zooKeeperHandler) LeaderDown(link quorum.Link, cause error) {
	h.tell(func(s *seat.Seat) { s.LeaderDown(link, cause) })
}

// refuseIfSeated guards what only a leader of Zabra's can do.
func (r *Replica) refuseIfSeated() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.core.seat != nil {
		return ErrSeated
	}
	return nil
}
