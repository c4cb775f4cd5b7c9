package sim

import (
	"errors"
	"log/slog"
	"syscall"
	"time"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/lease"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

const dataDir = "/data"

// stallLimit stands for both initLimit and syncLimit.
const stallLimit = 2 * time.Second

// server is one machine. It does for a Core what replica.Replica does.
type server struct {
	world     *world
	id        wire.ServerID
	disk      *vfs.Mem
	capacity  int64 // of the disk, from its next start on
	file      member.Config
	filled    bool // by another program, so that a write may come before the member knows
	forceVote bool
	keptAway  bool              // not even a restart that was planned earlier starts it
	maxLevel  wire.FeatureLevel // from its next start on

	core        *replica.Core // nil while it is down
	life        int           // counts starts, so that a dead process gets no events
	stepping    bool          // a step is scheduled
	stopping    bool
	afterClose  func()
	pausedTo    time.Duration
	congestedTo time.Duration // its audit log takes nothing until then
	writing     bool
	diskFaults
	links
	front
	observed
}

func (w *world) addServer(file member.Config) *server {
	s := &server{world: w, id: wire.ServerID(len(w.servers) + 1), disk: vfs.NewMem(w.random.Uint64()), capacity: w.capacity, file: file, maxLevel: w.firstLevel}
	w.servers = append(w.servers, s)
	return s
}

func (s *server) storeOptions() store.Options {
	w := s.world
	return store.Options{
		FS: s.disk, DataDir: dataDir, SegmentSize: w.segmentSize, SmallBatch: w.segmentSize / 8, KeepSnapshots: w.keepSnapshots, NoSync: w.bug == ackBeforeFlush,
		KeepAll: w.keepAll, KeepChosen: w.keepChosen, Codec: w.codec, Loaders: 1, Tree: tree.Options{Shards: 2, Seed: 1, PieceSize: 200}, ID: w.random.Uint64() | 1,
	}
}

func (s *server) options() replica.Options {
	w := s.world
	schemes, _ := auth.NewRegistry(auth.Options{SkipACL: w.reconfig}) // so that anyone may reconfigure
	o := replica.Options{
		ID: s.id, Members: w.bug.disguise(s.file), Reconfig: w.reconfig, ForceVote: s.forceVote, Clients: s,
		Store: s.storeOptions(), Prepare: prepare.Options{Auth: schemes, TTL: true, EnforceQuota: true, StepNodes: w.stepNodes},
		MaxLevel: s.maxLevel, ScrubInterval: w.scrubInterval, Leases: s.leases,
		Tick: 100 * time.Millisecond, InitTimeout: stallLimit, SyncTimeout: stallLimit,
		FlushDelay: w.flushDelay, MaxBatch: 4, SnapCount: w.snapCount, ReapInterval: 500 * time.Millisecond,
	}
	o.Hooks.MembersChanged = func(members member.Config) {
		if _, listed := members.Find(s.id); listed && !w.frozenFiles {
			s.file = members
		}
	}
	if w.log != nil {
		o.Logger = slog.New(slog.NewTextHandler(w.log, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Duration("at", w.now)
			}
			return a
		}})).With("server", s.id)
	}
	return o
}

func (s *server) start() {
	if s.core != nil || s.keptAway {
		return
	}
	w := s.world
	w.logf("server %d starts", s.id)
	s.life, s.rotten = s.life+1, false
	s.disk.SetCapacity(s.capacity)
	s.stepping, s.stopping, s.writing, s.pausedTo, s.congestedTo, s.diskFaults = false, false, false, 0, 0, diskFaults{}
	s.links = links{server: s, announced: s.maxLevel}
	s.front = front{leases: &lease.Table{Now: func() time.Duration { return w.now }}}
	env := replica.Env{Links: &s.links, Now: w.time, Seed: w.random.Uint64(), BatchBytes: w.batchBytes, EpochLength: w.epochLength, SmallTreeNodes: 6, Witness: w.check.record}
	core, err := replica.NewCore(s.options(), env)
	if err != nil {
		s.died(err)
		return
	}
	s.core = core
	s.do(func() {})
	s.later(w.about(replica.TickInterval), s.tick)
}

