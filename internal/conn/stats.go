package conn

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/internal/latency"
	"github.com/zabra/zabra/wire"
)

// connStats is guarded by Conn.mu. A latency runs from a request's arrival to its queued reply.
type connStats struct {
	received     int64
	untilSample  int
	lastOp       wire.Op
	lastXid      wire.Xid
	hasXid       bool
	lastZxid     wire.Zxid
	lastResponse time.Duration
	lastLatency  time.Duration
	latency      latency.Summary
}

func (c *Conn) count(r *request) {
	s := &c.stats
	s.received++
	s.lastOp = r.op
	if r.xid >= 0 {
		s.lastXid, s.hasXid = r.xid, true
	}
	if s.untilSample--; s.untilSample < 0 {
		s.untilSample = sampleEvery - 1
		c.sample(*r)
	}
}

// Frames counts output frames, and their sizes in bytes.
type Frames struct {
	Count          int64
	Last, Min, Max int
}

func (f *Frames) add(size int) { f.merge(Frames{1, size, size, size}) }

func (f *Frames) merge(later Frames) {
	if later.Count == 0 {
		return
	}
	if f.Count == 0 || later.Min < f.Min {
		f.Min = later.Min
	}
	f.Count, f.Last, f.Max = f.Count+later.Count, later.Last, max(f.Max, later.Max)
}

// meter counts for a share of the connections, once for each socket read or
// write. There are several, so that readers have no counter in common.
type meter struct {
	mu                       sync.Mutex
	received                 int64
	sent                     Frames
	bytesReceived, bytesSent int64
	latency                  latency.Summary
	reads, writes            latency.Distribution
	lastAnswer               time.Duration
	samples                  *[samplesKept]pathSample
	sampled                  uint64
}

func newMeters() []meter { return make([]meter, 4*runtime.GOMAXPROCS(0)) }

func (c *Conn) countOutput(frames Frames, bytes int) {
	c.surveyOutput(bytes)
	m := c.meter
	m.mu.Lock()
	m.sent.merge(frames)
	m.bytesSent += int64(bytes)
	m.mu.Unlock()
}

// recordBatch accounts for one Receive.
func (c *Conn) recordBatch(requests int64, bytes int) {
	if bytes > 0 {
		c.meter.mu.Lock()
		c.meter.received += requests
		c.meter.bytesReceived += int64(bytes)
		c.meter.mu.Unlock()
	}
	if c.answered > 0 {
		c.recordLatency(c.arrived, c.answered, 0)
		c.logIfSlow(c.stats.lastLatency, request{op: c.stats.lastOp}, nil)
		c.answered = 0
	}
}

func (c *Conn) recordLatency(arrived time.Duration, reads, writes int64) {
	now := c.hub.now()
	took := now - arrived
	summary := latency.Of(took, reads+writes)
	c.stats.latency.Merge(summary)
	c.stats.lastResponse, c.stats.lastLatency, c.stats.lastZxid = now, took, c.tree.Applied()

	m := c.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastAnswer = now
	m.latency.Merge(summary)
	m.reads.Record(took, reads)
	m.writes.Record(took, writes)
}

// incidents counts what is too rare to need a meter.
type incidents struct {
	handshakes, resumes                 atomic.Int64
	rejected, dropped, handshakeTimeout atomic.Int64
	authFailed, oversized, shed         atomic.Int64
	ensembleMatches, ensembleMismatches atomic.Int64
	eventBytes                          atomic.Int64
}
