package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zabra/zabra/wire"
)

// call is a request on its way. Its caller may read the request at any time,
// and the result once done has fired.
type call struct {
	request
	xid    wire.Xid
	sent   time.Duration
	next   *call
	result Result
	done   chan struct{}
	pooled bool // done is signalled rather than closed, so that it can serve again
}

func newPooledCall() any { return &call{done: make(chan struct{}, 1), pooled: true} }

// finish hands the call back to its caller.
func (c *call) finish(err error) {
	c.result.Err = err
	if c.pooled {
		c.done <- struct{}{}
	} else {
		close(c.done)
	}
}

// wait reports whether the call finished before ctx ended.
func (c *call) wait(ctx context.Context) bool {
	if ctx.Done() == nil {
		<-c.done
		return true
	}
	select {
	case <-c.done:
		return true
	case <-ctx.Done():
	}
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

type callQueue struct{ first, last *call }

func (q *callQueue) push(c *call) {
	if q.first == nil {
		q.first = c
	} else {
		q.last.next = c
	}
	q.last = c
}

func (q *callQueue) pop() *call {
	c := q.first
	if c != nil {
		q.first, c.next = c.next, nil
	}
	return c
}

// Pending is a request that [Client.Go] has sent.
type Pending struct{ call call }

// Done is closed when the request has been answered, or has failed.
func (p *Pending) Done() <-chan struct{} { return p.call.done }

// Wait returns the request's result. If ctx ends first, the request carries on,
// and Wait may be called again.
func (p *Pending) Wait(ctx context.Context) (Result, error) {
	if !p.call.wait(ctx) {
		err := p.call.unanswered(ctx.Err())
		return Result{Err: err}, err
	}
	return p.call.result, p.call.result.Err
}

// Go sends op without waiting for its answer. Requests run in the order of the
// calls that sent them. Go itself waits only while there is no connection, or a
// megabyte is still unsent, and ctx bounds that wait. It copies what it needs
// of op before it returns.
func (c *Client) Go(ctx context.Context, op Op) *Pending {
	p := &Pending{call{request: op.request(), done: make(chan struct{})}}
	if err := c.send(ctx, &p.call); err != nil {
		p.call.finish(err)
	}
	return p
}

// Do sends op and waits for its result.
func (c *Client) Do(ctx context.Context, op Op) (Result, error) { return c.do(ctx, op.request()) }

func (c *Client) do(ctx context.Context, r request) (Result, error) {
	result, err := c.doOnce(ctx, &r)
	if err == nil || !c.options.RetryReads || r.writes() || r.op == wire.OpAuth {
		return result, err
	}
	// A read may itself be what breaks each connection.
	giveUp := time.Now().Add(c.SessionTimeout())
	for errors.Is(err, ErrConnectionLost) && !errors.Is(err, ErrMalformedReply) && time.Now().Before(giveUp) {
		result, err = c.doOnce(ctx, &r)
	}
	return result, err
}

func (c *Client) doOnce(ctx context.Context, r *request) (Result, error) {
	call := c.calls.Get().(*call)
	call.request = *r
	if err := c.send(ctx, call); err != nil {
		return Result{Err: err}, err
	}
	if !call.wait(ctx) { // The connection still holds the call, so it stays out of the pool.
		err := call.unanswered(ctx.Err())
		return Result{Err: err}, err
	}
	result := call.result
	call.request, call.result = request{}, Result{}
	c.calls.Put(call)
	return result, result.Err
}

// pipeline sends one request for each node, and fails at the first error that is not tolerated.
func (c *Client) pipeline(ctx context.Context, nodes []string, op func(node string) Op, tolerated ...error) ([]Result, error) {
	pending := make([]Pending, len(nodes))
	for i, node := range nodes {
		pending[i].call = call{request: op(node).request(), done: make(chan struct{})}
		if err := c.send(ctx, &pending[i].call); err != nil { // The rest would each wait for a server in turn.
			return nil, err
		}
	}
	results := make([]Result, len(nodes))
	for i := range pending {
		var err error
		results[i], err = pending[i].Wait(ctx)
		if err != nil && !slices.ContainsFunc(tolerated, func(kind error) bool { return errors.Is(err, kind) }) {
			return nil, err
		}
	}
	return results, nil
}

// send returns an error only if nothing was sent.
func (c *Client) send(ctx context.Context, call *call) error {
	if err := call.check(); err != nil {
		return err
	}
	if err := cmp.Or(c.Err(), ctx.Err()); err != nil {
		return call.failure(err)
	}
	for {
		cn, err := c.connection(ctx)
		if err = cmp.Or(err, ctx.Err()); err == nil { // A session's term ends before the next one connects.
			err = cn.send(ctx, call)
		}
		if err == nil {
			return nil
		}
		if !errors.Is(err, errBroken) {
			return call.failure(err)
		}
	}
}
