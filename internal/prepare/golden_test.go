package prepare

import (
	"testing"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/rig/golden"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func TestTheLeadersOwnTransactionsAreAsDrawn(t *testing.T) {
	for name, txn := range map[string]tree.Txn{
		"raise_level": {Op: OpRaiseLevel, Level: 2, Effects: []tree.Effect{{Kind: tree.SetFeatureLevel}}},
		"end_session": {
			Op: OpEndSession, Session: 7, Timeout: endingTimeout, Password: [...]byte{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
			Effects: []tree.Effect{{Kind: tree.PutSession}},
		},
		"set_rules": {Op: OpSetRules, Effects: []tree.Effect{
			{Kind: tree.Create, Path: control.NodePath, ACL: wire.AppendACLs(nil, rulesACL), ParentCreated: 3},
			{Kind: tree.SetData, Path: control.NodePath, Data: []byte("[]"), Version: control.NodeVersion},
		}},
		"undo": {
			Op: OpUndo, Client: auth.Describe([]auth.Identity{{Scheme: "ip", ID: "10.0.0.7"}, {Scheme: "digest", ID: "ann:HASH"}}),
			Effects: []tree.Effect{{Kind: tree.Delete, Path: "/a"}},
		},
		"raise_counters": {Op: OpRaiseCounters, Effects: []tree.Effect{{Kind: tree.SetCreated, Path: "/q", ParentCreated: 62}}},
	} {
		expectDrawn(t, "transactions.hex:"+name, txn)
	}
}

func TestKeepersWritesAreAsDrawn(t *testing.T) {
	expectDrawn(t, "keeper.hex:remove_recursive", tree.Txn{Op: wire.OpRemoveRecursive, Session: 7, Conn: 3, Effects: []tree.Effect{
		{Kind: tree.Delete, Path: "/a/b"}, {Kind: tree.Delete, Path: "/a"}, {Kind: tree.Check},
	}})
	r := Request{Session: 7, Conn: 3, Seq: 4, Op: OpKeeperMulti, Body: wire.AppendMultiEnd(nil)}
	golden.BothWays(t, "keeper.hex:forwarded_multi", r, AppendRequest(nil, &r), func(b []byte) (decoded Request, err error) {
		_, err = DecodeRequest(b, &decoded)
		return decoded, err
	})
}

func expectDrawn(t *testing.T, sample string, txn tree.Txn) {
	t.Helper()
	txn.Time = 1000
	golden.BothWays(t, sample, txn, tree.AppendTxn(nil, &txn), func(b []byte) (decoded tree.Txn, err error) {
		_, err = tree.DecodeTxn(b, 0, &decoded)
		return decoded, err
	})
}
