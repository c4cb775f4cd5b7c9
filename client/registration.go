package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
)

// Registration keeps an ephemeral node in place, as for service discovery. It
// is safe for concurrent use.
type Registration struct {
	client *Client
	path   string
	data   []byte // run's goroutine owns it
	// life ends with Close, with the client, or with an error that no retry can cure.
	life    context.Context
	end     context.CancelCauseFunc
	gone    chan struct{} // closed when the node has been removed
	goneErr error
	changed signal

	mu       sync.Mutex // guards the rest
	created  Zxid
	standing context.Context // lasts while the node is known to be in place
}

// Register creates an ephemeral node, and creates it again whenever it is
// deleted or, with [Options.RenewSession], its session expires. Missing nodes
// above it are made as containers. While another session owns the path, as that
// of an earlier process may, it waits. Once it has returned, ctx has no effect.
//
// The node's data may be changed with [Client.Set]. A new node gets the data
// that the last one was last seen to have.
func (c *Client) Register(ctx context.Context, path string, data []byte) (*Registration, error) {
	r := &Registration{client: c, path: path, data: bytes.Clone(data), gone: make(chan struct{})}
	r.life, r.end = context.WithCancelCause(c.life)
	placed := make(chan struct{})
	c.spawn(func() { r.run(sync.OnceFunc(func() { close(placed) })) })
	select {
	case <-placed:
		return r, nil
	case <-r.life.Done():
		return nil, context.Cause(r.life)
	case <-ctx.Done():
		r.end(ErrClosed)
		return nil, fmt.Errorf("register %q: %w", path, ctx.Err())
	}
}

// Created returns the Czxid of the latest node. It grows each time the node is made again.
func (r *Registration) Created() Zxid {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.created
}

// Changed returns a channel that is closed at the next change to Err or to Created.
func (r *Registration) Changed() <-chan struct{} { return r.changed.next() }

// Err is nil while the node is in place. Until that is so again, it matches
// [ErrConnectionLost] or [ErrNoNode]. Any other error is final.
func (r *Registration) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(context.Cause(r.life), context.Cause(r.standing))
}

// Close deletes the node. If ctx ends first, the client goes on trying.
func (r *Registration) Close(ctx context.Context) error {
	r.end(ErrClosed)
	select {
	case <-r.gone:
		return r.goneErr
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Registration) run(placed func()) {
	defer close(r.gone)
	for r.life.Err() == nil {
		switch err := r.keep(placed); {
		case refusedForNow(err), errors.Is(err, ErrNoNode) && r.Created() != 0: // The chroot may come back.
			sleep(r.life, probeInterval)
		case err != nil && !transient(err):
			r.end(err)
		}
	}
	r.changed.raise()
	r.goneErr = r.client.insist(r.remove)
}

// keep puts the node in place, and follows it until it or the connection goes.
func (r *Registration) keep(placed func()) error {
	c := r.client
	cn, err := c.connection(r.life)
	if err != nil {
		return err
	}
	connected, cancel := endingWithEither(r.life, cn.trust)
	defer cancel()
	standing, fall := context.WithCancelCause(cn.trust)
	defer fall(nil)
	err = r.place(connected)
	if err == nil {
		err = r.follow(connected, func(created Zxid) {
			r.stand(standing, created)
			placed()
		})
	}
	if connected.Err() != nil {
		err = context.Cause(connected)
	}
	fall(err)
	return ignore(err, errNodeGone)
}

var errNodeGone = fmt.Errorf("the registered node is gone: %w", ErrNoNode)

// place returns once this session owns the node.
func (r *Registration) place(ctx context.Context) error {
	c := r.client
	for {
		_, err := c.createWithParents(ctx, CreateOp{Path: r.path, Data: r.data, Mode: Ephemeral}, Container)
		if !errors.Is(err, ErrNodeExists) {
			return err
		}
		data, stat, w, failed := c.GetWatch(ctx, r.path)
		switch {
		case failed != nil:
		case stat.EphemeralOwner == 0: // It would never go by itself.
			w.Close()
			return err
		case c.owns(stat):
			w.Close()
			if r.Created() != 0 || bytes.Equal(data, r.data) {
				return nil
			}
			// It is left from before Register, as by a registration that is still closing.
			if _, failed = c.Set(ctx, r.path, r.data, AnyVersion); failed == nil {
				return nil
			}
		default:
			_, failed = c.awaitNews(ctx, w, r.path, waiterPace)
		}
		if ignore(failed, ErrNoNode) != nil {
			return failed
		}
	}
}

// follow calls seen once, and then notes the node's data until that fails.
func (r *Registration) follow(ctx context.Context, seen func(created Zxid)) error {
	var created Zxid
	for {
		data, stat, w, err := r.client.GetWatch(ctx, r.path)
		if errors.Is(err, ErrNoNode) {
			return errNodeGone
		} else if err != nil {
			return err
		}
		if !r.client.owns(stat) || created != 0 && stat.Czxid != created {
			w.Close()
			return errNodeGone
		}
		if r.data = data; created == 0 {
			created = stat.Czxid
			seen(created)
		}
		if _, err := r.client.awaitNews(ctx, w, r.path, waiterPace); err != nil {
			return err
		}
	}
}

func (r *Registration) stand(standing context.Context, created Zxid) {
	r.mu.Lock()
	again := r.created != 0 && r.created != created
	r.standing, r.created = standing, created
	r.mu.Unlock()
	if again {
		r.client.options.Logger.Info("registered again", "path", r.path)
	}
	r.changed.raise()
	context.AfterFunc(standing, r.changed.raise)
}

// remove spares a node that another session has made since.
func (r *Registration) remove() error {
	c, term := r.client, r.client.presentTerm()
	if err := c.Sync(c.life); err != nil {
		return err
	}
	stat, found, err := c.Exists(c.life, r.path)
	if found && c.owns(stat) {
		err = c.Delete(term, r.path, AnyVersion)
	}
	if term.Err() != nil { // The node went with its session.
		return nil
	}
	return ignore(err, ErrNoNode)
}

func (c *Client) owns(stat Stat) bool { return stat.EphemeralOwner == c.SessionID() }
