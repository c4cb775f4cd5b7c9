package replica

import (
	"slices"
	"time"

	"github.com/zabra/zabra/internal/replica/disk"
	"github.com/zabra/zabra/internal/replica/leader"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/internal/zookeeper/seat"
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
	Condition string        // where its history comes from, as zab.Status names it
	// Lag is how long its tree has lacked something that was committed, or it has not known.
	Lag time.Duration
	// Level is the ensemble's feature level, and MaxLevel what this member announces.
	Level, MaxLevel wire.FeatureLevel

	Progress
	Room
	// Seat is nil unless the member follows ZooKeeper.
	Seat *seat.Status

	Members   member.Config
	Linked    []wire.ServerID // the peers that this member can reach
	Roster    []wire.ServerID // the members known to have taken part, which count as wiped if they return blank
	Learners  []Learner       // on the leader
	Elections []Election      // the most recent, oldest first

	Startup      Startup
	Counters     Counters
	PendingSyncs int // sync requests of this server's clients that wait
	Outstanding  int // transactions appended and not yet applied
	LastSnapshot disk.SnapshotInfo
}

// LacksVote reports whether the member follows without being a voter or an observer.
func (s *Status) LacksVote() bool { return s.Role == Follower && !s.Voter }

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

// Startup is what the recovery at the start of the process took.
type Startup struct {
	SnapshotTook time.Duration
	Replayed     int
}

// Counters count from the start of the process.
type Counters struct {
	disk.Counters
	Proposing
	CatchUps
	Commits          uint64 // transactions applied here
	LearnedCommits   uint64 // those of them that another leader committed
	Elections        uint64
	DigestMismatches uint64
}

// Proposing is what a member counts while it leads.
type Proposing = leader.Counters

// CatchUps says how often this member, as leader, synchronized a learner in each way.
type CatchUps struct{ Diffs, Truncs, TruncDiffs, Snaps uint64 }

func (n *CatchUps) count(how zab.Method) {
	switch how {
	case zab.Diff:
		n.Diffs++
	case zab.Trunc:
		n.Truncs++
	case zab.TruncDiff:
		n.TruncDiffs++
	case zab.Snap:
		n.Snaps++
	}
}

func (c *Core) countApplied(b zab.Batch) {
	txns := int(b.Last-b.First) + 1
	if leads := c.standing.established && c.standing.leader == c.options.ID; !leads {
		c.learnedCommits += uint64(txns)
	}
	// What a member catches up on would show how long it was away.
	if hook := c.options.Hooks.Propagated; hook != nil && c.standing.inStep {
		hook(max(0, c.env.Now().Sub(c.machine.Stamp())), txns)
	}
}

// Progress says how far the member has come.
func (c *Core) Progress() Progress {
	state := c.log.State()
	return Progress{
		Serving: c.standing.serving, Leading: c.leader != nil, AcceptedEpoch: state.AcceptedEpoch, Epoch: state.CurrentEpoch,
		Appended: c.log.Last(), Durable: c.log.Durable(), Committed: c.committed(), Applied: c.machine.Applied(),
	}
}

// Status describes the member.
func (c *Core) Status() Status {
	z := c.protocolStatus()
	s := Status{
		ID: c.options.ID, Role: c.role(z), Phase: string(z.Phase), Voter: z.Voter, Repairing: z.Repairing, Condition: z.Condition,
		Leader: z.Leader, Since: c.standing.since, Waiting: c.waiting(z), Ensemble: disk.FoundedEnsemble(z.State),
		Lag: c.standing.lag.at(c.env.Now()), Level: c.machine.Tree().FeatureLevel(), MaxLevel: c.maxLevel(), Progress: c.Progress(), Room: c.room(),
		Members: c.members.Committed(), Linked: slices.Clone(c.peers.linked), Roster: z.Roster, Elections: slices.Clone(c.elections.recent),
		Counters: Counters{
			Counters: c.log.Counters(), Proposing: c.proposals, CatchUps: c.catchUps,
			Commits: c.machine.Commits(), LearnedCommits: c.learnedCommits, Elections: c.elections.count, DigestMismatches: c.digests.Mismatches,
		},
		PendingSyncs: int(c.forwarder.syncsAsked - c.forwarder.syncsAnswered),
		Outstanding:  c.log.Unapplied(), LastSnapshot: c.log.LastSnapshot(), Startup: c.startup, Seat: c.seatStatus(),
	}
	if s.Seat != nil {
		s.Counters.DigestMismatches += s.Seat.Mismatches
	}
	for _, l := range z.Learners {
		s.Learners = append(s.Learners, Learner{
			ID: l.ID, Voter: l.Voter, Observer: c.members.IsObserver(l.ID) && !l.Voter, Synced: l.Synced,
			Acked: l.Acked, Lag: txnsBetween(l.Acked, c.log.Last()),
		})
	}
	return s
}

// txnsBetween counts the transactions after one zxid through another. Of earlier
// epochs it can tell only that there is at least one.
func txnsBetween(from, to wire.Zxid) int64 {
	if from.Epoch() < to.Epoch() {
		return int64(to.Counter())
	}
	return max(0, int64(to-from))
}

func (c *Core) role(z zab.Status) Role {
	switch {
	case c.members.Standalone():
		return Standalone
	case z.Phase == zab.Election:
		return Looking
	case z.Leader == c.options.ID:
		return Leader
	case c.members.IsObserver(c.options.ID) && !z.Voter:
		return Observer
	}
	return Follower
}

func (c *Core) waiting(z zab.Status) string {
	var refusals string
	if c.err == nil && z.Phase == zab.Election {
		refusals = c.explainRefusals()
	}
	switch {
	case c.err != nil:
		return "a restart: " + c.err.Error()
	case c.standing.inStep && c.standing.stale:
		return "its tree to catch up with the leader's: it is more than syncLimit behind, so check its link and its disk"
	case c.standing.inStep && c.digests.Suspect():
		return "a quorum to compare its tree with, after a transaction that did not fit; start the other voters"
	case refusals != "":
		return z.Waiting + refusals
	case z.Remedy != "":
		return z.Waiting + "; " + z.Remedy
	case z.Waiting == "" && !c.standing.serving:
		return "its tree to catch up with the log"
	}
	return z.Waiting
}
