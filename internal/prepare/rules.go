package prepare

import (
	"errors"

	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/opcode"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// OpSetRules is the leader's own transaction that changes the operators' rules.
const OpSetRules wire.Op = -15

// RulesEdit turns the data of the rules' node into its next. Nil is no node.
type RulesEdit func(data []byte) ([]byte, error)

var (
	errRulesTooEarly = errors.New("rules need feature level 2: upgrade every member, and remove zabra.maxFeatureLevel")
	errRulesNodeUsed = errors.New("a client has made a node at " + control.NodePath + ", where the rules belong; delete it")
)

// rulesACL lets only a superuser read the rules, which name identities and paths.
var rulesACL = []wire.ACL{{Scheme: "world", ID: "anyone"}}

func storedRules(t *tree.Tree) []byte {
	if node := t.Peek(control.NodePath); control.Stored(node) {
		return node.Data()
	}
	return nil
}

// SetRules takes no zxid if it gives an error.
func (p *Preparer) SetRules(batch []byte, edit RulesEdit, zxid wire.Zxid, now int64) (extended []byte, err error) {
	exists := p.nodes.peek(control.NodePath).exists
	switch {
	case p.level < feature.Rules:
		return batch, errRulesTooEarly
	case exists && !p.holdsRules():
		return batch, errRulesNodeUsed
	}
	data, err := edit(p.rules)
	if err != nil {
		return batch, err
	}
	p.begin(OpSetRules, zxid, now)
	p.rules = data
	n := p.nodes.node(control.NodePath)
	if data != nil && !exists {
		parent := p.nodes.node(tree.SystemPath)
		n.nodeState = nodeState{acl: rulesACL}
		p.addChild(parent, n)
		p.emit(tree.Effect{Kind: tree.Create, Path: n.path, ACL: wire.AppendACLs(nil, rulesACL), ParentCreated: parent.created})
	}
	if data != nil {
		p.assign(n, data, control.NodeVersion)
	} else if exists {
		p.remove(n)
	}
	extended, _ = p.finish(batch)
	return extended, nil
}

func (p *Preparer) holdsRules() bool {
	n := p.nodes.peek(control.NodePath)
	return n.exists && n.version == control.NodeVersion
}

// touchesRules finds a step that would change the rules' node, or take its place. Not even a superuser may.
func (p *Preparer) touchesRules(s *step) bool {
	const length = len(control.NodePath)
	switch {
	case len(s.path) < length || s.path[:length] != control.NodePath || opcode.Of(s.op).Is(opcode.Checks):
		return false
	case len(s.path) > length:
		return s.path[length] == '/' && p.holdsRules()
	}
	return isCreate(s.op) || p.holdsRules()
}
