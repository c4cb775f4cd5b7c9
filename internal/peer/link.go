package peer

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

var errReplaced = errors.New("the peer has made a new link")

// link is an admitted connection, its main lane, and perhaps an express one.
// Each lane has a goroutine that reads and calls the handler, and one that sends
// keep-alives. One more ends the main lane's output after finish.
type link struct {
	lane
	network  *Network
	born     time.Time
	ensemble atomic.Uint64 // the peer's, as last told
	ctx      context.Context
	cancel   context.CancelCauseFunc
	up       chan struct{} // closed after LinkUp
	reported chan struct{} // closed after LinkDown

	expressTaken    atomic.Bool // a caller has been promised the place
	expressAdmitted chan *conn
	express         atomic.Pointer[lane] // set once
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
	l := &link{
		network: n, born: time.Now(),
		up: make(chan struct{}), reported: make(chan struct{}), expressAdmitted: make(chan *conn),
	}
	l.lane = lane{conn: c, link: l, limit: MaxMessage, timeout: n.options.Timeout}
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
	if l.allowsExpress() {
		helpers.Go(l.serveExpress)
		if l.dialled != nil {
			n.running.Go(l.dialExpress) // no helper: LinkDown must not wait for a Kerberos server
		}
	}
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
		close(l.up)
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
	if express := l.express.Load(); express != nil {
		express.interrupt()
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
