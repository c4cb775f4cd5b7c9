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
	var term *leader.Leader
	var change *leader.RulesChange
	r.do(func() {
		if term = r.core.leader; term != nil {
			change = term.ChangeRules(edit)
		}
	})
	if change == nil {
		return 0, errors.New("the leader is changing; try again")
	}
	var outcome leader.RulesChange
	err := r.await(ctx, func() bool {
		if outcome = *change; r.core.leader != term {
			outcome.Err = errors.New("the leader changed meanwhile; list the rules to see whether this took effect")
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
