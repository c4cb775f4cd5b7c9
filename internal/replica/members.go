package replica

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// membership has one source. With reconfig off, that is the config file. With
// it on, it is /zookeeper/config and the log after it, as soon as they hold a
// membership with a version; nothing else needs to be stored.
type membership struct {
	committed change
	voters    zab.Voters // of committed
	pending   []change   // appended and not yet applied
	// rumoured is the newest that a peer has mentioned. It only says whom to
	// dial, so that a member that was away finds the others.
	rumoured member.Config
	dialled  member.Config

	reported  wire.Zxid // the Version last passed to Hooks.MembersChanged
	reporting bool
}

type change struct {
	since  wire.Zxid
	config member.Config
}

func (m *membership) latest() member.Config {
	if n := len(m.pending); n > 0 {
		return m.pending[n-1].config
	}
	return m.committed.config
}

func (c *Core) dynamic() bool { return c.options.Reconfig && !c.standalone() }

func (c *Core) voters(config member.Config) (voters zab.Voters) {
	if len(config.Members) == 0 {
		return zab.Voters{{ID: c.options.ID, Weight: 1}}
	}
	for _, m := range config.Voters() {
		voters = append(voters, zab.Voter{ID: m.ID, Group: m.Group, Weight: m.Weight})
	}
	return voters
}

func (c *Core) memberships() (list []zab.Membership) {
	for _, each := range append([]change{c.members.committed}, c.members.pending...) {
		list = append(list, zab.Membership{Since: each.since, Voters: c.voters(each.config)})
	}
	return list
}

func (c *Core) loadMembers() error {
	c.members.committed, c.members.pending = change{config: c.options.Members}, nil
	if c.dynamic() {
		node := c.tree.Peek(tree.ConfigPath)
		config, err := member.ParseText(string(node.Data()))
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", tree.ConfigPath, err)
		}
		if config.Version != 0 {
			c.members.committed = change{since: node.Stat().Mzxid, config: config}
		}
	}
	c.redial()
	return nil
}

// noteChange returns the voters that a batch sets, if it sets any.
func (c *Core) noteChange(b zab.Batch) (zab.Voters, error) {
	if !c.dynamic() || b.First != b.Last {
		return nil, nil
	}
	txn := &c.txns[0]
	if _, err := tree.DecodeTxn(b.Payload, b.First, txn); err != nil {
		return nil, err
	}
	text, ok := txn.Config()
	if !ok {
		return nil, nil
	}
	config, err := member.ParseText(string(text))
	if err != nil {
		return nil, err
	}
	if config.Version == 0 {
		config = c.options.Members // from a leader with reconfig off
	}
	c.members.pending = append(c.members.pending, change{since: b.Last, config: config})
	c.redial()
	return c.voters(config), nil
}

func (c *Core) truncateChanges(last wire.Zxid) {
	c.members.pending = slices.DeleteFunc(c.members.pending, func(each change) bool { return each.since > last })
	c.redial()
}

func (c *Core) commitChanges() {
	m := &c.members
	if len(m.pending) == 0 || m.pending[0].since > c.applied {
		return
	}
	for len(m.pending) > 0 && m.pending[0].since <= c.applied {
		m.committed, m.pending = m.pending[0], m.pending[1:]
	}
	c.logger.Info("the membership changed", "version", m.committed.config.Version, "members", m.committed.config.Lines())
	c.redial()
	for _, id := range c.linked {
		c.shareMembers(id)
	}
	c.reportMembers()
}

// reportMembers waits until the member serves, since it passes through old
// memberships while it catches up.
func (c *Core) reportMembers() {
	m, hook := &c.members, c.options.Hooks.MembersChanged
	config := m.committed.config
	if hook == nil || !c.serving || m.reporting || m.reported == config.Version {
		return
	}
	m.reporting, m.reported = true, config.Version
	c.startJob(func() error { hook(config); return nil }, func(error) {
		m.reporting = false
		c.reportMembers()
	})
}

