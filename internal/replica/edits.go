package replica

import (
	"fmt"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// This file takes an edit of the server lines from a member's file to the leader.

// reviewFile says, at the start, how the file stands to the data.
func (c *Core) reviewFile() {
	switch latest := c.members.Latest(); {
	case c.members.EditPending():
		c.logger.Info("the server lines were edited; their addresses apply now, and the leader will be asked to commit them", "members", c.members.Edited().Lines())
	case c.members.FileIsStale():
		c.logger.Warn("the server lines in the file are out of date; using the membership in the data", "version", latest.Version, "members", latest.Lines())
	}
	c.log.SaveFiles(c.members.Files())
}

// pursueEdit runs for each new leader and each new membership. It waits until the
// member is in step, since an old membership may show the edit by chance.
func (c *Core) pursueEdit() {
	if !c.members.EditPending() || !c.standing.inStep || !c.members.InData() {
		return
	}
	if c.members.SettleEdit() {
		c.logger.Info("the membership shows the edited server lines")
		c.log.SaveFiles(c.members.Files())
		return
	}
	switch edited := c.members.Edited(); {
	case c.editObstacle() != "":
	case c.leader != nil:
		c.leader.TakeEdit(c.options.ID, edited)
	default:
		c.peers.tell(c.standing.leader, message{kind: msgEdit, payload: []byte(edited.Text())})
	}
}

func (c *Core) receiveEdit(from wire.ServerID, text []byte) error {
	edited, err := member.ParseText(string(text))
	if err == nil {
		c.leader.TakeEdit(from, edited)
	}
	return err
}

// editObstacle says what keeps the pending edit from the leader, and what to do.
func (c *Core) editObstacle() string {
	if !c.standing.inStep {
		return "there is no leader, and a quorum of the old voters must agree: start them. If they are gone for good, " +
			"give every member the same server lines, in which a majority holds the data, and start every member once with reconfigEnabled=false"
	}
	if _, listed := c.members.Committed().Find(c.options.ID); !listed {
		return "this server is not a member: make the same edit on one that is and restart it, or use reconfig"
	}
	if err := c.members.CheckEdited(c.members.Edited(), c.options.MinVoters); err != nil {
		return fmt.Sprintf("%v: correct the file, and restart this server", err)
	}
	if leader := c.standing.leader; c.leader == nil && c.env.Links.Level(leader) < feature.EditedFiles {
		return fmt.Sprintf("leader %d is at feature level %d: upgrade it or raise zabra.maxFeatureLevel there, or use reconfig", leader, feature.Base)
	}
	return ""
}

// whyEditWaits takes a leader that has the edit to wait for the only thing that it does wait for.
func (c *Core) whyEditWaits() string {
	if obstacle := c.editObstacle(); obstacle != "" {
		return obstacle
	}
	return "too few of the new voters are in step with the leader: start them, or undo the edit and restart this server"
}
