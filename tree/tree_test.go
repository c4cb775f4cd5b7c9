package tree

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zabra/zabra/wire"
)

// What the transactions mean to clients is tested with internal/prepare, which makes them.

func aclOf(perms wire.Perm) []byte {
	return wire.AppendACLs(nil, []wire.ACL{{Perms: perms, Scheme: "world", ID: "anyone"}})
}

var openACL = aclOf(wire.PermAll)

func creating(path string) Effect { return Effect{Kind: Create, Path: path, ACL: openACL} }
func deleting(path string) Effect { return Effect{Kind: Delete, Path: path} }

func apply(t *Tree, effects ...Effect) {
	t.Apply(&Txn{Zxid: t.Applied() + 1, Time: 1, Session: 1, Conn: 1, Timeout: time.Second, Effects: effects})
}

func TestChildSetIsFrozen(t *testing.T) {
	for _, parent := range []string{"", "/p"} {
		tree, names := New(Options{}), []string{"zookeeper"}
		if parent != "" {
			apply(tree, creating(parent), creating(parent+"/zookeeper"))
		}
		for i := range 500 {
			names = append(names, fmt.Sprint("n", i))
			apply(tree, creating(parent+"/"+names[i+1]))
		}
		v := tree.View(parent)
		frozen, encoded := v.Children(), v.AppendChildren(nil)
		v.Release()
		for _, name := range names[1:] {
			apply(tree, deleting(parent+"/"+name), creating(parent+"/x"+name))
		}
		slices.Sort(names)
		if !slices.Equal(slices.Collect(frozen.All()), names) || frozen.Len() != 501 || !slices.Equal(encoded, wire.AppendStrings(nil, names)) {
			t.Errorf("%q has %v", parent, slices.Collect(frozen.All()))
		}
		if got := slices.Collect(frozen.From("n98")); !slices.Equal(got, []string{"n98", "n99", "zookeeper"}) {
			t.Errorf("from n98: %v", got)
		}
	}
	if leaf := (ChildSet{}); leaf.Len() != 0 || slices.Collect(leaf.All()) != nil {
		t.Error("the zero set is not empty")
	}
}

func TestCountDescendants(t *testing.T) {
	tree := New(Options{})
	apply(tree, creating("/a"), creating("/a/b"), creating("/a/b/c"), creating("/a/d"), creating("/ab"))
	for path, want := range map[string]int{"": 8, "/": 8, "/a": 3, "/ab": 0, "/none": 0} {
		if got := tree.CountDescendants(path); got != want {
			t.Errorf("%q: %d, want %d", path, got, want)
		}
	}
}

func TestCensusIsExactAmidWrites(t *testing.T) {
	names := []string{"a", "a!", "a0", "b"} // on both sides of the slash, in byte order
	const stats = QuotaPath + "/a" + statsSuffix
	for seed := range uint64(200) {
		tree, random := New(Options{Shards: 1}), rand.New(rand.NewPCG(seed, 0))
		change := func(times int) {
			for range times {
				path := ""
				for range 1 + random.IntN(4) {
					path += "/" + names[random.IntN(len(names))]
				}
				switch n := tree.Peek(path); {
				case n.Exists() && random.IntN(2) == 0:
					apply(tree, Effect{Kind: SetData, Path: path, Data: make([]byte, random.IntN(9))})
				case n.Exists() && n.NumChildren() == 0:
					apply(tree, deleting(path))
				case !n.Exists() && tree.Peek(Parent(path)).Exists():
					apply(tree, creating(path))
				}
			}
		}
		change(int(seed) * 5)
		c := tree.beginCensus("/a")
		tree.ahead = append(tree.ahead, c)
		// The quota may come before the count is complete, or long after.
		for strides := random.IntN(60); strides > 0; strides-- {
			if !c.done {
				c.advance(tree.find("/a"), 2)
			}
			change(50)
		}
		apply(tree, creating(Parent(stats)), creating(stats))
		var count, bytes int
		for n := range tree.Walk() {
			if strings.HasPrefix(n.Path+"/", "/a/") {
				count, bytes = count+1, bytes+len(n.Data)
			}
		}
		if got, want := string(tree.Peek(stats).Data()), fmt.Sprintf("count=%d,bytes=%d", count, bytes); got != want || len(tree.censuses) > 0 {
			t.Fatalf("seed %d: %s, want %s; %d counts are kept", seed, got, want, len(tree.censuses))
		}
	}
}