func (c *Core) shareMembers(to wire.ServerID) {
	if config := c.members.latest(); c.dynamic() && config.Version != 0 {
		c.send(to, note{kind: noteMembers, zxid: config.Version, payload: []byte(config.Text())})
	}
}

func (c *Core) receiveMembers(text string) error {
	config, err := member.ParseText(text)
	if err == nil {
		c.members.rumoured = config
		c.redial()
	}
	return err
}

// redial follows every change, and tells the network of everyone who may matter.
func (c *Core) redial() {
	m, file := &c.members, c.options.Members
	m.voters = c.voters(m.committed.config)
	var sources []member.Config
	if _, listed := m.latest().Find(c.options.ID); !listed || file.Version > m.latest().Version {
		sources = append(sources, file)
	}
	sources = append(sources, m.committed.config)
	for _, each := range m.pending {
		sources = append(sources, each.config)
	}
	if m.rumoured.Version > m.latest().Version {
		sources = append(sources, m.rumoured)
	}
	byID := map[wire.ServerID]member.Member{}
	for _, source := range sources {
		for _, each := range source.Members {
			if local, listed := file.Find(each.ID); listed && c.prefersFile(local, each) {
				each.Peers = local.Peers
			}
			if earlier, listed := byID[each.ID]; listed && !earlier.Observer {
				each.Observer = false // it may still be needed for a quorum
			}
			byID[each.ID] = each
		}
	}
	m.dialled = member.Config{Members: slices.SortedFunc(maps.Values(byID), func(a, b member.Member) int { return cmp.Compare(a.ID, b.ID) })}
	if c.env.Links != nil {
		c.env.Links.SetMembers(m.dialled)
	}
}

// prefersFile deals with files that write a server's own host as 0.0.0.0: that
// is the right address to listen on, and of no use to anyone else.
func (c *Core) prefersFile(local, replicated member.Member) bool {
	if local.Peers[0].QuorumPort != replicated.Peers[0].QuorumPort {
		return false
	}
	if local.ID == c.options.ID {
		return member.IsWildcard(local.Peers[0].Host)
	}
	return member.IsWildcard(replicated.Peers[0].Host)
}

// announceMembers has a new leader put its membership in /zookeeper/config.
func (c *Core) announceMembers(d *draft) {
	config := c.members.committed.config
	if !c.dynamic() {
		config.Version = 0
	} else if c.members.committed.since == 0 || config.Version == 0 {
		config.Version = d.next // clients take the mzxid for the version
	} else {
		return
	}
	d.add(c.leading.preparer.SetConfig(d.payload, []byte(config.Text()), d.next, d.now))
	if d.next > d.first {
		d.seal()
		c.leading.announced = d.first
	}
}

func (c *Core) prepareReconfig(d *draft, r *prepare.Request) {
	p := c.leading.preparer
	config, code := c.checkReconfig(r)
	if code != wire.OK {
		d.add(p.Refuse(d.payload, r, code, d.next, d.now))
		return
	}
	config.Version = d.next
	d.add(p.Reconfig(d.payload, r, []byte(config.Text()), d.next, d.now))
	d.seal()
}

// checkReconfig makes ZooKeeper's checks, in its order.
func (c *Core) checkReconfig(r *prepare.Request) (config member.Config, code wire.Code) {
	asked, err := member.DecodeChange(r.Body)
	switch {
	case !c.options.Reconfig:
		return config, wire.ErrReconfigDisabled
	case c.standalone():
		return config, wire.ErrUnimplemented
	case len(c.members.pending) > 0:
		return config, wire.ErrReconfigInProgress
	case err != nil:
		return config, wire.ErrMarshalling
	}
	if config, code = c.members.committed.config.Reconfigure(asked, c.options.MinVoters); code != wire.OK {
		return config, code
	}
	if !c.voters(config).IsQuorum(func(id wire.ServerID) bool { return id == c.options.ID || c.node.Serves(id) }) {
		return config, wire.ErrNewConfigNoQuorum
	}
	if !c.leading.preparer.MayReconfigure(r) {
		return config, wire.ErrNoAuth
	}
	return config, wire.OK
}
