package replica

import "github.com/zabra/zabra/wire"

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
	c.tellMembers()
}

// tellMembers waits until the member is in step, since it passes through old
// memberships while it catches up. The hook writes files, so it runs as a job.
func (c *Core) tellMembers() {
	told, hook, config := &c.told, c.options.Hooks.MembersChanged, c.members.Committed()
	if hook == nil || !c.standing.inStep || told.telling || told.version == config.Version {
		return
	}
	told.telling, told.version = true, config.Version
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
