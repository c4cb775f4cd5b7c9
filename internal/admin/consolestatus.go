package admin

import (
	"slices"
	"time"

	"github.com/zabra/zabra/internal/buildinfo"
	"github.com/zabra/zabra/internal/latency"
	"github.com/zabra/zabra/wire"
)

// consoleStatus has no more than the commands show to anyone, and waits for no peer.
// Zxids and session ids are text, since JavaScript's numbers cannot hold them.
func (m *Monitor) consoleStatus(v *view) fields {
	counts, elections := v.tree.Counts(), []fields{}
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
		{"members", knownMembers(v)}, {"elections", elections}, {"migration", describeMigration(v)},
	}
}

func describeTimes(d *latency.Distribution) fields {
	return fields{{"count", d.Count}, {"sumMs", milliseconds(d.Sum)}}
}

// describeMigration is nil unless this member follows ZooKeeper.
func describeMigration(v *view) any {
	if v.Seat == nil {
		return nil
	}
	voters := []fields{}
	for _, voter := range v.Members.Voters() {
		voters = append(voters, fields{{"id", voter.ID}, {"runs", programOf(v, voter.ID)}, {"leads", v.Serving && voter.ID == v.Leader}})
	}
	return fields{{"voters", voters}, {"armed", v.Seat.Armed}, {"nextStep", v.Seat.NextStep}, {"mismatches", v.Seat.Mismatches}}
}

// programOf is empty for a voter of which a seat has no word.
func programOf(v *view, id wire.ServerID) string {
	switch {
	case slices.Contains(v.Seat.Seats, id):
		return "Zabra"
	case slices.Contains(v.Seat.ZooKeepers, id):
		return "ZooKeeper"
	}
	return ""
}
