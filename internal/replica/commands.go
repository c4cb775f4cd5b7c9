package replica

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/zabra/zabra/internal/replica/disk"
	"github.com/zabra/zabra/internal/replica/leader"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// HandOver asks the leader to pass its role to a voter.
func (c *Core) HandOver(to wire.ServerID) error {
	switch {
	case c.seat != nil:
		return ErrSeated
	case !c.standing.inStep:
		return errors.New("there is no leader")
	case c.leader != nil:
		return c.node.HandOver(to)
	case !c.members.Voters().Has(to):
		return fmt.Errorf("server %d has no vote", to)
	}
	c.peers.tell(c.standing.leader, message{kind: msgHandOver, number: uint64(to)})
	return nil
}

// Expire asks the leader, if there is one, to expire a session now.
func (c *Core) Expire(id wire.SessionID) {
	if c.leader != nil {
		c.leader.Expire(id)
	} else if c.standing.inStep {
		c.peers.tell(c.standing.leader, message{kind: msgExpire, number: uint64(id)})
	}
}

// Expiries lists the sessions by time of expiry. Only a leader has any.
func (c *Core) Expiries() []leader.ExpiryBucket {
	if c.leader == nil {
		return nil
	}
	return c.leader.Expiries()
}

// NewSender begins a snapshot, or returns nil if the peer is not a learner here.
func (c *Core) NewSender(learner wire.ServerID, w io.Writer) *disk.Sender {
	if c.err != nil || !slices.ContainsFunc(c.node.Status().Learners, func(l zab.Learner) bool { return l.ID == learner }) {
		return nil
	}
	return c.log.NewSender(learner, c.machine.Tree(), w)
}
