package replica

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/zabra/zabra/internal/replica/disk"
	"github.com/zabra/zabra/internal/store"
)

// retireTimeout bounds how long Close waits for a leader to hand over.
const retireTimeout = 2 * time.Second

// Replica runs a Core in real time. It is safe for concurrent use.
//
// Two equal workers serve the core. The one that finds a write due waits for the
// disk itself, without the lock, and then applies what that committed, while the other takes what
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

	questions questions
}

// Start recovers the member's data, calls Clients.Reset, and joins the ensemble.
// A standalone server is serving when it returns.
func Start(o Options) (*Replica, error) {
	core, err := NewCore(o, Env{Links: o.Network, Now: time.Now, Seed: rand.Uint64()})
	if err != nil {
		return nil, err
	}
	core.tellMembersAtStart()
	core.runAlone()
	if err := core.Err(); err != nil {
		_ = core.Stop()() // The first error is the cause.
		return nil, err
	}

	r := &Replica{clients: o.Clients, network: o.Network, core: core, wake: make(chan struct{}, 1), failed: make(chan error, 1)}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.questions.open = make(map[uint64]openQuestion)
	r.close = sync.OnceValue(r.shutDown)
	r.delay = time.AfterFunc(0, r.signal)
	r.running.Go(r.work)
	r.running.Go(r.work)
	r.running.Go(r.tick)
	if r.network != nil {
		r.network.Start((*handler)(r))
	}
	if o.Migration != nil {
		o.Migration.Links.Start((*zooKeeperHandler)(r))
	}
	return r, nil
}

// runAlone does all that the member can without its peers.
func (c *Core) runAlone() {
	for {
		more := c.Step().More
		if _, due := c.WriteDue(); due {
			c.log.BeginWrite().Run()
			c.log.EndWrite()
		} else if !more {
			return
		}
	}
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

// Wake says that the lease table wants to report at once. It never blocks.
func (r *Replica) Wake() { r.signal() }

// Store returns the member's data directories.
func (r *Replica) Store() *store.Store { return r.core.log.Store() }

// Failed delivers the error that stopped the member. It acknowledges nothing after that.
func (r *Replica) Failed() <-chan error { return r.failed }

// Close stops the member and waits for its goroutines. A leader hands over first.
func (r *Replica) Close() error { return r.close() }

func (r *Replica) shutDown() error {
	if r.network != nil {
		r.do(r.core.Retire)
		ctx, cancel := context.WithTimeout(context.Background(), retireTimeout)
		defer cancel()
		_ = r.await(ctx, func() bool { return r.core.leader == nil && (r.core.seat == nil || r.core.seat.Drained()) }) // the others then elect unaided
	}
	r.mu.Lock()
	r.stopped = true
	r.mu.Unlock()
	r.cancel()
	r.running.Wait()
	r.delay.Stop()

	r.mu.Lock()
	release := r.core.Stop()
	r.mu.Unlock()
	return release()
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
		due := r.writeDue()
		// The disk should not wait while this worker writes to clients.
		var write *disk.Write
		if due && !outcome.Output {
			write = r.core.log.BeginWrite()
		}
		r.mu.Unlock()
		if due && (outcome.Output || outcome.More) {
			r.signal()
		}
		r.emit(outcome)
		switch {
		case write != nil:
			r.writeWhileDue(write)
		case outcome.More || due:
			r.mu.Lock()
		default:
			return
		}
	}
	r.mu.Unlock()
}

// writeWhileDue returns with the core lock held. While one write follows
// another, it leaves their results to the other worker.
func (r *Replica) writeWhileDue(write *disk.Write) {
	for {
		write.Run()
		r.mu.Lock()
		r.core.log.EndWrite()
		if r.stopped || !r.writeDue() {
			return
		}
		write = r.core.log.BeginWrite()
		r.mu.Unlock()
		r.signal()
	}
}

// do passes an event to the core, unless that has stopped, and takes one step on the caller's goroutine.
func (r *Replica) do(event func()) (taken bool) {
	r.mu.Lock()
	if r.stopped {
		r.mu.Unlock()
		return false
	}
	event()
	outcome := r.step()
	due := r.writeDue()
	r.mu.Unlock()
	if due || outcome.More {
		r.signal()
	}
	r.emit(outcome)
	return true
}

// step runs under the core lock.
func (r *Replica) step() Outcome {
	outcome := r.core.Step()
	if err := r.core.Err(); err == nil {
		r.startBackgroundWork()
	} else if !r.reported {
		r.reported = true
		r.failed <- err
	}
	if r.stepped != nil {
		close(r.stepped)
		r.stepped = nil
	}
	return outcome
}

func (r *Replica) startBackgroundWork() {
	log := r.core.log
	for job := log.NextJob(); job != nil; job = log.NextJob() {
		r.running.Go(func() { r.runJob(job) })
	}
	if fetch := log.NextFetch(); fetch != nil {
		r.running.Go(func() { r.runFetch(fetch) })
	}
}

// writeDue runs under the core lock.
func (r *Replica) writeDue() bool {
	wait, due := r.core.WriteDue()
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

func (r *Replica) runJob(job *disk.Job) {
	err := store.RunSteps(r.ctx, job.Step)
	if taken := r.do(func() { r.core.log.EndJob(job, err) }); !taken {
		job.Abort()
	}
}
