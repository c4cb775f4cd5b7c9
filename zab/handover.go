package zab

import (
	"errors"
	"fmt"
	"time"

	"github.com/zabra/zabra/wire"
)

// handOverTimeout bounds how long writes pause for a successor to catch up.
const handOverTimeout = time.Second

// handOver is a leader's wish to end its epoch. It proposes nothing more, and
// steps down when all is committed and the successor has flushed it.
type handOver struct {
	cause    string
	deadline time.Time
	named    bool // only successor will do; if it cannot, the leader carries on
	to       wire.ServerID
	slowDisk bool // any successor will do but the leader itself
}

// HandOver asks a leader to pass its role to a voter. If that voter cannot
// catch up within a second, the leader carries on.
func (n *Node) HandOver(to wire.ServerID) error {
	switch l := n.leader; {
	case l == nil || l.phase != Broadcast:
		return errors.New("this server does not lead")
	case to == n.id:
	case !n.members.latest().Voters.Has(to):
		return fmt.Errorf("server %d has no vote", to)
	case !n.Serves(to):
		return fmt.Errorf("server %d is not in step with the leader", to)
	case l.handOver == nil:
		l.leave("leadership was transferred")
		l.handOver.named, l.handOver.to = true, to
	}
	return nil
}

// Retire prepares for a shutdown: a leader hands over, and no member takes a
// new role. Host.Looking tells when a leader is done.
func (n *Node) Retire() { n.retired, n.stale = true, true }

func (l *leader) leave(cause string) {
	l.handOver = &handOver{cause: cause, deadline: l.now.Add(handOverTimeout)}
}

func (l *leader) considerLeaving() {
	if l.handOver == nil {
		switch {
		case l.retired:
			l.leave("this server is stopping")
		case !l.members.isVoter(l.id):
			l.leave("this server is no longer a voter")
		case l.last == wire.NewZxid(l.epoch, l.config.EpochLength):
			l.leave("the epoch has run out of zxids")
		case l.diskTrails():
			l.leave("its disk has stalled, or is far slower than those of its followers")
			l.handOver.slowDisk = true
		default:
			return
		}
	}
	h := l.handOver
	successor, found := l.successor()
	switch {
	case found && l.committed == l.last:
		// While a change of voters is committed but unknown to a successor, it
		// would need the old quorum too. The commit went out just before this.
		l.lookFor(h.cause, election{handsOver: true, successor: successor, favoured: successor == l.id})
	case l.now.Before(h.deadline):
	case h.named:
		l.handOver = nil
	default:
		l.look(h.cause)
	}
}

// successor returns the member to name, if it has flushed the whole log.
func (l *leader) successor() (id wire.ServerID, found bool) {
	h := l.handOver
	if !h.named && !h.slowDisk && l.mayLead() {
		return l.id, l.durable == l.last
	}
	anyone := false
	for _, p := range l.peers {
		if !upToDate(p) || p.retired || !l.members.latest().Voters.Has(p.id) || h.named && p.id != h.to {
			continue
		}
		anyone = true
		if p.learner.acked == l.last {
			id, found = p.id, true
		}
	}
	if !anyone && !h.named {
		return l.id, l.durable == l.last // nobody is left to wait for
	}
	return id, found
}
