package differential

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

const superUser = "super:secret"

// startServer returns the address of a standalone server, or of an ensemble's follower.
func startServer(t *testing.T, kind testbed.Kind, voters int) (addr string) {
	t.Helper()
	return startNonLeader(t, kind, voters).Addr
}

// startSeat returns the address of a Zabra that has replaced a follower of ZooKeeper's.
func startSeat(t *testing.T) (addr string) {
	t.Helper()
	s := startNonLeader(t, testbed.ZooKeeper, 3)
	s.Options.Kind, s.Options.Settings["zabra.migration.follow"] = testbed.Zabra, "true"
	if err := s.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	return s.Addr
}

func startNonLeader(t *testing.T, kind testbed.Kind, voters int) *testbed.Server {
	t.Helper()
	options := testbed.Options{
		Kind: kind, Voters: voters,
		Settings: map[string]string{
			"forceSync": "no", "extendedTypesEnabled": "true", "enforceQuota": "true",
			"DigestAuthenticationProvider.superDigest": digest(superUser),
		},
		// Reaping would make a transcript depend on time.
		Properties: map[string]string{"znode.container.checkIntervalMs": "86400000"},
		// ZooKeeper's cache of replies misses changes to a quota's usage.
		JVMFlags: []string{"-Dzookeeper.maxResponseCacheSize=0"},
	}
	if kind == testbed.Zabra && voters > 1 { // So one Zabra is compared with Keeper's extensions, and one without.
		options.Settings["zabra.keeper.enabled"] = "true"
	}
	c, err := testbed.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, s := range c.Servers {
			if !s.Running() {
				t.Errorf("%v died:\n%s", s, s.LogTail(60))
			}
		}
		c.Close()
	})
	return c.Servers[slices.IndexFunc(c.Servers, func(s *testbed.Server) bool { return s.Mode() != "leader" })]
}

// player runs one script on one server.
type player struct {
	transcript
	addr    string
	conns   [sessions]*testbed.Conn
	admin   *testbed.Conn
	history []wire.Zxid // the last zxid of each turn
}

// play returns the script's transcript, which ends with the tree that it left.
// An error means that the server can no longer be used.
func play(addr string, s script) (*transcript, error) {
	p := &player{addr: addr, transcript: newTranscript()}
	if err := p.begin(); err != nil {
		return nil, err
	}
	defer p.admin.Close()
	for i, t := range s {
		if err := p.turn(t); err != nil {
			return nil, fmt.Errorf("turn %d, %s: %w", i, toJSON(t), err)
		}
	}
	return &p.transcript, p.end()
}

func (p *player) begin() (err error) {
	if p.admin, err = testbed.Dial(p.addr); err != nil {
		return err
	}
	if _, err = p.admin.Do(testbed.Auth("digest", superUser)); err != nil {
		return err
	}
	created, err := p.admin.Do(testbed.Create(root, nil, wire.ModePersistent))
	p.history = append(p.history, created.Zxid)
	return err
}

func (p *player) end() error {
	if err := p.drainAll(false); err != nil {
		return err
	}
	nodes, err := p.walk(root)
	if err != nil {
		return err
	}
	quotas, err := p.walk(quotaRoot + root)
	if err != nil {
		return err
	}
	var cleanUp []testbed.Request
	for _, node := range slices.Backward(append(nodes, quotas...)) {
		cleanUp = append(cleanUp, testbed.Delete(node, wire.AnyVersion))
	}
	for _, conn := range p.conns {
		if conn != nil {
			// Leaving ephemerals to the close would race with the clean-up.
			defer closeSession(conn)
		}
	}
	defer closeSession(p.admin)
	_, err = p.admin.Do(testbed.Multi(cleanUp...))
	return err
}

func closeSession(conn *testbed.Conn) {
	if conn.Send(testbed.Request{Op: wire.OpCloseSession}) == nil {
		_ = awaitClose(conn) // The next script shows it if this failed.
	}
}

// awaitClose waits for the server to close conn, by when its watches are gone.
func awaitClose(conn *testbed.Conn) error {
	defer conn.Close()
	for {
		if _, err := conn.Receive(); errors.Is(err, os.ErrDeadlineExceeded) {
			return errors.New("the server keeps the connection open")
		} else if err != nil {
			return nil
		}
	}
}

