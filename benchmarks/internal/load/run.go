// Package load generates load for any server that speaks ZooKeeper's protocol.
//
// It often shares its cores with the server, so it is frugal: a batch of
// replies costs one read, one look at the clock and one write, and nothing is
// allocated for a request. Every reply is checked, and the first wrong one ends
// the run.
package load

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sync/errgroup"

	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/wire"
)

// Spec describes a load.
type Spec struct {
	Sessions int
	// Depth is how many requests each session keeps in flight, in a closed loop.
	Depth int
	// Rate, if positive, opens the loop: that many requests fall due each
	// second whatever the server does, and each is timed from when it was due.
	Rate     float64
	Mix      Mix
	Duration time.Duration
	// Progress, if set, is called every second.
	Progress func(elapsed time.Duration, replies int64)
}

// Validate reports a load that cannot be run.
func (s *Spec) Validate() error {
	switch {
	case s.Sessions < 1 || s.Sessions > 1e6 || s.Depth < 1 || s.Depth > 1e5:
		return errors.New("sessions must be between 1 and 1,000,000, and depth between 1 and 100,000")
	case s.Duration <= 0:
		return errors.New("the duration must be positive")
	case s.Rate != 0 && !(s.Rate >= float64(s.Sessions)/10 && s.Rate <= 1e9):
		return errors.New("the rate must give each session a request every 10 s, to keep it alive, and be at most 1e9")
	}
	_, err := s.Mix.urn()
	return err
}

// Result is what a run measured.
type Result struct {
	Elapsed time.Duration
	latency *hdrhistogram.Histogram
}

// Replies counts the replies, all of which were right.
func (r Result) Replies() int64 { return r.latency.TotalCount() }

// PerSecond returns the throughput.
func (r Result) PerSecond() float64 { return float64(r.Replies()) / r.Elapsed.Seconds() }

// Percentile returns the latency at a percentile between 0 and 100.
func (r Result) Percentile(p float64) time.Duration {
	return time.Duration(r.latency.ValueAtPercentile(p))
}

const longestLatency = time.Hour

func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(100, int64(longestLatency), 3) }

// recorder is a histogram that several sessions may share: one each would cost
// 10,000 sessions gigabytes.
type recorder struct {
	sync.Mutex
	latency *hdrhistogram.Histogram
}

const maxRecorders = 32

// Run opens sessions, runs the load on them and ends them. Cancelling ctx ends
// the run early and is no error.
func Run(ctx context.Context, servers raw.Servers, data *Dataset, spec Spec) (Result, error) {
	if err := spec.Validate(); err != nil {
		return Result{}, err
	}
	sessions, err := servers.OpenMany(ctx, spec.Sessions)
	if err != nil {
		return Result{}, err
	}
	defer raw.EndAll(sessions)
	// Opening a session is a write, so each server has caught up with the dataset.
	return RunOn(ctx, sessions, data, spec)
}

// RunOn runs the load on sessions that are already open, whatever spec.Sessions says.
func RunOn(ctx context.Context, sessions []*raw.Session, data *Dataset, spec Spec) (Result, error) {
	spec.Sessions = len(sessions)
	if err := spec.Validate(); err != nil {
		return Result{}, err
	}
	recorders := make([]*recorder, min(len(sessions), maxRecorders))
	for i := range recorders {
		recorders[i] = &recorder{latency: newHistogram()}
	}
	streams := newStreams(sessions, data, spec, recorders)

	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	if spec.Rate > 0 {
		startOpenLoop(ctx, group, streams, spec, start)
	} else {
		startClosedLoop(ctx, group, streams, spec, start)
	}
	stopProgress := reportProgress(spec.Progress, recorders, start)
	err := group.Wait()
	result := Result{Elapsed: time.Since(start), latency: newHistogram()}
	stopProgress()
	for _, r := range recorders {
		result.latency.Merge(r.latency)
	}
	if err == nil {
		err = removePairs(streams)
	}
	return result, err
}

