package zab

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/zabra/zabra/wire"
)

// Node is one member of an ensemble.
type Node struct {
	id           wire.ServerID
	config       Config
	host         AsyncHost
	now, started time.Time

	condition    condition
	state, saved State // saved is durable, and state is or soon will be
	members      memberships
	// Both are at most last, and neither bounds the other: a quorum may have
	// flushed what this member has not.
	durable, committed wire.Zxid
	last               wire.Zxid
	fingerprint        Fingerprint // of the batch that ends at last
	flushProgress      time.Time   // when durable last moved, or last fell behind
	diskWaits          []*diskWait // oldest first
	// copiedIn is the epoch whose leader has sent this process all of its history, or 0.
	copiedIn wire.Epoch

	peers   []*peer // linked, by id
	stale   bool    // the peers have not been told of a change in our status
	retired bool
	// epochFloor is what a forced vote asks the next epoch to exceed, or 0.
	epochFloor             wire.Epoch
	withheld, votedInDoubt bool // withholdsVote, as last announced; it has stopped waiting
	attempt                uint32
	header                 []byte

	// While both leader and follower are nil, the member is looking.
	election election
	leader   *leader
	follower *follower
}

type peer struct {
	id      wire.ServerID
	dropped bool // we closed the link, and LinkDown has yet to come
	status
	learner *learner // while it follows us
}

// New is NewAsync for a host that waits for its disk.
func New(config Config, host Host, now time.Time) *Node {
	return NewAsync(config, blockingHost{host}, now)
}

// NewAsync returns a member that is looking for a leader.
func NewAsync(config Config, host AsyncHost, now time.Time) *Node {
	n := &Node{
		id: config.ID, config: config, host: host, now: now, started: now, fingerprint: config.Fingerprint, state: config.State,
		last: config.Last, durable: config.Last, committed: config.Committed,
		members: memberships{list: slices.Clone(config.Memberships), certain: config.Memberships[0].Since},
		attempt: uint32(config.Seed),
	}
	n.config.EpochLength = cmp.Or(config.EpochLength, math.MaxUint32)
	// An imported history comes without promises.
	n.state.AcceptedEpoch = max(n.state.AcceptedEpoch, n.state.CurrentEpoch, n.last.Epoch())
	n.condition = conditionAtStart(n.state, n.last, config.ForceVote)
	n.saved = n.state
	return n
}

// LinkUp reports a new link to a peer.
func (n *Node) LinkUp(id wire.ServerID) {
	n.LinkDown(id, "replaced")
	p := &peer{id: id}
	at, _ := slices.BinarySearchFunc(n.peers, id, func(p *peer, id wire.ServerID) int { return cmp.Compare(p.id, id) })
	n.peers = slices.Insert(n.peers, at, p)
	own := n.status()
	n.send(p, message{kind: kindStatus, payload: own.append(nil)})
}

// LinkDown reports the end of a link, and why it ended.
func (n *Node) LinkDown(id wire.ServerID, cause string) {
	if p := n.peer(id); p != nil {
		n.forget(p, cause)
	}
	n.peers = slices.DeleteFunc(n.peers, func(p *peer) bool { return p.id == id })
}

// Receive takes one message, and may keep it. A malformed or misplaced one
// ends its link, and nothing else.
func (n *Node) Receive(from wire.ServerID, data []byte) {
	p := n.peer(from)
	if p == nil {
		return
	}
	m, err := decodeMessage(data)
	switch {
	case err != nil:
	case m.kind == kindStatus:
		err = n.receiveStatus(p, m.payload)
	case m.kind.fromLeader():
		if n.follower != nil && n.follower.leader == p && m.attempt == n.attempt {
			err = n.follower.receive(&m)
		}
	case p.learner != nil && m.attempt == p.attempt:
		err = n.leader.receive(p, &m)
	}
	if err != nil {
		n.drop(p, err)
	}
}

// Flushed reports that the log is durable through z.
func (n *Node) Flushed(z wire.Zxid) {
	if z > n.last {
		panic(fmt.Sprintf("zab: flushed %v, but the log ends at %v", z, n.last))
	}
	if z > n.durable {
		n.durable, n.flushProgress = z, n.now
		n.stale = n.stale || n.looking()
	}
}

// Tick tells the time.
func (n *Node) Tick(now time.Time) {
	n.now = now
	switch {
	case n.looking():
	case n.DiskStalled():
		n.look(fmt.Sprintf("the disk has stalled for %v", n.config.SyncTimeout))
	case n.leader != nil:
		n.leader.tick()
	default:
		n.follower.tick()
	}
}

// Advance acts on everything reported since it was last called, so that one
// message can answer many events.
func (n *Node) Advance() {
	if n.leader != nil {
		n.leader.advance()
	} else if n.follower != nil {
		n.follower.advance()
	}
	if n.looking() {
		n.elect()
		if n.leader != nil {
			n.leader.advance()
		}
	}
	if n.stale || n.withheld != n.withholdsVote() {
		n.announce()
	}
}

// Committed returns how much of the log is known to be committed.
func (n *Node) Committed() wire.Zxid { return n.committed }

// Resign gives up the present role, for a new election.
func (n *Node) Resign(cause string) {
	if !n.looking() {
		n.look(cause)
	}
}

// Distrust says that this member's data is wrong. It loses its vote until it
// has a leader's snapshot.
func (n *Node) Distrust(cause string) {
	n.undergo(distrusting)
	n.copiedIn = 0
	n.save()
	n.Resign(cause)
}

func (n *Node) looking() bool { return n.leader == nil && n.follower == nil }

func (n *Node) peer(id wire.ServerID) *peer {
	for _, p := range n.peers {
		if p.id == id && !p.dropped {
			return p
		}
	}
	return nil
}

// quorumWith reports whether this member and the peers who agree are a quorum.
func (n *Node) quorumWith(agrees func(*peer) bool) bool {
	return n.members.isQuorum(func(id wire.ServerID) bool {
		if id == n.id {
			return true
		}
		p := n.peer(id)
		return p != nil && agrees(p)
	})
}

func (n *Node) send(to *peer, m message) {
	if to.dropped {
		return
	}
	n.header = m.appendHeader(n.header[:0])
	if m.kind.heartbeat() {
		n.host.SendExpress(to.id, n.header)
	} else {
		n.host.Send(to.id, n.header, m.payload)
	}
}

func (n *Node) drop(p *peer, cause error) {
	n.host.Drop(p.id, cause)
	n.forget(p, cause.Error())
}

func (n *Node) forget(p *peer, cause string) {
	p.dropped, p.status = true, status{}
	n.dismiss(p)
	if n.follower != nil && n.follower.leader == p {
		n.look(fmt.Sprintf("lost the link to leader %d: %s", p.id, cause))
	}
}

func (n *Node) dismiss(p *peer) {
	if p.learner != nil {
		p.learner = nil
		n.host.Left(p.id)
	}
}

func (n *Node) append(b Batch) {
	if n.durable == n.last {
		n.flushProgress = n.now
	}
	n.last, n.fingerprint = b.Last, b.Fingerprint()
	if voters := n.host.Append(b, n.committed); voters != nil {
		n.members.list = append(n.members.list, Membership{Since: b.Last, Voters: voters})
	}
}

func (n *Node) commit(z wire.Zxid) {
	if z > n.committed {
		n.committed = z
		n.stale = n.members.commit(z) || n.stale
	}
}
