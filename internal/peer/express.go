package peer

import (
	"errors"
	"fmt"
	"sync"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/wire"
)

// MaxExpressMessage bounds one express message, and also the express queue: a
// link that would hold more is dropped.
const MaxExpressMessage = 64 << 20

// expressPatience multiplies Options.Timeout. A thin flow beside one that fills
// the path loses packets with too few behind them for a fast retransmission.
const expressPatience = 5

// SendExpress is like Send, but the message does not wait behind those of Send,
// and has no order relative to any other. While the link has no express
// connection, it takes the main one.
func (n *Network) SendExpress(id wire.ServerID, parts ...[]byte) {
	l := n.link(id)
	if l == nil {
		return
	}
	if express := l.express.Load(); express != nil {
		express.send(parts)
	} else {
		l.send(parts)
	}
}

func (l *link) allowsExpress() bool {
	return min(l.ourWelcome.level, l.theirWelcome.level) >= feature.Leases
}

// dialExpress calls the address that the link reached, until it is admitted or
// the link ends. The first call may arrive before the far end has the link.
func (l *link) dialExpress() {
	n, target := l.network, *l.dialled
	target.purpose, target.link = forExpress, l
	for wait := minRedial; ; wait = min(2*wait, maxRedial) {
		_, err := n.call(l.ctx, target)
		if err == nil {
			return
		}
		if !sleep(l.ctx, wait) { // first, since the link's own end is no news
			return
		}
		n.complain(target.String(), "cannot open an express connection to a peer", err, "peer", target.id, "address", target.String())
	}
}

// admitExpress exchanges verdicts, and hands c to its link. The caller names the
// link by the nonce that the callee gave it, and the callee decides.
//
// A closing link takes it too: the far end may have attached it already, and
// would end the link, with messages unread, if we hung up.
func (n *Network) admitExpress(c *conn) error {
	if c.dialled != nil {
		l := c.dialled.link
		c.ourWelcome.nonce = l.theirWelcome.nonce
		c.sayWelcome()
		if err := c.hearWelcome(); err != nil {
			return err
		}
		return l.attach(c)
	}
	if err := c.hearWelcome(); err != nil {
		return err
	}
	l := n.newest(c.theirs.from)
	if l == nil || !l.isNamedBy(c) || l.expressTaken.Swap(true) {
		c.say(saysLinked, nil)
		return errLinked
	}
	c.sayWelcome()
	return l.attach(c)
}

func (l *link) isNamedBy(c *conn) bool {
	return l.allowsExpress() && l.dialled == nil &&
		c.theirs.sender() == l.theirs.sender() && c.theirWelcome.nonce == l.ourWelcome.nonce
}

// attach passes the ownership of c to serveExpress.
func (l *link) attach(c *conn) error {
	select {
	case l.expressAdmitted <- c:
		return nil
	case <-l.ctx.Done():
		return errLinked
	}
}

// serveExpress waits for the express connection, and reads it until the link ends.
func (l *link) serveExpress() {
	express := &lane{link: l, limit: MaxExpressMessage, timeout: expressPatience * l.timeout}
	select {
	case express.conn = <-l.expressAdmitted:
	case <-l.ctx.Done():
		return
	}
	defer express.close()
	l.express.Store(express)
	var helper sync.WaitGroup
	defer helper.Wait()
	helper.Go(express.keepAlive)

	select {
	case <-l.up:
	case <-l.ctx.Done():
	}
	if l.ctx.Err() != nil { // perhaps dropped before there was a lane to interrupt
		return
	}
	err := express.receive()
	if !errors.Is(err, errClosed) && !errors.Is(err, errHungUp) { // those are about the whole link
		err = fmt.Errorf("express connection: %w", err)
	}
	l.drop(err)
}