func TestQuotaUsesWhatWasCountedAhead(t *testing.T) {
	tree := New(Options{})
	apply(tree, creating("/a"), creating("/a/b"))
	for i := range 2 * MaxCountedAhead {
		tree.CountAhead(fmt.Sprint("/other", i))
	}
	tree.CountAhead("/a")
	if len(tree.censuses) != MaxCountedAhead {
		t.Errorf("%d counts are kept", len(tree.censuses))
	}
	tree.countedAhead("/a").bytes = 77 // Counting again would not find them.
	const stats = QuotaPath + "/a" + statsSuffix
	apply(tree, creating(Parent(stats)), creating(stats))
	if got := string(tree.Peek(stats).Data()); got != "count=2,bytes=77" {
		t.Errorf("the usage is %s", got)
	}
}

func TestACLsAreSharedAndReleased(t *testing.T) {
	tree := New(Options{})
	apply(tree, creating("/a"), creating("/b"))
	for perms := range wire.Perm(100) {
		apply(tree, Effect{Kind: SetACL, Path: "/a", ACL: aclOf(perms)}, Effect{Kind: SetACL, Path: "/b", ACL: aclOf(perms)})
	}
	if a, b := tree.Peek("/a").ACL(), tree.Peek("/b").ACL(); &a[0] != &b[0] || tree.Counts().ACLs != 3 {
		t.Errorf("%d lists", tree.Counts().ACLs)
	}
	if apply(tree, deleting("/a"), deleting("/b")); tree.Counts().ACLs != 2 {
		t.Errorf("%d lists are left", tree.Counts().ACLs)
	}
}

func TestApplyPanicsOnATransactionThatDoesNotFit(t *testing.T) {
	ephemeral := Effect{Kind: Create, Path: "/e", ACL: openACL, Mode: wire.ModeEphemeral}
	for want, effects := range map[string][]Effect{
		`"/a" is missing`:      {creating("/a/b")},
		`"/a" exists`:          {creating("/a"), creating("/a")},
		`"/a" has children`:    {creating("/a"), creating("/a/b"), deleting("/a")},
		`of "/e" is unknown`:   {ephemeral},
		`"/e/a" is ephemeral`:  {{Kind: PutSession}, ephemeral, creating("/e/a")},
		"still has ephemerals": {{Kind: PutSession}, ephemeral, {Kind: CloseSession}},
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got %s, want %s", got, want)
				}
			}()
			apply(New(Options{}), effects...)
		}()
	}
}

type observerFunc func(zxid wire.Zxid, path string)

func (f observerFunc) NodeChanged(zxid wire.Zxid, _ wire.EventType, path string, _ []wire.ACL) {
	f(zxid, path)
}

func TestEveryTouchedShardIsLockedBeforeTheFirstEvent(t *testing.T) {
	tree := New(Options{Seed: 1})
	apply(tree, creating("/a"), creating("/b"))
	events := 0
	tree.Observe(observerFunc(func(zxid wire.Zxid, _ string) {
		events++
		for _, path := range []string{"/a", "/b", "/b/c"} {
			if s := tree.shard(tree.hasher.hash(path)); s.mu.TryRLock() {
				s.mu.RUnlock()
				t.Errorf("%s can be read during event %d", path, events)
			}
		}
		if tree.Applied() >= zxid {
			t.Errorf("the zxid is published before event %d", events)
		}
	}))
	if apply(tree, Effect{Kind: SetData, Path: "/a"}, creating("/b/c")); events != 3 {
		t.Errorf("%d events", events)
	}
}

