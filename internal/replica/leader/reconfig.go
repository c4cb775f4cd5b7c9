package leader

import (
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// announceMembers has a new leader put its membership in /zookeeper/config.
func (l *Leader) announceMembers(p *proposal) {
	config := l.env.Members.Committed()
	switch {
	case !l.env.Members.Dynamic():
		config.Version = 0
	case l.env.Members.InData():
		return
	default:
		config.Version = p.next // clients take the mzxid for the version
	}
	if p.add(l.preparer.SetConfig(p.payload, []byte(config.Text()), p.next, p.now)) {
		p.seal()
		l.announced = p.first
	}
}

func (l *Leader) prepareReconfig(p *proposal, r *prepare.Request) {
	config, code := l.checkReconfig(r)
	if code != wire.OK {
		p.add(l.preparer.Refuse(p.payload, r, code, p.next, p.now))
		return
	}
	config.Version = p.next
	p.add(l.preparer.Reconfig(p.payload, r, []byte(config.Text()), p.next, p.now))
	p.seal()
}

func (l *Leader) isInStep(id wire.ServerID) bool {
	return id == l.env.Members.ID || l.env.Broadcast.Serves(id)
}

// checkReconfig makes ZooKeeper's checks, in its order.
func (l *Leader) checkReconfig(r *prepare.Request) (config member.Config, code wire.Code) {
	members := l.env.Members
	asked, err := member.DecodeChange(r.Body)
	switch {
	case !members.Reconfig:
		return config, wire.ErrReconfigDisabled
	case members.Standalone():
		return config, wire.ErrUnimplemented
	case members.Changing():
		return config, wire.ErrReconfigInProgress
	case err != nil:
		return config, wire.ErrMarshalling
	}
	if config, code = members.Committed().Reconfigure(asked, l.options.MinVoters); code != wire.OK {
		return config, code
	}
	if !members.VotersOf(config).IsQuorum(l.isInStep) {
		return config, wire.ErrNewConfigNoQuorum
	}
	if !l.preparer.MayReconfigure(r) {
		return config, wire.ErrNoAuth
	}
	return config, wire.OK
}
