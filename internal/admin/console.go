package admin

import (
	"embed"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/buildinfo"
	"github.com/zabra/zabra/internal/latency"
	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

//go:embed console
var consoleFiles embed.FS

// consolePolicy lets the page load nothing from elsewhere, and make no markup from a string.
const consolePolicy = "default-src 'self'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'; require-trusted-types-for 'script'"

// routeConsole serves the page and its API, which is private to the page and only reads.
func (m *Monitor) routeConsole(mux *http.ServeMux) {
	files := http.FileServerFS(consoleFiles)
	mux.Handle("GET /{$}", http.RedirectHandler("/console/", http.StatusFound))
	mux.HandleFunc("GET /console/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", consolePolicy)
		files.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /console/api/status", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, m.consoleStatus(m.view()), nil) })
	mux.HandleFunc("GET /console/api/node", m.forViewer(describeNode))
	mux.HandleFunc("GET /console/api/sessions", m.forViewer(m.describeSessions))
	mux.HandleFunc("GET /console/api/subtrees", m.forViewer(newSurveyor(m).describeSubtrees))
}

func (m *Monitor) forViewer(describe func(*viewer, *http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var result any
		v, err := m.identify(r)
		switch {
		case isRebound(r):
			err = failure(http.StatusForbidden, "open the console by localhost or by this machine's address")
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
	_ = json.NewEncoder(w).Encode(result) // The viewer has gone.
}

// consoleStatus has no more than the commands show to anyone. Zxids and ids
// are text, since JavaScript's numbers cannot hold them.
func (m *Monitor) consoleStatus(v *view) fields {
	counts := v.tree.Counts()
	members, elections := []fields{}, []fields{}
	for _, one := range v.Members.Members {
		members = append(members, describeMember(v, one))
	}
	if _, listed := v.Members.Find(v.ID); !listed && v.inEnsemble() {
		members = append(members, describeMember(v, member.Member{ID: v.ID}))
	}
	for _, l := range v.Learners {
		if _, listed := v.Members.Find(l.ID); !listed {
			members = append(members, describeMember(v, member.Member{ID: l.ID}))
		}
	}
	for _, e := range slices.Backward(v.Elections) {
		elections = append(elections, fields{
			{"began", e.Began.UnixMilli()}, {"tookMs", milliseconds(e.Took)}, {"cause", e.Cause}, {"leader", e.Leader}, {"epoch", e.Epoch},
		})
	}
	return fields{
		{"version", buildinfo.Version()}, {"id", v.ID}, {"mode", v.mode()}, {"waiting", v.Waiting},
		{"zxid", v.tree.Applied().String()}, {"uptimeMs", time.Since(m.started).Milliseconds()},
		{"nodes", counts.Nodes}, {"bytes", counts.Bytes}, {"sessions", counts.Sessions}, {"connections", len(v.conns)},
		{"reads", describeTimes(&v.totals.Reads)}, {"writes", describeTimes(&v.totals.Writes)},
		{"members", members}, {"elections", elections},
	}
}

func describeTimes(d *latency.Distribution) fields {
	return fields{{"count", d.Count}, {"sumMs", milliseconds(d.Sum)}}
}

// describeMember says what this server knows: only the leader knows the others' positions.
func describeMember(v *view, m member.Member) fields {
	role, zxid, lag, lacksVote := "unreachable", "", any(nil), false
	learner := slices.IndexFunc(v.Learners, func(l replica.Learner) bool { return l.ID == m.ID })
	switch {
	case m.ID == v.ID:
		role, zxid, lacksVote = v.mode(), v.tree.Applied().String(), v.LacksVote()
	case learner >= 0:
		l := v.Learners[learner]
		role, zxid, lag = learnerRole(m.Observer, l.Synced), l.Acked.String(), l.Lag
		lacksVote = !l.Voter && !l.Observer
	case !slices.Contains(v.Linked, m.ID):
	case v.Serving && m.ID == v.Leader:
		role = string(replica.Leader)
	case v.Serving && !v.leads():
		role = learnerRole(m.Observer, true)
	default:
		role = "reachable"
	}
	address := ""
	if len(m.Peers) > 0 {
		address = m.Peers[0].QuorumAddr()
	}
	return fields{{"id", m.ID}, {"self", m.ID == v.ID}, {"address", address}, {"role", role}, {"lacksVote", lacksVote}, {"zxid", zxid}, {"lag", lag}}
}

func learnerRole(observer, synced bool) string {
	switch {
	case !synced:
		return "synchronizing"
	case observer:
		return string(replica.Observer)
	}
	return string(replica.Follower)
}

func pathArgument(r *http.Request) (string, error) {
	path := r.URL.Query().Get("path")
	if !wire.ValidPath(path) {
		return "", failure(http.StatusBadRequest, "that is not a valid path")
	}
	return path, nil
}
