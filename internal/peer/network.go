package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/sockets"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// closeGrace is how long Close waits for queued messages to be delivered.
const closeGrace = 500 * time.Millisecond

var (
	errClosed  = errors.New("this server is stopping")
	errRemoved = errors.New("it has left the membership")
)

// Network is one member's end of all its links. It is safe for concurrent use.
type Network struct {
	options     Options
	incarnation uint64 // tells this process from another with the same id
	ensemble    atomic.Uint64
	complaints  *sockets.Complaints
	handshakes  chan struct{} // a slot for each caller not yet admitted
	ctx         context.Context
	cancel      context.CancelFunc // ends every connection
	running     sync.WaitGroup

	// announced holds the links that the handler knows of. It is replaced under
	// mu and never changed, so that sending takes no shared lock.
	announced atomic.Pointer[map[wire.ServerID]*link]

	mu       sync.Mutex
	handler  Handler // set once, before any connection exists
	closing  bool
	active   bool // it dials
	members  member.Config
	links    map[wire.ServerID]*link // the newest of each peer, until its LinkDown
	dialers  map[route]context.CancelFunc
	refusals map[route]Refusal // of each dialer's last call
	ports    ports

	// Also under mu, so that no link is installed while the requirement rises.
	required wire.FeatureLevel
	outdated map[process]wire.FeatureLevel // those found below it
}

// Listen binds this member's quorum ports. If its own host name does not yet
// resolve to this machine, binding is retried in the background.
func Listen(options Options) (*Network, error) {
	options.Level = max(options.Level, feature.Base)
	options.Heartbeat = cmp.Or(options.Heartbeat, 100*time.Millisecond)
	options.Timeout = cmp.Or(options.Timeout, time.Second)
	options.StreamTimeout = cmp.Or(options.StreamTimeout, time.Minute)
	if options.Resolver == nil {
		options.Resolver = net.DefaultResolver
	}
	self, listed := options.Members.Find(options.ID)
	if !listed {
		return nil, fmt.Errorf("the membership has no server.%d", options.ID)
	}
	n := &Network{
		options:     options,
		incarnation: rand.Uint64(),
		complaints:  sockets.NewComplaints(options.Logger),
		handshakes:  make(chan struct{}, cmp.Or(options.MaxHandshakes, 256)),
		members:     options.Members,
		active:      !options.Passive,
		links:       map[wire.ServerID]*link{},
		dialers:     map[route]context.CancelFunc{},
		refusals:    map[route]Refusal{},
		outdated:    map[process]wire.FeatureLevel{},
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.ensemble.Store(options.Ensemble)
	n.announced.Store(&map[wire.ServerID]*link{})
	n.ports = n.newPorts(self)
	if err := n.bindNow(); err != nil {
		n.cancel()
		return nil, err
	}
	return n, nil
}

// Start begins to accept and dial. It is called once.
func (n *Network) Start(handler Handler) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.closing {
		n.handler = handler
		n.servePorts()
		n.updateDialers()
	}
}

// Send queues the concatenation of parts as one message, for the next Flush. It
// copies them and never blocks. Without a link the message is dropped.
func (n *Network) Send(id wire.ServerID, parts ...[]byte) {
	if l := n.link(id); l != nil {
		l.send(parts)
	}
}

// Flush writes what Send and SendExpress have queued, on the caller's goroutine
// as far as the sockets take it at once, and in the background beyond that.
func (n *Network) Flush() {
	for _, l := range *n.announced.Load() {
		l.flushLanes()
	}
}

// Drop ends the link to id, and loses what is queued. LinkDown follows with
// cause, perhaps after one more Received from each of its connections, and then
// a new link is dialled.
func (n *Network) Drop(id wire.ServerID, cause error) {
	if l := n.link(id); l != nil {
		l.drop(cause)
	}
}

// SetMembers changes whom we dial, and where we listen if our ports change. It
// never blocks. Links to unlisted servers stay only under AcceptUnlisted.
func (n *Network) SetMembers(members member.Config) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closing {
		return
	}
	n.members = members
	for id, l := range n.links {
		if _, listed := members.Find(id); !listed && !n.options.AcceptUnlisted {
			l.drop(errRemoved)
		}
	}
	if self, listed := members.Find(n.options.ID); listed {
		n.movePorts(self)
	}
	if n.handler != nil {
		n.updateDialers()
	}
}

// SetEnsemble records our ensemble id, and ends links to other ensembles.
func (n *Network) SetEnsemble(id uint64) {
	n.ensemble.Store(id)
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.links {
		if err := n.checkEnsemble(l.ensemble.Load()); err != nil {
			l.drop(err)
		}
	}
}

// Close tries briefly to deliver what is queued, and ends every link and stream.
// It returns when the last call of the handler has.
func (n *Network) Close() error {
	n.mu.Lock()
	n.closing = true
	n.ports.close()
	n.updateDialers()
	links := maps.Clone(n.links)
	n.mu.Unlock()

	for _, l := range links {
		l.finish()
	}
	defer time.AfterFunc(closeGrace, n.cancel).Stop()
	for _, l := range links {
		<-l.ctx.Done()
	}
	n.cancel()
	n.running.Wait()
	return nil
}

func (n *Network) link(id wire.ServerID) *link { return (*n.announced.Load())[id] }

// announce makes l, or nothing if it is nil, what Send reaches for id.
func (n *Network) announce(id wire.ServerID, l *link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	links := maps.Clone(*n.announced.Load())
	if delete(links, id); l != nil {
		links[id] = l
	}
	n.announced.Store(&links)
}

// newest returns the link to id, if there is one that has not been dropped.
func (n *Network) newest(id wire.ServerID) *link {
	n.mu.Lock()
	defer n.mu.Unlock()
	if l := n.links[id]; l != nil && l.ctx.Err() == nil {
		return l
	}
	return nil
}

func (n *Network) membership() member.Config {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.members
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
