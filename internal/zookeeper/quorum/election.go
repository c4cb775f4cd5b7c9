package quorum

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

const (
	redialInterval = 400 * time.Millisecond
	// callBackPatience is longer, since a second call makes ZooKeeper drop its call back.
	callBackPatience = 2 * time.Second
	// maxCallers bounds the connections that others can make this server hold.
	maxCallers = 128
	// maxQueued ends the link of a peer that reads no notifications.
	maxQueued = 1 << 20
)

// peerLink is the one connection with a server's election port: that which the higher id dialled.
type peerLink struct {
	*outbox
	ended chan struct{} // after PeerDown
}

// Notify queues a notification. Without a link it is dropped.
func (n *Network) Notify(to wire.ServerID, notification Notification) {
	if l := n.peer(to); l != nil && l.add(notification.Append) > maxQueued {
		l.hangUp()
	}
}

func (n *Network) peer(id wire.ServerID) *peerLink {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.peers[id]
}

// keepLinked calls a voter whenever there is no link, and anyone who asks to be called back.
func (n *Network) keepLinked(m member.Member) {
	for asked := false; ; {
		pause := redialInterval
		if asked || !m.Observer && n.peer(m.ID) == nil {
			if n.call(m) && m.ID > n.options.ID {
				pause = callBackPatience
			}
		}
		select {
		case <-n.callBack[m.ID]:
			asked = true
		case <-time.After(pause):
			asked = false
		case <-n.ctx.Done():
			return
		}
	}
}

func (n *Network) call(m member.Member) (reached bool) {
	for _, p := range m.Peers {
		ctx, hangUp := context.WithCancel(n.ctx)
		c, err := n.dial(ctx, p.Host, p.ElectionAddr())
		if err == nil {
			_, err = c.Write(appendGreeting(nil, n.options.ID, n.self.Peers[0].ElectionAddr()))
		}
		if err == nil {
			err = n.prove(c, p.Host)
		}
		if err == nil && m.ID < n.options.ID {
			l, replaced := n.install(m.ID, hangUp)
			n.running.Go(func() { n.converse(ctx, m.ID, c, l, replaced) })
			return true
		}
		if hangUp(); err == nil {
			return true
		}
		if n.ctx.Err() == nil {
			n.complaints.Warn(p.ElectionAddr(), "cannot reach a server's election port", "peer", m.ID, "address", p.ElectionAddr(), "error", err)
		}
	}
	return false
}

func (n *Network) accept(listener net.Listener) {
	slots := make(chan struct{}, maxCallers)
	for n.ctx.Err() == nil {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // Descriptors may be short.
			continue
		}
		select {
		case slots <- struct{}{}:
			n.running.Go(func() {
				n.answer(socket)
				<-slots
			})
		default:
			socket.Close()
		}
	}
}

func (n *Network) answer(socket net.Conn) {
	ctx, hangUp := context.WithCancel(n.ctx)
	defer hangUp()
	n.limit(ctx, socket)
	c := n.secure(socket)
	id, err := readGreeting(c.in)
	if err == nil {
		err = n.challenge(c)
	}
	switch {
	case errors.Is(err, io.EOF), n.ctx.Err() != nil:
	case err != nil:
		n.complaints.Warn("caller", "refusing a caller on the election port", "from", socket.RemoteAddr().String(), "error", err)
	case id > n.options.ID:
		l, replaced := n.install(id, hangUp)
		n.converse(ctx, id, c, l, replaced)
	default:
		signal(n.callBack[id])
	}
}

func (n *Network) install(id wire.ServerID, hangUp context.CancelFunc) (l, replaced *peerLink) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l, replaced = &peerLink{newOutbox(hangUp), make(chan struct{})}, n.peers[id]
	n.peers[id] = l
	return l, replaced
}

// converse returns when the link has ended.
func (n *Network) converse(ctx context.Context, id wire.ServerID, c *conn, l, replaced *peerLink) {
	defer close(l.ended)
	if replaced != nil {
		replaced.hangUp()
		<-replaced.ended
	}
	_ = c.SetDeadline(time.Time{}) // A settled server says nothing unasked.
	n.running.Go(func() { l.drain(ctx, c) })
	n.handler.PeerUp(id)
	for {
		notification, err := ReadNotification(c.in)
		if err != nil {
			break
		}
		n.handler.Notified(id, notification)
	}
	l.hangUp()
	n.handler.PeerDown(id)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.peers[id] == l {
		delete(n.peers, id)
	}
}
