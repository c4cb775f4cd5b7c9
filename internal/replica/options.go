package replica

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"math"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/lease"
	"github.com/zabra/zabra/internal/peer"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/replica/machine"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Clients is the replica's view of this server's client connections. All but
// Flush are called under the core lock, and must neither block nor call back
// (except for Submit and Sync, which never take that lock).
type Clients interface {
	machine.Clients
	// Congested reports whether applying must pause for a while.
	Congested() bool
	// Synced says that every Sync up to this ticket is satisfied.
	Synced(ticket uint64)
	// Serving says that the member has an established leader and is up to
	// date, or has lost it.
	Serving(serving bool)
	// Dismiss closes every connection, so that the clients move to other members.
	Dismiss()
	// Connected reports whether a connection is still open. Requests of those
	// that are gone are not resent.
	Connected(conn tree.ConnID) bool
	// Flush writes queued output to the sockets. It is called outside the core
	// lock, and may overlap itself.
	Flush()
}

// Network is the part of *peer.Network that a Replica uses.
type Network interface {
	Links
	Start(peer.Handler)
	Flush()
	OpenStream(ctx context.Context, id wire.ServerID) (io.ReadWriteCloser, error)
}

// Links is the part of a Network that is called under the core lock.
type Links interface {
	Send(id wire.ServerID, parts ...[]byte)
	SendExpress(id wire.ServerID, parts ...[]byte)
	Level(id wire.ServerID) wire.FeatureLevel
	Refusal(id wire.ServerID) peer.Refusal
	RequireLevel(wire.FeatureLevel)
	Drop(id wire.ServerID, cause error)
	SetMembers(member.Config)
	SetEnsemble(id uint64)
}

// Options configures one member. A zero duration or limit takes its default.
type Options struct {
	ID wire.ServerID
	// Members is the membership in the config files: empty for a standalone
	// server. With Reconfig on, a newer one in the data wins over it, except
	// for what was edited since the last start.
	Members member.Config
	// Reconfig is reconfigEnabled.
	Reconfig bool
	// MinVoters is the fewest voters that a reconfig may leave: 2, or 1 with
	// standaloneEnabled=false.
	MinVoters int
	// ForceVote is the operator's override: vote although this member lost its
	// data, at the risk of losing acknowledged writes.
	ForceVote bool
	// MaxLevel holds the feature level back. Zero is the highest.
	MaxLevel wire.FeatureLevel
	// MemoryLimit is the bytes that the whole server may use. Zero is no limit.
	MemoryLimit int64

	// Migration is nil unless the member is to follow ZooKeeper. MustHaveLeft
	// refuses the data of one that still does.
	Migration    *Migration
	MustHaveLeft bool

	Clients Clients
	// Leases holds those of the clients' sessions.
	Leases *lease.Table
	// Network is nil for a standalone server. The replica starts it; the caller
	// closes it, after the replica.
	Network Network
	Store   store.Options
	Prepare prepare.Options
	Logger  *slog.Logger
	Hooks   Hooks
	// Answer replies to a peer's Ask, on a goroutine of its own. It may call the replica.
	Answer func(ctx context.Context, question []byte) []byte

	Tick        time.Duration // tickTime: the width of a session expiry bucket (2 s)
	InitTimeout time.Duration // initLimit ticks: synchronization may stall this long (20 s)
	SyncTimeout time.Duration // syncLimit ticks: the disk may stall, or the tree lag, this long (10 s)

	FlushDelay time.Duration // a flush waits this long for more writes (0)
	MaxBatch   int           // with FlushDelay, this many waiting transactions flush at once (no limit)
	SlowFlush  time.Duration // a longer flush is logged (1 s)

	SnapCount     int           // a snapshot starts after 50-100% of this many transactions; 0 goes by the size of the log
	SnapBytes     int64         // or of this many bytes of log (4 GiB; negative for no limit)
	KeepAll       bool          // never purge old snapshots and log; the same as Store.KeepAll
	ScrubInterval time.Duration // between two passes over the files (never)

	ReapInterval  time.Duration // between searches for empty containers and expired TTL nodes (1 min)
	ReapPerMinute int           // most nodes reaped in a minute (10,000)
}

// Hooks report to monitoring. Any may be nil. They must be quick, and must not
// call the replica.
type Hooks struct {
	// Flushed reports one flush of the log.
	Flushed func(took time.Duration)
	// Prepared reports, on the leader, the time that it took to prepare a batch.
	Prepared func(took time.Duration)
	// Propagated reports a batch's time from the leader's stamp until it is applied here.
	Propagated func(took time.Duration, txns int)
	// Committed reports, on the leader, a batch's time from proposal to commit.
	Committed func(took time.Duration, txns int)
	// Snapshotted reports a finished snapshot.
	Snapshotted func(took time.Duration)
	// Synchronized reports how long it took from finding another member as leader to being in step with it.
	Synchronized func(took time.Duration)
	// Elected reports how long this member went without a leader.
	Elected func(took time.Duration)
	// DiskFull reports whether the leader refuses the writes that prepare.NeedsDisk names.
	DiskFull func(bool)
	// MembersChanged reports the committed membership: once during Start, and
	// then on each change. It is called outside the core lock, one call at a
	// time, and may write files. It waits while the files hold an edit that is
	// not yet committed.
	MembersChanged func(member.Config)
}

func (o Options) withDefaults() Options {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.MaxLevel = cmp.Or(o.MaxLevel, feature.Highest)
	if o.Leases == nil {
		o.Leases = lease.NewTable()
	}
	o.MinVoters = cmp.Or(o.MinVoters, 2)
	o.Tick = cmp.Or(o.Tick, 2*time.Second)
	o.InitTimeout = cmp.Or(o.InitTimeout, 10*o.Tick)
	o.SyncTimeout = cmp.Or(o.SyncTimeout, 5*o.Tick)
	o.MaxBatch = cmp.Or(o.MaxBatch, math.MaxInt)
	o.SlowFlush = cmp.Or(o.SlowFlush, time.Second)
	o.SnapBytes = cmp.Or(o.SnapBytes, 4<<30)
	o.ReapInterval = cmp.Or(o.ReapInterval, time.Minute)
	o.ReapPerMinute = cmp.Or(o.ReapPerMinute, 10_000)
	o.Prepare.MaxReaped = cmp.Or(o.Prepare.MaxReaped, max(1, int(float64(o.ReapPerMinute)*o.ReapInterval.Minutes())))
	o.Prepare.Logger = cmp.Or(o.Prepare.Logger, o.Logger)
	o.Store.Logger = cmp.Or(o.Store.Logger, o.Logger)
	o.Store.KeepAll = o.Store.KeepAll || o.KeepAll
	return o
}
