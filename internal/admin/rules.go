package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/zabra/zabra/internal/auth/audit"
	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// This file changes and lists the limits, bans and drains.

// ruleChange goes to the leader, which applies it to the rules as they then are.
type ruleChange struct {
	Rule   control.Rule
	Remove bool
}

func newChange(a *arguments, kind control.Kind, target string) *ruleChange {
	return &ruleChange{control.Rule{Kind: kind, Target: target, Since: time.Now().UnixMilli()}, optional(a, "remove", false, strconv.ParseBool)}
}

func (m *Monitor) changeRules(c *call, change *ruleChange, order *audit.Order) (fields, error) {
	if order.Target, order.Terms = change.Rule.Target, change.Rule.Terms(); change.Remove {
		order.Terms = "removed"
	}
	if !c.Serving {
		return nil, failure(http.StatusServiceUnavailable, "this server has no leader")
	}
	ctx, cancel := withPatience(c.r.Context(), orderPatience)
	defer cancel()
	a, err := m.ask(ctx, c.view, c.Leader, question{Change: change})
	if err == nil {
		err = m.server.Replica().AwaitApplied(ctx, a.Zxid)
	}
	switch _, refused := errors.AsType[statusError](err); {
	case refused:
		return nil, err
	case errors.Is(err, replica.ErrSeated):
		return nil, failure(http.StatusConflict, "%w", err)
	case errors.Is(err, replica.ErrLevelTooLow):
		return nil, failure(http.StatusConflict, "cannot ask the leader, server %d: %w", c.Leader, err)
	case err != nil:
		return nil, failure(http.StatusServiceUnavailable, "no word from the leader, server %d: %w; list the rules to see whether this took effect", c.Leader, err)
	case change.Remove:
		return fields{{"removed", fields{{"kind", change.Rule.Kind}, {"target", change.Rule.Target}}}}, nil
	}
	return fields{{"rule", change.Rule}}, nil
}

// commitChange runs on the leader. With no change, it only drops the bans that have lapsed.
func (m *Monitor) commitChange(ctx context.Context, change *ruleChange) (wire.Zxid, error) {
	ctx, cancel := withPatience(ctx, orderPatience)
	defer cancel()
	status := m.server.Replica().Status()
	zxid, err := m.server.Replica().ChangeRules(ctx, func(data []byte) ([]byte, error) {
		rules, err := control.Decode(data)
		rules = slices.DeleteFunc(rules, func(r control.Rule) bool { return r.Lapsed(time.Now()) })
		if err == nil && change != nil {
			rules, err = m.applyChange(rules, change, &status)
		}
		if err != nil {
			return nil, err
		}
		return rules.Encode()
	})
	if _, hasStatus := errors.AsType[statusError](err); err != nil && !hasStatus && ctx.Err() == nil {
		err = statusError{http.StatusConflict, err}
	}
	return zxid, err
}

func (m *Monitor) applyChange(rules control.Rules, change *ruleChange, status *replica.Status) (control.Rules, error) {
	kind, target := change.Rule.Kind, change.Rule.Target
	switch {
	case change.Remove && !rules.Has(kind, target):
		return nil, failure(http.StatusNotFound, "there is no %s for %s", kind, target)
	case change.Remove:
		return rules.Without(kind, target), nil
	case kind == control.Drain:
		if err := m.checkDrain(rules, target, status); err != nil {
			return nil, err
		}
	}
	return rules.With(change.Rule)
}

func (m *Monitor) checkDrain(rules control.Rules, target string, leader *replica.Status) error {
	members := leader.Members.Members
	takesClients := func(other member.Member) bool {
		inStep := slices.ContainsFunc(leader.Learners, func(l replica.Learner) bool { return l.ID == other.ID && l.Synced })
		serves := inStep || other.ID == leader.ID && m.server.Config.Ensemble.LeaderServes
		return serves && fmt.Sprint(other.ID) != target && !rules.Has(control.Drain, fmt.Sprint(other.ID))
	}
	switch {
	case len(members) == 0:
		return errors.New("the clients of a standalone server have nowhere to go")
	case !slices.ContainsFunc(members, func(one member.Member) bool { return fmt.Sprint(one.ID) == target }):
		return failure(http.StatusNotFound, "there is no server %s", target)
	case !slices.ContainsFunc(members, takesClients):
		return errors.New("no other member would take its clients: they are all down or drained")
	}
	return nil
}

// dropLapsedBans lets the rules' node go with the last of them.
func (m *Monitor) dropLapsedBans(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			if slices.ContainsFunc(m.server.Hub.Rules().All(), func(r *control.Enforced) bool { return r.Lapsed(now) }) {
				_, _ = m.commitChange(ctx, nil) // Only the leader can, and it tries again.
			}
		}
	}
}

func (m *Monitor) listRules(c *call) (fields, error) { return asFields(m.rulesInForce(c)) }

func (m *Monitor) rulesInForce(c *call) control.RuleList {
	answers, missing := m.gather(c, question{Hits: true})
	list := control.RuleList{Rules: []control.ListedRule{}, Missing: missing}
	for _, rule := range m.server.Hub.Rules().All() {
		listed := control.ListedRule{Rule: rule.Rule}
		for _, one := range answers {
			if i := slices.IndexFunc(one.Hits, func(theirs control.ListedRule) bool { return theirs.Rule == rule.Rule }); i >= 0 {
				if listed.Hits += one.Hits[i].Hits; rule.Kind == control.Drain && rule.Target == fmt.Sprint(one.member) {
					listed.Sessions = &one.Presence.Sessions
				}
			}
		}
		if !rule.Lapsed(time.Now()) {
			list.Rules = append(list.Rules, listed)
		}
	}
	return list
}
