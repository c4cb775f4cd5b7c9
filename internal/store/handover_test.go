package store

import (
	"testing"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

func TestHandoverServesOneOpen(t *testing.T) {
	_, source := populated(0, false)
	for _, zxid := range []wire.Zxid{0, wire.NewZxid(70_000, 0)} {
		o := tiny(vfs.NewMem(1))
		o.Handover, o.Loaders = new(Handover), 2
		check(Create(t.Context(), o, Seed{Tree: source.tree, Zxid: zxid}))
		for _, wantSame := range []bool{zxid == 0, false} {
			s, recovered, err := Open(o)
			check(err)
			if got := recovered.Tree; (got == source.tree) != wantSame || got.Digest() != source.tree.Digest() {
				t.Errorf("from %v: want the seed's own tree: %v, got\n%s", zxid, wantSame, dump(got))
			}
			check(s.Close())
		}
	}
}

func TestHandoverDoesNotHideADamagedSnapshot(t *testing.T) {
	_, source := populated(0, false)
	o := tiny(vfs.NewMem(1))
	o.Handover = new(Handover)
	check(Create(t.Context(), o, Seed{Tree: source.tree}))
	h := (&directories{Options: o.withDefaults()}).history(o.Handover.history)
	path := h.path(must(h.snapshots())[0])
	contents := must(vfs.ReadFile(o.FS, path))
	contents[len(contents)/2] ^= 1
	check(vfs.ReplaceFile(o.FS, path, contents))
	if _, _, err := Open(o); !IsDamage(err) {
		t.Errorf("got %v", err)
	}
}
