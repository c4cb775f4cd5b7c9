package prepare

import (
	"slices"

	"github.com/zabra/zabra/internal/keeper"
	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Keeper's writes become the effects of ZooKeeper's, so nothing new is stored. Their
// replies cannot be told from the effects alone, and the origin keeps their bodies.

// OpKeeperMulti forwards a multi that may have Keeper's steps. So the origin's settings
// decide whether it may, and not the leader's. No client may send it, and its transaction is a wire.OpMulti.
const OpKeeperMulti wire.Op = -18

// KeeperNeeds is what a write asks of a server that answers as Keeper.
type KeeperNeeds struct {
	Flags keeper.Flags
	// Work is the size of a multi of deletes that could take as long as its recursive removes.
	Work int
	// Refused says that it has a step which refuses turned down.
	Refused bool
}

// NeedsOf shows refuses each step on a path that Keeper keeps for itself.
func NeedsOf(op wire.Op, body []byte, refuses func(op wire.Op, path string) bool) (needs KeeperNeeds) {
	const deleteSize = 32
	note := func(s step, _ int) bool {
		needs.Flags |= opcode.Of(s.op).Flag
		needs.Work = min(needs.Work+int(min(s.limit, maxRemovedNodes))*deleteSize, maxRemovedNodes*deleteSize)
		needs.Refused = needs.Refused || keeper.Owns(s.path) && refuses(s.op, s.path)
		return true
	}
	if op == wire.OpMulti {
		eachStep(body, note)
		return needs
	}
	s, d := step{op: op}, wire.NewDecoder(body)
	s.decode(&d)
	note(s, 0)
	return needs
}

func (p *Preparer) createIfNotExists(s *step) wire.Code {
	if s.mode.IsSequential() {
		return wire.ErrBadArguments
	}
	if code := p.create(s); code != wire.ErrNodeExists {
		return code
	}
	return p.pass()
}

func (p *Preparer) tryRemove(s *step) wire.Code {
	code := p.delete(s)
	if code == wire.ErrNoNode || code == wire.ErrBadVersion || code == wire.ErrNotEmpty {
		return p.pass()
	}
	return code
}

// AppendKeeperReply is AppendReply for a write that is, or has a step that is, one of Keeper's.
func AppendKeeperReply(b []byte, xid wire.Xid, body []byte, txn *tree.Txn, outcomes []tree.Outcome) []byte {
	if txn.Code != wire.OK {
		return AppendReply(b, xid, txn, outcomes)
	}
	b, start := wire.BeginReply(b, xid, txn.Zxid, wire.OK)
	if txn.Op != wire.OpMulti {
		if d := wire.NewDecoder(body); txn.Op == wire.OpCreateIfNotExists {
			b = wire.AppendBuffer(b, d.Buffer())
		}
		return wire.EndFrame(b, start)
	}
	effects := txn.Effects
	eachStep(body, func(s step, _ int) bool {
		if s.op == wire.OpRemoveRecursive {
			effects = effects[slices.IndexFunc(effects, func(e tree.Effect) bool { return e.Kind == tree.Check }):]
		}
		e := &effects[0]
		if opcode.Of(s.op).Flag == 0 {
			s.op = resultOp(e)
		}
		b, effects = wire.AppendMultiHeader(b, s.op, wire.OK), effects[1:]
		if e.Kind == tree.Create || e.Kind == tree.SetData {
			b, outcomes = appendOutcome(b, e, &outcomes[0]), outcomes[1:]
		} else if s.op == wire.OpCreateIfNotExists {
			b = wire.AppendString(b, s.path)
		}
		return true
	})
	return wire.EndFrame(wire.AppendMultiEnd(b), start)
}
