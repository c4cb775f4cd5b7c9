package replica

import (
	"errors"
	"fmt"

	"github.com/zabra/zabra/wire"
)

type noteKind byte

// Each comment names the fields that the kind uses. zab's kinds are below these.
const (
	noteRequests noteKind = 0x80 + iota // to the leader; number: the parcel; payload: its requests
	noteActive                          // to the leader; payload: vec<long> sessions
	noteExpire                          // to the leader; number: the session
	noteHandOver                        // to the leader; number: the successor
	noteTaken                           // from the leader; number: the parcel; zxid
	noteCheck                           // from the leader; zxid: where to compare digests
	noteDigest                          // to every peer; zxid; number: the digest there
	noteMembers                         // to every peer; zxid: the version of a membership; payload: its text
)

// note is a message between replicas that is not zab's, big-endian:
//
//	kind(1) number(8) zxid(8) payload
type note struct {
	kind    noteKind
	number  uint64
	zxid    wire.Zxid
	payload []byte
}

func (c *Core) send(to wire.ServerID, n note) {
	c.message = wire.AppendInt64(append(c.message[:0], byte(n.kind)), int64(n.number))
	c.message = wire.AppendInt64(c.message, n.zxid)
	(*host)(c).Send(to, c.message, n.payload)
}

// Receive takes one message from a peer, and may keep it.
func (c *Core) Receive(from wire.ServerID, message []byte) {
	switch {
	case c.err != nil:
	case len(message) == 0 || noteKind(message[0]) < noteRequests:
		c.node.Receive(from, message)
	default:
		if err := c.receiveNote(from, message); err != nil {
			(*host)(c).Drop(from, err)
			c.node.LinkDown(from, err.Error())
		}
	}
}

// receiveNote ignores what was meant for an earlier leadership. The link keeps
// order, so all of that comes before the two are in step again.
func (c *Core) receiveNote(from wire.ServerID, message []byte) error {
	d := wire.NewDecoder(message[1:])
	n := note{kind: noteKind(message[0]), number: uint64(d.Int64()), zxid: wire.Zxid(d.Int64()), payload: d.Rest()}
	if d.Err() != nil || n.kind > noteMembers {
		return errors.New("malformed message")
	}
	fromLeader := c.serving && c.leader == from
	switch {
	case n.kind < noteTaken && c.node.Serves(from):
		return c.receiveFromLearner(from, n)
	case n.kind == noteTaken && fromLeader:
		c.origin.noteTaken(n.number, n.zxid)
	case n.kind == noteCheck && fromLeader:
		c.checkDigestAt(n.zxid)
	case n.kind == noteDigest:
		c.receiveDigest(from, digest{n.zxid, n.number})
	case n.kind == noteMembers && c.dynamic() && n.zxid > max(c.members.rumoured.Version, c.members.committed.config.Version):
		return c.receiveMembers(string(n.payload))
	}
	return nil
}

func (c *Core) receiveFromLearner(from wire.ServerID, n note) error {
	// A learner can be up to date before its leader's tree is.
	if n.kind == noteRequests {
		c.deliveries = append(c.deliveries, delivery{origin: from, number: n.number, requests: n.payload})
		return nil
	}
	if c.leading == nil {
		return nil
	}
	switch n.kind {
	case noteActive:
		d := wire.NewDecoder(n.payload)
		c.touch(decodeIDs[wire.SessionID](&d))
		return d.Err()
	case noteExpire:
		c.Expire(wire.SessionID(n.number))
	case noteHandOver:
		if err := c.HandOver(wire.ServerID(n.number)); err != nil {
			c.logger.Warn("cannot transfer leadership", "asked_by", from, "error", err)
		}
	}
	return nil
}

// HandOver asks the leader to pass its role to a voter.
func (c *Core) HandOver(to wire.ServerID) error {
	switch {
	case !c.serving:
		return errors.New("there is no leader")
	case c.leading != nil:
		return c.node.HandOver(to)
	case !c.members.voters.Has(to):
		return fmt.Errorf("server %d has no vote", to)
	}
	c.send(c.leader, note{kind: noteHandOver, number: uint64(to)})
	return nil
}

func appendIDs[ID ~int64](b []byte, ids []ID) []byte {
	b = wire.AppendInt32(b, int32(len(ids)))
	for _, id := range ids {
		b = wire.AppendInt64(b, id)
	}
	return b
}

func decodeIDs[ID ~int64](d *wire.Decoder) (ids []ID) {
	n, _ := d.Count(8)
	for range n {
		ids = append(ids, ID(d.Int64()))
	}
	return ids
}
