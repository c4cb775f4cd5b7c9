package admin

import (
	"math"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/buildinfo"
	"github.com/zabra/zabra/internal/conn"
	"github.com/zabra/zabra/internal/descriptors"
	"github.com/zabra/zabra/internal/replica"
)

// metric is one number under ZooKeeper's name for it. Times are in milliseconds.
type metric struct {
	name, help string
	value      float64
	counter    bool
}

type number interface {
	~int | ~int64 | ~uint64 | ~float64
}

func gauge[T number](name string, value T, help string) metric {
	return metric{name, help, float64(value), false}
}

func counter[T number](name string, value T, help string) metric {
	return metric{name, help, float64(value), true}
}

func (m *Monitor) metrics(v *view) []metric {
	all := slices.Concat(trafficMetrics(v), stateMetrics(v), roomMetrics(v))
	all = append(all, gauge("uptime", time.Since(m.started).Milliseconds(), "Time since the server started."))
	if open, limit, known := descriptors.Usage(); known {
		all = append(all,
			gauge("open_file_descriptor_count", open, "Descriptors that the process has open."),
			gauge("max_file_descriptor_count", limit, "Descriptors that the process may open."))
	}
	if v.inEnsemble() {
		all = append(all, gauge("quorum_size", len(v.Members.Voters()), "Voters in the ensemble."))
	}
	if v.leads() {
		all = append(all, leaderMetrics(v)...)
	}
	return all
}

// responseSizes are -1 before the first, as in ZooKeeper.
func responseSizes(sent conn.Frames) (last, least, most int) {
	if sent.Count == 0 {
		return -1, -1, -1
	}
	return sent.Last, sent.Min, sent.Max
}

func trafficMetrics(v *view) []metric {
	t := v.totals
	last, least, most := responseSizes(t.Sent)
	return []metric{
		gauge("avg_latency", milliseconds(t.Latency.Mean()), "Mean time from a request's arrival to its reply."),
		gauge("min_latency", t.Latency.Min.Milliseconds(), "Least time from a request's arrival to its reply."),
		gauge("max_latency", t.Latency.Max.Milliseconds(), "Most time from a request's arrival to its reply."),
		gauge("packets_received", t.Received, "Requests received."),
		gauge("packets_sent", t.Sent.Count, "Replies and events sent."),
		gauge("num_alive_connections", len(v.conns), "Open client connections."),
		gauge("outstanding_requests", v.outstanding(), "Requests that wait for their reply."),
		gauge("last_client_response_size", last, "Bytes in the latest reply."),
		gauge("min_client_response_size", least, "Bytes in the smallest reply."),
		gauge("max_client_response_size", most, "Bytes in the largest reply."),
		gauge("auth_failed_count", t.AuthFailed, "Failed authentications."),
		gauge("non_mtls_local_conn_count", v.uncertified(true), "Loopback connections without a client certificate."),
		gauge("non_mtls_remote_conn_count", v.uncertified(false), "Other connections without a client certificate."),
		counter("connection_request_count", t.Handshakes, "Handshakes received."),
		counter("connection_revalidate_count", t.Resumes, "Handshakes that asked to resume a session."),
		counter("ensemble_auth_success", t.EnsembleMatches, "Clients that named this ensemble."),
		counter("ensemble_auth_fail", t.EnsembleMismatches, "Clients closed because they named another ensemble."),
		counter("connection_rejected", t.Rejected, "Connections refused because there were too many."),
		counter("connection_drop_count", t.Dropped, "Connections that the server cut."),
		counter("sessionless_connections_expired", t.HandshakeTimeouts, "Connections closed for want of a handshake."),
		gauge("output_bytes", t.OutputHeld, "Memory held for unread output and incomplete requests."),
		gauge("output_limit_bytes", t.OutputLimit, "The budget for that."),
		counter("output_closed_connections", t.Shed, "Connections closed to keep within that budget."),
		counter("large_requests_rejected", t.Oversized, "Requests refused for their size."),
		counter("bytes_received_count", t.BytesReceived, "Bytes received from clients."),
		counter("response_bytes", t.BytesSent, "Bytes sent to clients."),
		counter("watch_bytes", t.EventBytes, "Bytes of watch events."),
	}
}

