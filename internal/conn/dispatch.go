package conn

import (
	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/wire"
)

// answers has a function for each opcode that needs no leader. It reports whether
// the connection may go on, which only one on the slow route may deny.
var answers = [...]func(*Conn, request) (keepOpen bool){
	wire.OpPing:                 (*Conn).ping,
	wire.OpSync:                 (*Conn).echoPath,
	wire.OpGetData:              (*Conn).getData,
	wire.OpExists:               (*Conn).exists,
	wire.OpGetChildren:          (*Conn).getChildren,
	wire.OpGetChildren2:         (*Conn).getChildren,
	wire.OpMultiRead:            (*Conn).multiRead,
	wire.OpGetACL:               (*Conn).getACL,
	wire.OpAddWatch:             (*Conn).addWatch,
	wire.OpCheckWatches:         (*Conn).checkWatches,
	wire.OpRemoveWatches:        (*Conn).checkWatches,
	wire.OpSetWatches:           (*Conn).setWatches,
	wire.OpSetWatches2:          (*Conn).setWatches,
	wire.OpWhoAmI:               (*Conn).whoAmI,
	wire.OpGetEphemerals:        (*Conn).getEphemerals,
	wire.OpGetAllChildrenNumber: (*Conn).countDescendants,
	wire.OpAuth:                 (*Conn).addAuth,
	wire.OpSASL:                 (*Conn).stepSASL,
	wire.OpCheck:                (*Conn).check,
	wire.OpCheckNotExists:       (*Conn).check,
	wire.OpCheckStat:            (*Conn).check,
	wire.OpFilteredList:         (*Conn).list,
	wire.OpListWithDetails:      (*Conn).list,
	wire.OpListRecursive:        (*Conn).list,
}

func (c *Conn) answer(r request) (keepOpen bool) { return answers[r.op](c, r) }

// dispatch reports false if the request has to wait.
func (c *Conn) dispatch(r *request) bool {
	if !c.identities.Load().sufficient && r.op != wire.OpAuth && r.op != wire.OpSASL {
		c.refuseUnauthenticated(r)
		return true
	}
	if !c.formSettled {
		c.settleForm(r)
	}
	switch route := c.route(r); {
	case route == opcode.Quick && c.pending.len() > 0:
		return c.deferRead(r)
	case route == opcode.Write:
		return c.write(r)
	case route == opcode.Sync:
		return c.sync(r)
	case !c.awaitIdle():
		return false
	case route == opcode.Slow:
		c.runInBackground(*r, c.answer)
	case route == opcode.Unknown:
		c.log().Warn("closing a client that sent an unknown opcode", "opcode", int(r.op))
		c.endReply(wire.BeginReply(c.out.begin(), r.xid, -1, wire.ErrUnimplemented))
		c.finishLocked()
	default:
		c.answer(*r)
	}
	c.answered++
	return true
}

// route is never opcode.Sized.
func (c *Conn) route(r *request) opcode.Route {
	row := opcode.Of(r.op)
	switch {
	case (row.Flag != 0 || row.Is(opcode.KeeperAlone)) && !c.hub.hasKeeper(row.Flag):
		return opcode.Unknown
	case row.Route != opcode.Sized:
		return row.Route
	case c.asksForLittle(r):
		return opcode.Quick
	}
	return opcode.Slow
}
