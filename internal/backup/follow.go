package backup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

const (
	// The log is stored this often while there are writes, or at this size.
	storeInterval = 200 * time.Millisecond
	storeSize     = 4 << 20
	// patience is how long a member may be silent, or lag, before the others are asked.
	patience = 400 * time.Millisecond
	// silenceLimit is when a member is left even though no other can go on without a gap.
	silenceLimit = 5 * time.Second
	// callLimit bounds the storing of a small object, so that a dead connection is given up.
	callLimit  = 30 * time.Second
	retryPause = time.Second
)

// Follower writes a continuous backup. Set the exported fields, and call Run once.
type Follower struct {
	Place   Place
	Members []*Member
	// Keep is how far back a restore can go, and SnapshotEvery bounds the log that it replays.
	Keep, SnapshotEvery time.Duration
	Logger              *slog.Logger

	// These belong to Run's goroutine.
	received position
	pending  []*store.Excerpt
	complete time.Time // when the ensemble had committed no more than is received
	storedAt time.Time

	mu         sync.Mutex
	status     Status
	current    *stream // nil between two
	unbroken   stretch // of the log, to its stored end
	anchored   bool    // a snapshot lies within that
	snapshotAt time.Time
	snapshotOf wire.Zxid
	complaints map[string]string // the last of each source, which is not logged again
}

// stretch is a part of the log without a gap.
type stretch struct {
	ensemble uint64
	from     wire.Zxid
	ends     map[wire.Epoch]wire.Zxid // the last zxid of each epoch
}

func stretchFrom(p position) stretch {
	return stretch{p.ensemble, p.zxid, map[wire.Epoch]wire.Zxid{p.zxid.Epoch(): p.zxid}}
}

func (s stretch) holds(z wire.Zxid) bool { return s.from <= z && z <= s.ends[z.Epoch()] }

func (s stretch) extend(excerpts []*store.Excerpt) {
	for _, e := range excerpts {
		_ = e.Batches(func(b txnlog.Batch) error { s.ends[b.Last.Epoch()] = b.Last; return nil })
	}
}

// Status is how far a Follower has come.
type Status struct {
	// Zxid is the end of the stored log.
	Zxid wire.Zxid
	// Complete is the moment before which a restore would lack nothing. It is zero until that is known.
	Complete       time.Time
	Member         string
	Gaps, Failures int
}

// Status may be called at any time.
func (f *Follower) Status() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.status
}

func (f *Follower) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *Follower) complain(what string, err error) {
	var repeated bool
	f.update(func() {
		repeated = f.complaints[what] == err.Error()
		f.complaints[what] = err.Error()
		f.status.Failures++
	})
	if !repeated {
		f.Logger.Warn(what, "error", err)
	}
}

// Run follows until ctx ends, and then returns nil. Once it has begun, only ErrReplaced ends it earlier.
func (f *Follower) Run(parent context.Context) error {
	ctx, stop := context.WithCancelCause(parent)
	var chores sync.WaitGroup
	defer chores.Wait()
	defer stop(nil)
	s, own, err := f.begin(ctx)
	if err == nil {
		chores.Go(func() { stop(f.holdClaim(ctx, own)) })
		chores.Go(func() { f.takeSnapshots(ctx) })
		chores.Go(func() { f.keepTidy(ctx, own) })
		for s != nil {
			if s = f.follow(ctx, s); s == nil {
				s = search{from: f.received, failed: f.memberFailed}.run(ctx, f.Members)
			}
		}
		err = context.Cause(ctx)
	}
	if parent.Err() != nil {
		return nil
	}
	return err
}

func (f *Follower) memberFailed(m *Member, err error) { f.complain("cannot follow "+m.Name, err) }

// begin claims the place only once a member has been accepted, so that a mistaken command stops no sound backup.
func (f *Follower) begin(ctx context.Context) (*stream, claim, error) {
	f.complaints = map[string]string{}
	if err := f.resume(ctx); err != nil {
		return nil, "", err
	}
	searching, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	refused := map[*Member]bool{}
	s := search{from: f.received, failed: func(m *Member, err error) {
		f.memberFailed(m, err)
		f.update(func() {
			if errors.Is(err, ErrRefused) {
				refused[m] = true
			}
			if len(refused) == len(f.Members) {
				giveUp(fmt.Errorf("%s: %w", m.Name, err))
			}
		})
	}}.run(searching, f.Members)
	if s == nil {
		return nil, "", context.Cause(searching)
	}
	own, err := takeOver(ctx, f.Place, f.received.zxid)
	if err != nil {
		s.close()
	}
	return s, own, err
}

