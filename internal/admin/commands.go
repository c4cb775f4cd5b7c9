package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/past"
)

// command is one of the AdminServer's.
type command struct {
	// names has the primary one first, and then its aliases.
	names []string
	run   func(*call) (fields, error)
	// anytime commands are answered even without a leader.
	anytime bool
	// guarded commands change the server or give away its data, and need credentials.
	guarded bool
	reach   reach
	post    bool
}

// call is one request for a command.
type call struct {
	*view
	w http.ResponseWriter
	r *http.Request
	// identities are the caller's, once a guarded command has checked them.
	identities []auth.Identity
	guard      *copyGuard // nil if the caller may copy any node
	// fromConsole marks a question of the console's page, which gives no orders.
	fromConsole bool
	pastReaders []*past.Reader
}

// statusError is a failure with an HTTP status. As in ZooKeeper, any other is sent with 200.
type statusError struct {
	status int
	error
}

func failure(status int, format string, args ...any) error {
	return statusError{status, fmt.Errorf(format, args...)}
}

// errStreamed says that a command has sent a body of its own.
var errStreamed = errors.New("streamed")

func report(build func(*view) fields) func(*call) (fields, error) {
	return func(c *call) (fields, error) { return build(c.view), nil }
}

func action(do func()) func(*call) (fields, error) {
	return func(*call) (fields, error) { do(); return nil, nil }
}

func (m *Monitor) commands() []command {
	names := strings.Fields
	transfers := newTransfers(m)
	return []command{
		{names: names("ruok"), run: action(func() {})},
		{names: names("monitor mntr"), run: report(m.monitorFields)},
		{names: names("server_stats srvr"), run: report(m.serverStats)},
		{names: names("stats stat"), run: report(func(v *view) fields { return append(m.serverStats(v), connectionLists(v, true)...) })},
		{names: names("connections cons"), run: report(func(v *view) fields { return connectionLists(v, false) })},
		{names: names("configuration conf config"), run: report(m.configuration)},
		{names: names("dump"), run: report(m.dump)},
		{names: names("watch_summary wchs"), run: report(watchSummary)},
		{names: names("watches wchc"), run: report(func(v *view) fields { return fields{{"session_id_to_watched_paths", v.watchesBySession()}} })},
		{names: names("watches_by_path wchp"), run: report(func(v *view) fields { return fields{{"path_to_session_ids", byPath(v.watchesBySession())}} })},
		{names: names("dirs"), run: report(func(*view) fields { return m.directorySizes() })},
		{names: names("is_read_only isro"), run: report(func(v *view) fields { return fields{{"read_only", v.readOnly}} })},
		{names: names("hash"), run: report(func(*view) fields { return fields{{"digests", m.recentDigests()}} })},
		{names: names("environment env envi"), anytime: true, run: report(func(*view) fields { return environment() })},
		{names: names("system_properties sysp"), anytime: true, run: report(m.effectiveSettings)},
		{names: names("initial_configuration icfg"), run: report(m.initialConfiguration)},
		{names: names("leader lead"), run: leader},
		{names: names("last_snapshot lsnp"), run: report(lastSnapshot)},
		{names: names("voting_view"), run: report(votingView)},
		{names: names("observers obsr"), run: report(observers)},
		{names: names("zabstate"), anytime: true, run: report(zabState)},
		{names: names("get_trace_mask gtmk"), anytime: true, run: report(m.traceMaskFields)},
		{names: names("set_trace_mask stmk"), anytime: true, guarded: true, run: m.setTraceMask},
		{names: names("stat_reset srst"), guarded: true, run: action(m.server.Hub.ResetTotals)},
		{names: names("connection_stat_reset crst"), guarded: true, run: action(m.server.Hub.ResetConnections)},
		{names: names("snapshot snap"), guarded: true, reach: copiesTree, run: transfers.snapshot},
		{names: names("backup"), guarded: true, reach: copiesTree, run: transfers.backup},
		{names: names("backup_log"), guarded: true, reach: copiesTree, run: transfers.backupLog},
		{names: names("node_kinds"), post: true, run: m.nodeKinds},
		{names: names("restore rest"), anytime: true, guarded: true, reach: replacesTree, post: true, run: transfers.restore},
		{names: names("transfer_leader"), guarded: true, post: true, run: m.transferLeader},
	}
}

func (m *Monitor) routeCommands(mux *http.ServeMux) {
	base, commands := m.server.Config.Admin.CommandURL, append(m.commands(), m.controlCommands()...)
	index := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		for _, c := range slices.SortedFunc(slices.Values(commands), func(a, b command) int { return strings.Compare(a.names[0], b.names[0]) }) {
			fmt.Fprintf(w, "<a href=\"%s/%s\">%[2]s</a>\n<br/>\n", html.EscapeString(base), c.names[0])
		}
	}
	mux.HandleFunc("GET "+base, index)
	mux.HandleFunc("GET "+base+"/{$}", index)
	run := func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("command")
		i := slices.IndexFunc(commands, func(c command) bool { return slices.Contains(c.names, name) })
		if i < 0 {
			writeResult(w, name, nil, errors.New("Unknown command: "+name))
			return
		}
		c := &call{view: m.view(), w: w, r: r}
		defer c.end()
		result, err := m.runCommand(&commands[i], c)
		if !errors.Is(err, errStreamed) {
			writeResult(w, commands[i].names[0], result, err)
		}
	}
	mux.HandleFunc("GET "+base+"/{command}", run)
	mux.HandleFunc("POST "+base+"/{command}", run)
}

func (m *Monitor) runCommand(command *command, c *call) (fields, error) {
	if command.post && c.r.Method != http.MethodPost {
		return nil, failure(http.StatusMethodNotAllowed, "this command takes POST")
	}
	if command.guarded {
		if err := m.authorizeOperator(c, command.reach); err != nil {
			m.logRefusal(c, command.names[0], command.reach, err)
			return nil, err
		}
		m.logAdmission(c, command)
	}
	if command.anytime || c.serves() {
		return command.run(c)
	}
	status := http.StatusOK
	if command.names[0] == "monitor" {
		status = http.StatusInternalServerError
	} else if command.guarded {
		status = http.StatusServiceUnavailable
	}
	return nil, failure(status, notServing)
}

// keyAndColon finds the keys of indented JSON, whose strings hold no line break.
var keyAndColon = regexp.MustCompile(`(?m)^( *"(?:[^"\\]|\\.)*"):`)

func writeResult(w http.ResponseWriter, name string, result fields, err error) {
	var message any
	status := statusError{status: http.StatusOK}
	if err != nil {
		message = err.Error()
		errors.As(err, &status)
	}
	text, err := json.MarshalIndent(append(result, field{"command", name}, field{"error", message}), "", "  ")
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status.status)
	// Probes search for the spelling of ZooKeeper's JSON library: "error" : null.
	_, _ = impatientWriter{w, stallLimit}.Write(append(keyAndColon.ReplaceAll(text, []byte("$1 :")), '\n')) // The caller has gone.
}

func (m *Monitor) traceMaskFields(*view) fields { return fields{{"tracemask", m.traceMask.Load()}} }

func (m *Monitor) setTraceMask(c *call) (fields, error) {
	mask, err := strconv.ParseInt(c.r.URL.Query().Get("traceMask"), 10, 64)
	if err != nil {
		return nil, errors.New("setTraceMask requires a number as its traceMask argument")
	}
	m.traceMask.Store(mask)
	return m.traceMaskFields(c.view), nil
}