// Each transaction sets the versions of /a and /b to its zxid, and replaces a child of /a.
func TestReadersAndCopiersBesideApply(t *testing.T) {
	tree := New(Options{Shards: 8, PieceSize: 100})
	child := func(i wire.Zxid) string { return fmt.Sprint("/a/", i) }
	const children = 600
	effects := []Effect{creating("/a"), creating("/b")}
	for i := range wire.Zxid(children) {
		effects = append(effects, creating(child(i+2)))
	}
	apply(tree, effects...)
	txn := func(zxid wire.Zxid) *Txn {
		return &Txn{Zxid: zxid, Effects: []Effect{
			{Kind: SetData, Path: "/a", Version: int32(zxid)}, deleting(child(zxid)), creating(child(zxid + children)),
			{Kind: SetData, Path: child(zxid + 1), Data: []byte("x")}, {Kind: SetData, Path: "/b", Version: int32(zxid)},
		}}
	}
	version := func(path string) int32 {
		v := tree.View(path)
		defer v.Release()
		return v.Stat().Version
	}
	var readers sync.WaitGroup
	var reading atomic.Int32
	read := func(times int, f func()) {
		reading.Add(1)
		readers.Go(func() {
			defer reading.Add(-1)
			for range times {
				f()
			}
		})
	}
	tree.Apply(txn(2))
	read(2000, func() {
		if applied, a, b := tree.Applied(), version("/a"), version("/b"); a < int32(applied) || b < a {
			t.Errorf("at zxid %d: /a at %d, then /b at %d", applied, a, b)
		}
		tree.Freeze(func() {
			if version("/a") != version("/b") {
				t.Error("half a transaction is frozen")
			}
		})
	})
	for range 2 {
		read(50, func() {
			v := tree.View("/a")
			frozen := v.Children()
			v.Release()
			if got := len(slices.Collect(frozen.All())); got != children {
				t.Errorf("%d children", got)
			}
		})
	}
	digests, copies := map[wire.Zxid]uint64{2: tree.Digest()}, map[wire.Zxid]uint64{}
	read(5, func() {
		start, loader := tree.Applied(), NewLoader(Options{Shards: 1})
		for _, piece := range piecesOf(tree) {
			if err := loader.LoadPiece(piece); err != nil {
				t.Error(err)
			}
		}
		end := tree.Applied()
		for zxid := start + 1; zxid <= end; zxid++ {
			loader.Replay(txn(zxid))
		}
		if loaded, err := loader.Finish(end); err != nil {
			t.Error(err)
		} else {
			copies[end] = loaded.Digest()
		}
	})
	for zxid := wire.Zxid(3); reading.Load() > 0 && zxid < 20_000; zxid++ {
		tree.Apply(txn(zxid))
		digests[zxid] = tree.Digest()
	}
	readers.Wait()
	for end, digest := range copies {
		if digest != digests[end] {
			t.Errorf("the copy that ended at %v differs from the tree", end)
		}
	}
}

func TestPrefetchTakesAnyPathsBesideAWriter(t *testing.T) {
	tree, plain := New(Options{Shards: 8}), New(Options{})
	paths := []string{"", "no slash", "/"}
	for i := range 2 * PrefetchWidth {
		paths = append(paths, fmt.Sprint("/n", i))
	}
	var done atomic.Bool
	var reader sync.WaitGroup
	reader.Go(func() {
		for !done.Load() {
			tree.Prefetch(paths)
		}
	})
	for range 50 {
		for _, effect := range []func(string) Effect{creating, deleting} {
			for _, path := range paths[3:] {
				tree.PrefetchForPeek(paths)
				apply(tree, effect(path))
				apply(plain, effect(path))
			}
		}
	}
	done.Store(true)
	if reader.Wait(); tree.Digest() != plain.Digest() {
		t.Error("prefetching changed the tree")
	}
}
