package prepare

import (
	"errors"
	"testing"

	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func (r *rig) appendToRules(text string) error {
	txn, err := r.SetRules(nil, func(data []byte) ([]byte, error) { return []byte(string(data) + text), nil }, r.zxid+1, r.now)
	r.took(txn, err == nil)
	return err
}

func TestAClientsNodeFromBeforeHoldsNoRulesAndIsNotOverwritten(t *testing.T) {
	imported := tree.New(smallTree())
	imported.Apply(&tree.Txn{Effects: []tree.Effect{{
		Kind: tree.Create, Path: control.NodePath, Data: []byte("forged"), ACL: wire.AppendACLs(nil, world(wire.PermAll)), ParentCreated: 1,
	}}})
	r := rigOn(t, imported, Options{})
	c := r.open()
	if err := r.appendToRules("a"); !errors.Is(err, errRulesTooEarly) {
		t.Errorf("at the first level: %v", err)
	}
	r.took(r.RaiseLevel(nil, feature.Rules, r.zxid+1, r.now))
	if err := r.appendToRules("a"); !errors.Is(err, errRulesNodeUsed) || control.Stored(imported.Peek(control.NodePath)) {
		t.Errorf("with a client's node in the way: %v", err)
	}
	r.must(c, remove(control.NodePath))

	if err := errors.Join(r.appendToRules("a"), r.appendToRules("b")); err != nil {
		t.Fatal(err)
	}
	r.expect(c, multi(create("/a"), remove(control.NodePath)), wire.ErrNoAuth) // while those are still in flight
	if data := storedRules(r.tree); string(data) != "ab" {
		t.Errorf("the rules are %q", data)
	}
}
