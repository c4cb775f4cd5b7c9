package replica

import (
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// toldMembers is what Hooks.MembersChanged knows.
type toldMembers struct {
	version wire.Zxid
	telling bool
}

func (c *Core) membersChanged() {
	config := c.members.Committed()
	c.logger.Info("the membership changed", "version", config.Version, "members", config.Lines())
	for _, id := range c.peers.linked {
		c.shareMembers(id)
	}
	c.pursueEdit()
	c.tellMembers()
}

// tellMembersAtStart calls the hook itself, before there is a core lock.
func (c *Core) tellMembersAtStart() {
	if hook := c.options.Hooks.MembersChanged; hook != nil && !c.members.EditPending() {
		hook(c.beginTelling())
	}
}

func (c *Core) beginTelling() member.Config {
	config := c.members.Committed()
	c.told.version = config.Version
	c.members.Rewriting(config)
	c.log.SaveFiles(c.members.Files())
	return config
}

// tellMembers waits until the member is in step, since it passes through old
// memberships while it catches up. The hook writes files, so it runs as a job,
// and not while they hold an edit that it would undo.
func (c *Core) tellMembers() {
	told, hook := &c.told, c.options.Hooks.MembersChanged
	if hook == nil || !c.standing.inStep || c.members.EditPending() || told.telling || told.version == c.members.Committed().Version {
		return
	}
	told.telling = true
	config := c.beginTelling()
	c.log.StartJob(func() error { hook(config); return nil }, func(error) {
		told.telling = false
		c.tellMembers()
	})
}

func (c *Core) shareMembers(to wire.ServerID) {
	if config := c.members.Latest(); c.members.Dynamic() && config.Version != 0 {
		c.peers.tell(to, message{kind: msgMembers, zxid: config.Version, payload: []byte(config.Text())})
	}
}
