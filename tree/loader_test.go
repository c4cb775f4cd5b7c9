package tree

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/wire"
)

func piecesOf(t *Tree) (pieces [][]byte) {
	for copier, more := t.NewCopier(), true; more; {
		var piece []byte
		piece, more = copier.Next(nil)
		pieces = append(pieces, piece)
	}
	return pieces
}

func loadPieces(pieces ...[]byte) (*Tree, error) {
	loader := NewLoader(Options{Shards: 2})
	for _, piece := range pieces {
		if err := loader.LoadPiece(piece); err != nil {
			return nil, err
		}
	}
	return loader.Finish(0)
}

func loadNodes(sessions []Session, nodes ...Node) (*Tree, error) {
	loader := NewLoader(Options{Shards: 2})
	for _, n := range nodes {
		if err := loader.PutNode(n); err != nil {
			return nil, err
		}
	}
	for _, s := range sessions {
		loader.PutSession(s)
	}
	return loader.Finish(0)
}

func TestImportedNodesKeepEveryFieldThroughASnapshot(t *testing.T) {
	acl := []wire.ACL{{Perms: 3, Scheme: "digest", ID: "u:h"}}
	sessions := []Session{{ID: -5, Timeout: time.Minute, Password: [16]byte{15: 1}, Owner: 1 << 63, Seq: 1 << 31}}
	nodes := []Node{
		{Path: "/", Data: []byte("root"), ACL: []wire.ACL{}, Created: 9},
		{Path: "/a", ACL: acl, Czxid: 1, Mzxid: 2, Pzxid: 3, Ctime: 5, Mtime: 4, Version: -6, Aversion: 7, Created: 8, Kind: Container},
		{Path: "/a/e", Data: []byte{}, ACL: acl, Kind: Ephemeral, Owner: -5},
		{Path: "/a-ttl", ACL: acl, Kind: Expiring, TTL: MaxTTLMillis * time.Millisecond},
	}
	imported, err := loadNodes(sessions, nodes[2], Node{Path: "/a"}, nodes[3], nodes[1], Node{Path: ""}, nodes[0])
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := loadPieces(piecesOf(imported)...)
	if err != nil {
		t.Fatal(err)
	}
	reserved := reservedNodes()
	want := append(nodes, reserved[1], reserved[3], reserved[2])
	if got := slices.Collect(loaded.Walk()); !reflect.DeepEqual(got, want) || !slices.Equal(loaded.Sessions(), sessions) {
		t.Errorf("got %+v, %+v", got, loaded.Sessions())
	}
	if !slices.Equal(loaded.Ephemerals(-5), []string{"/a/e"}) || loaded.Digest() != imported.Digest() {
		t.Errorf("ephemerals %v, digests %x and %x", loaded.Ephemerals(-5), loaded.Digest(), imported.Digest())
	}
}

func TestLoaderRefusesWhatIsNotATree(t *testing.T) {
	for want, nodes := range map[string][]Node{
		`parent of "/a/b"`:    {{Path: "/a/b"}},
		`parent of "/e/b"`:    {{Path: "/e", Kind: Ephemeral, Owner: 1}, {Path: "/e/b"}},
		"unknown session 0x2": {{Path: "/e", Kind: Ephemeral, Owner: 2}},
		`"/a/"`:               {{Path: "/a/"}},
		`"/kind"`:             {{Path: "/kind", Kind: 9}},
		`"/ttl"`:              {{Path: "/ttl", Kind: Expiring, TTL: -time.Second}},
		`"/zookeeper/quota"`:  {{Path: QuotaPath, Kind: Container}},
	} {
		if _, err := loadNodes([]Session{{ID: 1}}, nodes...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEveryFieldCountsInTheDigest(t *testing.T) {
	seen := map[uint64]string{}
	note := func(what any, sessions []Session, nodes ...Node) {
		tree, err := loadNodes(sessions, nodes...)
		if err != nil {
			t.Fatal(err)
		}
		if other, ok := seen[tree.Digest()]; ok {
			t.Errorf("%+v has the digest of %s", what, other)
		}
		seen[tree.Digest()] = fmt.Sprintf("%+v", what)
	}
	for _, n := range []Node{
		{}, {Path: "b"}, {Data: []byte{}}, {Data: []byte("b")}, {Data: []byte("c")}, {ACL: make([]wire.ACL, 1)},
		{Czxid: 1}, {Mzxid: 1}, {Pzxid: 1}, {Ctime: 1}, {Mtime: 1}, {Version: 1}, {Aversion: 1}, {Created: 1},
		{Kind: Container}, {Kind: Expiring}, {Kind: Expiring, TTL: time.Second}, {Kind: Ephemeral, Owner: 1}, {Kind: Ephemeral, Owner: 2},
	} {
		n.Path = "/a" + n.Path
		note(n, []Session{{ID: 1}, {ID: 2}}, n)
	}
	for _, s := range []Session{{}, {ID: 1}, {Timeout: time.Second}, {Password: [16]byte{1}}, {Password: [16]byte{15: 1}}, {Owner: 1}, {Seq: 1}} {
		note(s, []Session{s})
	}
}

func TestAHugeSharedACLIsNotRepeatedForEachNode(t *testing.T) {
	tree := New(Options{PieceSize: 10_000})
	huge := wire.AppendACLs(nil, make([]wire.ACL, 2000))
	for i := range 100 {
		apply(tree, Effect{Kind: Create, Path: fmt.Sprint("/", i), ACL: huge})
	}
	if size := len(slices.Concat(piecesOf(tree)...)); size > 2*len(huge) {
		t.Errorf("%d bytes, for one list of %d", size, len(huge))
	}
}

func TestACopyEndsAlthoughAQueueGrowsFaster(t *testing.T) {
	tree, added := New(Options{PieceSize: 1}), 0
	apply(tree, creating("/q"))
	for copier, more := tree.NewCopier(), true; more; _, more = copier.Next(nil) {
		for range 2 {
			added++
			apply(tree, creating(fmt.Sprintf("/q/%010d", added)))
		}
		if added > 10*walkBatch {
			t.Fatal("the copy is chasing the queue")
		}
	}
}
