package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/zabra/zabra/client"
	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// serverStatus is one row of the table. What a server did not say is empty.
type serverStatus struct {
	ID          *wire.ServerID `json:"id"`
	Address     string         `json:"address"`
	Mode        string         `json:"mode"`
	Voter       *bool          `json:"voter,omitempty"`
	Drained     bool           `json:"drained,omitempty"`
	Zxid        string         `json:"zxid,omitempty"`
	Lag         *int64         `json:"lag,omitempty"`
	Nodes       *int64         `json:"nodes,omitempty"`
	Connections *int64         `json:"connections,omitempty"`
	Latency     string         `json:"latencyMinAvgMax,omitempty"`
	Level       *int64         `json:"featureLevel,omitempty"`
	MaxLevel    *int64         `json:"maxFeatureLevel,omitempty"`
	Version     string         `json:"version,omitempty"`
	Error       string         `json:"error,omitempty"`
	// Only a seat, which follows ZooKeeper's leader, has these.
	Armed    *bool  `json:"cutOverArmed,omitempty"`
	NextStep string `json:"nextStep,omitempty"`

	members member.Config
}

func (a *app) statusCommand() *cobra.Command {
	return a.command("status", "Show every member of the ensemble; fail unless all serve", 0, 0, func(ctx context.Context, _ []string) error {
		options := &client.Options{}
		if err := a.settings.apply(options); err != nil {
			return err
		}
		rows := a.probeAll(ctx, a.settings.addresses(), options)
		if len(rows) == 0 {
			return usagef("--server names no server")
		}
		rows = a.addOtherMembers(ctx, rows, options)
		slices.SortStableFunc(rows, func(x, y *serverStatus) int { return cmp.Compare(x.sortKey(), y.sortKey()) })
		a.measureAgain(ctx, rows, options)
		fillLag(rows)
		a.print(rows, statusTable(rows)+moveAdvice(rows))

		switch {
		case !slices.ContainsFunc(rows, func(s *serverStatus) bool { return s.Zxid != "" }):
			return reported(exitNoServer)
		case slices.ContainsFunc(rows, func(s *serverStatus) bool { return !s.serves() }):
			return reported(exitFailure)
		}
		return nil
	})
}

// serves is false for a read-only server, which has no quorum.
func (s *serverStatus) serves() bool { return s.Zxid != "" && s.Mode != "read-only" }

// addresses lists the connect string's servers, each with a port.
func (s *settings) addresses() (addresses []string) {
	hosts, _, _ := strings.Cut(s.server, "/")
	for _, host := range strings.Fields(strings.ReplaceAll(hosts, ",", " ")) {
		if _, _, err := net.SplitHostPort(host); err != nil {
			host = net.JoinHostPort(strings.Trim(host, "[]"), "2181")
		}
		addresses = append(addresses, host)
	}
	return addresses
}

func (s *serverStatus) sortKey() int64 {
	if s.ID == nil {
		return 1 << 62
	}
	return int64(*s.ID)
}

func (a *app) probeAll(ctx context.Context, addresses []string, options *client.Options) []*serverStatus {
	ctx, cancel := context.WithTimeout(ctx, a.settings.connectTimeout)
	defer cancel()
	rows := make([]*serverStatus, len(addresses))
	var probes sync.WaitGroup
	for i, address := range addresses {
		rows[i] = &serverStatus{Address: address}
		probes.Go(func() {
			rows[i].measure(ctx, options)
			if rows[i].askMember(ctx, options); rows[i].serves() && !rows[i].Drained {
				rows[i].identify(ctx, options)
			}
		})
	}
	probes.Wait()
	return rows
}

// measureAgain takes all figures at one moment. The first were taken in turns,
// between sessions of our own, and would show those as lag.
func (a *app) measureAgain(ctx context.Context, rows []*serverStatus, options *client.Options) {
	ctx, cancel := context.WithTimeout(ctx, a.settings.connectTimeout)
	defer cancel()
	var probes sync.WaitGroup
	for _, row := range rows {
		if row.serves() {
			*row = serverStatus{ID: row.ID, Address: row.Address}
			probes.Go(func() {
				row.measure(ctx, options)
				row.askMember(ctx, options)
			})
		}
	}
	probes.Wait()
}

// addOtherMembers finds those that the connect string left out. A member whose
// line has no client port is tried on the port that the named servers have.
func (a *app) addOtherMembers(ctx context.Context, rows []*serverStatus, options *client.Options) []*serverStatus {
	informant := slices.IndexFunc(rows, func(s *serverStatus) bool { return len(s.members.Members) > 0 })
	if informant < 0 {
		return rows
	}
	_, usualPort, _ := net.SplitHostPort(rows[informant].Address)
	var missing []member.Member
	var addresses []string
	for _, m := range rows[informant].members.Members {
		address := clientAddress(m, usualPort)
		if slices.ContainsFunc(rows, func(s *serverStatus) bool { return s.ID != nil && *s.ID == m.ID }) {
			continue
		}
		if i := slices.IndexFunc(rows, func(s *serverStatus) bool { return s.ID == nil && s.Address == address }); i >= 0 {
			rows[i].ID = &m.ID
			continue
		}
		missing, addresses = append(missing, m), append(addresses, address)
	}
	for i, row := range a.probeAll(ctx, addresses, options) {
		if row.ID != nil && *row.ID != missing[i].ID {
			row = &serverStatus{Mode: "unknown", Error: "its client address is not in the membership: add it to --server"}
		}
		row.ID = &missing[i].ID
		rows = append(rows, row)
	}
	return rows
}

