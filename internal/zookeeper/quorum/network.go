package quorum

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/zabra/zabra/internal/auth/sasl"
	"github.com/zabra/zabra/internal/sockets"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

const dialTimeout = 2 * time.Second

// Link numbers the connections to leaders, so that news of an old one can be told.
type Link uint64

// Handler hears what happens. Calls about one peer, or about one Link, never
// overlap. Only Close waits for one, so it may call the other methods under its own lock.
type Handler interface {
	PeerUp(id wire.ServerID)
	PeerDown(id wire.ServerID)
	Notified(from wire.ServerID, n Notification)
	// FromLeader hands over packets, which the handler may keep.
	FromLeader(link Link, packets []Packet)
	LeaderDown(link Link, cause error)
}

// TLS supplies the configurations for encrypted connections, as *tlsconf.Source does.
type TLS interface {
	Server() *tls.Config
	Client(names ...string) *tls.Config
}

// Options configures a Network. The fields of security are as in package peer.
type Options struct {
	ID             wire.ServerID
	Members        member.Config
	ListenOnAllIPs bool
	WildcardIsIPv4 bool
	// HandshakeTimeout bounds TLS and SASL. Silence bounds every later wait for a leader's bytes.
	HandshakeTimeout, Silence time.Duration

	TLS                            TLS
	AcceptPlaintext, DialPlaintext bool
	Auth                           *sasl.PeerAuth

	Read   apache.Options // for a leader's tree
	Logger *slog.Logger
}

// Network is a learner's connections: one with each server's election port, and at most one with a leader.
type Network struct {
	options    Options
	self       member.Member
	handler    Handler
	listeners  []net.Listener
	complaints *sockets.Complaints
	callBack   map[wire.ServerID]chan struct{} // by voter; constant
	ctx        context.Context
	cancel     context.CancelFunc
	running    sync.WaitGroup

	mu     sync.Mutex
	peers  map[wire.ServerID]*peerLink
	leader *outbox
}

// Listen binds this member's election ports.
func Listen(o Options) (*Network, error) {
	n := &Network{
		options: o, complaints: sockets.NewComplaints(o.Logger),
		callBack: map[wire.ServerID]chan struct{}{}, peers: map[wire.ServerID]*peerLink{},
	}
	n.self, _ = o.Members.Find(o.ID)
	n.ctx, n.cancel = context.WithCancel(context.Background())
	for _, p := range n.self.Peers {
		if o.ListenOnAllIPs {
			p.Host = "::"
		}
		listener, err := sockets.Listen(net.JoinHostPort(p.Host, strconv.Itoa(p.ElectionPort)), 0, false, o.WildcardIsIPv4)
		if err != nil {
			n.Close()
			return nil, fmt.Errorf("server.%d: cannot listen on the election port: %w", o.ID, err)
		}
		if n.listeners = append(n.listeners, listener); o.ListenOnAllIPs {
			break
		}
	}
	for _, m := range o.Members.Members {
		if m.ID != o.ID {
			n.callBack[m.ID] = make(chan struct{}, 1)
		}
	}
	return n, nil
}

// Start begins to accept and dial. It is called once.
func (n *Network) Start(handler Handler) {
	n.handler = handler
	for _, listener := range n.listeners {
		n.running.Go(func() { n.accept(listener) })
	}
	for _, m := range n.options.Members.Members {
		if m.ID != n.options.ID {
			n.running.Go(func() { n.keepLinked(m) })
		}
	}
}

// Stop ends every connection, and frees the ports. It does not wait.
func (n *Network) Stop() {
	n.cancel()
	for _, listener := range n.listeners {
		listener.Close()
	}
}

// Close is Stop, and returns when the last call of the handler has.
func (n *Network) Close() {
	n.Stop()
	n.running.Wait()
}

// outbox holds what is to be written to one connection.
type outbox struct {
	hangUp context.CancelFunc
	wake   chan struct{}

	mu     sync.Mutex
	queued []byte
}

func newOutbox(hangUp context.CancelFunc) *outbox {
	return &outbox{hangUp: hangUp, wake: make(chan struct{}, 1)}
}

// add returns how many bytes wait.
func (o *outbox) add(encode func([]byte) []byte) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queued = encode(o.queued)
	signal(o.wake)
	return len(o.queued)
}

func (o *outbox) drain(ctx context.Context, c *conn) {
	defer o.hangUp()
	for {
		select {
		case <-o.wake:
		case <-ctx.Done():
			return
		}
		o.mu.Lock()
		taken := o.queued
		o.queued = nil
		o.mu.Unlock()
		if _, err := c.Write(taken); err != nil {
			return
		}
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
