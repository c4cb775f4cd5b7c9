package leader

import (
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/wire"
)

// RulesChange is an edit of the operators' rules. Once it is prepared, it has a zxid or an error.
type RulesChange struct {
	edit prepare.RulesEdit
	Zxid wire.Zxid
	Err  error
}

// ChangeRules queues an edit, which is given the rules as all earlier ones leave them.
func (l *Leader) ChangeRules(edit prepare.RulesEdit) *RulesChange {
	change := &RulesChange{edit: edit}
	l.rulesChanges = append(l.rulesChanges, change)
	return change
}

func (l *Leader) prepareRules(p *proposal) {
	if !p.open() || len(l.rulesChanges) == 0 {
		return
	}
	change := l.rulesChanges[0]
	l.rulesChanges = l.rulesChanges[1:]
	payload, err := l.preparer.SetRules(p.payload, change.edit, p.next, p.now)
	if change.Err = err; p.add(payload, err == nil) {
		change.Zxid = p.next - 1
	}
}