// fillDisk leaves only so much free, as another program might.
func (s *server) fillDisk(leave int64) {
	if space, err := s.disk.Space(dataDir); err == nil && space.Free > leave {
		s.filled = true
		s.disk.Occupy(space.Free - leave)
	}
}

// growDisk is what an operator does about one that is full.
func (s *server) growDisk() {
	if s.capacity > 0 {
		s.capacity += 1 << 30
		s.disk.SetCapacity(s.capacity)
	}
}

// later runs an event in this process, unless the process has ended by then.
func (s *server) later(delay time.Duration, event func()) {
	life := s.life
	s.world.after(delay, func() {
		switch {
		case s.life != life || s.core == nil:
		case s.pausedTo > s.world.now:
			s.later(s.pausedTo-s.world.now+s.world.about(time.Millisecond), event)
		default:
			event()
		}
	})
}

func (s *server) tick() {
	s.later(replica.TickInterval, s.tick)
	s.do(func() {
		s.tendLinks()
		s.tendClients()
		s.core.Tick()
	})
}

// do passes an event to the core and, usually, takes a step. Otherwise several
// events share the step, as they do under load.
func (s *server) do(event func()) {
	w, calls := s.world, s.disk.Calls()
	event()
	outcome := replica.Outcome{More: true}
	if w.chance(0.9) {
		outcome = s.core.Step()
	}
	if s.disk.Calls() != calls {
		w.failf("invariant 8: server %d touched its disk under the core lock", s.id)
	}
	if err := s.core.Err(); err != nil {
		s.died(err)
		return
	}
	if outcome.Output {
		s.Flush()
	}
	w.bug.storeEpochEarly(s)
	w.check.step(s)
	if s.stopping && !s.progress.Leading && !s.writing {
		s.close()
		return
	}
	s.startDiskWork()
	if wait, due := s.core.WriteDue(); outcome.More {
		s.wake(0)
	} else if due {
		s.wake(wait)
	}
}

func (s *server) wake(after time.Duration) {
	if !s.stepping {
		s.stepping = true
		s.later(after+s.world.about(s.world.network/4), func() { s.do(func() { s.stepping = false }) })
	}
}

// died restarts a member after a planned disk fault, as its supervisor would.
func (s *server) died(err error) {
	w := s.world
	if planned := errors.Is(err, vfs.ErrHalted) || errors.Is(err, syscall.EIO) || s.rotten && store.IsDamage(err) || s.filled && errors.Is(err, syscall.ENOSPC); !planned {
		w.failf("server %d stopped: %v", s.id, err)
	}
	w.logf("server %d died: %v", s.id, err)
	w.tally["deaths by a disk fault"]++
	pick(w, s.kill, s.cutPower)()
	w.after(w.downtime(), s.start)
}

func (w *world) downtime() time.Duration {
	return w.about(pick(w, w.network, 100*time.Millisecond, time.Second))
}

// kill ends the process. Its links close, and the page cache survives.
func (s *server) kill() {
	s.closeLinks()
	s.disk.Kill()
	s.halt()
}

// cutPower loses unflushed data, and leaves the peers to notice the silence.
func (s *server) cutPower() {
	s.disk.Crash()
	s.halt()
}

// terminate stops the member cleanly. A leader hands over first.
func (s *server) terminate(then func()) {
	s.later(0, func() {
		s.stopping, s.afterClose = true, then
		s.do(s.core.Retire)
	})
}

func (s *server) close() {
	if err := s.core.Stop()(); err != nil {
		s.died(err)
		return
	}
	s.kill()
	s.afterClose()
}

func (s *server) halt() {
	if s.core != nil {
		s.world.logf("server %d is down", s.id)
		s.world.tally.addCounters(s.core.Status().Counters)
	}
	s.core, s.progress.Serving, s.progress.Leading = nil, false, false
	s.disconnectAll()
}
