package peer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

var (
	errReplaced = errors.New("the peer has made a new link")
	errHungUp   = errors.New("the peer closed the link")
)

// link is an admitted connection. Three goroutines serve it: one reads and calls
// the handler, one sends keep-alives, and one ends the output after finish. The
// second never waits for the handler or the socket.
type link struct {
	*conn
	outbox
	network  *Network
	born     time.Time
	ensemble atomic.Uint64 // the peer's, as last told
	ctx      context.Context
	cancel   context.CancelCauseFunc
	reported chan struct{} // closed after LinkDown
}

// install makes c the link to its peer.
func (n *Network) install(c *conn, decides bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.checkLevel(c.theirs.sender(), c.theirWelcome.level); err != nil {
		return err
	}
	id := c.theirs.from
	previous := n.links[id]
	switch {
	case n.closing:
		return errClosed
	case decides && previous != nil && previous.ctx.Err() == nil:
		c.say(saysLinked, nil)
		return errLinked
	case decides:
		c.sayWelcome()
	case previous != nil:
		previous.drop(errReplaced)
	}
	l := &link{conn: c, network: n, born: time.Now(), reported: make(chan struct{})}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.ensemble.Store(c.theirs.ensemble)
	n.links[id] = l
	n.running.Go(func() { l.run(previous) })
	return nil
}

func (l *link) run(previous *link) {
	n, id := l.network, l.theirs.from
	defer context.AfterFunc(n.ctx, func() { l.drop(errClosed) })()
	var helpers sync.WaitGroup
	helpers.Go(l.keepAlive)
	helpers.Go(l.watchQueue)
	if previous != nil {
		<-previous.reported
	}
	if err := n.checkEnsemble(l.ensemble.Load()); err != nil { // ours may be newer than our hello
		l.drop(err)
	}

	announced := l.ctx.Err() == nil
	if announced {
		n.announce(id, l)
		n.handler.LinkUp(id)
		l.drop(l.receive())
	}
	helpers.Wait()
	l.close()
	if announced {
		n.announce(id, nil)
		n.handler.LinkDown(id, context.Cause(l.ctx))
	}

	n.mu.Lock()
	if n.links[id] == l {
		delete(n.links, id)
	}
	n.mu.Unlock()
	close(l.reported)
}

// drop ends the link. The first cause counts. It never blocks.
func (l *link) drop(cause error) {
	l.cancel(cause)
	l.interrupt()
}

// receive delivers messages, and returns why it stopped.
func (l *link) receive() error {
	_ = l.SetReadDeadline(time.Now().Add(l.network.options.Heartbeat))
	input := bufio.NewReaderSize((*liveReader)(l), 64<<10)
	for {
		message, ensemble, err := readFrame(input)
		switch {
		case err != nil && (l.finishing.Load() || l.network.ctx.Err() != nil):
			return errClosed
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return errHungUp
		case err != nil:
			return err
		case l.ctx.Err() != nil:
			return l.ctx.Err()
		case message != nil:
			l.network.handler.Received(l.theirs.from, message)
		default:
			l.ensemble.Store(ensemble)
			if err := l.network.checkEnsemble(ensemble); err != nil {
				return err
			}
		}
	}
}

// liveReader fails after too long a silence.
//
// It counts empty heartbeat periods instead of reading a clock. However long
// this process or its handler stalls, that is one period, and the socket is
// looked at again before the next.
type liveReader link

func (r *liveReader) Read(p []byte) (int, error) {
	options := &r.network.options
	// The first period was begun earlier, and may be all but over.
	for range 1 + max(2, options.Timeout/options.Heartbeat) {
		n, err := r.Conn.Read(p)
		if n > 0 {
			return n, nil // an error with it comes again
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return 0, err
		}
		_ = r.SetReadDeadline(time.Now().Add(options.Heartbeat))
	}
	return 0, fmt.Errorf("the peer was silent for %v", options.Timeout)
}

func (l *link) keepAlive() {
	ticker := time.NewTicker(l.network.options.Heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			l.sendKeepAlive(l.network.ensemble.Load())
		case <-l.ctx.Done():
			return
		}
	}
}

// watchQueue sends the end of input once a finishing link has emptied its queue.
func (l *link) watchQueue() {
	for {
		select {
		case <-l.progress:
		case <-l.ctx.Done():
			return
		}
		if l.finishing.Load() && l.queued() == 0 {
			l.closeWrite()
		}
	}
}
