package prepare

import (
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// AppendReply appends the whole frame that answers a write, a closeSession or a
// reconfig, from its transaction and what tree.Apply returned for it.
func AppendReply(b []byte, xid wire.Xid, txn *tree.Txn, outcomes []tree.Outcome) []byte {
	code := txn.Code
	if txn.Steps > 0 {
		code = wire.OK // A multi's failure is told step by step.
	}
	b, start := wire.BeginReply(b, xid, txn.Zxid, code)
	switch {
	case txn.Steps > 0:
		b = appendFailedMulti(b, txn)
	case code != wire.OK:
	case txn.Op == wire.OpMulti:
		b = appendMulti(b, txn.Effects, outcomes)
	case txn.Op == wire.OpReconfig:
		b = wire.AppendStat(wire.AppendBuffer(b, txn.Effects[0].Data), &outcomes[0].Stat)
	case len(outcomes) > 0:
		b = appendOutcome(b, &txn.Effects[0], &outcomes[0])
	}
	return wire.EndFrame(b, start)
}

func appendOutcome(b []byte, e *tree.Effect, outcome *tree.Outcome) []byte {
	if e.Kind == tree.Create {
		if b = wire.AppendString(b, outcome.Path); !e.WithStat {
			return b
		}
	}
	return wire.AppendStat(b, &outcome.Stat)
}

func appendMulti(b []byte, effects []tree.Effect, outcomes []tree.Outcome) []byte {
	for i := range effects {
		e := &effects[i]
		b = wire.AppendMultiHeader(b, resultOp(e), wire.OK)
		if e.Kind == tree.Create || e.Kind == tree.SetData {
			b, outcomes = appendOutcome(b, e, &outcomes[0]), outcomes[1:]
		}
	}
	return wire.AppendMultiEnd(b)
}

func resultOp(e *tree.Effect) wire.Op {
	switch {
	case e.Kind == tree.Create && e.WithStat:
		return wire.OpCreate2
	case e.Kind == tree.Create:
		return wire.OpCreate
	case e.Kind == tree.Delete:
		return wire.OpDelete
	case e.Kind == tree.SetData:
		return wire.OpSetData
	}
	return wire.OpCheck
}

func appendFailedMulti(b []byte, txn *tree.Txn) []byte {
	for range txn.FailedStep {
		b = wire.AppendMultiError(b, wire.OK)
	}
	b = wire.AppendMultiError(b, txn.Code)
	for range txn.Steps - txn.FailedStep - 1 {
		b = wire.AppendMultiError(b, wire.ErrRuntimeInconsistency)
	}
	return wire.AppendMultiEnd(b)
}
