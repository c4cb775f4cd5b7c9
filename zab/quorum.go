package zab

import (
	"slices"

	"github.com/zabra/zabra/wire"
)

// Voter is a member with a vote. For plain majorities, give all voters the
// same Group and a Weight of 1.
type Voter struct {
	ID            wire.ServerID
	Group, Weight int64
}

// Voters decides what a quorum is. Nobody else counts, in any phase.
type Voters []Voter

// Membership is the voters as of a place in the log.
type Membership struct {
	// Since ends the batch that set them. It is 0 for voters from a file.
	Since  wire.Zxid
	Voters Voters
}

// Has reports whether id is a voter.
func (v Voters) Has(id wire.ServerID) bool {
	return slices.ContainsFunc(v, func(voter Voter) bool { return voter.ID == id })
}

// IsQuorum reports whether those who agree hold more than half the weight in
// more than half of the groups. Groups without weight do not count.
func (v Voters) IsQuorum(agrees func(wire.ServerID) bool) bool {
	var groups, won int
	for i, first := range v {
		if slices.ContainsFunc(v[:i], func(earlier Voter) bool { return earlier.Group == first.Group }) {
			continue
		}
		var total, held int64
		for _, voter := range v[i:] {
			if voter.Group != first.Group {
				continue
			}
			total += voter.Weight
			if agrees(voter.ID) {
				held += voter.Weight
			}
		}
		if total > 0 {
			groups++
		}
		if held > total-held {
			won++
		}
	}
	return won > groups-won
}

// memberships is the committed membership, followed by those later in the log.
type memberships struct {
	list []Membership
	// certain is the Since of the latest one known to be committed, by this
	// member or by a peer.
	certain wire.Zxid
}

func (m *memberships) latest() Membership { return m.list[len(m.list)-1] }

// changing reports whether the latest membership may still be undone.
func (m *memberships) changing() bool { return len(m.list) > 1 && m.latest().Since != m.certain }

// active returns the one or two memberships that must agree. Changes are made
// one at a time, so all but the latest are committed.
func (m *memberships) active() []Membership {
	if m.changing() {
		return m.list[len(m.list)-2:]
	}
	return m.list[len(m.list)-1:]
}

func (m *memberships) isVoter(id wire.ServerID) bool {
	return slices.ContainsFunc(m.active(), func(each Membership) bool { return each.Voters.Has(id) })
}

func (m *memberships) isQuorum(agrees func(wire.ServerID) bool) bool {
	for _, each := range m.active() {
		if !each.Voters.IsQuorum(agrees) {
			return false
		}
	}
	return true
}

// commit forgets the memberships superseded at z, and reports whether there were any.
func (m *memberships) commit(z wire.Zxid) (changed bool) {
	for len(m.list) > 1 && m.list[1].Since <= z {
		m.list, changed = m.list[1:], true
		m.certain = max(m.certain, m.list[0].Since)
	}
	return changed
}

// learn takes a peer's word that the change at z is committed. Without it, the
// new voters could wait for ever for old ones who know that they have left.
func (m *memberships) learn(z wire.Zxid) bool {
	if !m.changing() || m.latest().Since != z {
		return false
	}
	m.certain = z
	return true
}

func (m *memberships) truncate(last wire.Zxid) {
	for len(m.list) > 1 && m.latest().Since > last {
		m.list = m.list[:len(m.list)-1]
	}
}
