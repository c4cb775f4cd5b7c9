package conn

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/latency"
	"github.com/zabra/zabra/internal/watch"
	"github.com/zabra/zabra/wire"
)

// Totals is the traffic of all connections, past and present.
type Totals struct {
	// ResetTotals clears these three.
	Received int64
	Sent     Frames
	Latency  latency.Summary

	BytesReceived, BytesSent, EventBytes int64
	Reads, Writes                        latency.Distribution

	Handshakes, Resumes                 int64
	EnsembleMatches, EnsembleMismatches int64
	// The budget for output, and the connections that were closed to keep it.
	OutputHeld, OutputLimit, Shed int64
	// Connections refused on accept, cut by the server, and closed for want of a handshake.
	Rejected, Dropped, HandshakeTimeouts int64
	AuthFailed, Oversized                int64
}

// Totals adds up the server's traffic.
func (h *Hub) Totals() *Totals {
	i := &h.incidents
	t := &Totals{
		EventBytes: i.eventBytes.Load(), Handshakes: i.handshakes.Load(), Resumes: i.resumes.Load(),
		EnsembleMatches: i.ensembleMatches.Load(), EnsembleMismatches: i.ensembleMismatches.Load(),
		Rejected: i.rejected.Load(), Dropped: i.dropped.Load(), HandshakeTimeouts: i.handshakeTimeout.Load(),
		AuthFailed: i.authFailed.Load(), Oversized: i.oversized.Load(),
	}
	t.OutputHeld, t.OutputLimit, t.Shed = h.budget.held.Load(), h.budget.limit, i.shed.Load()
	var lastAnswer time.Duration
	var lastSize int
	for i := range h.meters {
		m := &h.meters[i]
		m.mu.Lock()
		t.Received += m.received
		t.Sent.merge(m.sent)
		t.BytesReceived += m.bytesReceived
		t.BytesSent += m.bytesSent
		t.Latency.Merge(m.latency)
		t.Reads.Merge(&m.reads)
		t.Writes.Merge(&m.writes)
		if m.sent.Count > 0 && m.lastAnswer >= lastAnswer {
			lastAnswer, lastSize = m.lastAnswer, m.sent.Last
		}
		m.mu.Unlock()
	}
	t.Sent.Last = lastSize
	return t
}

// WatchesFired tallies the watchers of each change of a node that had any.
func (h *Hub) WatchesFired(event wire.EventType) latency.Tally { return h.watches.Fired(event) }

// ResetTotals serves the word srst.
func (h *Hub) ResetTotals() {
	for i := range h.meters {
		m := &h.meters[i]
		m.mu.Lock()
		m.received, m.sent, m.latency = 0, Frames{}, latency.Summary{}
		m.mu.Unlock()
	}
}

// Info describes one connection.
type Info struct {
	Remote net.Addr
	Addr   netip.Addr
	// Secure means TLS, and Certified a client certificate as well.
	Secure, Certified bool
	Established       time.Time
	// Session is 0 until the handshake is complete.
	Session  wire.SessionID
	Timeout  time.Duration
	ReadOnly bool
	// Answering is set while a four-letter word is answered.
	Answering bool

	Outstanding    int
	Received, Sent int64
	Latency        latency.Summary
	// LastOp is 0 before the first request, and LastXid is valid if HasXid.
	LastOp       wire.Op
	LastXid      wire.Xid
	HasXid       bool
	LastZxid     wire.Zxid
	LastResponse time.Time
	LastLatency  time.Duration

	Watches    *watch.Watcher
	Identities []auth.Identity
	// Slowed is set while a limit holds its requests back.
	Slowed bool
}

// Connections describes every connection, oldest first.
func (h *Hub) Connections() []Info {
	conns := h.all()
	slices.SortFunc(conns, func(a, b *Conn) int { return cmp.Compare(a.id, b.id) })
	infos := make([]Info, len(conns))
	for i, c := range conns {
		infos[i] = c.info()
	}
	return infos
}

func (c *Conn) info() Info {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.stats
	info := Info{
		Remote: c.link.RemoteAddr(), Addr: c.addr, Established: c.accepted,
		Answering:   c.phase == greeting && c.busy,
		Outstanding: c.pending.len(), Received: s.received, Sent: c.out.sent.Load(), Latency: s.latency,
		LastOp: s.lastOp, LastXid: s.lastXid, HasXid: s.hasXid, LastZxid: s.lastZxid, LastLatency: s.lastLatency,
		Watches: c.watcher, Identities: c.identities.Load().list, Slowed: c.isSlowed(),
	}
	if c.phase != greeting || c.busy {
		state := c.link.TLS()
		info.Secure, info.Certified = state != nil, state != nil && len(state.PeerCertificates) > 0
	}
	if s.latency.Count > 0 {
		info.LastResponse = c.hub.started.Add(s.lastResponse)
	}
	if c.listed.Load() {
		info.Session, info.Timeout, info.ReadOnly = c.session, c.timeout, c.readOnly
	}
	return info
}

// Sessions counts the sessions that are connected here.
func (h *Hub) Sessions() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.sessions)
}

// ResetConnections serves the word crst.
func (h *Hub) ResetConnections() {
	for _, c := range h.all() {
		c.mu.Lock()
		c.stats = connStats{}
		c.mu.Unlock()
		c.out.sent.Store(0)
	}
}
