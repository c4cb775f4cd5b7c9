package admin

import (
	"bytes"
	"fmt"
	"io"
	"net/netip"
	"strings"

	"github.com/zabra/zabra/internal/buildinfo"
	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/wire"
)

// Tools match these texts, and the layout of every answer, to the letter.
const (
	notServing = "This ZooKeeper instance is not currently serving requests"
	// memberWord is Zabra's own, and like srvr needs no whitelist. A line in srvr could upset its parsers.
	memberWord     = "zmbr"
	notWhitelisted = "%s is not executed because it is not in the whitelist.\n"
)

// Word answers a four-letter word, or returns nil if there is no such word.
func (m *Monitor) Word(word string, argument []byte, caller netip.Addr) []byte {
	var out bytes.Buffer
	always, whileServing := m.plainWord(word, argument), m.reportWord(word)
	if keepers := m.keeperWord(word, caller); keepers != nil {
		always = keepers
	}
	switch {
	case always == nil && whileServing == nil:
		return nil
	case word != memberWord && !m.server.Config.AllowsWord(word):
		fmt.Fprintf(&out, notWhitelisted, word)
	case always != nil:
		always(&out)
	default:
		if v := m.view(); v.serves() {
			whileServing(&out, v)
		} else {
			fmt.Fprintln(&out, notServing)
		}
	}
	return append([]byte{}, out.Bytes()...)
}

// plainWord finds a word that is answered even without a leader.
func (m *Monitor) plainWord(word string, argument []byte) func(io.Writer) {
	switch word {
	case "ruok":
		return func(w io.Writer) { fmt.Fprint(w, "imok") }
	case "isro":
		return m.writeIsReadOnly
	case memberWord:
		return m.writeMember
	case "envi":
		return func(w io.Writer) {
			fmt.Fprintln(w, "Environment:")
			environment().writeLines(w, "%s=%s\n")
		}
	case "gtmk", "stmk":
		return func(w io.Writer) {
			if d := wire.NewDecoder(argument); word == "stmk" {
				m.traceMask.Store(d.Int64())
			}
			fmt.Fprint(w, m.traceMask.Load())
		}
	}
	return nil
}

func (m *Monitor) reportWord(word string) func(io.Writer, *view) {
	switch word {
	case "srvr":
		return func(w io.Writer, v *view) { writeVersion(w, v); writeServerStats(w, v) }
	case "stat":
		return writeStat
	case "mntr":
		return func(w io.Writer, v *view) { m.monitorFields(v).writeLines(w, "zk_%s\t%s\n") }
	case "conf":
		return m.writeConf
	case "cons":
		return writeConnections
	case "dump":
		return m.writeDump
	case "wchs":
		return writeWatchSummary
	case "wchc":
		return writeWatchesBySession
	case "wchp":
		return writeWatchesByPath
	case "dirs":
		return func(w io.Writer, _ *view) { m.directorySizes().writeLines(w, "%s: %s\n") }
	case "hash":
		return m.writeDigests
	case "srst":
		return func(w io.Writer, _ *view) { m.server.Hub.ResetTotals(); fmt.Fprintln(w, "Server stats reset.") }
	case "crst":
		return func(w io.Writer, _ *view) {
			m.server.Hub.ResetConnections()
			fmt.Fprintln(w, "Connection stats reset.")
		}
	}
	return nil
}

func (m *Monitor) writeMember(w io.Writer) {
	status := m.server.Replica().Status()
	fields{{"Feature level", status.Level}, {"Max feature level", status.MaxLevel}, {"Voter", status.Voter}}.writeLines(w, "%s: %s\n")
	// A session would not learn the members of a seat, and a drained member opens none.
	members := field{"Members", strings.Join(status.Members.Lines(), " ")}
	if seat := status.Seat; seat != nil {
		fields{{"Cut-over armed", seat.Armed}, {"Next step", seat.NextStep}, members}.writeLines(w, "%s: %s\n")
	} else if m.server.Hub.Drained() {
		fields{{"Drained", true}, {"Id", m.server.Config.Ensemble.ID}, members}.writeLines(w, "%s: %s\n")
	}
}