// walk records a subtree, and returns its paths, parents first.
func (p *player) walk(path string) (paths []string, err error) {
	results, err := p.admin.Pipeline(testbed.GetData(path), testbed.OnPath(wire.OpGetACL, path), testbed.Read(wire.OpGetChildren, path, false))
	if err != nil || results[0].Code == wire.ErrNoNode {
		return nil, err
	}
	p.addf("end %q%s %s", path, p.describe(results[0]), describeACL(results[1].ACL))
	paths = []string{path}
	for _, name := range slices.Sorted(slices.Values(results[2].Names)) {
		below, err := p.walk(path + "/" + name)
		if err != nil {
			return nil, err
		}
		paths = append(paths, below...)
	}
	return paths, nil
}

func (p *player) turn(t turn) error {
	if err := p.connect(t); err != nil {
		return err
	}
	closes := len(t.Steps) > 0 && t.Steps[len(t.Steps)-1].op() == wire.OpCloseSession
	if closes {
		if err := p.drainAll(false); err != nil {
			return err
		}
	}
	conn := p.conns[t.Session]
	var requests []testbed.Request
	for _, s := range t.Steps {
		requests = append(requests, s.request(p.history))
	}
	if err := conn.Send(requests...); err != nil {
		return err
	}
	for i, s := range t.Steps {
		// A session's ephemerals go in no set order.
		result, err := p.receive(t.Session, requests[i].Op, s.op() == wire.OpCloseSession)
		if err != nil {
			return fmt.Errorf("%v: %w", s, err)
		}
		p.addResult(t.Session, s, result)
		if result.Code == wire.ErrAuthFailed || s.op() == unknownOp || s.op() == 10 {
			return errors.Join(awaitClose(conn), p.resume(t.Session))
		}
	}
	p.history = append(p.history, max(conn.LastZxid, p.history[len(p.history)-1]))
	if closes {
		p.conns[t.Session] = nil
		return errors.Join(awaitClose(conn), p.drainAll(true))
	}
	return nil
}

func (p *player) connect(t turn) (err error) {
	if p.conns[t.Session] == nil {
		if p.conns[t.Session], err = testbed.Dial(p.addr); err != nil {
			return err
		}
		p.owners.name(p.conns[t.Session].Granted.Session)
	}
	if !t.Reconnect {
		return nil
	}
	old := p.conns[t.Session]
	if _, err := p.drain(t.Session, false); err != nil {
		return err
	}
	return errors.Join(p.resume(t.Session), awaitClose(old))
}

func (p *player) resume(session int) (err error) {
	p.conns[session], err = testbed.DialWith(p.addr, p.conns[session].Resumption())
	return err
}

func (p *player) drainAll(anyOrder bool) error {
	for session, conn := range p.conns {
		if conn != nil {
			if _, err := p.drain(session, anyOrder); err != nil {
				return err
			}
		}
	}
	return nil
}

// drain records the events that wait for a session.
func (p *player) drain(session int, anyOrder bool) (testbed.Result, error) {
	if err := p.conns[session].Send(testbed.Request{Op: wire.OpPing}); err != nil {
		return testbed.Result{}, err
	}
	return p.receive(session, wire.OpPing, anyOrder)
}

// receive records events until a reply comes.
func (p *player) receive(session int, op wire.Op, anyOrder bool) (testbed.Result, error) {
	conn, first := p.conns[session], len(p.lines)
	for {
		seen := conn.LastZxid
		reply, err := conn.Receive()
		if err != nil {
			return testbed.Result{}, err
		}
		if event, ok := reply.Event(); ok {
			p.addf("%d event %v %q", session, event.Type, echoed(event.Path))
			p.outcomes[event.Type.String()]++
			continue
		}
		if anyOrder {
			slices.Sort(p.lines[first:])
		}
		if reply.Zxid > 0 && reply.Zxid < seen {
			p.addf("%d zxid went backwards", session)
		}
		return reply.Decode(op)
	}
}
