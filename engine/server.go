// Package engine runs a Zabra server inside a Go program.
//
// Start takes ZooKeeper's own settings, from a zoo.cfg or a map. Servers share
// no state, so one process can run many, and Close leaves no goroutine behind.
// For tests, the package zabratest wraps this one.
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabra/zabra/internal/admin"
	"github.com/zabra/zabra/internal/auth/audit"
	"github.com/zabra/zabra/internal/buildinfo"
	"github.com/zabra/zabra/internal/conn"
	"github.com/zabra/zabra/internal/descriptors"
	"github.com/zabra/zabra/internal/lease"
	"github.com/zabra/zabra/internal/logqueue"
	"github.com/zabra/zabra/internal/past"
	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/internal/zookeeper/config"
	"github.com/zabra/zabra/wire"
)

// ErrClosed is what a Server's methods return once it has stopped.
var ErrClosed = errors.New("the server is closed")

// Server is a running server. Its methods are safe for concurrent use.
type Server struct {
	config *config.Config
	// Lines are logged under locks that must not wait for a disk, so logger goes
	// through a queue that may drop some. The audit log, which must not, has its own.
	logger, auditLogger *slog.Logger
	logQueue            *logqueue.Handler
	security            *security
	// rehearsal, if set, takes the place of the disk, and the server has no sockets.
	rehearsal vfs.FS

	descriptors descriptors.Shares

	ports   clientPorts
	audit   *audit.Log
	leases  *lease.Table
	hub     *conn.Hub
	monitor *admin.Monitor
	past    *past.Keeper // nil if history is off
	web     *admin.Web
	ready   readiness

	// lifeMu keeps a restore, which replaces the member, apart from another and from Close.
	lifeMu sync.Mutex
	member atomic.Pointer[member]
	seated atomic.Bool // the member follows ZooKeeper

	stopOnce sync.Once
	stopping chan struct{}
	failed   chan error
	done     chan struct{}
	err      error // set before done is closed
}

// Start recovers the server's data and begins to serve. A standalone server is
// ready when it returns; a member of an ensemble once WaitReady has returned.
func Start(c Config) (*Server, error) {
	s := newServer(c)
	if err := s.start(c); err != nil {
		_ = s.shutDown() // The first error is the cause.
		return nil, err
	}
	go s.supervise()
	return s, nil
}

func newServer(c Config) *Server {
	queue := logqueue.New(c.logger().Handler())
	return &Server{
		logger: slog.New(queue), auditLogger: c.logger(), logQueue: queue,
		leases: lease.NewTable(), ports: clientPorts{plain: c.Listener},
		stopping: make(chan struct{}), failed: make(chan error, 1), done: make(chan struct{}),
	}
}

// Whatever can refuse a start belongs in configure or open, which Rehearse runs too.
func (s *Server) start(c Config) (err error) {
	began := time.Now()
	if err := s.configure(c); err != nil {
		return err
	}
	// Ports come first: if ZooKeeper still holds them, its files must not be imported.
	if err := s.ports.bind(s.config, s.security.clientTLS, s.logger); err != nil {
		return err
	}
	if s.web, err = admin.Listen(s.config, s.descriptors.HTTP, s.security.peerTLS, s.security.metricsTLS, s.logger); err != nil {
		return err
	}
	if _, err := s.open(); err != nil {
		return err
	}
	s.startKeeper()
	s.monitor.Start(time.Since(began))
	s.web.Serve(s.monitor)
	s.ports.serve(s.hub.Accept)
	s.logStart(time.Since(began))
	return nil
}

func (s *Server) configure(c Config) (err error) {
	if s.config, err = c.load(); err != nil {
		return err
	}
	for _, warning := range s.config.Warnings {
		s.logger.Warn(warning)
	}
	if s.security, err = loadSecurity(s.config, c.AuthProviders, s.logger); err != nil {
		return err
	}
	s.descriptors = descriptors.Share(len(s.config.Ensemble.Members.Members))
	return nil
}

// open imports or recovers the data, and starts the member on it.
func (s *Server) open() (imported bool, err error) {
	s.past = s.newKeeper()
	if err := s.buildFrontEnd(); err != nil {
		return false, err
	}
	handover := new(store.Handover)
	if imported, err = s.importZooKeeper(handover); err != nil {
		return false, err
	}
	if err := s.startMember(handover); err != nil {
		return false, err
	}
	s.hub.Start(currentReplica{s})
	if imported && !s.config.Ensemble.Follow && s.rehearsal == nil {
		s.warnOfZooKeeper()
	}
	if s.config.Ensemble.Standalone() {
		select {
		case <-s.ready.wait():
		case err := <-s.failed:
			return false, err
		}
	}
	return imported, nil
}

