package admin

import (
	"context"
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// This file makes the console's table of members.

// rollPatience is short, so that one frozen member does not make the others' figures old.
const rollPatience = time.Second

// The roles that are not a member's own word.
const (
	roleUnreachable = "unreachable"
	roleUnknown     = "unknown"
)

type memberRow struct {
	ID        wire.ServerID `json:"id"`
	Self      bool          `json:"self"`
	Address   string        `json:"address"`
	Role      string        `json:"role"`
	LacksVote bool          `json:"lacksVote"`
	Zxid      string        `json:"zxid"`
	Lag       *int64        `json:"lag"`
	Sessions  *int          `json:"sessions,omitempty"`
	Drained   bool          `json:"drained,omitempty"`
	Console   string        `json:"console,omitempty"`
	// Silence is why the member has not answered.
	Silence string `json:"silence,omitempty"`
}

// standing is what a member says of itself.
type standing struct {
	Mode      string
	LacksVote bool
	Applied   wire.Zxid
	Lags      map[wire.ServerID]int64 `json:",omitempty"` // only a leader's
	Console   *consoleAddress         `json:",omitempty"`
}

// consoleAddress is where an admin port listens.
type consoleAddress struct {
	Bound     string
	HTTPSOnly bool
}

// link takes the host by which the member's peers know it. It is empty for a console that only its own machine reaches.
func (a consoleAddress) link(peerHost string) string {
	host, port, _ := net.SplitHostPort(a.Bound)
	peerIsLocal := peerHost == "localhost" || net.ParseIP(peerHost).IsLoopback()
	if member.IsWildcard(host) {
		host = peerHost
	}
	if member.IsWildcard(host) || net.ParseIP(host).IsLoopback() && !peerIsLocal {
		return ""
	}
	link := url.URL{Scheme: "http", Host: net.JoinHostPort(host, port), Path: "/console/"}
	if a.HTTPSOnly {
		link.Scheme = "https"
	}
	return link.String()
}

func (m *Monitor) standing() *standing {
	v := &view{Status: m.server.Replica().Status(), readOnly: m.server.Hub.ReadOnly()}
	s := &standing{Mode: v.mode(), LacksVote: v.LacksVote(), Applied: v.Applied, Console: m.console.Load()}
	if v.leads() {
		s.Lags = map[wire.ServerID]int64{v.ID: 0}
		for _, l := range v.Learners {
			s.Lags[l.ID] = l.Lag
		}
	}
	return s
}

// callRoll asks every member how it stands, and takes their lags from the leader.
func (m *Monitor) callRoll() []memberRow {
	v := &view{Status: m.server.Replica().Status(), readOnly: m.server.Hub.ReadOnly(), tree: m.server.Hub.Tree()}
	ctx, cancel := withPatience(context.Background(), rollPatience)
	defer cancel()
	answers, missing := m.askAll(ctx, v, question{Standing: true})
	var lags map[wire.ServerID]int64
	if i := slices.IndexFunc(answers, func(a answer) bool { return a.member == v.Leader }); i >= 0 && v.Serving {
		lags = answers[i].Standing.Lags
	}
	rows := knownMembers(v)
	for i := range rows {
		row := &rows[i]
		if lag, known := lags[row.ID]; known {
			row.Lag = &lag
		}
		if i := slices.IndexFunc(answers, func(a answer) bool { return a.member == row.ID }); i >= 0 {
			row.take(&answers[i])
		}
	}
	for _, silent := range missing {
		if i := slices.IndexFunc(rows, func(row memberRow) bool { return row.ID == silent.Member }); i >= 0 && v.Seat == nil {
			rows[i].Silence = silent.Cause
			// A member of an earlier release is never asked, and its link shows that it lives.
			if silent.Cause != replica.ErrLevelTooLow.Error() {
				rows[i].Role, rows[i].Zxid = roleUnreachable, ""
			}
		}
	}
	return rows
}

func (row *memberRow) take(a *answer) {
	s := a.Standing
	row.Role, row.LacksVote, row.Zxid = s.Mode, s.LacksVote, s.Applied.String()
	row.Sessions, row.Drained = &a.Presence.Sessions, a.Presence.Drained
	if peerHost, _, _ := net.SplitHostPort(row.Address); s.Console != nil {
		row.Console = s.Console.link(peerHost)
	}
}

// knownMembers says what this server knows without asking: only the leader knows the others' positions.
func knownMembers(v *view) []memberRow {
	rows := []memberRow{}
	for _, one := range v.Members.Members {
		rows = append(rows, describeMember(v, one))
	}
	if _, listed := v.Members.Find(v.ID); !listed && v.inEnsemble() {
		rows = append(rows, describeMember(v, member.Member{ID: v.ID}))
	}
	for _, l := range v.Learners {
		if _, listed := v.Members.Find(l.ID); !listed {
			rows = append(rows, describeMember(v, member.Member{ID: l.ID}))
		}
	}
	return rows
}

func describeMember(v *view, m member.Member) memberRow {
	row := memberRow{ID: m.ID, Self: m.ID == v.ID, Role: roleUnreachable}
	learner := slices.IndexFunc(v.Learners, func(l replica.Learner) bool { return l.ID == m.ID })
	switch {
	case row.Self:
		row.Role, row.Zxid, row.LacksVote = v.mode(), v.tree.Applied().String(), v.LacksVote()
	case learner >= 0:
		l := v.Learners[learner]
		row.Role, row.Zxid, row.Lag = learnerRole(m.Observer, l.Synced), l.Acked.String(), &l.Lag
		row.LacksVote = !l.Voter && !l.Observer
	case v.Seat != nil:
		row.Role = roleSeenFromSeat(v, m.ID)
	case !slices.Contains(v.Linked, m.ID):
	case v.Serving && m.ID == v.Leader:
		row.Role = string(replica.Leader)
	case v.Serving && !v.leads():
		row.Role = learnerRole(m.Observer, true)
	default:
		row.Role = "reachable"
	}
	if len(m.Peers) > 0 {
		row.Address = m.Peers[0].QuorumAddr()
	}
	return row
}

func roleSeenFromSeat(v *view, id wire.ServerID) string {
	switch {
	case programOf(v, id) == "":
		return roleUnknown
	case id == v.Leader:
		return string(replica.Leader)
	}
	return string(replica.Follower)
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
