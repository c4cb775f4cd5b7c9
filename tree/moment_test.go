package tree

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zabra/zabra/wire"
)

func describeBelow(parent View, peek func(View, func(string, View) bool)) (lines []string) {
	var children []View
	peek(parent, func(path string, child View) bool {
		lines, children = append(lines, fmt.Sprint(path, string(child.Data()), child.ACL(), child.Stat())), append(children, child)
		return true
	})
	for _, child := range children {
		lines = append(lines, describeBelow(child, peek)...)
	}
	return lines
}

func changeAtRandom(tree *Tree, random *rand.Rand) {
	path := "/q"
	for range 1 + random.IntN(3) {
		path += fmt.Sprint("/", random.IntN(3))
	}
	switch node, number := tree.Peek(path), random.Int32N(1000); {
	case !tree.Peek(Parent(path)).Exists():
	case !node.Exists():
		apply(tree, creating(path))
	case number%4 == 0:
		apply(tree, Effect{Kind: SetData, Path: path, Data: fmt.Append(nil, number), Version: number})
	case number%4 == 1:
		apply(tree, Effect{Kind: SetACL, Path: path, ACL: aclOf(wire.Perm(number % 32)), Version: number})
	case node.NumChildren() == 0:
		apply(tree, deleting(path))
	}
}

func TestMomentStaysAsItWas(t *testing.T) {
	tree, random := New(Options{}), rand.New(rand.NewPCG(1, 0))
	apply(tree, creating("/q"), creating(QuotaPath+"/q"), creating(QuotaPath+"/q"+statsSuffix))
	root := tree.Peek("/")
	wanted := map[*Moment][]string{}
	for range 30 {
		var want []string
		m := tree.FreezeMoment(func() { want = describeBelow(root, View.PeekChildren) })
		wanted[m] = want
		for range 20 {
			changeAtRandom(tree, random)
		}
	}
	for m, want := range wanted {
		got := describeBelow(root, func(parent View, visit func(string, View) bool) { m.PeekChildren(parent, "", visit) })
		if m.End(); !slices.Equal(got, want) {
			t.Fatalf("it shows\n%q, not\n%q", got, want)
		}
	}
	if len(tree.moments) > 0 {
		t.Error("moments are kept after their end")
	}
}
