package tree

import (
	"encoding/hex"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/wire"
)

func sampleTxns() []Txn {
	return []Txn{
		{Op: wire.OpCreateSession, Session: 1, Conn: 2, Timeout: time.Second, Password: [16]byte{1, 15: 2}, Effects: []Effect{{Kind: PutSession}}},
		{Op: wire.OpMulti, Time: 3, Session: 1, Conn: 2, Seq: 1, Effects: []Effect{
			{Kind: Create, Path: "/a", ACL: openACL, Mode: wire.ModeTTL, TTL: time.Minute, WithStat: true, ParentCreated: 4},
			{Kind: Create, Path: "/a/e", Data: []byte{}, ACL: openACL, Mode: wire.ModeEphemeral, ParentCreated: 1},
			{Kind: SetData, Path: "/a", Data: []byte("x"), Version: -7},
			{Kind: SetACL, Path: "/a", ACL: aclOf(1), Version: 1},
			{Kind: Create, Path: "/zookeeper/quota/a", ACL: openACL},
			{Kind: Create, Path: "/zookeeper/quota/a/zookeeper_stats", ACL: openACL},
			{Kind: Check},
		}},
		{Op: wire.OpMulti, Session: 1, Conn: 2, Seq: 2, Code: wire.ErrNoNode, Steps: 3, FailedStep: 2},
		{Op: wire.OpCloseSession, Session: 1, Effects: []Effect{deleting("/a/e"), {Kind: CloseSession}}},
	}
}

func sampleTree() *Tree {
	tree := New(Options{Shards: 2})
	for i, txn := range sampleTxns()[:3] {
		txn.Zxid = wire.Zxid(i + 1)
		tree.Apply(&txn)
	}
	return tree
}

func TestTransactionsDecodeWholeOrNotAtAll(t *testing.T) {
	for _, want := range sampleTxns() {
		var got Txn
		encoded := AppendTxn(nil, &want)
		if rest, err := DecodeTxn(append(encoded, 9), 0, &got); err != nil || len(rest) != 1 || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v, want %+v", got, err, want)
		}
		for size := range encoded {
			if _, err := DecodeTxn(encoded[:size], 0, &got); err == nil {
				t.Errorf("%v decodes from %d of %d bytes", want.Op, size, len(encoded))
			}
		}
	}
}

// Logs and snapshots outlive a release, and members of different releases compare digests.
func TestFormatsDoNotDrift(t *testing.T) {
	txn := Txn{Op: wire.OpSetData, Time: 1, Session: 2, Conn: 3, Seq: 4, Effects: []Effect{{Kind: SetData, Path: "/a", Data: []byte("x"), Version: 5}}}
	n := Node{Path: "/a", Czxid: 1, Mzxid: 3, Pzxid: 4, Ctime: 4, Mtime: 9, Version: 6, Aversion: 7, Created: 8, Kind: Ephemeral, Owner: 9}
	for want, got := range map[string][]byte{
		"0a 00 0000000000000001 0000000000000002 0000000000000003 08 02 03 000000022f61 0000000178 0a": AppendTxn(nil, &txn),
		"03 000000022f61 ffffffff 00 02 04 06 08 0a 0c 0e 10 01 12":                                    appendNode(nil, &n, 0),
	} {
		if hex.EncodeToString(got) != strings.ReplaceAll(want, " ", "") {
			t.Errorf("got %x, want %s", got, want)
		}
	}
	if got := sampleTree().Digest(); got != 0x6d8e869ac417a55c {
		t.Errorf("digest %#x", got)
	}
}

// FuzzTxn also replays what decodes, which must work on any tree.
func FuzzTxn(f *testing.F) {
	var all []byte
	for _, txn := range sampleTxns() {
		all = AppendTxn(all, &txn)
		f.Add(AppendTxn(nil, &txn))
		f.Add(slices.Clone(all))
	}
	f.Fuzz(func(t *testing.T, batch []byte) {
		loader := NewLoader(Options{Shards: 1, Seed: 1})
		for len(batch) > 0 {
			var txn, again Txn
			var err error
			if batch, err = DecodeTxn(batch, 1, &txn); err != nil {
				break
			}
			if _, err := DecodeTxn(AppendTxn(nil, &txn), 1, &again); err != nil || !reflect.DeepEqual(txn, again) {
				t.Fatalf("%+v became %+v, %v", txn, again, err)
			}
			loader.Replay(&txn)
		}
		if tree, err := loader.Finish(1); err == nil {
			requireCopiable(t, tree)
		}
	})
}

func FuzzPiece(f *testing.F) {
	f.Add(piecesOf(sampleTree())[0])
	f.Fuzz(func(t *testing.T, piece []byte) {
		if tree, err := loadPieces(piece); err == nil {
			requireCopiable(t, tree)
		}
	})
}

func requireCopiable(t *testing.T, tree *Tree) {
	again, err := loadPieces(piecesOf(tree)...)
	if err != nil || again.Digest() != tree.Digest() || again.Counts() != tree.Counts() {
		t.Fatalf("the copy differs: %v", err)
	}
}
