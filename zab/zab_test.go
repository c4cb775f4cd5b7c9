package zab

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/zabra/zabra/wire"
)

// Whole ensembles are tested in internal/rig/sim. These tests play one side of an exchange.

func majority(ids ...wire.ServerID) (v Voters) {
	for _, id := range ids {
		v = append(v, Voter{ID: id, Weight: 1})
	}
	return v
}

func TestQuorums(t *testing.T) {
	grouped := Voters{{1, 1, 2}, {2, 1, 1}, {3, 1, 0}, {4, 2, 1}, {5, 3, 1}, {6, 4, 0}}
	for _, c := range []struct {
		voters Voters
		agree  []wire.ServerID
		want   bool
	}{
		{majority(1), []wire.ServerID{1}, true},
		{majority(1, 2), []wire.ServerID{1}, false},
		{majority(1, 2, 3), []wire.ServerID{1, 3}, true},
		{majority(1, 2, 3), []wire.ServerID{1, 4, 5}, false},
		{majority(1, 2, 3, 4), []wire.ServerID{1, 2}, false},
		{grouped, []wire.ServerID{1, 4}, true},
		{grouped, []wire.ServerID{4, 5}, true},
		{grouped, []wire.ServerID{2, 3, 4, 6}, false},
		{nil, nil, false},
	} {
		if got := c.voters.IsQuorum(func(id wire.ServerID) bool { return slices.Contains(c.agree, id) }); got != c.want {
			t.Errorf("%v of %v: quorum is %v", c.agree, c.voters, got)
		}
	}
}

// script is a Host that keeps a log in memory, and notes what it is asked to do.
type script struct {
	*Node
	log     []Batch
	actions []any
}

type (
	saved   struct{ accepted, current wire.Epoch }
	dropped wire.ServerID
)

func (s *script) Send(_ wire.ServerID, header, _ []byte) {
	if k := kind(header[0]); k != kindStatus {
		s.actions = append(s.actions, k)
	}
}

func (s *script) Drop(id wire.ServerID, _ error) { s.actions = append(s.actions, dropped(id)) }

func (s *script) Save(state State) {
	s.actions = append(s.actions, saved{state.AcceptedEpoch, state.CurrentEpoch})
}

func (s *script) Append(b Batch, _ wire.Zxid) Voters {
	s.log = append(s.log, b)
	return nil
}

func (s *script) Truncate(last wire.Zxid) {
	s.log = slices.DeleteFunc(s.log, func(b Batch) bool { return b.Last > last })
}

func (s *script) Floor(z wire.Zxid) (floor wire.Zxid, _ bool) {
	for _, b := range s.log {
		if b.Last <= z {
			floor = b.Last
		}
	}
	return floor, true
}

func (s *script) Next(_ wire.ServerID, after wire.Zxid) (Batch, bool) {
	return s.log[slices.IndexFunc(s.log, func(b Batch) bool { return b.Last > after })], true
}

func (s *script) Fetch(wire.ServerID)                   {}
func (s *script) Looking(string)                        {}
func (s *script) Established(wire.ServerID, wire.Epoch) {}
func (s *script) Joined(wire.ServerID, Method)          {}
func (s *script) Left(wire.ServerID)                    {}
func (s *script) Confirmed(uint64, wire.Zxid)           {}

const ensemble = 7

// newScript returns server 2 of three, in epoch 1, linked to server 1.
func newScript() *script {
	s := &script{}
	s.Node = New(Config{
		ID: 2, State: State{AcceptedEpoch: 1, CurrentEpoch: 1, Ensemble: ensemble, Founded: true, Roster: []wire.ServerID{1, 2, 3}},
		Memberships: []Membership{{Voters: majority(1, 2, 3)}}, InitTimeout: time.Minute, SyncTimeout: time.Minute,
	}, s, time.Unix(1, 0))
	s.LinkUp(1)
	return s
}

func encode(m message) []byte {
	m.attempt = 1
	return append(m.appendHeader(nil), m.payload...)
}

func statusOf(r role) message {
	peer := status{role: r, leader: 2, attempt: 1, rank: rank{epoch: 1}, accepted: 1, ensemble: ensemble, founded: true}
	return message{kind: kindStatus, payload: peer.append(nil)}
}

func (s *script) hear(messages ...message) {
	for _, m := range messages {
		s.Receive(1, encode(m))
		s.Advance()
	}
}

func (s *script) expect(t *testing.T, want ...any) {
	t.Helper()
	if !reflect.DeepEqual(s.actions, want) {
		t.Fatalf("it did %v, want %v", s.actions, want)
	}
	s.actions = nil
}

var (
	first = wire.NewZxid(1, 1)

	asFollower = []message{
		statusOf(standing), {kind: kindNewEpoch, number: 2},
		{kind: kindProposal, first: first, zxid: first}, {kind: kindNewLeader, zxid: first, number: ensemble},
	}
	asLeader = []message{statusOf(looking), statusOf(following), {kind: kindFirstPromise}, {kind: kindAckNewLeader}}
)

