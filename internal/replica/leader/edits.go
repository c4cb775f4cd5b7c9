package leader

import (
	"slices"

	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// edit is the membership that a member's edited file asks for. It has the version
// of the one that it was made from, and lapses with that: its origin then makes it anew.
type edit struct {
	origin wire.ServerID
	config member.Config
	voters zab.Voters
}

// TakeEdit queues a member's edited membership, in place of its last.
func (l *Leader) TakeEdit(origin wire.ServerID, config member.Config) {
	l.dropEdit(origin)
	if err := l.env.Members.CheckEdited(config, l.options.MinVoters); err != nil {
		l.options.Logger.Warn("refusing a member's edited server lines; correct its file", "origin", origin, "cause", err)
		return
	}
	l.edits = append(l.edits, edit{origin: origin, config: config, voters: l.env.Members.VotersOf(config)})
}

func (l *Leader) dropEdit(origin wire.ServerID) {
	l.edits = slices.DeleteFunc(l.edits, func(e edit) bool { return e.origin == origin })
}

// EditIsReady reports whether an edit waits only to be proposed.
func (l *Leader) EditIsReady() bool { return slices.ContainsFunc(l.edits, l.isReady) }

func (l *Leader) isReady(e edit) bool {
	members := l.env.Members
	current := members.Committed()
	_, listed := current.Find(e.origin)
	return listed && members.InData() && !members.Changing() && e.config.Version == current.Version && e.voters.IsQuorum(l.isInStep)
}

func (l *Leader) prepareEdit(p *proposal) {
	at := slices.IndexFunc(l.edits, l.isReady)
	if at < 0 {
		return
	}
	e := l.edits[at]
	l.edits = slices.Delete(l.edits, at, at+1)
	e.config.Version = p.next
	l.options.Logger.Info("proposing edited server lines as a reconfig", "origin", e.origin, "members", e.config.Lines())
	p.add(l.preparer.SetConfig(p.payload, []byte(e.config.Text()), p.next, p.now))
	p.seal()
}