func clientAddress(m member.Member, usualPort string) string {
	host, port := m.ClientHost, strconv.Itoa(m.ClientPort)
	if host == "" || member.IsWildcard(host) {
		host = m.Peers[0].Host
	}
	if m.ClientPort == 0 {
		port = usualPort
	}
	return net.JoinHostPort(host, port)
}

// measure needs only the word srvr, which no whitelist can turn off.
func (s *serverStatus) measure(ctx context.Context, options *client.Options) {
	srvr, err := askFields(ctx, s.Address, "srvr", options)
	if err != nil {
		s.Mode, s.Error = "unreachable", err.Error()
		return
	}
	s.Mode, s.Zxid, s.Latency = cmp.Or(srvr["Mode"], "not serving"), srvr["Zxid"], srvr["Latency min/avg/max"]
	s.Nodes, s.Connections = srvr.number("Node count"), srvr.number("Connections")
	s.Version, _, _ = strings.Cut(srvr["Zookeeper version"], ",")
}

// askMember leaves ZooKeeper alone. A Zabra that does not know the word is of the first level.
func (s *serverStatus) askMember(ctx context.Context, options *client.Options) {
	if !strings.Contains(s.Version, "zabra") {
		return
	}
	if answer, err := askFields(ctx, s.Address, "zmbr", options); err == nil {
		first := new(int64(feature.Base))
		s.Level, s.MaxLevel = cmp.Or(answer.number("Feature level"), first), cmp.Or(answer.number("Max feature level"), first)
		if voter, err := strconv.ParseBool(answer["Voter"]); err == nil {
			s.Voter = &voter
		}
		s.members, _ = member.ParseText(strings.ReplaceAll(answer["Members"], " ", "\n"))
		if id := answer.number("Id"); id != nil {
			s.ID = new(wire.ServerID(*id))
		}
		s.Drained = answer["Drained"] == "true"
		s.noteSeat(answer)
	}
}

// modeText marks a member that does less than its mode suggests.
func (s *serverStatus) modeText() string {
	switch {
	case s.Armed != nil:
		return s.Mode + " (seat)"
	case s.Mode == "follower" && s.Voter != nil && !*s.Voter:
		return "follower (no vote)"
	case s.Drained:
		return s.Mode + " (drained)"
	}
	return s.Mode
}

// levelText shows what a member could do too, while it waits for the others.
func (s *serverStatus) levelText() string {
	if s.Level != nil && *s.MaxLevel > *s.Level {
		return fmt.Sprintf("%d (max %d)", *s.Level, *s.MaxLevel)
	}
	return orDash(s.Level)
}

// wordFields is the "name: value" lines of a four-letter word's answer.
type wordFields map[string]string

func askFields(ctx context.Context, address, word string, options *client.Options) (wordFields, error) {
	answer, err := askWord(ctx, address, word, options)
	fields := wordFields{}
	for line := range strings.Lines(answer) {
		key, value, _ := strings.Cut(line, ": ")
		fields[key] = strings.TrimSpace(value)
	}
	return fields, err
}

func (f wordFields) number(key string) *int64 {
	if n, err := strconv.ParseInt(f[key], 10, 64); err == nil {
		return &n
	}
	return nil
}

// identify reads the membership, and the server's id from the top byte of a
// session's. Without a session, the row does without both.
func (s *serverStatus) identify(ctx context.Context, options *client.Options) {
	c, err := client.Connect(ctx, s.Address, options)
	if err != nil {
		return
	}
	defer c.Close()
	id := wire.ServerID(uint64(c.SessionID()) >> 56)
	s.ID = &id
	if len(s.members.Members) > 0 { // A seat has told its own.
		return
	}
	if text, _, err := c.Config(ctx); err == nil {
		s.members, _ = member.ParseText(text)
	}
}

func askWord(ctx context.Context, address, word string, options *client.Options) (string, error) {
	socket, err := dialerOf(options)(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	_, writeErr := io.WriteString(socket, word)
	answer, err := io.ReadAll(io.LimitReader(socket, 1<<20))
	return string(answer), cmp.Or(ctx.Err(), errors.Join(writeErr, err))
}

// dialerOf dials with TLS if the flags ask for it.
func dialerOf(options *client.Options) func(ctx context.Context, network, address string) (net.Conn, error) {
	if options.Dial == nil {
		return new(net.Dialer).DialContext
	}
	return func(ctx context.Context, _, address string) (net.Conn, error) { return options.Dial(ctx, address) }
}

// fillLag counts back from the latest zxid seen. Across epochs, zxids give no count.
func fillLag(rows []*serverStatus) {
	var latest wire.Zxid
	zxids := make([]wire.Zxid, len(rows))
	for i, row := range rows {
		zxids[i], _ = parseZxid(row.Zxid)
		latest = max(latest, zxids[i])
	}
	for i, row := range rows {
		if lag := int64(latest - zxids[i]); row.Zxid != "" && zxids[i].Epoch() == latest.Epoch() {
			row.Lag = &lag
		}
	}
}

func orDash[T any](value *T) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprint(*value)
}

func statusTable(rows []*serverStatus) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tADDRESS\tMODE\tZXID\tLAG\tNODES\tCONNECTIONS\tLATENCY MS\tLEVEL\tVERSION")
	for _, s := range rows {
		fmt.Fprintln(table, strings.Join([]string{
			orDash(s.ID), cmp.Or(s.Address, "-"), s.modeText(), cmp.Or(s.Zxid, "-"), orDash(s.Lag), orDash(s.Nodes), orDash(s.Connections),
			cmp.Or(s.Latency, "-"), s.levelText(), cmp.Or(s.Version, s.Error, "-"),
		}, "\t"))
	}
	_ = table.Flush() // It writes to memory.
	return text.String()
}