func (s *Server) logStart(took time.Duration) {
	var fields []any
	for _, port := range []struct {
		name string
		addr net.Addr
	}{{"listen", s.Addr()}, {"tls", s.ports.secureAddr()}, {"admin", s.AdminAddr()}} {
		if port.addr != nil {
			fields = append(fields, port.name, port.addr.String())
		}
	}
	if !s.config.Ensemble.Standalone() {
		fields = append(fields, "id", s.config.Ensemble.ID)
	}
	t := s.hub.Tree()
	counts := t.Counts()
	s.logger.Info("started", append(fields, "data", s.config.Storage.DataDir, "log", s.config.Storage.LogDir,
		"zxid", t.Applied(), "nodes", counts.Nodes, "sessions", counts.Sessions,
		"took", took.Round(time.Millisecond), "version", buildinfo.Version())...)
}

func (s *Server) supervise() {
	select {
	case <-s.stopping:
		s.err = s.shutDown()
	case s.err = <-s.failed:
		_ = s.shutDown() // The failure is the cause of whatever else goes wrong.
	}
	close(s.done)
}

func (s *Server) fail(err error) {
	select {
	case s.failed <- err:
	default:
	}
}

// shutDown stops whatever has been started. Clients go first, so that they move
// to another member while a leader is still handing over.
func (s *Server) shutDown() error {
	errs := []error{s.ports.close()}
	if s.web != nil {
		s.web.Close()
	}
	if s.past != nil {
		s.past.Close()
	}
	s.lifeMu.Lock()
	if m := s.member.Load(); m != nil {
		errs = append(errs, m.stop())
	}
	s.lifeMu.Unlock()
	if s.hub != nil {
		s.monitor.Close()
		s.hub.Close()
	}
	if s.audit != nil {
		errs = append(errs, s.audit.Close())
	}
	s.logQueue.Close()
	return errors.Join(errs...)
}

// Close stops the server, and returns what Err then does. A leader hands over first.
func (s *Server) Close() error {
	s.stopOnce.Do(func() { close(s.stopping) })
	<-s.done
	return s.err
}

// Done is closed once the server has stopped: after Close, or by itself when its storage fails.
func (s *Server) Done() <-chan struct{} { return s.done }

// Err is why the server stopped. It is nil while it runs, and after a clean Close.
func (s *Server) Err() error {
	select {
	case <-s.done:
		return s.err
	default:
		return nil
	}
}

// WaitReady waits until the server has a leader, is up to date, and serves clients.
func (s *Server) WaitReady(ctx context.Context) error {
	select {
	case <-s.ready.wait():
	case <-s.done:
	case <-ctx.Done():
		return fmt.Errorf("waiting for %s: %w", s.replica().Status().Waiting, ctx.Err())
	}
	select {
	case <-s.done:
		return errors.Join(ErrClosed, s.err)
	default:
		return nil
	}
}

// Addr is where clients connect: the plaintext port, or else the TLS one. It is nil without either.
func (s *Server) Addr() net.Addr { return s.ports.addr() }

// AdminAddr is the address of the HTTP port, or nil if that is off.
func (s *Server) AdminAddr() net.Addr { return s.web.Addr() }

// Mode is "standalone", "leader", "follower" or "observer", and "looking" while the server does not serve.
func (s *Server) Mode() string {
	if status := s.replica().Status(); status.Serving {
		return string(status.Role)
	}
	return string(replica.Looking)
}

// ReopenAuditLog opens zabra.audit.file anew, after it was moved away. If that
// fails, records go on to where they went before.
func (s *Server) ReopenAuditLog() error {
	if s.audit == nil {
		return nil
	}
	return s.audit.Reopen()
}

// ExpireSession ends a session as its timeout would, and waits until this server has applied that.
func (s *Server) ExpireSession(ctx context.Context, id wire.SessionID) error {
	return s.replica().ExpireSession(ctx, id)
}

// DropConnection closes a session's connection, and reports whether it had one
// to this server. The session lives on.
func (s *Server) DropConnection(id wire.SessionID) bool { return s.hub.Drop(id) }
