package conn

import (
	"crypto/tls"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/lease"
	"github.com/zabra/zabra/internal/session"
	"github.com/zabra/zabra/internal/zookeeper/config"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

const sessionTimeout = time.Hour

// rig is both a connection's transport and its replica, so that a test chooses the order of events.
type rig struct {
	hub                  *Hub
	conn                 *Conn
	submissions, resumes int
	ticket               uint64
}

func (r *rig) Submit([]byte)           { r.submissions++ }
func (r *rig) Sync() uint64            { r.ticket++; return r.ticket }
func (r *rig) Resume()                 { r.resumes++ }
func (*rig) Wake()                     {}
func (*rig) Finish()                   {}
func (*rig) Write([]byte) bool         { return true }
func (*rig) Pause()                    {}
func (*rig) Close()                    {}
func (*rig) RemoteAddr() net.Addr      { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }
func (*rig) TLS() *tls.ConnectionState { return nil }

func servingHub(t *testing.T, replica Replica, leases *lease.Table) *Hub {
	settings, err := config.Load(config.Sources{Settings: map[string]string{"dataDir": t.TempDir()}})
	if err != nil {
		t.Fatal(err)
	}
	schemes, err := auth.NewRegistry(auth.Options{})
	if err != nil {
		t.Fatal(err)
	}
	hub := NewHub(Options{
		Logger: slog.New(slog.DiscardHandler), Auth: schemes, SessionIDs: session.NewIDs(1, time.Now()), Limits: settings.Limits,
		Leases: leases, MinSessionTimeout: sessionTimeout, MaxSessionTimeout: sessionTimeout,
	})
	hub.replica = replica
	hub.Reset(tree.New(tree.Options{}))
	hub.Serving(true)
	return hub
}

func openSession(t *testing.T) *rig {
	r := &rig{}
	r.hub = servingHub(t, r, lease.NewTable())
	r.conn = r.hub.Accept(r).(*Conn)
	r.conn.Receive(wire.AppendConnectRequest(nil, &wire.Handshake{}))
	r.hub.Applied(&tree.Txn{Op: wire.OpCreateSession, Session: r.conn.session, Conn: r.conn.id}, nil)
	r.hub.Flush()
	r.submissions, r.resumes = 0, 0
	return r
}

func appendOnRoot(b []byte, op wire.Op) []byte {
	b, start := wire.BeginRequest(b, 1, op)
	return wire.EndFrame(wire.AppendInt32(wire.AppendString(b, "/"), int32(0)), start)
}

func TestWriteWaitsForAnEarlierSync(t *testing.T) {
	r := openSession(t)
	reads := appendOnRoot(appendOnRoot(nil, wire.OpSync), wire.OpGetData)
	input := appendOnRoot(reads, wire.OpDelete)
	if consumed := r.conn.Receive(input); consumed != len(reads) || r.submissions != 0 {
		t.Fatal("the write went ahead, so the read before it could see it")
	}
	if r.hub.Synced(r.ticket); r.resumes != 1 {
		t.Fatal("input does not resume")
	}
	if r.conn.Receive(input[len(reads):]); r.submissions != 1 {
		t.Error("the write is not submitted")
	}
}

func TestConnectionThatEndsGivesBackItsBytesInFlight(t *testing.T) {
	r := openSession(t)
	r.conn.Receive(appendOnRoot(appendOnRoot(nil, wire.OpDelete), wire.OpDelete))
	r.hub.Applied(&tree.Txn{Op: wire.OpDelete, Code: wire.ErrBadArguments, Session: r.conn.session, Conn: r.conn.id, Seq: 1}, nil)
	if r.hub.inFlight.Load() == 0 {
		t.Fatal("a pending write is not counted")
	}
	const malformedFrame = "\x00\x00\x00\x00"
	r.conn.Receive(append(appendOnRoot(nil, wire.OpDelete), malformedFrame...))
	if r.conn.Closed(); r.hub.inFlight.Load() != 0 {
		t.Errorf("%d bytes stay counted", r.hub.inFlight.Load())
	}
}

type countingLink struct {
	rig
	writes int
}

func (l *countingLink) Write([]byte) bool { l.writes++; return true }

func TestFlushReachesEveryConnectionOfAWideFanOut(t *testing.T) {
	hub := openSession(t).hub
	hub.options.Limits.ConnectionsPerAddress.Value = 0
	links := make([]countingLink, 1501)
	for i := range links {
		hub.Accept(&links[i]).(*Conn).Deliver(wire.AppendEvent(nil, 1, wire.EventDataChanged, "/"), nil, len(links))
	}
	hub.Flush()
	hub.jobs.Wait()
	for i := range links {
		if links[i].writes != 1 {
			t.Fatalf("connection %d was written to %d times", i, links[i].writes)
		}
	}
}

func TestSweepOfIdleConnectionsMakesNoGarbage(t *testing.T) {
	hub := openSession(t).hub
	conns := hub.all()
	if allocations := testing.AllocsPerRun(1000, func() { hub.sweep(hub.appendAll(conns[:0])) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
