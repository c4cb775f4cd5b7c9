package replica

import (
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/peer"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

const patience = 60 * time.Second

// recorder stands in for the client connections.
type recorder struct {
	mu      sync.Mutex
	changed chan struct{}
	tree    *tree.Tree
	serving bool
	synced  uint64
	answers map[tree.ConnID]int // transactions applied, the handshake included
	refused int
}

func (r *recorder) update(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *recorder) NodeChanged(wire.Zxid, wire.EventType, string, []wire.ACL) {}
func (r *recorder) Congested() bool                                           { return false }
func (r *recorder) Unload()                                                   {}
func (r *recorder) Dismiss()                                                  {}
func (r *recorder) Connected(tree.ConnID) bool                                { return true }
func (r *recorder) Synced(ticket uint64)                                      { r.update(func() { r.synced = ticket }) }
func (r *recorder) Serving(serving bool)                                      { r.update(func() { r.serving = serving }) }
func (r *recorder) Reset(t *tree.Tree)                                        { r.update(func() { r.tree = t }) }

func (r *recorder) Applied(txn *tree.Txn, _ []tree.Outcome) {
	r.update(func() {
		r.answers[txn.Conn]++
		if txn.Code != wire.OK {
			r.refused++
		}
	})
}

func (r *recorder) Flush() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// server is a real Replica with real sockets and files.
type server struct {
	*Replica
	t       testing.TB
	options Options
	network *peer.Network
	seen    *recorder
}

func startServer(t testing.TB, options Options) *server {
	t.Helper()
	if options.Store.DataDir == "" {
		options.Store = store.Options{DataDir: t.TempDir(), SegmentSize: 64 << 10}
	}
	s := &server{t: t, options: options}
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *server) start() {
	s.t.Helper()
	s.seen = &recorder{changed: make(chan struct{}, 1), answers: map[tree.ConnID]int{}}
	options := s.options
	options.Clients = s.seen
	var err error
	if len(options.Members.Members) > 0 {
		// The long timeout is for a loaded machine. A closed link is noticed at once.
		s.network, err = peer.Listen(peer.Options{ID: options.ID, Level: feature.Highest, Members: options.Members, AcceptUnlisted: options.Reconfig, Timeout: patience})
		if err != nil {
			s.t.Fatal(err)
		}
		options.Network = s.network
	}
	if s.Replica, err = Start(options); err != nil {
		s.t.Fatal(err)
	}
}

func (s *server) stop() {
	if s.Replica == nil {
		return
	}
	if err := s.Close(); err != nil && s.core.Err() == ErrClosed { //nolint:errorlint // any other was planted
		s.t.Error(err)
	}
	if s.network != nil {
		s.network.Close()
	}
}

// until waits for a condition on what the clients have seen.
func (s *server) until(what string, done func(*recorder) bool) {
	s.t.Helper()
	var deadline <-chan time.Time
	for met := false; ; {
		if s.seen.update(func() { met = done(s.seen) }); met {
			return
		}
		if deadline == nil {
			deadline = time.After(patience)
		}
		select {
		case <-s.seen.changed:
		case <-deadline:
			s.t.Fatalf("server %d: no %s: %+v", s.options.ID, what, s.Status())
		}
	}
}

func (s *server) awaitServing() {
	s.t.Helper()
	s.until("leader", func(r *recorder) bool { return r.serving })
}

func (s *server) sync() {
	s.t.Helper()
	ticket := s.Sync()
	s.until("answer to sync", func(r *recorder) bool { return r.synced >= ticket })
}

func (s *server) children(path string) int {
	view := s.seen.tree.View(path)
	defer view.Release()
	return view.NumChildren()
}

// writer is one session on one connection.
type writer struct {
	*server
	request prepare.Request
}

func (s *server) openSession(id int, timeout time.Duration) *writer {
	s.t.Helper()
	s.awaitServing()
	w := &writer{server: s, request: prepare.Request{
		Session: wire.SessionID(id), Conn: tree.ConnID(id), Op: wire.OpCreateSession,
		Body: prepare.OpenBody(timeout, [wire.PasswordSize]byte{}),
	}}
	s.Submit(prepare.AppendRequest(nil, &w.request))
	w.await()
	return w
}

func (w *writer) append(b []byte, op wire.Op, body []byte) []byte {
	w.request.Seq, w.request.Op, w.request.Body = w.request.Seq+1, op, body
	return prepare.AppendRequest(b, &w.request)
}

func createBody(path string, mode wire.CreateMode) []byte {
	body := wire.AppendBuffer(wire.AppendString(nil, path), []byte("data"))
	body = wire.AppendACLs(body, []wire.ACL{{Perms: wire.PermAll, Scheme: "world", ID: "anyone"}})
	return wire.AppendInt32(body, mode)
}

func (w *writer) create(path string, mode wire.CreateMode) {
	w.Submit(w.append(nil, wire.OpCreate, createBody(path, mode)))
}

func (w *writer) awaitAllBut(outstanding int) {
	w.t.Helper()
	w.until("answer to a write", func(r *recorder) bool { return r.answers[w.request.Conn]+outstanding > int(w.request.Seq) })
}

func (w *writer) await() { w.t.Helper(); w.awaitAllBut(0) }

func loopbackMembers(t testing.TB, roles ...string) member.Config {
	t.Helper()
	lines := map[string]string{}
	for i, role := range roles {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		lines[fmt.Sprint("server.", i+1)] = fmt.Sprintf("%s:%d:%s", listener.Addr(), i+1, role)
	}
	members, err := member.Parse(lines)
	if err != nil {
		t.Fatal(err)
	}
	return members
}

// startEnsemble returns the servers by id, from 0.
func startEnsemble(t testing.TB, options Options, roles ...string) (servers []*server) {
	t.Helper()
	options.Members = loopbackMembers(t, roles...)
	for _, m := range options.Members.Members {
		options.ID = m.ID
		servers = append(servers, startServer(t, options))
	}
	for _, s := range servers {
		s.awaitServing()
	}
	return servers
}

var threeVoters = []string{"participant", "participant", "participant"}

// byRole returns the leader, and the other voters.
func byRole(servers []*server) (leader *server, followers []*server) {
	for _, s := range servers {
		switch s.Status().Role {
		case Leader:
			leader = s
		case Follower:
			followers = append(followers, s)
		}
	}
	return leader, followers
}
