package replica

import (
	"slices"
	"time"

	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// Role is a member's part in the ensemble, as srvr's Mode line spells it.
type Role string

// The roles. A joiner without a vote is a Follower.
const (
	Looking    Role = "looking"
	Standalone Role = "standalone"
	Leader     Role = "leader"
	Follower   Role = "follower"
	Observer   Role = "observer"
)

// Status is a copy of a member's state, for monitoring.
type Status struct {
	ID        wire.ServerID
	Role      Role
	Phase     string // election, discovery, synchronization or broadcast
	Voter     bool
	Repairing bool          // lost its data, and has no vote until it has it back
	Leader    wire.ServerID // meaningless while Looking
	Since     time.Time     // when Serving last changed
	Waiting   string        // what a member that is not serving waits for
	Ensemble  uint64        // 0 until the first leader assigns it
	// LastContact is when this member, while serving, last heard from its leader
	// or, as leader, from a quorum. It is zero if it has never served.
	LastContact time.Time

	Progress

	Members   member.Config
	Linked    []wire.ServerID // the peers that this member can reach
	Roster    []wire.ServerID // the members known to have taken part, which count as wiped if they return blank
	Learners  []Learner       // on the leader
	Elections []Election      // the most recent, oldest first

	Counters     Counters
	PendingSyncs int // sync requests of this server's clients that wait
	Outstanding  int // transactions appended and not yet applied
	LastSnapshot SnapshotInfo
}

// Progress is the part of a Status that is cheap to get.
type Progress struct {
	Serving, Leading                      bool
	AcceptedEpoch, Epoch                  wire.Epoch
	Appended, Durable, Committed, Applied wire.Zxid
}

// Learner is a follower or observer, as its leader sees it.
type Learner struct {
	ID       wire.ServerID
	Voter    bool
	Observer bool      // neither Voter nor Observer: a joiner without a vote
	Synced   bool      // it has finished synchronizing
	Acked    wire.Zxid // the last zxid that it has flushed
	Lag      int64     // transactions that the leader has and it has not flushed
}

// Election records one loss of a leader.
type Election struct {
	Began  time.Time
	Took   time.Duration // 0 while it lasts
	Cause  string
	Leader wire.ServerID
	Epoch  wire.Epoch
}

// Counters count from the start of the process.
type Counters struct {
	Proposals, Commits uint64 // transactions proposed here; transactions applied here
	Flushes, Snapshots uint64
	SlowFlushes        uint64
	Elections          uint64
	ExpiredSessions    uint64
	DigestMismatches   uint64
	// How often this member, as leader, synchronized a learner in each way.
	Diffs, Truncs, TruncDiffs, Snaps uint64
	// Sizes of proposed batches in bytes, or -1 before the first.
	LastProposalSize, MinProposalSize, MaxProposalSize int
}

// SnapshotInfo describes the newest snapshot taken by this process.
type SnapshotInfo struct {
	Zxid     wire.Zxid
	Finished time.Time // zero if there is none
	Took     time.Duration
}

// ExpiryBucket lists the sessions that expire at one time unless they show life.
type ExpiryBucket struct {
	At       time.Time
	Sessions []wire.SessionID
}

// Progress says how far the member has come.
func (c *Core) Progress() Progress {
	return Progress{
		Serving: c.serving, Leading: c.leading != nil, AcceptedEpoch: c.state.AcceptedEpoch, Epoch: c.state.CurrentEpoch,
		Appended: c.last, Durable: c.flusher.durable, Committed: c.node.Committed(), Applied: c.applied,
	}
}

// Status describes the member.
func (c *Core) Status() Status {
	z := c.node.Status()
	s := Status{
		ID: c.options.ID, Role: c.role(z), Phase: string(z.Phase), Voter: z.Voter, Repairing: z.Repairing,
		Leader: z.Leader, Since: c.since, Waiting: c.waiting(z), Ensemble: foundedEnsemble(z.State),
		LastContact: c.lastContact, Progress: c.Progress(),
		Members: c.members.committed.config, Linked: slices.Clone(c.linked), Roster: z.Roster, Elections: slices.Clone(c.elections),
		Counters: c.counters, PendingSyncs: int(c.syncs.asked - c.syncs.answered),
		Outstanding: c.unapplied.txns, LastSnapshot: c.snapshots.last,
	}
	for _, l := range z.Learners {
		m, _ := c.members.dialled.Find(l.ID)
		s.Learners = append(s.Learners, Learner{
			ID: l.ID, Voter: l.Voter, Observer: m.Observer && !l.Voter, Synced: l.Synced, Acked: l.Acked, Lag: lag(l.Acked, c.last),
		})
	}
	return s
}

// lag counts the transactions after one zxid through another. Of earlier
// epochs it can tell only that there is at least one.
func lag(from, to wire.Zxid) int64 {
	if from.Epoch() < to.Epoch() {
		return int64(to.Counter())
	}
	return max(0, int64(to-from))
}

func (c *Core) role(z zab.Status) Role {
	self, _ := c.members.dialled.Find(c.options.ID)
	switch {
	case c.standalone():
		return Standalone
	case z.Phase == zab.Election:
		return Looking
	case z.Leader == c.options.ID:
		return Leader
	case self.Observer && !z.Voter:
		return Observer
	}
	return Follower
}

func (c *Core) waiting(z zab.Status) string {
	switch {
	case c.err != nil:
		return "a restart: " + c.err.Error()
	case z.Waiting == "" && !c.serving:
		return "its tree to catch up with the log"
	}
	return z.Waiting
}
