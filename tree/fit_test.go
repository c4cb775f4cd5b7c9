package tree

import (
	"math/rand/v2"
	"testing"

	"github.com/zabra/zabra/wire"
)

// A transaction must fit exactly if its effects fit one after another.
func TestATransactionFitsWholeOrChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	acl := wire.AppendACLs(nil, []wire.ACL{{Perms: wire.PermAll, Scheme: "world", ID: "anyone"}})
	paths, kinds := []string{"/a", "/a/b", "/c"}, []EffectKind{Create, Create, Create, Delete, Delete, SetData, PutSession, CloseSession}
	var history []Txn
	whole, fitted := New(Options{Shards: 2}), 0
	for z := range wire.Zxid(3000) {
		if z%50 == 0 {
			whole, history = New(Options{Shards: 2}), nil
		}
		txn := Txn{Zxid: z + 1, Session: wire.SessionID(1 + random.IntN(2))}
		for range 1 + random.IntN(4) {
			txn.Effects = append(txn.Effects, Effect{
				Kind: kinds[random.IntN(len(kinds))], Path: paths[random.IntN(len(paths))], ACL: acl, Mode: wire.CreateMode(random.IntN(2)),
			})
		}
		stepwise := New(Options{Shards: 2})
		for i := range history {
			stepwise.Apply(&history[i])
		}
		before := stepwise.Digest()
		for i := range txn.Effects {
			step := txn
			step.Effects = txn.Effects[i : i+1]
			_, _ = stepwise.TryApply(&step) // LastMisfit tells.
		}
		want := stepwise.Digest()
		if stepwise.LastMisfit() != 0 {
			want = before
		}
		_, err := whole.TryApply(&txn)
		if (err != nil) != (stepwise.LastMisfit() != 0) || whole.Digest() != want || whole.Applied() != txn.Zxid {
			t.Fatalf("%+v gives %v, and a digest of %x for %x", txn, err, whole.Digest(), want)
		}
		if err == nil {
			history, fitted = append(history, txn), fitted+1
		}
	}
	if fitted < 300 {
		t.Errorf("only %d fitted", fitted)
	}
}
