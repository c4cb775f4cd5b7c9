package replica

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"github.com/zabra/zabra/internal/store"
)

// retireTimeout bounds how long Close waits for a leader to hand over.
const retireTimeout = 2 * time.Second

// Replica runs a Core in real time. It is safe for concurrent use.
//
// Two equal workers serve the core. The one that finds a flush due waits for the
// disk itself and then applies what that committed, while the other takes what
// arrives meanwhile. So a lone write costs one hand-off between goroutines, and
// under load the disk never waits for the processor. A stage for each of
// prepare, flush and apply would cost three.
type Replica struct {
	clients Clients
	network Network
	wake    chan struct{}
	delay   *time.Timer // wakes a worker when the flush delay is over
	failed  chan error

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	close   func() error

	mu       sync.Mutex // the core lock
	core     *Core
	stopped  bool
	reported bool          // the core's error has gone to failed
	stepped  chan struct{} // if someone waits, closed after the next step
}

// Start recovers the member's data, calls Clients.Reset, and joins the ensemble.
// A standalone server is serving when it returns.
func Start(o Options) (*Replica, error) {
	core, err := NewCore(o, Env{Links: o.Network, Now: time.Now, Seed: rand.Uint64()})
	if err != nil {
		return nil, err
	}
	if hook := o.Hooks.MembersChanged; hook != nil {
		core.members.reported = core.members.committed.config.Version
		hook(core.members.committed.config)
	}
	for core.Step().More {
	}
	if err := core.Err(); err != nil {
		core.Close()
		return nil, err
	}

	r := &Replica{clients: o.Clients, network: o.Network, core: core, wake: make(chan struct{}, 1), failed: make(chan error, 1)}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.close = sync.OnceValue(r.shutDown)
	r.delay = time.AfterFunc(0, r.signal)
	r.running.Go(r.work)
	r.running.Go(r.work)
	r.running.Go(r.tick)
	if r.network != nil {
		r.network.Start((*handler)(r))
	}
	return r, nil
}

// Submit takes requests encoded by prepare.AppendRequest. It copies them, and
// never blocks. While there is no leader they are kept.
func (r *Replica) Submit(requests []byte) {
	if r.core.Submit(requests) {
		r.signal()
	}
}

// Sync starts a linearizable sync, and never blocks. Tickets rise from 1, and
// Clients.Synced reports them.
func (r *Replica) Sync() (ticket uint64) {
	ticket, wake := r.core.Sync()
	if wake {
		r.signal()
	}
	return ticket
}

// Store returns the member's data directories.
func (r *Replica) Store() *store.Store { return r.core.Store() }

// Failed delivers the error that stopped the member. It acknowledges nothing after that.
func (r *Replica) Failed() <-chan error { return r.failed }

// Close stops the member and waits for its goroutines. A leader hands over first.
func (r *Replica) Close() error { return r.close() }

func (r *Replica) shutDown() error {
	if r.network != nil {
		r.do(r.core.Retire)
		ctx, cancel := context.WithTimeout(context.Background(), retireTimeout)
		defer cancel()
		_ = r.await(ctx, func() bool { return r.core.leading == nil }) // the others then elect unaided
	}
	r.mu.Lock()
	r.stopped = true
	r.mu.Unlock()
	r.cancel()
	r.running.Wait()
	r.delay.Stop()

	r.mu.Lock()
	defer r.mu.Unlock()
	return r.core.Close()
}

func (r *Replica) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *Replica) work() {
	for {
		select {
		case <-r.wake:
			r.serve()
		case <-r.ctx.Done():
			return
		}
	}
}

// serve steps the core until it has nothing more to do.
func (r *Replica) serve() {
	r.mu.Lock()
	for !r.stopped {
		outcome := r.step()
		due := r.flushDue()
		// The disk should not wait while this worker writes to clients.
		var flush *Flush
		if due && !outcome.Output {
			flush = r.core.BeginFlush()
		}
		r.mu.Unlock()
		if due && (outcome.Output || outcome.More) {
			r.signal()
		}
		r.emit(outcome)
		switch {
		case flush != nil:
			r.flushWhileDue(flush)
		case outcome.More || due:
			r.mu.Lock()
		default:
			return
		}
	}
	r.mu.Unlock()
}

// flushWhileDue returns with the core lock held. While one flush follows
// another, it leaves their results to the other worker.
func (r *Replica) flushWhileDue(flush *Flush) {
	for {
		flush.Run()
		r.mu.Lock()
		r.core.EndFlush()
		if r.stopped {
			return
		}
		if flush = r.core.BeginFlush(); flush == nil {
			return
		}
		r.mu.Unlock()
		r.signal()
	}
}

// do passes an event to the core, and takes one step on the caller's goroutine.
func (r *Replica) do(event func()) {
	r.mu.Lock()
	if r.stopped {
		r.mu.Unlock()
		return
	}
	event()
	outcome := r.step()
	due := r.flushDue()
	r.mu.Unlock()
	if due || outcome.More {
		r.signal()
	}
	r.emit(outcome)
}

// step runs under the core lock.
func (r *Replica) step() Outcome {
	outcome := r.core.Step()
	for job := r.core.NextJob(); job != nil; job = r.core.NextJob() {
		r.running.Go(func() { r.runJob(job) })
	}
	if fetch := r.core.NextFetch(); fetch != nil {
		r.running.Go(func() { r.runFetch(fetch) })
	}
	if err := r.core.Err(); err != nil && !r.reported {
		r.reported = true
		r.failed <- err
	}
	if r.stepped != nil {
		close(r.stepped)
		r.stepped = nil
	}
	return outcome
}

// flushDue runs under the core lock.
func (r *Replica) flushDue() bool {
	wait, due := r.core.FlushDue()
	if wait > 0 {
		r.delay.Reset(wait)
	}
	return due && wait == 0
}

// emit writes to the sockets, outside the core lock.
func (r *Replica) emit(outcome Outcome) {
	if r.network != nil {
		r.network.Flush()
	}
	if outcome.Output {
		r.clients.Flush()
	}
}

func (r *Replica) tick() {
	ticker := time.NewTicker(TickInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			r.do(r.core.Tick)
		case <-r.ctx.Done():
			return
		}
	}
}

func (r *Replica) runJob(job *Job) {
	for r.ctx.Err() == nil {
		if done, err := job.Step(); done || err != nil {
			r.do(func() { r.core.EndJob(job, err) })
			return
		}
		runtime.Gosched() // requests should not have to wait for a preemption
	}
	job.Abort()
}
