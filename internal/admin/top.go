package admin

import (
	"cmp"
	"slices"

	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/tree"
)

const usualDepth, usualRows = 2, 10

func (m *Monitor) top(c *call) (fields, error) {
	a := argumentsOf(c, "depth", "rows")
	depth, rows := optional(a, "depth", usualDepth, countUpTo(control.MaxDepth)), optional(a, "rows", usualRows, countUpTo(control.MaxRows))
	if a.err != nil {
		return nil, a.err
	}
	caller, err := m.identifyOnlooker(c)
	if err != nil {
		return nil, err
	}
	top, err := m.surveyAll(c, caller, depth, rows)
	if err != nil {
		return nil, err
	}
	return asFields(top)
}

// describeClients gives the console the heaviest clients, and to an operator the rules too.
func (m *Monitor) describeClients(c *call) (fields, error) {
	caller, err := m.identifyOnlooker(c)
	if err != nil {
		return nil, err
	}
	top, err := m.surveyAll(c, caller, usualDepth, usualRows)
	if err != nil {
		return nil, err
	}
	rules := []fields{}
	if caller.isOperator {
		for _, rule := range m.rulesInForce(c).Rules {
			rules = append(rules, fields{
				{"kind", rule.Kind}, {"target", rule.Target}, {"terms", rule.Terms()}, {"since", rule.Since}, {"hits", rule.Hits},
				{"covers", limitedBy(rule.Rule, top)},
			})
		}
	}
	return fields{{"top", top}, {"rules", rules}}, nil
}

// limitedBy names the addresses, identities and subtrees of a report that a rule limits.
func limitedBy(rule control.Rule, top *control.Top) []string {
	names := []string{}
	if target, err := control.ParseTarget(rule.Target); err == nil && rule.Kind == control.Limit {
		for _, row := range slices.Concat(top.Addresses, top.Sessions, top.Identities, top.Subtrees) {
			if name := cmp.Or(row.Address, row.Name); target.Covers(name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func (m *Monitor) surveyAll(c *call, caller *onlooker, depth, rows int) (*control.Top, error) {
	answers, missing, err := m.gatherFor(caller, c, question{TrafficDepth: depth})
	if err != nil {
		return nil, err
	}
	top := &control.Top{Missing: missing, Restricted: !caller.isOperator}
	for _, one := range answers {
		t := one.Traffic
		top.Members = append(top.Members, control.MemberLoad{Member: one.member, Role: one.Role, Presence: one.Presence, Load: t.Total})
		top.Total.Add(t.Total, 1)
		for _, row := range t.Sessions {
			row.Member = &one.member
			top.Sessions = append(top.Sessions, row)
		}
		for _, row := range t.Subtrees {
			for ; !caller.sees(row.Name) && row.Name != "/"; row.Name = tree.Parent(row.Name) {
				row.Hidden = true
			}
			top.Subtrees = append(top.Subtrees, row)
		}
		if caller.isOperator {
			top.Identities = append(top.Identities, t.Identities...)
		}
		top.Addresses, top.Operations = append(top.Addresses, t.Addresses...), append(top.Operations, t.Operations...)
	}
	for _, table := range []*[]control.Row{&top.Addresses, &top.Sessions, &top.Identities, &top.Operations, &top.Subtrees} {
		*table = control.Heaviest(sumByName(*table), rows)
	}
	return top, nil
}

func sumByName(rows []control.Row) []control.Row {
	type key struct {
		name   string
		hidden bool
	}
	sums, places := []control.Row{}, make(map[key]int)
	for _, row := range rows {
		if i, seen := places[key{row.Name, row.Hidden}]; seen {
			sums[i].Add(row.Load, 1)
		} else {
			places[key{row.Name, row.Hidden}], sums = len(sums), append(sums, row)
		}
	}
	return sums
}
