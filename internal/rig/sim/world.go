// Package sim runs whole ensembles, with the real replica, log, snapshot and tree
// code, on simulated disks, links and time. A seed decides everything, so a
// failure replays exactly.
//
// After every step of every member, the checker asserts that:
//
//  1. An epoch has at most one leader, and a zxid names one batch, with one predecessor.
//  2. All commit points lie on one history, which has no gaps.
//  3. A leader holds all that was committed, and commits what it inherited before it
//     proposes. A member that has stored an epoch holds that epoch's initial history.
//  4. What is committed is on the flushed disk images of a quorum of voters, and stays so.
//  5. Equal applied zxids mean equal trees, whether reached live, by replay or by snapshot.
//  6. Epochs never fall. A session's writes take effect once each and in order, and a
//     sync sees whatever had been applied anywhere when it was asked for.
//     A watch fires before a read shows its change.
//  7. No session expires while its client may still trust an answer, so a lock has one owner.
//  8. No storage call is made under the core lock.
//
// The package is driven by its tests: see docs/replication.md.
package sim

import (
	"cmp"
	"container/heap"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// settings are the same for all members of a world.
type settings struct {
	members  member.Config // none for a standalone server
	reconfig bool
	// frozenFiles keeps config files from following the membership.
	frozenFiles bool

	network, disk       time.Duration // mean latencies
	snapCount           int
	keepSnapshots       int
	segmentSize         int64
	capacity            int64 // of a new machine's disk; 0 is no limit
	keepAll, keepChosen bool
	batchBytes          int
	epochLength         uint32
	flushDelay          time.Duration
	scrubInterval       time.Duration
	stepNodes           int // of a session that ends in steps

	firstLevel   wire.FeatureLevel // what a new machine announces; zero is the highest
	strictLeases bool              // hold a lower level to invariant 7 too

	bug   bug
	codec *snapshot.Codec
	log   io.Writer // nil for silence
}

// world is one ensemble, with all that surrounds it.
type world struct {
	settings
	random *rand.Rand
	now    time.Duration
	events eventQueue
	issued uint64 // events so far, to break ties
	trace  uint32 // a checksum of every message

	servers   []*server // by id, from 1
	blocked   map[route]bool
	bandwidth map[route]int // bytes a second, where there is a limit
	clients   []*client
	names     uint64 // the last session, connection or token named
	check     checker
	tally     tally
}

// tally counts what a run reached, by name.
type tally map[string]int

// violation is the panic with which a run ends when it finds a fault.
type violation string

func newWorld(seed uint64, s settings) *world {
	w := &world{
		settings: s, random: rand.New(rand.NewPCG(seed, 1)),
		blocked: map[route]bool{}, bandwidth: map[route]int{}, tally: tally{},
	}
	w.firstLevel = cmp.Or(w.firstLevel, feature.Highest)
	w.check = newChecker(w)
	for range max(1, len(s.members.Members)) {
		w.addServer(s.members)
	}
	return w
}

func (w *world) failf(format string, args ...any) {
	panic(violation(fmt.Sprintf("at %v: ", w.now) + fmt.Sprintf(format, args...)))
}

func (w *world) expect(ok bool, format string, args ...any) {
	if !ok {
		w.failf(format, args...)
	}
}

func (w *world) logf(format string, args ...any) {
	if w.log != nil {
		fmt.Fprintf(w.log, "%v *** %s\n", w.now, fmt.Sprintf(format, args...))
	}
}

func (w *world) time() time.Time { return time.Unix(1_700_000_000, 0).Add(w.now) }

func (w *world) server(id wire.ServerID) *server { return w.servers[id-1] }

func (w *world) name() uint64 {
	w.names++
	return w.names
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

// about returns a delay with the given mean, and a long tail.
func (w *world) about(mean time.Duration) time.Duration {
	return time.Duration(w.random.ExpFloat64() * float64(mean))
}

func pick[T any](w *world, from ...T) T { return from[w.random.IntN(len(from))] }

func (w *world) after(delay time.Duration, do func()) {
	w.issued++
	heap.Push(&w.events, &event{at: w.now + delay, order: w.issued, do: do})
}

// runUntil reports whether the condition came true within the limit.
func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	deadline, busy := w.now+limit, 0
	for !done() {
		if len(w.events) == 0 || w.events[0].at > deadline {
			w.now = deadline
			return false
		}
		e := heap.Pop(&w.events).(*event)
		if busy++; busy > 2_000_000 {
			w.failf("the members never come to rest")
		}
		w.now = e.at
		e.do()
	}
	return true
}

func (w *world) run(d time.Duration) { w.runUntil(d, func() bool { return false }) }

// await demands progress.
func (w *world) await(what string, done func() bool) {
	if w.runUntil(time.Minute, done) {
		return
	}
	var states string
	for _, s := range w.servers {
		if s.core != nil {
			status := s.core.Status()
			states += fmt.Sprintf("\n  %d %s %+v waits for %q", s.id, status.Role, status.Progress, status.Waiting)
		}
	}
	w.failf("no progress: waiting for %s%s", what, states)
}

// leader returns the member that leads the highest epoch, or nil.
func (w *world) leader() (best *server) {
	for _, s := range w.servers {
		if s.core != nil && s.progress.Leading && (best == nil || s.progress.Epoch > best.progress.Epoch) {
			best = s
		}
	}
	return best
}

func (t tally) addCounters(c replica.Counters) {
	t["DIFF"] += int(c.Diffs)
	t["TRUNC"] += int(c.Truncs)
	t["TRUNC+DIFF"] += int(c.TruncDiffs)
	t["SNAP"] += int(c.Snaps)
	t["found by a scrub"] += int(c.ScrubDamage)
	t["snapshots"] += int(c.Snapshots)
	t["expired sessions"] += int(c.ExpiredSessions)
}

func (t tally) addKind(txn *tree.Txn) {
	switch {
	case txn.Code == wire.ErrQuotaExceeded, txn.Code == wire.ErrNoAuth:
		t["refused: "+txn.Code.Error()]++
	case txn.Code != wire.OK:
	case txn.Op == wire.OpMulti, txn.Op == wire.OpCreateTTL, txn.Op == wire.OpSetACL, txn.Op == wire.OpDeleteContainer, opcode.Of(txn.Op).Flag != 0:
		t[txn.Op.String()]++
	case txn.Level != 0:
		t["levels raised"]++
	}
}

type event struct {
	at    time.Duration
	order uint64
	do    func()
}

type eventQueue []*event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *eventQueue) Push(e any)   { *q = append(*q, e.(*event)) }

func (q eventQueue) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].order < q[j].order
}

func (q *eventQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
