package admin

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/conn"
	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/internal/watch"
	"github.com/zabra/zabra/internal/zookeeper/config"
	"github.com/zabra/zabra/wire"
)

// This file reports on connections, sessions and watches.

func lastOperation(c *conn.Info) string {
	code := opcode.Of(c.LastOp).Short
	if c.LastOp == 0 {
		code = "SESS"
	}
	if code != "" && c.Session != 0 && c.Received > 0 {
		return code
	}
	return "NA"
}

// interest is 1 while the server reads from a connection.
func interest(c *conn.Info) int {
	if c.Answering {
		return 0
	}
	return 1
}

func lastResponse(c *conn.Info) int64 { return max(0, c.LastResponse.UnixMilli()) }

// connectionLine lacks its closing parenthesis.
func connectionLine(c *conn.Info) string {
	return fmt.Sprintf(" /%s[%d](queued=%d,recved=%d,sent=%d", c.Remote, interest(c), c.Outstanding, c.Received, c.Sent)
}

func writeConnections(w io.Writer, v *view) {
	for i := range v.conns {
		c := &v.conns[i]
		fmt.Fprint(w, connectionLine(c))
		if c.Session != 0 {
			fmt.Fprintf(w, ",sid=%v,lop=%s,est=%d,to=%d", c.Session, lastOperation(c), c.Established.UnixMilli(), c.Timeout.Milliseconds())
			if c.HasXid {
				fmt.Fprintf(w, ",lcxid=0x%x", int32(c.LastXid))
			}
			fmt.Fprintf(w, ",lzxid=%v,lresp=%d,llat=%d,minlat=%d,avglat=%d,maxlat=%d", c.LastZxid, lastResponse(c),
				c.LastLatency.Milliseconds(), c.Latency.Min.Milliseconds(), c.Latency.Mean().Milliseconds(), c.Latency.Max.Milliseconds())
		}
		fmt.Fprintln(w, ")")
	}
	fmt.Fprintln(w)
}

// connectionLists is the AdminServer's form of cons, or of stat's list if brief.
func connectionLists(v *view, brief bool) fields {
	lists := map[bool][]fields{false: {}, true: {}}
	for i := range v.conns {
		c := &v.conns[i]
		report := fields{
			{"remote_socket_address", c.Remote.String()}, {"interest_ops", interest(c)},
			{"outstanding_requests", c.Outstanding}, {"packets_received", c.Received}, {"packets_sent", c.Sent},
		}
		if !brief {
			report = append(report, fields{
				{"session_id", c.Session}, {"last_operation", lastOperation(c)}, {"established", c.Established.UnixMilli()},
				{"session_timeout", c.Timeout.Milliseconds()}, {"last_cxid", c.LastXid}, {"last_zxid", c.LastZxid},
				{"last_response_time", lastResponse(c)}, {"last_latency", c.LastLatency.Milliseconds()},
				{"min_latency", c.Latency.Min.Milliseconds()}, {"avg_latency", c.Latency.Mean().Milliseconds()},
				{"max_latency", c.Latency.Max.Milliseconds()},
			}...)
		}
		lists[c.Secure] = append(lists[c.Secure], report)
	}
	return fields{{"connections", lists[false]}, {"secure_connections", lists[true]}}
}

func (v *view) ephemeralsBySession() map[wire.SessionID][]string {
	owned := make(map[wire.SessionID][]string)
	for _, s := range v.tree.Sessions() {
		if paths := v.tree.Ephemerals(s.ID); len(paths) > 0 {
			owned[s.ID] = paths
		}
	}
	return owned
}

func (m *Monitor) writeDump(w io.Writer, v *view) {
	fmt.Fprintln(w, "SessionTracker dump:")
	sessions := v.tree.Sessions()
	if v.Role == replica.Leader || v.Role == replica.Standalone {
		buckets := m.server.Replica().Expiries()
		fmt.Fprintf(w, "Session Sets (%d)/(%d):\n", len(buckets), len(sessions))
		for _, bucket := range buckets {
			fmt.Fprintf(w, "%d expire at %s:\n", len(bucket.Sessions), bucket.At.Format("Mon Jan 02 15:04:05 MST 2006"))
			for _, id := range bucket.Sessions {
				fmt.Fprintf(w, "\t%v\n", id)
			}
		}
	} else {
		fmt.Fprintf(w, "Global Sessions(%d):\n", len(sessions))
		for _, s := range sessions {
			fmt.Fprintf(w, "%v\t%dms\n", s.ID, s.Timeout/time.Millisecond)
		}
	}
	owned := v.ephemeralsBySession()
	fmt.Fprintf(w, "ephemeral nodes dump:\nSessions with Ephemerals (%d):\n", len(owned))
	writeGroups(w, owned, ":")
	fmt.Fprintln(w, "Connections dump:")
	for i := range v.conns {
		fmt.Fprintf(w, "\tip: /%s sessionId: %v\n", v.conns[i].Remote, v.conns[i].Session)
	}
}

// writeGroups makes each item printable, since a watch's path may be any text.
func writeGroups[K ~string | ~int64, V any](w io.Writer, groups map[K][]V, keySuffix string) {
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		fmt.Fprintf(w, "%s%s\n", config.Printable(fmt.Sprint(key)), keySuffix)
		for _, item := range groups[key] {
			fmt.Fprintf(w, "\t%s\n", config.Printable(fmt.Sprint(item)))
		}
	}
}

// watchesBySession leaves out one-shot child watches, as ZooKeeper's reports do.
func (v *view) watchesBySession() map[wire.SessionID][]string {
	watched := make(map[wire.SessionID][]string)
	for i := range v.conns {
		var paths []string
		for _, w := range v.conns[i].Watches.List() {
			if w.Kind != watch.Child {
				paths = append(paths, w.Path)
			}
		}
		if slices.Sort(paths); len(paths) > 0 {
			watched[v.conns[i].Session] = slices.Compact(paths)
		}
	}
	return watched
}

func byPath(bySession map[wire.SessionID][]string) map[string][]wire.SessionID {
	watchers := make(map[string][]wire.SessionID)
	for _, id := range slices.Sorted(maps.Keys(bySession)) {
		for _, path := range bySession[id] {
			watchers[path] = append(watchers[path], id)
		}
	}
	return watchers
}

func (v *view) watchCounts() (connections, paths, watches int) {
	bySession := v.watchesBySession()
	for _, watched := range bySession {
		watches += len(watched)
	}
	return len(bySession), len(byPath(bySession)), watches
}

func writeWatchSummary(w io.Writer, v *view) {
	connections, paths, watches := v.watchCounts()
	fmt.Fprintf(w, "%d connections watching %d paths\nTotal watches:%d\n", connections, paths, watches)
}

func writeWatchesBySession(w io.Writer, v *view) {
	writeGroups(w, v.watchesBySession(), "")
	fmt.Fprintln(w)
}

func writeWatchesByPath(w io.Writer, v *view) {
	writeGroups(w, byPath(v.watchesBySession()), "")
	fmt.Fprintln(w)
}
