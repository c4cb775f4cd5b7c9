package admin

import (
	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/tree"
)

func (m *Monitor) top(c *call) (fields, error) {
	a := argumentsOf(c, "depth", "rows")
	depth, rows := optional(a, "depth", 2, countUpTo(control.MaxDepth)), optional(a, "rows", 10, countUpTo(control.MaxRows))
	if a.err != nil {
		return nil, a.err
	}
	caller, err := m.identifyOnlooker(c.r)
	if err != nil {
		return nil, err
	}
	answers, missing, err := m.gatherFor(caller, c, question{TrafficDepth: depth})
	if err != nil {
		return nil, err
	}
	top := control.Top{Missing: missing, Restricted: !caller.isOperator}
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
	return asFields(top)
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
