package replica

import (
	"context"
	"errors"

	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/replica/leader"
	"github.com/zabra/zabra/wire"
)

// ChangeRules has this member, which must lead, commit an edit of the operators' rules.
// The edit runs under the core lock.
func (r *Replica) ChangeRules(ctx context.Context, edit prepare.RulesEdit) (wire.Zxid, error) {
	return r.commitOrder(ctx, &leader.Order{Prepare: func(p *prepare.Preparer, batch []byte, zxid wire.Zxid, now int64) ([]byte, error) {
		return p.SetRules(batch, edit, zxid, now)
	}}, "list the rules to see whether this took effect")
}

// Amend has this member, which must lead, commit an operator's changes of nodes. It returns a verdict on each.
func (r *Replica) Amend(ctx context.Context, a *prepare.Amendments) ([]wire.Code, wire.Zxid, error) {
	var verdicts []wire.Code
	zxid, err := r.commitOrder(ctx, &leader.Order{Prepare: func(p *prepare.Preparer, batch []byte, zxid wire.Zxid, now int64) (extended []byte, err error) {
		extended, verdicts, err = p.Amend(batch, a, zxid, now)
		return extended, err
	}}, "this may have taken effect")
	if err != nil {
		return nil, 0, err
	}
	return verdicts, zxid, nil
}

func (r *Replica) commitOrder(ctx context.Context, order *leader.Order, ifInDoubt string) (wire.Zxid, error) {
	if err := r.refuseIfSeated(); err != nil {
		return 0, err
	}
	var term *leader.Leader
	r.do(func() {
		if term = r.core.leader; term != nil {
			term.TakeOrder(order)
		}
	})
	if term == nil {
		return 0, errors.New("the leader is changing; try again")
	}
	var outcome leader.Order
	err := r.await(ctx, func() bool {
		if outcome = *order; r.core.leader != term {
			outcome.Err = errors.New("the leader changed meanwhile; " + ifInDoubt)
		}
		return outcome.Err != nil || outcome.Zxid != 0 && r.core.machine.Applied() >= outcome.Zxid
	})
	if err != nil {
		return 0, err
	}
	return outcome.Zxid, outcome.Err
}

// AwaitApplied waits until this member's tree has reached z.
func (r *Replica) AwaitApplied(ctx context.Context, z wire.Zxid) error {
	return r.await(ctx, func() bool { return r.core.machine.Applied() >= z })
}
