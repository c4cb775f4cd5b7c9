package conn

import (
	"crypto/rand"
	"encoding/binary"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/internal/watch"
	"github.com/zabra/zabra/internal/zookeeper/config"
	"github.com/zabra/zabra/transport"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Replica takes the requests that need the leader. No call blocks.
type Replica interface {
	Submit(requests []byte)
	Sync() (ticket uint64)
	// Wake says that the lease table wants to report at once.
	Wake()
}

// Hub holds all of a server's client connections. It implements replica.Clients.
type Hub struct {
	options              Options
	logger               *slog.Logger // drops a message that repeats too often
	replica              Replica
	started              time.Time // when the hub's clock read 0
	watches              *watch.Table
	buffers, submissions bufferPool
	meters               []meter
	overseer             overseer

	outputLimit int64
	readOnlyKey [32]byte

	tree                           atomic.Pointer[tree.Tree]
	serving, unloaded              atomic.Bool
	refusesSessions, mayServeStale atomic.Bool
	diskFull                       atomic.Bool
	leaderlessFrom                 atomic.Int64 // on the hub's clock

	// bulkTurns leaves half the cores to others, however many clients take long replies.
	bulkTurns chan struct{}

	stop chan struct{}
	jobs sync.WaitGroup

	_ [64]byte // Readers load the fields above; keep writers off their cache line.

	inFlight  atomic.Int64 // bytes pending on all connections
	unflushed unflushed
	// lastWriter saves a lookup for each write of a run. The replica's lock guards it.
	lastWriter *Conn
	writers    writers
	incidents  incidents
	trails     trails

	_ [64]byte

	largeMultis  largeMultis
	budget       budget
	largeRequest atomic.Pointer[Conn] // whose turn it is to send one
	largeRead    sync.Mutex           // the turn of a large multiRead, taken before any other lock
	shortListing sync.Mutex           // the turn to examine a few children
	longListing  sync.Mutex           // the turn to examine many children

	syncMu sync.Mutex
	syncs  []waitingSync // by ticket

	mu         sync.Mutex // guards the rest
	lastID     tree.ConnID
	conns      map[tree.ConnID]*Conn
	sessions   map[wire.SessionID]*Conn
	perAddress map[netip.Addr]int
	departed   map[tree.ConnID]departed
}

type waitingSync struct {
	ticket uint64
	conn   *Conn
}

// NewHub returns a hub that a replica can report to. Call Start before Accept.
func NewHub(options Options) *Hub {
	h := &Hub{
		options:     options,
		logger:      slog.New(newThrottle(options.Logger.Handler(), warningsEachSecond, warningsAtOnce)),
		started:     time.Now().Add(-options.Leases.Now()),
		watches:     watch.NewTable(options.Limits.Memory / watchShareOfMemory),
		meters:      newMeters(),
		outputLimit: int64(max(1, options.Limits.BufferedBytes.Value/4)),
		buffers:     bufferPool{largest: 2 * segmentSize},
		submissions: bufferPool{largest: 2 << 20},
		bulkTurns:   make(chan struct{}, halfTheCores()),
		stop:        make(chan struct{}),
		conns:       make(map[tree.ConnID]*Conn),
		sessions:    make(map[wire.SessionID]*Conn),
		perAddress:  make(map[netip.Addr]int),
		departed:    make(map[tree.ConnID]departed),
	}
	h.trails.logger = slog.New(newThrottle(options.Logger.Handler(), sessionLinesEachSecond, sessionLinesAtOnce))
	h.budget.limit = budgetLimit(&options.Limits)
	rand.Read(h.readOnlyKey[:])
	// A random start keeps ids apart from other members', and from those before a restart.
	var start [8]byte
	rand.Read(start[:])
	h.lastID = tree.ConnID(binary.BigEndian.Uint64(start[:]) >> 1)
	return h
}

// Start attaches the replica, and begins to enforce deadlines.
func (h *Hub) Start(replica Replica) {
	h.replica = replica
	h.jobs.Go(h.sweepUntilStopped)
}

// Close waits for the hub's goroutines. The listeners and the replica must be closed first.
func (h *Hub) Close() {
	close(h.stop)
	h.jobs.Wait()
}

// DiskFull says whether to refuse the writes that the leader would, for want of disk.
func (h *Hub) DiskFull(full bool) { h.diskFull.Store(full) }

// Tree is the tree that clients read.
func (h *Hub) Tree() *tree.Tree { return h.tree.Load() }

func (h *Hub) now() time.Duration { return h.options.Leases.Now() }

func (h *Hub) background(job func()) { h.jobs.Go(job) }

// askStanding notes what the replica allows. Asking takes the replica's lock,
// which a connection that holds its own must not.
func (h *Hub) askStanding() {
	if ask := h.options.TakesSessions; ask != nil {
		h.refusesSessions.Store(!ask())
	}
	if ask := h.options.ReadOnly; ask != nil && !h.serving.Load() {
		h.mayServeStale.Store(ask())
	}
}

// Accept takes on a new connection, or returns nil if there are too many.
func (h *Hub) Accept(link transport.Conn) transport.Handler {
	h.askStanding()
	c := &Conn{hub: h, link: link, addr: addressOf(link), accepted: time.Now(), resumeAt: -1}
	if c.isBanned(h.overseer.load().rules, nil) {
		return nil
	}
	c.out.conn = c
	c.watcher = h.watches.NewWatcher(c, h.options.Limits.Watches.Value)
	c.identities.Store(&identities{})
	c.setDeadline(h.options.Limits.Handshake.Value)
	if crossed, ok := h.add(c); !ok {
		h.incidents.rejected.Add(1)
		c.logLimit(crossed, "refusing a connection: there are too many")
		return nil
	}
	return c
}

// addressOf is the zero Addr for a transport that has no IP addresses.
func addressOf(link transport.Conn) netip.Addr {
	addrPort, _ := netip.ParseAddrPort(link.RemoteAddr().String())
	return addrPort.Addr().Unmap().WithZone("")
}

func (h *Hub) add(c *Conn) (crossed config.Limit[int], ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	all, each := h.options.Limits.Connections, h.options.Limits.ConnectionsPerAddress
	if all.Value > 0 && len(h.conns) >= all.Value {
		return all, false
	}
	if each.Value > 0 && c.addr.IsValid() && h.perAddress[c.addr] >= each.Value {
		return each, false
	}
	h.lastID++
	c.id = h.lastID
	c.meter = &h.meters[uint64(c.id)%uint64(len(h.meters))]
	c.stats.untilSample = int(c.id % sampleEvery)
	h.conns[c.id] = c
	h.perAddress[c.addr]++
	return config.Limit[int]{}, true
}

// list makes c the connection of its session.
func (h *Hub) list(c *Conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c.listed.Store(true)
	if !c.readOnly {
		h.sessions[c.session] = c
	}
}

func (h *Hub) remove(c *Conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.conns, c.id)
	if c.listed.Load() && h.sessions[c.session] == c {
		delete(h.sessions, c.session)
	}
	if h.perAddress[c.addr]--; h.perAddress[c.addr] == 0 {
		delete(h.perAddress, c.addr)
	}
}

func (h *Hub) all() []*Conn { return h.appendAll(nil) }

func (h *Hub) appendAll(conns []*Conn) []*Conn {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.AppendSeq(slices.Grow(conns, len(h.conns)), maps.Values(h.conns))
}

func (h *Hub) byID(id tree.ConnID) *Conn {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.conns[id]
}

func (h *Hub) bySession(id wire.SessionID) *Conn {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.sessions[id]
}

// Drop closes a session's connection, and reports whether it had one here.
func (h *Hub) Drop(id wire.SessionID) bool {
	c := h.bySession(id)
	if c != nil {
		c.close()
	}
	return c != nil
}

func (h *Hub) startSync(c *Conn) (ticket uint64) {
	h.syncMu.Lock()
	defer h.syncMu.Unlock()
	ticket = h.replica.Sync()
	h.syncs = append(h.syncs, waitingSync{ticket, c})
	return ticket
}