func (m *Monitor) writeIsReadOnly(w io.Writer) {
	switch {
	case m.server.Hub.ReadOnly():
		fmt.Fprint(w, "ro")
	case m.server.Replica().Status().Serving:
		fmt.Fprint(w, "rw")
	default:
		fmt.Fprint(w, "null")
	}
}

func writeVersion(w io.Writer, v *view) {
	fmt.Fprintln(w, "Zookeeper version:", buildinfo.ZooKeeperVersion())
	if v.readOnly {
		fmt.Fprintln(w, "READ-ONLY mode; serving only read-only clients")
	}
}

func writeStat(w io.Writer, v *view) {
	writeVersion(w, v)
	fmt.Fprintln(w, "Clients:")
	for i := range v.conns {
		fmt.Fprintf(w, "%s)\n", connectionLine(&v.conns[i]))
	}
	fmt.Fprintln(w)
	writeServerStats(w, v)
}

func writeServerStats(w io.Writer, v *view) {
	times := v.totals.Latency
	mean := decimal(milliseconds(times.Mean()))
	report := fields{
		{"Latency min/avg/max", fmt.Sprintf("%d/%s/%d", times.Min.Milliseconds(), mean, times.Max.Milliseconds())},
		{"Received", v.totals.Received},
		{"Sent", v.totals.Sent.Count},
		{"Connections", len(v.conns)},
		{"Outstanding", v.outstanding()},
		{"Zxid", v.tree.Applied()},
		{"Mode", v.mode()},
		{"Node count", v.nodeCount()},
	}
	if c := v.Counters; v.leads() {
		report = append(report, field{"Proposal sizes last/min/max", fmt.Sprintf("%d/%d/%d", c.LastProposalSize, c.MinProposalSize, c.MaxProposalSize)})
	}
	report.writeLines(w, "%s: %s\n")
}

func (m *Monitor) directorySizes() fields {
	return fields{{"datadir_size", directorySize(m.dataPath())}, {"logdir_size", directorySize(m.logPath())}}
}

func (m *Monitor) writeDigests(w io.Writer, _ *view) {
	for _, d := range m.recentDigests() {
		fmt.Fprintf(w, "%x: %d\n", int64(d.Zxid), d.Digest)
	}
}

// backlog is -1 for the system's default.
func (m *Monitor) backlog() int {
	if backlog := m.server.Config.Clients.Backlog; backlog > 0 {
		return backlog
	}
	return -1
}

func (m *Monitor) writeConf(w io.Writer, v *view) {
	c := m.server.Config
	plain, secure := m.server.ClientAddrs()
	fields{
		{"clientPort", portOf(plain)}, {"secureClientPort", portOf(secure)},
		{"dataDir", m.dataPath()}, {"dataDirSize", directorySize(m.dataPath())},
		{"dataLogDir", m.logPath()}, {"dataLogSize", directorySize(m.logPath())},
		{"tickTime", c.Sessions.Tick.Milliseconds()},
		{"maxClientCnxns", c.Limits.ConnectionsPerAddress.Value},
		{"minSessionTimeout", c.Sessions.MinTimeout.Milliseconds()},
		{"maxSessionTimeout", c.Sessions.MaxTimeout.Milliseconds()},
		{"clientPortListenBacklog", m.backlog()}, {"serverId", c.Ensemble.ID},
	}.writeLines(w, "%s=%s\n")
	if !v.inEnsemble() {
		return
	}
	// Zabra's election ranks votes as ZooKeeper's only remaining algorithm does.
	const fastLeaderElection = 3
	report := fields{{"initLimit", c.Ensemble.InitLimit}, {"syncLimit", c.Ensemble.SyncLimit}, {"electionAlg", fastLeaderElection}}
	if me, listed := v.Members.Find(v.ID); listed {
		report = append(report, field{"electionPort", me.Peers[0].ElectionPort}, field{"quorumPort", me.Peers[0].QuorumPort})
	}
	peerType := 0
	if v.Role == replica.Observer {
		peerType = 1
	}
	append(report, field{"peerType", peerType}).writeLines(w, "%s=%s\n")
	fmt.Fprint(w, "membership: \n", v.Members.Text())
}