func stateMetrics(v *view) []metric {
	counts, c := v.tree.Counts(), v.Counters
	watches := 0
	for i := range v.conns {
		watches += v.conns[i].Watches.Len()
	}
	return []metric{
		gauge("znode_count", v.nodeCount(), "Nodes in the tree."),
		gauge("ephemerals_count", counts.Ephemerals, "Ephemeral nodes in the tree."),
		gauge("approximate_data_size", counts.Bytes, "Bytes of paths and data."),
		gauge("watch_count", watches, "Watches on this server."),
		gauge("global_sessions", counts.Sessions, "Sessions in the ensemble."),
		gauge("local_sessions", count(v.conns, func(c conn.Info) bool { return c.ReadOnly }), "Read-only sessions of this server alone."),
		gauge("lag_seconds", math.Round(v.Lag.Seconds()*1e3)/1e3, "How long this server's tree has lacked something that was committed, or has had no leader to ask."),
		gauge("feature_level", int(v.Level), "The ensemble's feature level."),
		gauge("max_feature_level", int(v.MaxLevel), "The highest feature level that this server announces."),
		counter("proposal_count", c.Proposals, "Transactions proposed here."),
		counter("commit_count", c.Commits, "Transactions applied here."),
		counter("sync_processor_request_queued", c.Appended, "Transactions handed to this server's log."),
		counter("learner_proposal_received_count", c.Appended-c.Proposals, "Transactions received from a leader."),
		counter("learner_commit_received_count", c.LearnedCommits, "Transactions applied here while another server led."),
		counter("revalidate_count", c.Resumes, "Requests to resume a session that this server decided as leader."),
		counter("snap_count", c.Snaps, "Learners brought up to date by a snapshot."),
		counter("diff_count", c.Diffs+c.TruncDiffs, "Learners brought up to date from the log."),
		counter("looking_count", c.Elections, "Times that this server looked for a leader."),
		counter("stale_sessions_expired", c.ExpiredSessions, "Sessions expired by this server."),
		counter("scrub_damage_count", c.ScrubDamage, "Damaged files that this server has found while running."),
		counter("digest_mismatches_count", c.DigestMismatches, "Times that a member's tree differed from another's."),
	}
}

func leaderMetrics(v *view) []metric {
	synced := func(voter, observer bool) int {
		return count(v.Learners, func(l replica.Learner) bool { return l.Synced && l.Voter == voter && l.Observer == observer })
	}
	return []metric{
		gauge("learners", len(v.Learners), "Followers and observers."),
		gauge("followers", count(v.Learners, func(l replica.Learner) bool { return !l.Observer }), "Learners that are not observers."),
		gauge("synced_followers", synced(true, false), "Followers that are up to date and vote."),
		gauge("synced_non_voting_followers", synced(false, false), "Followers that are up to date and have no vote yet."),
		gauge("synced_observers", synced(false, true), "Observers that are up to date."),
		gauge("pending_syncs", v.PendingSyncs, "Sync requests that wait."),
		gauge("leader_uptime", time.Since(v.Since).Milliseconds(), "Time since this server began to lead."),
		gauge("last_proposal_size", v.Counters.LastProposalSize, "Bytes in the latest proposed batch."),
		gauge("min_proposal_size", v.Counters.MinProposalSize, "Bytes in the smallest proposed batch."),
		gauge("max_proposal_size", v.Counters.MaxProposalSize, "Bytes in the largest proposed batch."),
	}
}

var peerStates = map[replica.Role]string{
	replica.Looking: "looking", replica.Leader: "leading", replica.Follower: "following", replica.Observer: "observing",
}

// monitorFields is what the word mntr and the command monitor show.
func (m *Monitor) monitorFields(v *view) fields {
	all := fields{{"version", buildinfo.ZooKeeperVersion()}, {"server_state", v.mode()}}
	if v.inEnsemble() {
		all = append(all, field{"peer_state", peerStates[v.Role] + " - " + v.Phase})
	}
	if v.Role == replica.Observer {
		all = append(all, field{"observer_master_id", v.Leader})
	}
	for _, metric := range m.metrics(v) {
		all = append(all, numberField(metric.name, metric.value))
	}
	for _, s := range m.summaries(v) {
		all = append(all, s.figureFields()...)
	}
	return all
}
