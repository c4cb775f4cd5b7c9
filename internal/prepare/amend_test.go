package prepare

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func (r *rig) raiseLevel() { r.took(r.RaiseLevel(nil, feature.Highest, r.zxid+1, r.now)) }

func (r *rig) amend(want wire.Code, step Amendment) {
	r.Helper()
	txn, verdicts, err := r.Amend(nil, &Amendments{Op: OpUndo, Steps: []Amendment{step}}, r.zxid+1, r.now)
	if r.took(txn, err == nil); err != nil || verdicts[0] != want {
		r.Errorf("kind %d of %s: %v, %v; want %v", step.Kind, step.Path, verdicts, err, want)
	}
}

func TestCountersRiseAndNeverFall(t *testing.T) {
	r := newRig(t, Options{})
	c := r.open()
	r.must(c, create("/q"))
	raise := Amendment{Kind: tree.SetCreated, Path: "/q", Counter: 62}
	if _, _, err := r.Amend(nil, &Amendments{Steps: []Amendment{raise}}, r.zxid+1, r.now); !errors.Is(err, ErrAmendmentsTooEarly) {
		t.Fatalf("at the first level: %v", err)
	}
	r.raiseLevel()
	r.drain()
	loader := tree.NewLoader(smallTree())
	for copier, more := r.tree.NewCopier(), true; more; {
		var piece []byte
		if piece, more = copier.Next(nil); loader.LoadPiece(piece) != nil {
			t.Fatal("a piece does not load")
		}
	}
	r.amend(wire.OK, raise)
	r.amend(wire.OK, Amendment{Kind: tree.SetCreated, Path: "/q", Counter: 5})
	for len(r.inFlight) > 0 {
		applied := r.applyOne()
		loader.Replay(&applied.txn)
	}
	if replayed, err := loader.Finish(r.zxid); err != nil || replayed.Digest() != r.tree.Digest() {
		t.Errorf("a replay gives another tree: %v", err)
	}
	if got := r.must(c, create("/q/n-").in(wire.ModeSequential)).txn.Effects[0].Path; got != "/q/n-0000000062" {
		t.Errorf("the next name is %s", got)
	}
}

func TestAmendmentsYieldToWritesInFlight(t *testing.T) {
	r := newRig(t, Options{})
	c := r.open()
	r.raiseLevel()
	seen := map[string]Revision{}
	for _, path := range []string{"/set", "/acl", "/again", "/parent", "/locked"} {
		seen[path] = Revision{Czxid: r.must(c, create(path).guarded(world(wire.PermAll))).txn.Zxid}
	}
	r.must(c, setACL("/locked", world(0)))
	r.send(c, setData("/set", "x"), setACL("/acl", world(wire.PermRead)), remove("/again"), create("/again"),
		create("/parent/child"), create("/lock").in(wire.ModeEphemeral))
	for _, path := range []string{"/set", "/acl", "/again"} {
		for _, kind := range []tree.EffectKind{tree.SetData, tree.SetACL, tree.Delete} {
			r.amend(wire.ErrBadVersion, Amendment{Kind: kind, Path: path, Seen: seen[path]})
		}
	}
	r.amend(wire.ErrNotEmpty, Amendment{Kind: tree.Delete, Path: "/parent", Seen: seen["/parent"]})
	r.amend(wire.ErrNodeExists, Amendment{Kind: tree.Create, Path: "/set"})
	r.amend(wire.ErrNoNode, Amendment{Kind: tree.Create, Path: "/missing/child"})
	r.amend(wire.ErrNoChildrenForEphemerals, Amendment{Kind: tree.Create, Path: "/lock/child"})
	r.amend(wire.ErrNoChildrenForEphemerals, Amendment{Kind: tree.Delete, Path: "/lock", Seen: Revision{Czxid: r.zxid}})
	r.amend(wire.ErrBadArguments, Amendment{Kind: tree.Create, Path: "/new", Mode: wire.ModeEphemeral})
	r.amend(wire.ErrBadArguments, Amendment{Kind: tree.Create, Path: control.NodePath})
	r.amend(wire.ErrBadArguments, Amendment{Kind: tree.SetData, Path: tree.ConfigPath})
	r.amend(wire.ErrBadArguments, Amendment{Kind: tree.Delete, Path: tree.QuotaPath})
	r.amend(wire.OK, Amendment{Kind: tree.Create, Path: "/locked/child", ACL: world(0)})
	if r.drain(); !r.tree.Peek("/locked/child").Exists() || string(r.tree.Peek("/set").Data()) != "x" {
		t.Error("the tree does not show the verdicts")
	}
}

func TestAClientIsDescribedOnceAndWithoutItsHash(t *testing.T) {
	r := newRig(t, Options{})
	c := r.open(auth.Identity{Scheme: "ip", ID: "10.0.0.7"})
	if client := r.must(c, create("/a")).txn.Client; client != nil {
		t.Fatalf("the first level stores %q", client)
	}
	r.raiseLevel()
	r.expect(c, create("/a"), wire.ErrNodeExists)
	first, second := r.must(c, setData("/a", "1")).txn.Client, r.must(c, setData("/a", "2")).txn.Client
	c.ids = append(c.ids, auth.Identity{Scheme: "digest", ID: "ann:HASH"})
	third := r.must(c, multi(setData("/a", "3"))).txn.Client
	want := []auth.Identity{c.ids[0], {Scheme: "digest", ID: "ann"}}
	if !slices.Equal(auth.DecodeIdentities(nil, first), want[:1]) || second != nil || !slices.Equal(auth.DecodeIdentities(nil, third), want) {
		t.Errorf("the writes hold %q, %q and %q", first, second, third)
	}
	var copied []byte
	for copier, more := r.tree.NewCopier(), true; more; {
		var piece []byte
		piece, more = copier.Next(nil)
		if err := tree.ScanPiece(piece, func(*tree.Node) {}, func(_ wire.SessionID, client []byte) { copied = client }); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(copied, third) {
		t.Errorf("a snapshot holds %q", copied)
	}
}
