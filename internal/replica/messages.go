package replica

import (
	"errors"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/jute"
	"github.com/zabra/zabra/internal/replica/leader"
	"github.com/zabra/zabra/internal/replica/machine"
	"github.com/zabra/zabra/wire"
)

type messageKind byte

// Each comment names the fields that the kind uses. zab's kinds are below these.
const (
	msgRequests  messageKind = 0x80 + iota // to the leader; number: the bundle; payload: its requests
	msgActive                              // to the leader; payload: vec<long> sessions, which it does not confirm
	msgExpire                              // to the leader; number: the session
	msgHandOver                            // to the leader; number: the successor
	msgTaken                               // from the leader; number: the bundle; zxid
	msgCompareAt                           // from the leader; zxid: where to compare digests
	msgDigest                              // to every peer; zxid; number: the digest there
	msgMembers                             // to every peer; zxid: the version of a membership; payload: its text

	// From feature.Leases on, by express.
	msgReport       // to the leader; number: the report; payload: vec<long> sessions
	msgConfirmation // from the leader; number: the report; zxid: committed; payload: vec<long> sessions refused

	// From feature.EditedFiles on.
	msgEdit // to the leader; payload: the text of the committed membership, with the sender's edit made

	// From feature.Room on.
	msgRoom    // to the leader; payload: a room.Report
	msgVerdict // from the leader; number: 1 while writes are refused for want of disk

	// From feature.Questions on, between any two members.
	msgQuestion // number: the question; payload: for Options.Answer
	msgAnswer   // number: the question; payload: the answer, or none from a member that is too busy
)

var errMalformed = errors.New("malformed message")

// message is one between replicas that is not zab's, big-endian:
//
//	kind(1) number(8) zxid(8) payload
type message struct {
	kind    messageKind
	number  uint64
	zxid    wire.Zxid
	payload []byte
}

func (m *message) appendHeader(b []byte) []byte {
	return wire.AppendInt64(wire.AppendInt64(append(b, byte(m.kind)), int64(m.number)), m.zxid)
}

// decodeMessage needs at least the kind.
func decodeMessage(data []byte) (message, error) {
	d := wire.NewDecoder(data[1:])
	m := message{kind: messageKind(data[0]), number: uint64(d.Int64()), zxid: wire.Zxid(d.Int64()), payload: d.Rest()}
	if d.Err() != nil {
		return message{}, errMalformed
	}
	return m, nil
}

func (m *message) sessions() ([]wire.SessionID, error) {
	d := wire.NewDecoder(m.payload)
	ids := jute.Longs[wire.SessionID](&d)
	return ids, d.Err()
}

// LinkUp reports a new link to a peer.
func (c *Core) LinkUp(id wire.ServerID) {
	if c.err == nil {
		c.peers.add(id)
	}
	if c.err == nil && c.seat == nil {
		c.shareMembers(id)
		c.node.LinkUp(id)
	}
}

// LinkDown reports the end of a link.
func (c *Core) LinkDown(id wire.ServerID, cause error) {
	c.peers.remove(id)
	c.digests.Forget(id)
	if c.standing.inStep && c.standing.leader == id && c.forwarder.blameUntaken(c.log.State().CurrentEpoch) {
		c.logger.Error("closing all clients, because two leaders in a row were lost with the same requests in hand")
		c.options.Clients.Dismiss()
	}
	if c.err == nil {
		c.node.LinkDown(id, cause.Error())
	}
}

// Receive takes one message from a peer, and may keep it.
func (c *Core) Receive(from wire.ServerID, data []byte) {
	switch {
	case c.err != nil, c.seat != nil:
	case len(data) == 0 || messageKind(data[0]) < msgRequests:
		c.node.Receive(from, data)
	default:
		m, err := decodeMessage(data)
		if err == nil {
			err = c.receive(from, m)
		}
		c.dropIf(from, err)
	}
}

func (c *Core) dropIf(from wire.ServerID, err error) {
	if err != nil {
		c.peers.drop(from, err)
		c.node.LinkDown(from, err.Error())
	}
}

// receive ignores what was meant for an earlier leadership. The link keeps order,
// so all of that comes before the two are in step again. Reports and their
// confirmations may come late, and are true whenever they do.
func (c *Core) receive(from wire.ServerID, m message) error {
	switch m.kind {
	case msgRequests, msgActive, msgExpire, msgHandOver, msgReport, msgEdit, msgRoom:
		if c.node.Serves(from) {
			return c.receiveFromLearner(from, m)
		}
	case msgTaken, msgCompareAt, msgConfirmation, msgVerdict:
		if c.standing.inStep && c.standing.leader == from {
			return c.receiveFromLeader(m)
		}
	case msgDigest:
		c.digests.Receive(from, machine.Digest{Zxid: m.zxid, Sum: m.number})
	case msgMembers:
		return c.members.Hear(from, m.zxid, m.payload)
	default:
		return errMalformed
	}
	return nil
}

func (c *Core) receiveFromLeader(m message) error {
	switch m.kind {
	case msgTaken:
		c.forwarder.noteTaken(m.number, m.zxid)
	case msgCompareAt:
		c.digests.CompareAt(m.zxid)
	case msgVerdict:
		c.noteDiskFull(m.number == 1)
	case msgConfirmation:
		refused, err := m.sessions()
		if err != nil {
			return err
		}
		c.confirmed(m.number, m.zxid, refused)
	}
	return nil
}

func (c *Core) receiveFromLearner(from wire.ServerID, m message) error {
	if c.leader == nil {
		c.peers.early = append(c.peers.early, received{from, m})
		return nil
	}
	switch m.kind {
	case msgRequests:
		c.leader.Take(leader.Bundle{Origin: from, Number: m.number, Requests: m.payload})
	case msgExpire:
		c.leader.Expire(wire.SessionID(m.number))
	case msgHandOver:
		if err := c.HandOver(wire.ServerID(m.number)); err != nil {
			c.logger.Warn("cannot transfer leadership", "asked_by", from, "error", err)
		}
	case msgRoom:
		return c.receiveRoom(from, m.payload)
	case msgEdit:
		return c.receiveEdit(from, m.payload)
	case msgActive, msgReport:
		return c.receiveReport(from, m)
	}
	return nil
}

func (c *Core) receiveReport(from wire.ServerID, m message) error {
	sessions, err := m.sessions()
	switch number := m.number; {
	case err != nil:
	case m.kind == msgActive:
		c.leader.Hear(sessions)
	default:
		c.hearReport(sessions, func(committed wire.Zxid, refused []wire.SessionID) {
			// The member may have come back as a release that knows no such message.
			if c.env.Links.Level(from) >= feature.Leases {
				c.peers.tellExpress(from, message{kind: msgConfirmation, number: number, zxid: committed, payload: jute.AppendLongs(nil, refused)})
			}
		})
	}
	return err
}

func (c *Core) receiveEarly() {
	early := c.peers.early
	c.peers.early = nil
	for _, r := range early {
		c.dropIf(r.from, c.receive(r.from, r.message))
	}
}
