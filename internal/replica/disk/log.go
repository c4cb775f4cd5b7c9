// Package disk is the part of a member that owns every disk call: appends,
// flushes, the state record, truncation, reads for learners, snapshots,
// transfers, purging, and keeping within the volume.
//
// The methods of a [Log] never touch the disk, and must not overlap. They queue
// work, which the caller runs outside its lock and then hands back:
//
//	BeginWrite, Write.Run, EndWrite    all that changes the log or the state, in order
//	NextJob, Job.Step, EndJob          reads, snapshots and housekeeping, side by side
//	NextFetch, Fetch.Stage, EndFetch   a copy of the leader's tree
//
// A batch stays in memory until it has been both flushed and applied, so neither
// the tree nor a learner that keeps up ever waits for this member's disk.
package disk

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/zabra/zabra/internal/latency"
	"github.com/zabra/zabra/internal/replica/membership"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// Options are the settings of a Log. The hooks may be nil.
type Options struct {
	Store store.Options
	// MayDiscard gives up damaged data, for the ensemble to repair.
	MayDiscard bool

	FlushDelay, SlowFlush time.Duration
	MaxBatch              int
	SnapCount             int
	SnapBytes             int64
	ScrubInterval         time.Duration // between two passes; 0 for none
	SmallTreeNodes        int           // for tests; 0 is the default
	// Patience is how long a learner that is behind or away is waited for.
	Patience time.Duration

	Flushed, Snapshotted func(took time.Duration)

	Now    func() time.Time
	Random *rand.Rand
	Logger *slog.Logger
}

// Owner is whom a Log tells, and the little that it asks.
type Owner interface {
	// Flushed says that the log is durable through z.
	Flushed(z wire.Zxid)
	// Unload asks that nothing refer to the tree any more, so that the next one can have its memory.
	Unload()
	// Replaced says that a fetched history has durably replaced the member's own.
	Replaced(*store.Recovered)
	// FetchFailed says that a snapshot which is wanted will not come.
	FetchFailed(leader wire.ServerID, err error)
	// RoomChanged says that Room has news.
	RoomChanged()
	// Failed says that memory may now hold what the disk does not.
	Failed(doing string, err error)

	// AwaitDisk counts work towards the limit on a stalled disk, until done is called.
	AwaitDisk() (done func())
	// LearnerBehind reports whether a learner still needs the log before z.
	LearnerBehind(z wire.Zxid) bool
}

// Counters count from the start of the process.
type Counters struct {
	Flushes, SlowFlushes, Snapshots, ScrubDamage uint64
	Appended                                     uint64 // transactions
	TxnsPerFlush                                 latency.Tally
}

// Log is a member's history on disk, and what is on its way there.
type Log struct {
	options Options
	owner   Owner
	store   *store.Store

	state zab.State        // durable
	files membership.Files // durable, or queued
	level wire.FeatureLevel
	// The tree may be ahead of durable, since a quorum may have flushed what this member has not.
	last, durable wire.Zxid
	tail          tail

	writer    writer
	jobs      []*Job
	reads     reads
	snapshots snapshots
	witnessed witnessed
	scrubber  scrubber
	space     space
	yielding  yielding
	senders   map[wire.ServerID]*Sender
	fetch     *Fetch
	replacing bool // a fetched history is about to take effect
	counters  Counters
}

// Open recovers a member's data. Unlike the rest, it waits for the disk.
func Open(options Options, owner Owner) (*Log, *store.Recovered, error) {
	s, recovered, err := openStore(options)
	if err != nil {
		return nil, nil, err
	}
	state, files, err := decodeState(s.State())
	if err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	l := &Log{options: options, owner: owner, store: s, state: state, files: files, level: s.Level(), senders: map[wire.ServerID]*Sender{}}
	l.yielding.warnedAt = map[string]time.Time{}
	l.install(recovered)
	l.surveyAtStart(recovered.Tree)
	l.scrubber.nextAt = options.Now().Add(options.ScrubInterval)
	if base, err := readFloor(s.Log(), l.tail.base); err == nil { // Recovery may not have needed that batch.
		l.tail.baseFingerprint = base.Fingerprint
	}
	return l, recovered, nil
}

func openStore(o Options) (*store.Store, *store.Recovered, error) {
	s, recovered, err := store.Open(o.Store)
	if !store.IsDamage(err) || !o.MayDiscard {
		return s, recovered, err
	}
	o.Logger.Error("the data is damaged; this server will copy the leader's, and has no vote until then", "error", err)
	if err := store.Discard(o.Store, err.Error()); err != nil {
		return nil, nil, err
	}
	return store.Open(o.Store)
}

// install makes a recovered or fetched history the current one.
func (l *Log) install(recovered *store.Recovered) {
	applied := recovered.Tree.Applied()
	l.tail, l.last = tail{base: applied, applied: applied}, applied
	for _, b := range recovered.Tail {
		l.tail.push(zab.Batch(b))
		l.last = b.Last
	}
	l.durable = l.last
	l.level = max(l.level, recovered.Tree.FeatureLevel())
	l.reads = reads{learners: map[wire.ServerID]*learnerRead{}}
	l.snapshots.txns, l.snapshots.bytes = recovered.Replayed, recovered.ReplayedBytes
	l.snapshots.healing, l.snapshots.mostBytes = false, recovered.SnapshotBytes+recovered.ReplayedBytes
	l.space.forgetAllocated()
	l.planSnapshot()
}

// Store returns the data directories, whose own methods wait for the disk.
func (l *Log) Store() *store.Store { return l.store }

// State returns the durable state.
func (l *Log) State() zab.State { return l.state }

// Level returns the highest feature level that the history may use.
func (l *Log) Level() wire.FeatureLevel { return l.level }

// Last returns the end of the last batch appended.
func (l *Log) Last() wire.Zxid { return l.last }

// Durable returns how far the log is flushed.
func (l *Log) Durable() wire.Zxid { return l.durable }

// Counters returns what has been counted.
func (l *Log) Counters() Counters { return l.counters }

// Applied says that the tree has applied a batch.
func (l *Log) Applied(b zab.Batch) {
	l.tail.applied = b.Last
	l.snapshots.txns += count(b)
	l.snapshots.bytes += int64(len(b.Payload))
	l.snapshots.mostBytes += int64(len(b.Payload))
}

// Tick does what depends on the time.
func (l *Log) Tick(committed wire.Zxid) {
	now := l.options.Now()
	l.markIfIdle(now, committed)
	l.renewWitness(now)
	l.writer.marking.watch(now, l.owner)
	l.witnessed.writing.watch(now, l.owner)
	l.scrub(now)
	l.planSurvey(now)
	l.considerPurge()
	l.expireSenders(now)
	l.expireFetch(now)
}

// Stop ends the use of the Log, once no write, job or fetch is running. The
// result waits for the disk: it writes what is queued, and closes the store.
func (l *Log) Stop(committed wire.Zxid, healthy bool) (release func() error) {
	l.CancelFetch()
	l.ForgetLearners()
	if !l.replacing { // or committed is of another history
		l.mark(committed)
	}
	jobs, final := l.jobs, &Write{store: l.store, now: l.options.Now, steps: l.writer.admitted()}
	l.jobs, l.writer.queued, l.writer.held = nil, nil, 0
	return func() error {
		for _, job := range jobs {
			job.Abort()
		}
		if healthy {
			final.Run()
		}
		return errors.Join(final.err, l.store.Close())
	}
}