func TestLearnerStoresHistoryThenEpochThenAcknowledges(t *testing.T) {
	s := newScript()
	s.hear(asFollower...)
	s.expect(t, saved{2, 1}, kindFirstPromise)
	s.Flushed(first)
	s.Advance()
	s.expect(t, saved{2, 2}, kindAckNewLeader)
}

func TestLearnerRefusesAnOlderEpochAndDoesNotPromiseTwice(t *testing.T) {
	s := newScript()
	s.hear(statusOf(standing), message{kind: kindNewEpoch, number: 1})
	s.expect(t, kindRepeatedPromise)
	s = newScript()
	s.hear(statusOf(standing), message{kind: kindNewEpoch, number: 0})
	s.expect(t, dropped(1))
}

func TestGapOrStrayCommitEndsTheLink(t *testing.T) {
	for name, m := range map[string]message{
		"gap":            {kind: kindProposal, previous: first, first: first + 2, zxid: first + 2},
		"other history":  {kind: kindProposal, previous: first + 1, first: wire.NewZxid(2, 1), zxid: wire.NewZxid(2, 1)},
		"a later epoch":  {kind: kindProposal, previous: first, first: wire.NewZxid(3, 1), zxid: wire.NewZxid(3, 1)},
		"commit too far": {kind: kindCommit, committed: first + 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript()
			s.hear(asFollower...)
			s.actions = nil
			s.hear(m)
			s.expect(t, dropped(1))
		})
	}
}

func TestRepeatedPromiseDoesNotCount(t *testing.T) {
	s := newScript()
	s.hear(statusOf(looking), statusOf(following))
	s.expect(t, saved{2, 1}, kindNewEpoch)
	s.hear(message{kind: kindRepeatedPromise})
	s.expect(t)
	if phase := s.Status().Phase; phase != Election {
		t.Fatalf("a candidate without a quorum of promises is in %s", phase)
	}
}

func TestLeaderCountsItselfOnlyOnceFlushed(t *testing.T) {
	s := newScript()
	s.hear(asLeader...)
	s.expect(t, saved{2, 1}, kindNewEpoch, saved{2, 2}, kindNewLeader, kindUpToDate)
	z, _ := s.Room()
	s.Propose(Batch{First: z, Last: z})
	s.Advance()
	s.hear(message{kind: kindAck, zxid: z})
	s.expect(t, kindProposal)
	s.Flushed(z)
	s.Advance()
	s.expect(t, kindCommit)
}

func TestEpochEndsAtTheLastCounter(t *testing.T) {
	s := newScript()
	s.hear(asLeader...)
	z, room := s.Room()
	last := z + wire.Zxid(room) - 1
	if want := wire.NewZxid(2, math.MaxUint32); last != want {
		t.Fatalf("there is room through %v, want %v", last, want)
	}
	s.Propose(Batch{First: z, Last: last})
	if _, room = s.Room(); room != 0 {
		t.Fatalf("there is room for %d more", room)
	}
	s.Flushed(last)
	s.Advance()
	s.hear(message{kind: kindAck, zxid: last})
	if s.Committed() != last || s.Status().Phase != Election {
		t.Fatalf("committed %v: %+v", s.Committed(), s.Status())
	}
}

// FuzzReceive offers any two messages to a member at each point of both roles.
func FuzzReceive(f *testing.F) {
	for k := kindStatus; k < kindEnd; k++ {
		f.Add(encode(message{kind: k, previous: first, first: first + 1, zxid: first + 1, number: 2}), encode(statusOf(leading)))
	}
	f.Fuzz(func(t *testing.T, a, b []byte) {
		for _, story := range [][]message{asFollower, asLeader} {
			for at := range len(story) + 1 {
				s := newScript()
				s.hear(story[:at]...)
				for _, data := range [][]byte{a, b} {
					s.Receive(1, data)
					s.Advance()
				}
				if s.Committed() > s.last {
					t.Fatalf("committed %v of a log that ends at %v", s.Committed(), s.last)
				}
			}
		}
	})
}

func TestImportedMajorityWaitsTwentySecondsAtMost(t *testing.T) {
	for initTimeout, want := range map[time.Duration]time.Duration{10 * time.Minute: 20 * time.Second, 5 * time.Second: 5 * time.Second} {
		s, began := &script{}, time.Unix(1, 0)
		s.Node = New(Config{
			ID: 2, Last: first, Committed: first, State: State{AcceptedEpoch: 1, CurrentEpoch: 1},
			Memberships: []Membership{{Voters: majority(1, 2, 3)}}, InitTimeout: initTimeout, SyncTimeout: time.Hour,
		}, s, began)
		s.LinkUp(1)
		alsoImported := status{role: looking, attempt: 1, rank: rank{last: first, id: 1}, accepted: 1, mayLead: true}
		s.hear(message{kind: kindStatus, payload: alsoImported.append(nil)})
		var waited time.Duration
		for s.leader == nil && waited <= initTimeout {
			waited += 100 * time.Millisecond
			s.Tick(began.Add(waited))
			s.Advance()
		}
		if waited != want {
			t.Errorf("with an InitTimeout of %v it stands after %v, want %v", initTimeout, waited, want)
		}
	}
}