func (f *Follower) resume(ctx context.Context) error {
	c, err := list(ctx, f.Place)
	if err != nil {
		return err
	}
	newest, ok := c.newest()
	if !ok {
		return nil
	}
	f.received = position{known: true, ensemble: newest.ensemble, zxid: newest.last}
	f.update(func() { f.status.Zxid, f.unbroken = newest.last, stretchFrom(f.received) })
	if newest.kind == kindLog {
		excerpts, err := readLog(ctx, f.Place, newest)
		if err != nil {
			f.complain("the end of the backup cannot be read, so a new snapshot is taken", err)
			return nil
		}
		f.received.checksum = excerpts[len(excerpts)-1].Checksum()
	}
	if s, ok := lastOf(c.spans()); ok && s.Through.Zxid == newest.last {
		snapshot, _ := lastOf(s.snapshots)
		if err := verifySnapshot(ctx, f.Place, snapshot); err != nil {
			f.complain("the newest snapshot cannot be read, so another is taken", err)
			return nil
		}
		f.update(func() { f.anchored, f.snapshotAt, f.snapshotOf = true, snapshot.time(), snapshot.last })
	}
	return nil
}

// follow stores a stream until it ends, or until it has found a better one.
func (f *Follower) follow(ctx context.Context, s *stream) (better *stream) {
	defer s.close()
	if ctx.Err() != nil || !f.join(ctx, s) {
		return nil
	}
	defer func() {
		f.update(func() { f.current, f.status.Member = nil, "" })
		f.store(ctx)
	}()
	others := slices.DeleteFunc(slices.Clone(f.Members), func(m *Member) bool { return m == s.member })
	heard, searched := time.Now(), time.Now()
	for e := s.first; ctx.Err() == nil; {
		if e != nil {
			if err := f.take(ctx, s, e); err != nil {
				f.memberFailed(s.member, err)
				return nil
			}
			heard = time.Now()
		} else if time.Since(heard) > silenceLimit {
			f.memberFailed(s.member, errors.New("it is silent"))
			return nil
		}
		if (e == nil || e.Lag > patience) && time.Since(searched) > patience {
			f.store(ctx)
			brief, cancel := context.WithTimeout(ctx, patience)
			better = search{from: f.received, picky: true, failed: func(*Member, error) {}}.run(brief, others)
			cancel()
			if searched = time.Now(); better != nil {
				f.memberFailed(s.member, errors.New("it is silent, or lags"))
				return better
			}
		}
		select {
		case e = <-s.excerpts:
			if e == nil {
				f.memberFailed(s.member, s.err)
				return nil
			}
		case <-time.After(patience):
			e = nil
		case <-ctx.Done():
		}
	}
	return nil
}

// join records the gap before a stream, if there is one.
func (f *Follower) join(ctx context.Context, s *stream) bool {
	start := s.first.After
	if s.gap != nil {
		gap := object{kind: kindGap, after: f.received.zxid, last: start, ensemble: s.first.Ensemble, millis: time.Now().UnixMilli()}
		f.Logger.Warn("the backup has a gap, and goes on from a new snapshot", "after", gap.after, "until", gap.last, "cause", s.gap)
		if !f.insist(ctx, func(ctx context.Context) error {
			return putStream(ctx, f.Place, gap.name(), gap.after, gap.last, []byte(s.gap.Error()))
		}) {
			return false
		}
		f.update(func() { f.status.Gaps++ })
	}
	f.update(func() {
		if s.gap != nil || !f.received.known {
			f.received = position{known: true, ensemble: s.first.Ensemble, zxid: start}
			f.status.Zxid, f.unbroken, f.anchored = start, stretchFrom(f.received), false
		}
		f.current, f.status.Member = s, s.member.Name
		clear(f.complaints)
	})
	f.Logger.Info("following", "member", s.member.Name, "zxid", start)
	return true
}

func (f *Follower) take(ctx context.Context, s *stream, e *store.Excerpt) error {
	if e.After != f.received.zxid || e.Ensemble != f.received.ensemble {
		return fmt.Errorf("its stream does not go on from zxid %v", f.received.zxid)
	}
	if e.Size() > 0 {
		f.pending, f.received.zxid, f.received.checksum = append(f.pending, e), e.Last, e.Checksum()
	}
	if e.Complete >= 0 {
		f.complete = s.asked.Add(e.Complete)
	}
	size := 0
	for _, e := range f.pending {
		size += e.Size()
	}
	// What has queued up behind a slow call goes into one object.
	if size >= storeSize || len(s.excerpts) == 0 && (size == 0 || time.Since(f.storedAt) >= storeInterval) {
		f.store(ctx)
	}
	return nil
}

func (f *Follower) store(ctx context.Context) {
	if len(f.pending) > 0 {
		f.storedAt = time.Now()
		if !f.insist(ctx, func(ctx context.Context) error { return putLog(ctx, f.Place, f.pending) }) {
			return
		}
	}
	f.update(func() {
		f.unbroken.extend(f.pending)
		f.pending = nil
		if f.status.Zxid = f.received.zxid; f.anchored && f.complete.After(f.status.Complete) {
			f.status.Complete = f.complete
		}
	})
}

// insist tries until it succeeds or ctx ends. A try is not cut short by that, so a stop keeps what has been received.
func (f *Follower) insist(ctx context.Context, put func(context.Context) error) bool {
	for {
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), callLimit)
		err := put(limited)
		cancel()
		if err == nil {
			return true
		}
		f.complain("cannot store the log", err)
		if sleep(ctx, retryPause); ctx.Err() != nil {
			return false
		}
	}
}
