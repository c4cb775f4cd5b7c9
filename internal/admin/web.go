package admin

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/zabra/zabra/internal/auth/tlsconf"
	"github.com/zabra/zabra/internal/sockets"
	"github.com/zabra/zabra/internal/zookeeper/config"
)

const headerTimeout = 10 * time.Second

// Web is a server's HTTP ports: the AdminServer's and the Prometheus provider's. Either may be off.
type Web struct {
	admin    net.Listener
	metrics  []net.Listener
	settings config.Admin
	tls      *tls.Config
	logger   *slog.Logger

	wildcardIsIPv4 bool

	servers []*http.Server
	serving sync.WaitGroup
	// requests is held for reading by each one, so that Close can wait for them.
	requests sync.RWMutex
	closed   bool
}

// Check refuses a path for the commands that the admin port needs for something else.
func Check(c config.Admin) error {
	for _, taken := range []string{"/console", "/debug/pprof", "/healthz", "/metrics", "/readyz"} {
		if c.Enabled && strings.HasPrefix(c.CommandURL+"/", taken+"/") {
			return fmt.Errorf("admin.commandURL: the admin port has a use of its own for %s; choose another path", taken)
		}
	}
	return nil
}

// Plan adds the addresses without which Listen would fail.
func Plan(c *config.Config, plan *sockets.Plan) error {
	var err error
	add := func(setting, addr string, needed bool) {
		if err == nil && needed && addr != "" {
			if err = plan.Add(addr); err != nil {
				err = fmt.Errorf("cannot serve %s: %w", setting, err)
			}
		}
	}
	add("admin.serverPort", c.Admin.Addr, c.Admin.Enabled && c.Admin.PortChosen)
	add("metricsProvider.httpPort", c.Metrics.Addr, true)
	add("metricsProvider.httpsPort", c.Metrics.SecureAddr, c.Metrics.SecureAddr != c.Metrics.Addr)
	return err
}

// Listen binds the ports. Each takes maxConns connections at a time, and more wait in the kernel.
// HTTPS, if the settings ask for it, uses the two sources.
func Listen(c *config.Config, maxConns int, source, metricsSource *tlsconf.Source, logger *slog.Logger) (*Web, error) {
	w := &Web{settings: c.Admin, logger: logger, wildcardIsIPv4: c.WildcardIsIPv4}
	var err error
	if c.Admin.Enabled {
		if w.admin, err = w.listen(c.Admin.Addr, maxConns); err != nil && c.Admin.PortChosen {
			return nil, fmt.Errorf("cannot serve admin.serverPort: %w", err)
		} else if err != nil {
			logger.Warn("going on without the admin port; set admin.serverPort to choose another", "error", err)
		}
		if c.Admin.ForceHTTPS || c.Admin.PortUnification {
			w.tls = source.Web(c.Admin.NeedClientAuth)
		}
		if c.Admin.NeedClientAuth && !c.Admin.ForceHTTPS {
			logger.Warn("the admin port takes plain HTTP from anyone; admin.needClientAuth closes it only with admin.forceHttps")
		}
	}
	if err := w.listenForMetrics(c.Metrics, maxConns, metricsSource); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *Web) listenForMetrics(c config.Metrics, maxConns int, source *tlsconf.Source) error {
	unified := c.Addr == c.SecureAddr
	if c.Addr != "" && !unified {
		if c.SecureAddr != "" { // The two share one allowance.
			maxConns = max(maxConns/2, 1)
		}
		socket, err := w.listen(c.Addr, maxConns)
		if err != nil {
			return fmt.Errorf("cannot serve metricsProvider.httpPort: %w", err)
		}
		w.metrics = append(w.metrics, socket)
	}
	if c.SecureAddr == "" {
		return nil
	}
	switch socket, err := w.listen(c.SecureAddr, maxConns); {
	case err != nil:
		return fmt.Errorf("cannot serve metricsProvider.httpsPort: %w", err)
	case unified:
		w.metrics = append(w.metrics, unify(socket, source.Web(c.NeedClientAuth), w.logger))
	default:
		w.metrics = append(w.metrics, tls.NewListener(socket, source.Web(c.NeedClientAuth)))
	}
	return nil
}

func (w *Web) listen(addr string, maxConns int) (net.Listener, error) {
	listener, err := net.Listen(sockets.Network(addr, w.wildcardIsIPv4), addr)
	if err != nil {
		return nil, err
	}
	return netutil.LimitListener(listener, maxConns), nil
}

// Addr is the AdminServer's address, or nil.
func (w *Web) Addr() net.Addr {
	if w.admin == nil {
		return nil
	}
	return w.admin.Addr()
}

// Serve begins to answer.
func (w *Web) Serve(m *Monitor) {
	metrics := m.metricsHandler()
	for _, listener := range w.metrics {
		mux := http.NewServeMux()
		mux.Handle("GET /metrics", metrics)
		w.serve(listener, mux)
	}
	if w.admin == nil {
		return
	}
	routes := m.routes(metrics, consoleAddress{w.admin.Addr().String(), w.settings.ForceHTTPS})
	switch {
	case w.settings.ForceHTTPS:
		w.serve(tls.NewListener(w.admin, w.tls), routes)
	case w.settings.PortUnification:
		w.serve(unify(w.admin, w.tls, w.logger), routes)
	default:
		w.serve(w.admin, routes)
	}
}

func (w *Web) serve(listener net.Listener, routes http.Handler) {
	server := &http.Server{
		ReadHeaderTimeout: headerTimeout, IdleTimeout: w.settings.Idle,
		ErrorLog: slog.NewLogLogger(w.logger.Handler(), slog.LevelDebug),
		Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			w.requests.RLock()
			defer w.requests.RUnlock()
			if !w.closed {
				out.Header().Set("X-Content-Type-Options", "nosniff")
				routes.ServeHTTP(out, r)
			}
		}),
	}
	w.servers = append(w.servers, server)
	w.serving.Go(func() { _ = server.Serve(listener) }) // It ends with Close.
}

// Close ends every request, and waits for it.
func (w *Web) Close() {
	for _, server := range w.servers {
		_ = server.Close() // It can only fail to close a listener twice.
	}
	for _, listener := range append([]net.Listener{w.admin}, w.metrics...) {
		if listener != nil {
			_ = listener.Close()
		}
	}
	w.serving.Wait()
	w.requests.Lock()
	defer w.requests.Unlock()
	w.closed = true
}

func (m *Monitor) routes(metrics http.Handler, console consoleAddress) http.Handler {
	mux := http.NewServeMux()
	m.routeCommands(mux)
	m.routeConsole(mux, console)
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", m.answerReadiness)
	if c := m.server.Config; c.Keeper.Enabled && c.Admin.CommandURL != keeperReadyPath {
		mux.HandleFunc("GET "+keeperReadyPath, m.answerReadiness)
	}
	if m.server.Config.Admin.Pprof {
		// The command line is left out: -D arguments can hold passwords.
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	return mux
}

func (m *Monitor) answerReadiness(w http.ResponseWriter, _ *http.Request) {
	if status := m.server.Replica().Status(); !status.Serving {
		http.Error(w, "waiting for "+status.Waiting, http.StatusServiceUnavailable)
		return
	}
	if m.server.Hub.Drained() {
		http.Error(w, fmt.Sprint("drained by an operator; to take clients again, run zabractl drain --undo ", m.server.Config.Ensemble.ID), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
