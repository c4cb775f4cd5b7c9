// Package leader is the part of a member that exists only while it leads. It
// owns the writes in flight, the expiry of sessions, reaping, and raising the
// feature level. It never touches the disk. Its methods must not overlap each
// other, nor the applying of a batch.
package leader

import (
	"log/slog"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/replica/membership"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// Options are the settings of a Leader.
type Options struct {
	Prepare      prepare.Options
	Tick         time.Duration // the width of an expiry bucket
	ReapInterval time.Duration
	MinVoters    int
	// BatchBytes is the size at which a batch takes no more.
	BatchBytes int
	// Prepared, if set, is told the time that a batch took to prepare.
	Prepared func(took time.Duration)
	// Committed, if set, is told a batch's time from its proposal until it is applied.
	Committed func(took time.Duration, txns int)

	Now    func() time.Time
	Logger *slog.Logger
}

// Broadcast orders batches, as *zab.Node does.
type Broadcast interface {
	Room() (next wire.Zxid, count uint32)
	Propose(zab.Batch)
	Serves(learner wire.ServerID) bool
}

// Log is the memory of the batches that are proposed.
type Log interface {
	Buffer() []byte
	Backlog() (bytes int)
}

// Ensemble is the members, this one among them.
type Ensemble interface {
	// Taken says that all of a bundle has been proposed or dropped.
	Taken(origin wire.ServerID, bundle uint64)
	// CommonLevel is the highest feature level that every member has announced on a live link.
	CommonLevel() wire.FeatureLevel
	// InStep reports whether a member has this leader's history, and follows it.
	InStep(wire.ServerID) bool
	// DiskFull says that writes are refused from now on, or no longer.
	DiskFull(bool)
}

// Env is the rest of the member.
type Env struct {
	Tree      *tree.Tree // has applied all that the epoch began with
	Broadcast Broadcast
	Log       Log
	Ensemble  Ensemble
	Members   *membership.Tracker
	Counters  *Counters
}

// Counters count over all of a process's terms.
type Counters struct {
	Proposals, ExpiredSessions, Resumes uint64
	// Sizes of proposed batches in bytes, or -1 before the first.
	LastProposalSize, MinProposalSize, MaxProposalSize int
}

// NewCounters returns those of a process that has never led.
func NewCounters() Counters {
	return Counters{LastProposalSize: -1, MinProposalSize: -1, MaxProposalSize: -1}
}

// Bundle is a run of one member's requests, encoded by prepare.AppendRequest.
type Bundle struct {
	Origin   wire.ServerID
	Number   uint64
	Requests []byte // those not yet prepared
}

// Leader is one term of leadership.
type Leader struct {
	options  Options
	env      Env
	preparer *prepare.Preparer
	request  prepare.Request // scratch
	sessions sessions
	rations  rations

	// What is waiting to be proposed, in this order.
	mustAnnounce bool   // the membership, for /zookeeper/config
	edits        []edit // at most one for each member
	orders       []*Order
	expired      []wire.SessionID
	reapable     []string
	bundles      []Bundle

	announced wire.Zxid // holds everything back until the tree shows the membership
	reapedAt  time.Time
	inFlight  []proposedBatch
	buffer    []byte // left over from a proposal that stayed empty
}

type proposedBatch struct {
	last wire.Zxid
	txns int
	at   time.Time
}

// New begins a term.
func New(options Options, env Env) *Leader {
	l := &Leader{options: options, env: env, preparer: prepare.New(env.Tree, options.Prepare), mustAnnounce: true, reapedAt: options.Now()}
	l.takeOverSessions()
	return l
}

// Take queues a member's requests. It keeps the bytes.
func (l *Leader) Take(b Bundle) { l.bundles = append(l.bundles, b) }

// Drop forgets the requests of a member that is gone. It will send them again,
// and must find each either in the log or gone for good.
func (l *Leader) Drop(origin wire.ServerID) {
	l.bundles = slices.DeleteFunc(l.bundles, func(b Bundle) bool { return b.Origin == origin })
	l.dropEdit(origin)
	l.rations.Left(origin)
}

// Tick does what depends on the time.
func (l *Leader) Tick() {
	l.expireSilent()
	l.reviewRoom()
	if now := l.options.Now(); len(l.reapable) == 0 && now.Sub(l.reapedAt) >= l.options.ReapInterval {
		l.reapedAt, l.reapable = now, l.preparer.ReapCandidates(now.UnixMilli())
	}
}

// Applied says that the tree has applied the batches through z.
func (l *Leader) Applied(z wire.Zxid) {
	l.preparer.Applied(z)
	n := 0
	for ; n < len(l.inFlight) && l.inFlight[n].last <= z; n++ {
		if hook := l.options.Committed; hook != nil {
			hook(l.options.Now().Sub(l.inFlight[n].at), l.inFlight[n].txns)
		}
	}
	l.inFlight = slices.Delete(l.inFlight, 0, n)
}
