package tree

import (
	"testing"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/wire"
)

func raising(t *Tree, level wire.FeatureLevel) *Txn {
	return &Txn{Zxid: t.Applied() + 1, Level: level, Effects: []Effect{{Kind: SetFeatureLevel}}}
}

func TestLevelIsDecodedAppliedAndDigested(t *testing.T) {
	tree := sampleTree()
	before, raise := tree.Digest(), raising(tree, feature.Highest)
	var decoded Txn
	if _, err := DecodeTxn(AppendTxn(nil, raise), raise.Zxid, &decoded); err != nil {
		t.Fatal(err)
	}
	if tree.Apply(&decoded); tree.FeatureLevel() != feature.Highest || tree.Digest() == before {
		t.Errorf("level %d, and the digest went from %x to %x", tree.FeatureLevel(), before, tree.Digest())
	}
	if _, err := DecodeTxn(AppendTxn(nil, raising(tree, feature.Base)), raise.Zxid, new(Txn)); err == nil {
		t.Error("a transaction may set the first level")
	}
}

func TestLevelSurvivesAFuzzyCopy(t *testing.T) {
	for name, test := range map[string]struct{ inCopy, replayed bool }{
		"in the copy": {true, false}, "in the log": {false, true}, "in both": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			tree := sampleTree()
			raise, pieces := raising(tree, feature.Highest), piecesOf(tree)
			if tree.Apply(raise); test.inCopy {
				pieces = piecesOf(tree)
			}
			loader := NewLoader(Options{})
			for _, piece := range pieces {
				if err := loader.LoadPiece(piece); err != nil {
					t.Fatal(err)
				}
			}
			if test.replayed {
				loader.Replay(raise)
			}
			loaded, err := loader.Finish(raise.Zxid)
			if err != nil {
				t.Fatal(err)
			}
			if loaded.FeatureLevel() != feature.Highest || loaded.Digest() != tree.Digest() {
				t.Errorf("level %d, digests %x and %x", loaded.FeatureLevel(), loaded.Digest(), tree.Digest())
			}
		})
	}
}

// Members of the first release compare their digests with ours.
func TestFirstLevelHasTheDigestOfTheFirstRelease(t *testing.T) {
	const released uint64 = 0x6c8b73634b4fb4ae
	tree := New(Options{})
	apply(tree, Effect{Kind: PutSession}, creating("/a"))
	loaded, err := loadPieces(piecesOf(tree)...)
	if err != nil {
		t.Fatal(err)
	}
	for _, each := range []*Tree{tree, loaded} {
		if each.FeatureLevel() != feature.Base || each.Digest() != released {
			t.Errorf("level %d, digest %#x", each.FeatureLevel(), each.Digest())
		}
	}
}
