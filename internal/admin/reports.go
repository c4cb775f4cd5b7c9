package admin

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/zabra/zabra/internal/buildinfo"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// This file builds the AdminServer's JSON objects, with ZooKeeper's keys.

func bufferSizes(last, least, most int) fields {
	return fields{{"last_buffer_size", last}, {"min_buffer_size", least}, {"max_buffer_size", most}}
}

func (m *Monitor) serverStats(v *view) fields {
	t, c := v.totals, v.Counters
	responses := bufferSizes(responseSizes(t.Sent))
	report := fields{
		{"version", buildinfo.ZooKeeperVersion()},
		{"read_only", v.readOnly},
		{"server_stats", fields{
			{"packets_sent", t.Sent.Count}, {"packets_received", t.Received},
			{"fsync_threshold_exceed_count", c.SlowFlushes}, {"client_response_stats", responses},
			{"server_state", v.mode()}, {"outstanding_requests", v.outstanding()},
			{"min_latency", t.Latency.Min.Milliseconds()}, {"avg_latency", decimal(milliseconds(t.Latency.Mean()))},
			{"max_latency", t.Latency.Max.Milliseconds()},
			{"data_dir_size", directorySize(m.dataPath())}, {"log_dir_size", directorySize(m.logPath())},
			{"last_processed_zxid", v.tree.Applied()}, {"num_alive_client_connections", len(v.conns)},
			{"uptime", time.Since(m.started).Milliseconds()}, {"auth_failed_count", t.AuthFailed},
			{"non_mtlsremote_conn_count", v.uncertified(false)}, {"non_mtlslocal_conn_count", v.uncertified(true)},
		}},
		{"client_response", responses},
		{"node_count", v.nodeCount()},
	}
	if v.leads() {
		report = append(report, field{"proposal_stats", bufferSizes(c.LastProposalSize, c.MinProposalSize, c.MaxProposalSize)})
	}
	return report
}

func (m *Monitor) configuration(*view) fields {
	c := m.server.Config
	plain, _ := m.server.ClientAddrs()
	return fields{
		{"client_port", portOf(plain)}, {"data_dir", m.dataPath()}, {"data_log_dir", m.logPath()},
		{"tick_time", c.Sessions.Tick.Milliseconds()}, {"max_client_cnxns", c.Limits.ConnectionsPerAddress.Value},
		{"min_session_timeout", c.Sessions.MinTimeout.Milliseconds()}, {"max_session_timeout", c.Sessions.MaxTimeout.Milliseconds()},
		{"server_id", c.Ensemble.ID}, {"client_port_listen_backlog", m.backlog()},
	}
}

// effectiveSettings stands in for the JVM's properties and for the file's own
// text, both of which would give away passwords.
func (m *Monitor) effectiveSettings(*view) (report fields) {
	for _, setting := range m.server.Config.Effective {
		report = append(report, field{setting.Key, setting.Value})
	}
	return report
}

func (m *Monitor) initialConfiguration(v *view) fields {
	var text strings.Builder
	m.effectiveSettings(v).writeLines(&text, "%s=%s\n")
	return fields{{"initial_configuration", text.String()}}
}

func (m *Monitor) dump(v *view) fields {
	expiries := make(map[int64][]wire.SessionID)
	for _, bucket := range m.server.Replica().Expiries() {
		expiries[bucket.At.UnixMilli()] = bucket.Sessions
	}
	return fields{{"expiry_time_to_session_ids", expiries}, {"session_id_to_ephemeral_paths", v.ephemeralsBySession()}}
}

func watchSummary(v *view) fields {
	connections, paths, watches := v.watchCounts()
	return fields{{"num_connections", connections}, {"num_paths", paths}, {"num_total_watches", watches}}
}

func leader(c *call) (fields, error) {
	if !c.inEnsemble() || !c.Serving {
		return nil, errors.New("server is not initialized")
	}
	host := ""
	if m, listed := c.Members.Find(c.Leader); listed {
		host = m.Peers[0].Host
	}
	return fields{{"is_leader", c.leads()}, {"leader_id", c.Leader}, {"leader_ip", host}}, nil
}

func lastSnapshot(v *view) fields {
	if s := v.LastSnapshot; !s.Finished.IsZero() {
		return fields{{"zxid", strconv.FormatInt(int64(s.Zxid), 16)}, {"timestamp", s.Finished.Unix()}}
	}
	return fields{{"zxid", "ffffffffffffffff"}, {"timestamp", -1}}
}

func addresses(m member.Member, of func(member.Peer) string) []string {
	list := []string{}
	for _, peer := range m.Peers {
		list = append(list, of(peer))
	}
	return list
}

func votingView(v *view) fields {
	voters := fields{}
	for _, m := range v.Members.Voters() {
		voters = append(voters, field{fmt.Sprint(m.ID), fields{
			{"server_addresses", addresses(m, member.Peer.QuorumAddr)}, {"election_addresses", addresses(m, member.Peer.ElectionAddr)},
			{"client_address", m.ClientAddr()}, {"learner_type", m.Role()},
		}})
	}
	return fields{{"current_config", voters}}
}

func observers(v *view) fields {
	list, synced := []fields{}, 0
	for _, l := range v.Learners {
		m, listed := v.Members.Find(l.ID)
		if !listed || !l.Observer {
			continue
		}
		list = append(list, fields{{"remote_socket_address", m.Peers[0].QuorumAddr()}, {"sid", l.ID}, {"last_zxid", l.Acked}})
		if l.Synced {
			synced++
		}
	}
	return fields{{"synced_observers", synced}, {"observers", list}}
}

func zabState(v *view) fields {
	if !v.inEnsemble() || !v.Serving {
		return fields{{"voting", false}, {"zabstate", ""}}
	}
	me, _ := v.Members.Find(v.ID)
	last := v.tree.Applied()
	return fields{
		{"myid", v.ID}, {"is_leader", v.leads()},
		{"quorum_address", fields{{"all_addresses", addresses(me, member.Peer.QuorumAddr)}}},
		{"election_address", fields{{"all_addresses", addresses(me, member.Peer.ElectionAddr)}}},
		{"client_address", me.ClientAddr()}, {"voting", v.Voter},
		{"last_zxid", last.String()}, {"zab_epoch", last.Epoch()}, {"zab_counter", last.Counter()}, {"zabstate", v.Phase},
	}
}
