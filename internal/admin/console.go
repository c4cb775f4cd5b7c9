package admin

import (
	"embed"
	"encoding/json"
	"errors"
	"net/http"

	"golang.org/x/sync/singleflight"

	"github.com/zabra/zabra/wire"
)

//go:embed console
var consoleFiles embed.FS

// consolePolicy lets the page load nothing from elsewhere, and make no markup from a string.
const consolePolicy = "default-src 'self'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'; require-trusted-types-for 'script'"

// routeConsole serves the page and its API, which is private to the page and only reads.
func (m *Monitor) routeConsole(mux *http.ServeMux, at consoleAddress) {
	m.console.Store(&at)
	files, walker := http.FileServerFS(consoleFiles), newTreeWalker(m)
	mux.HandleFunc("GET /{$}", redirectToConsole)
	mux.HandleFunc("GET /console", redirectToConsole)
	mux.HandleFunc("GET /console/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", consolePolicy)
		files.ServeHTTP(w, r)
	})
	var roll singleflight.Group // Anyone may ask, so callers share one question to the peers.
	for name, handler := range map[string]http.HandlerFunc{
		"status": func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, m.consoleStatus(m.view()), nil) },
		"members": func(w http.ResponseWriter, _ *http.Request) {
			members, err, _ := roll.Do("", func() (any, error) { return m.callRoll(), nil })
			writeJSON(w, members, err)
		},
		"identity": m.forViewer(walker.describeIdentity),
		"node":     m.forViewer(describeNode),
		"data":     m.forViewer(describeData),
		"subtrees": m.forViewer(walker.describeSubtrees),
		"sessions": m.forViewer(m.describeLocalSessions),
		"search":   m.forOnlooker(m.searchSessions),
		"session":  m.forOnlooker(m.describeOneSession),
		"clients":  m.forOnlooker(m.describeClients),
		"history":  m.forOnlooker(m.history),
		"change":   m.forOnlooker(m.describeChange),
	} {
		mux.HandleFunc("GET /console/api/"+name, handler)
	}
}

// redirectToConsole is relative, as http.Redirect's never is, for a proxy that serves this port under a path.
func redirectToConsole(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Location", "console/")
	w.WriteHeader(http.StatusFound)
}

// forOnlooker serves a command that judges its caller by identifyOnlooker.
func (m *Monitor) forOnlooker(run func(*call) (fields, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := &call{r: r, fromConsole: true}
		defer c.end()
		m.forViewer(func(*viewer, *http.Request) (any, error) {
			c.view = m.view()
			return run(c)
		})(w, r)
	}
}

func (m *Monitor) forViewer(describe func(*viewer, *http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var result any
		v, err := m.identify(r)
		switch {
		case isRebound(r):
			err = failure(http.StatusForbidden, "open the console by localhost or by this machine's address")
		case isFromAnotherSite(r):
			err = errOtherSite
		case err != nil:
		case !m.server.Replica().Status().Serving && !m.server.Hub.ReadOnly():
			err = failure(http.StatusServiceUnavailable, "this server has no leader, and serves no data")
		default:
			result, err = describe(v, r)
		}
		writeJSON(w, result, err)
	}
}

func writeJSON(w http.ResponseWriter, result any, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	if err != nil {
		status := statusError{status: http.StatusInternalServerError}
		errors.As(err, &status)
		w.WriteHeader(status.status)
		result = fields{{"error", err.Error()}}
	}
	_ = json.NewEncoder(impatientWriter{w, stallLimit}).Encode(result) // The viewer has gone.
}

func pathArgument(r *http.Request) (string, error) {
	path := r.URL.Query().Get("path")
	if !wire.ValidPath(path) {
		return "", failure(http.StatusBadRequest, "that is not a valid path")
	}
	return path, nil
}
