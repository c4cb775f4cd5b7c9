package zab

import (
	"errors"

	"github.com/zabra/zabra/wire"
)

type kind byte

// Each comment names the fields that the kind uses.
const (
	kindStatus kind = iota + 1 // to every peer; payload: a status

	// From the leader.
	kindNewEpoch  // number: the epoch
	kindTrunc     // zxid: cut everything after it; committed
	kindSnap      //
	kindProposal  // previous, first, zxid, committed, payload
	kindCommit    // committed
	kindNewLeader // zxid: the end of the history; number: the ensemble
	kindUpToDate  //
	kindPing      // number: the round
	kindSynced    // number: the ticket; zxid

	// From a learner.
	kindFirstPromise    // it had not promised this epoch before
	kindRepeatedPromise // it had, perhaps to a rival, so this does not count
	kindPosition        // zxid: the end of its log, after a TRUNC or SNAP; number: its fingerprint
	kindCannotTrunc     //
	kindAckNewLeader    // zxid: durable
	kindAck             // zxid: durable
	kindPong            // number: the round
	kindSync            // number: the ticket

	kindEnd
)

func (k kind) fromLeader() bool {
	switch k {
	case kindNewEpoch, kindTrunc, kindSnap, kindProposal, kindCommit, kindNewLeader, kindUpToDate, kindPing, kindSynced:
		return true
	}
	return false
}

// heartbeat reports whether the kind means the same in any order.
func (k kind) heartbeat() bool { return k == kindPing || k == kindPong }

// message is every kind in one layout, big-endian:
//
//	kind(1) attempt(4) previous(8) first(8) zxid(8) committed(8) number(8) payload
type message struct {
	kind kind
	// attempt ties the message to one attempt of a learner to follow, because
	// a link outlives it.
	attempt                          uint32
	previous, first, zxid, committed wire.Zxid
	number                           uint64
	payload                          []byte
}

var errMalformed = errors.New("zab: malformed message")

func (m *message) appendHeader(b []byte) []byte {
	b = wire.AppendInt32(append(b, byte(m.kind)), int32(m.attempt))
	for _, field := range [...]wire.Zxid{m.previous, m.first, m.zxid, m.committed} {
		b = wire.AppendInt64(b, field)
	}
	return wire.AppendInt64(b, int64(m.number))
}

func decodeMessage(b []byte) (message, error) {
	if len(b) == 0 || b[0] == 0 || kind(b[0]) >= kindEnd {
		return message{}, errMalformed
	}
	d := wire.NewDecoder(b[1:])
	m := message{kind: kind(b[0]), attempt: uint32(d.Int32())}
	m.previous, m.first = wire.Zxid(d.Int64()), wire.Zxid(d.Int64())
	m.zxid, m.committed = wire.Zxid(d.Int64()), wire.Zxid(d.Int64())
	m.number, m.payload = uint64(d.Int64()), d.Rest()
	if d.Err() != nil {
		return message{}, errMalformed
	}
	return m, nil
}

type role int32

const (
	unknown role = iota // no status has come over this link yet
	looking
	following
	standing // a candidate
	leading  // established
)

// status is what a member tells its peers whenever it changes. It serves as
// both ZooKeeper's vote and its FOLLOWERINFO.
type status struct {
	role role
	// leader is whom a follower follows or, with handsOver, the successor.
	leader    wire.ServerID
	handsOver bool
	attempt   uint32
	rank      rank

	flushing bool // it has disk work under way
	mayLead  bool
	retired  bool

	accepted   wire.Epoch
	ensemble   uint64
	founded    bool
	repairing  bool
	membership wire.Zxid // the latest change that it knows to be committed
	roster     []wire.ServerID
	// fingerprint is that of its last batch. The first release neither sends nor reads it.
	fingerprint Fingerprint
}

func (s *status) flags() [7]*bool {
	return [...]*bool{&s.handsOver, &s.rank.favoured, &s.flushing, &s.mayLead, &s.retired, &s.founded, &s.repairing}
}

func (s *status) append(b []byte) []byte {
	b = wire.AppendInt32(b, s.role)
	b = wire.AppendInt64(b, s.leader)
	b = wire.AppendInt32(b, int32(s.attempt))
	b = wire.AppendInt32(b, int32(s.rank.epoch))
	b = wire.AppendInt64(b, s.rank.last)
	b = wire.AppendInt32(b, int32(s.accepted))
	b = wire.AppendInt64(b, int64(s.ensemble))
	b = wire.AppendInt64(b, s.membership)
	for _, flag := range s.flags() {
		b = wire.AppendBool(b, *flag)
	}
	b = wire.AppendInt32(b, int32(len(s.roster)))
	for _, id := range s.roster {
		b = wire.AppendInt64(b, id)
	}
	return wire.AppendInt32(b, int32(s.fingerprint))
}

func decodeStatus(from wire.ServerID, b []byte) (status, error) {
	d := wire.NewDecoder(b)
	s := status{role: role(d.Int32()), leader: wire.ServerID(d.Int64()), attempt: uint32(d.Int32())}
	s.rank = rank{epoch: wire.Epoch(d.Int32()), last: wire.Zxid(d.Int64()), id: from}
	s.accepted, s.ensemble, s.membership = wire.Epoch(d.Int32()), uint64(d.Int64()), wire.Zxid(d.Int64())
	for _, flag := range s.flags() {
		*flag = d.Bool()
	}
	n, _ := d.Count(8)
	for range n {
		s.roster = append(s.roster, wire.ServerID(d.Int64()))
	}
	if len(d.Rest()) > 0 {
		s.fingerprint = Fingerprint(d.Int32())
	}
	if d.Err() != nil || s.role < looking || s.role > leading {
		return status{}, errMalformed
	}
	return s, nil
}