func newStreams(sessions []*raw.Session, data *Dataset, spec Spec, recorders []*recorder) []*stream {
	urn, _ := spec.Mix.urn() // Already validated.
	streams := make([]*stream, len(sessions))
	for i, session := range sessions {
		session.Wait(spec.Duration)
		requests := script{urn: urn, nodes: data.Nodes, state: rand.Uint64()}
		ownName := fmt.Sprintf("%s%016x", TransientPrefix, requests.state)
		own := data.Parent(0) + "/" + ownName
		streams[i] = &stream{
			session: session, data: data, own: own, ownName: ownName, recorder: recorders[i%len(recorders)],
			sending: requests, expecting: requests, checker: checker{data: data, own: own, ownName: ownName},
		}
		streams[i].checker.script = &streams[i].expecting
	}
	return streams
}

func reportProgress(report func(time.Duration, int64), recorders []*recorder, start time.Time) (stop func()) {
	if report == nil {
		return func() {}
	}
	done := make(chan struct{})
	go func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-done:
				return
			case <-tick:
			}
			var replies int64
			for _, r := range recorders {
				r.Lock()
				replies += r.latency.TotalCount()
				r.Unlock()
			}
			report(time.Since(start), replies)
		}
	}()
	return func() { done <- struct{}{} }
}

// stream is one session's share of a load.
type stream struct {
	session      *raw.Session
	data         *Dataset
	own, ownName string
	recorder     *recorder

	// The sender's.
	sending script
	space   scratch
	multi   multiScratch
	out     []byte

	// The receiver's.
	expecting script
	checker   checker
	received  int64
}

const writeSize = 64 << 10

// send sends the next n requests, in one write unless they are large.
func (s *stream) send(n int64) error {
	for n > 0 {
		for s.out = s.out[:0]; n > 0 && len(s.out) < writeSize; n-- {
			s.appendRequest()
		}
		if _, err := s.session.Write(s.out); err != nil {
			return s.fail(err)
		}
	}
	return nil
}

func (s *stream) appendRequest() {
	op, node, nonce := s.sending.next()
	request := raw.Request{Op: op}
	switch op {
	case wire.OpCreate, wire.OpDelete:
		request.Path, request.Mode = s.own, wire.ModeEphemeral
	case wire.OpMulti:
		request.Parts = s.multiParts(node, nonce)
	case wire.OpGetChildren, wire.OpGetChildren2:
		request.Path = s.space.lend(s.data.appendParent(s.space.path[:0], node))
	default:
		request.Path = s.space.pathOf(s.data, node)
	}
	if op == wire.OpSetData || op == wire.OpCreate {
		request.Data = s.space.valueOf(s.data, node, nonce)
	}
	s.out = request.Append(s.out, s.sending.xid)
}

// receive reads once, checks the replies that are complete, and times each from
// since(its number). It returns the time of the read.
func (s *stream) receive(start time.Time, since func(n int64) time.Duration) (time.Duration, error) {
	if err := s.session.Frames.Fill(); err != nil {
		return 0, s.fail(err)
	}
	now, first := time.Since(start), s.received
	var reply raw.Reply
	for frame, ok := s.session.Frames.Buffered(); ok; frame, ok = s.session.Frames.Buffered() {
		op, node, _ := s.expecting.next()
		reply.Parse(frame)
		if reply.Xid != s.expecting.xid {
			return 0, s.fail(fmt.Errorf("wrong reply: it has xid %d, want %d", reply.Xid, s.expecting.xid))
		}
		if err := s.checker.check(op, node, &reply); err != nil {
			return 0, s.fail(err)
		}
		s.received++
	}
	s.recorder.Lock()
	for n := first; n < s.received; {
		// Requests that left together and came back together are one entry.
		began, from := since(n), n
		for n++; n < s.received && since(n) == began; {
			n++
		}
		_ = s.recorder.latency.RecordValues(int64(min(max(now-began, 0), longestLatency)), n-from) // In range.
	}
	s.recorder.Unlock()
	return now, nil
}

// fail names the server, and soon frees the stream's other half if it is blocked.
// The delay lets the error that is the cause be reported first.
func (s *stream) fail(err error) error {
	_ = s.session.SetDeadline(time.Now().Add(time.Second)) // A closed connection blocks nobody.
	return fmt.Errorf("%s: %w", s.session.RemoteAddr(), err)
}
