// Package admin shows a running server to operators: ZooKeeper's four-letter
// words and AdminServer commands, Prometheus metrics, health checks, and the
// web console.
//
// Every figure is measured. One of ZooKeeper's that means nothing here is left out.
package admin

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/auth/audit"
	"github.com/zabra/zabra/internal/auth/tlsconf"
	"github.com/zabra/zabra/internal/conn"
	"github.com/zabra/zabra/internal/latency"
	"github.com/zabra/zabra/internal/past"
	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/config"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Server is the parts that a Monitor looks at.
type Server struct {
	Config  *config.Config
	Logger  *slog.Logger
	Hub     *conn.Hub
	Replica func() *replica.Replica
	Schemes *auth.Registry
	Audit   *audit.Log   // nil if it is off
	Past    *past.Keeper // nil if history is off
	// ClientTLS is nil unless a client port speaks TLS.
	ClientTLS *tlsconf.Source
	// ClientAddrs gives nil for a listener that is off.
	ClientAddrs  func() (plain, secure net.Addr)
	StoreOptions store.Options
	// Restore replaces the server's data, and returns the zxid that it goes on from.
	Restore func(*tree.Tree) (wire.Zxid, error)
}

const (
	// defaultTraceMask is ZooKeeper's. The mask is kept for tools that set it, and changes nothing.
	defaultTraceMask = 306
	// The word hash lists the digests at the last digestsKept zxids that digestEvery divides.
	digestEvery, digestsKept = 128, 1024
)

// Monitor collects a server's measurements. It is safe for concurrent use.
type Monitor struct {
	server    Server
	started   time.Time
	running   atomic.Bool // Start has been called
	traceMask atomic.Int64
	refusals  rate.Sometimes
	onlookers chan struct{} // holds one for each who is being answered

	console atomic.Pointer[consoleAddress] // nil while the admin port is off

	copyGuards copyGuards

	flushes, preparations, commits, propagations, snapshots, elections, synchronizations, recovery timer

	digestMu sync.Mutex
	digests  []digest

	stop chan struct{}
	jobs sync.WaitGroup
}

type digest struct {
	Zxid   wire.Zxid `json:"zxid"`
	Digest uint64    `json:"digest"`
}

type timer struct {
	mu    sync.Mutex
	times latency.Distribution
}

func (t *timer) record(took time.Duration) { t.recordMany(took, 1) }

func (t *timer) recordMany(took time.Duration, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.times.Record(took, int64(n))
}

func (t *timer) read() *latency.Distribution {
	t.mu.Lock()
	defer t.mu.Unlock()
	var times latency.Distribution
	times.Merge(&t.times)
	return &times
}

// NewMonitor returns a monitor whose Hooks and Applied work at once, and the rest after Start.
func NewMonitor(server Server) *Monitor {
	m := &Monitor{server: server, started: time.Now(), refusals: rate.Sometimes{First: 10, Interval: time.Second}, stop: make(chan struct{})}
	m.onlookers = make(chan struct{}, onlookersAtOnce)
	m.traceMask.Store(defaultTraceMask)
	return m
}

// Start is called once the server has recovered its data, which took this long.
func (m *Monitor) Start(recovery time.Duration) {
	m.recovery.record(recovery)
	m.running.Store(true)
	ctx, cancel := context.WithCancel(context.Background())
	m.jobs.Go(func() {
		<-m.stop
		cancel()
	})
	m.jobs.Go(func() { m.dropLapsedBans(ctx) })
	m.jobs.Go(m.watchDisks)
}

// Close waits for the monitor's goroutine.
func (m *Monitor) Close() {
	close(m.stop)
	m.jobs.Wait()
}

// Hooks are for the replica to report to.
func (m *Monitor) Hooks() replica.Hooks {
	return replica.Hooks{
		Flushed: m.flushes.record, Prepared: m.preparations.record, Committed: m.commits.recordMany, Propagated: m.propagations.recordMany,
		Snapshotted: m.snapshots.record, Elected: m.elections.record, Synchronized: m.synchronizations.record,
	}
}

// Applied is called by the applier after each transaction.
func (m *Monitor) Applied(txn *tree.Txn) {
	m.copyGuards.applied(txn)
	if txn.Zxid%digestEvery == 0 {
		m.noteDigest(digest{txn.Zxid, m.server.Hub.Tree().Digest()})
	}
}

func (m *Monitor) noteDigest(d digest) {
	m.digestMu.Lock()
	defer m.digestMu.Unlock()
	m.digests = append(m.digests[max(0, len(m.digests)+1-digestsKept):], d)
}

func (m *Monitor) recentDigests() []digest {
	m.digestMu.Lock()
	defer m.digestMu.Unlock()
	return append([]digest{}, m.digests...)
}

// view is the server at one moment.
type view struct {
	replica.Status
	readOnly bool
	totals   *conn.Totals
	conns    []conn.Info
	tree     *tree.Tree
}

func (m *Monitor) view() *view {
	hub := m.server.Hub
	return &view{m.server.Replica().Status(), hub.ReadOnly(), hub.Totals(), hub.Connections(), hub.Tree()}
}

func (v *view) serves() bool { return v.Serving || v.readOnly }

func (v *view) inEnsemble() bool { return len(v.Members.Members) > 0 }

func (v *view) leads() bool { return v.Serving && v.Role == replica.Leader }

func (v *view) mode() string {
	switch {
	case v.readOnly:
		return "read-only"
	case !v.Serving:
		return string(replica.Looking)
	}
	return string(v.Role)
}

// nodeCount counts the root twice, as ZooKeeper does.
func (v *view) nodeCount() int { return v.tree.Counts().Nodes + 1 }

func (v *view) outstanding() (requests int) {
	for i := range v.conns {
		requests += v.conns[i].Outstanding
	}
	return requests
}

func count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

// uncertified counts connections without a client certificate, from this machine or from others.
func (v *view) uncertified(local bool) int {
	return count(v.conns, func(c conn.Info) bool { return !c.Certified && c.Addr.IsLoopback() == local })
}

func portOf(addr net.Addr) int {
	if tcp, ok := addr.(*net.TCPAddr); ok {
		return tcp.Port
	}
	return -1
}
