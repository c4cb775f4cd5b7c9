package tree

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zabra/zabra/wire"
)

// family is the children of /p, in a tree and in a map.
type family struct {
	tree  *Tree
	names map[string]bool
}

func newFamily() *family {
	f := &family{tree: New(Options{Shards: 4}), names: map[string]bool{}}
	f.apply(Create, "/p")
	return f
}

func (f *family) apply(kind EffectKind, path string) {
	acl := wire.AppendACLs(nil, []wire.ACL{{Perms: wire.PermAll, Scheme: "world", ID: "anyone"}})
	f.tree.Apply(&Txn{Zxid: f.tree.Applied() + 1, Effects: []Effect{{Kind: kind, Path: path, ACL: acl}}})
}

func (f *family) toggle(name string) {
	if f.names[name] {
		f.apply(Delete, "/p/"+name)
		delete(f.names, name)
	} else {
		f.apply(Create, "/p/"+name)
		f.names[name] = true
	}
}

func (f *family) check(t *testing.T) {
	t.Helper()
	v := f.tree.View("/p")
	defer v.Release()
	want := wire.AppendStrings(nil, slices.AppendSeq([]string{}, slices.Values(slices.Sorted(maps.Keys(f.names)))))
	if !bytes.Equal(v.AppendChildren(nil), want) {
		t.Fatalf("the list of %d children is wrong", len(f.names))
	}
	if size, _ := v.ChildrenSize(); size != len(want) {
		t.Fatalf("its size is given as %d, and is %d", size, len(want))
	}
}

func (f *family) listed() bool { return f.tree.find("/p").children.listing.Load() != nil }

func TestListingFollowsEveryChange(t *testing.T) {
	for seed := range uint64(30) {
		random, f := rand.New(rand.NewPCG(seed, 0)), newFamily()
		population := []int{12, 100, 700}[seed%3]
		for step := range 3 * population {
			n := random.IntN(population)
			f.toggle(strconv.Itoa(n) + strings.Repeat("x", []int{0, 3, 20, 20, 20, 3 * runBytes}[n%(3+int(seed%4))]))
			if step%7 == 0 {
				f.check(t)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(f.names)) {
			f.toggle(name)
			f.check(t)
		}
	}
}

func TestListingIsKeptOnlyWhileItIsReadAndBounded(t *testing.T) {
	f := newFamily()
	for i := range 100 {
		f.toggle(strconv.Itoa(i))
	}
	f.check(t)
	if f.toggle("a"); !f.listed() {
		t.Fatal("one change dropped the listing")
	}
	for range 200 {
		f.toggle("a")
	}
	if f.listed() {
		t.Error("a listing that nobody reads is kept")
	}
	f.toggle(strings.Repeat("x", maxListingBytes))
	if f.check(t); f.listed() {
		t.Error("a listing above the limit is kept")
	}
}
