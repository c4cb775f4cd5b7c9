package store

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

var (
	codec    = snapshot.NewCodec(0)
	tinyTree = tree.Options{Shards: 4, Seed: 1, PieceSize: 200}
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func tiny(disk vfs.FS) Options {
	return Options{FS: disk, DataDir: "/data", LogDir: "/logs", SegmentSize: 1024, Codec: codec, Loaders: 1, Tree: tinyTree, ID: 0xabc}
}

// dump is everything in a tree, as text.
func dump(t *tree.Tree) string {
	var text strings.Builder
	fmt.Fprintln(&text, t.Applied(), t.Digest(), t.Counts(), t.Sessions())
	for node := range t.Walk() {
		fmt.Fprintf(&text, "%+v\n", node)
	}
	return text.String()
}

// script is an endless random history. It may run ahead of any server.
type script struct {
	random  *rand.Rand
	tree    *tree.Tree
	batches []txnlog.Batch
	digests map[wire.Zxid]uint64
	level   wire.FeatureLevel // if set, each epoch raises it
}

func newScript(seed uint64) *script {
	t := tree.New(tinyTree)
	return &script{random: rand.New(rand.NewPCG(seed, 2)), tree: t, digests: map[wire.Zxid]uint64{0: t.Digest()}}
}

// after returns the batch that follows z.
func (s *script) after(z wire.Zxid) txnlog.Batch {
	for s.tree.Applied() <= z {
		b := txnlog.Batch{First: s.tree.Applied() + 1}
		if len(s.batches)%25 == 0 {
			b.First = wire.NewZxid(b.First.Epoch()+1, 1)
		}
		b.Last = b.First + wire.Zxid(s.random.IntN(4))
		for z := b.First; z <= b.Last; z++ {
			txn := s.invent(z)
			b.Payload = tree.AppendTxn(b.Payload, txn)
			s.tree.Apply(txn)
			s.digests[z] = s.tree.Digest()
		}
		s.batches = append(s.batches, b)
	}
	return s.batches[slices.IndexFunc(s.batches, func(b txnlog.Batch) bool { return b.Last > z })]
}

// invent works on few paths, so that nodes are often deleted and made again.
func (s *script) invent(z wire.Zxid) *tree.Txn {
	txn := &tree.Txn{Zxid: z, Time: int64(z.Counter()), Session: wire.SessionID(1 + s.random.IntN(3)), Conn: 7, Op: wire.OpMulti}
	if s.level != 0 && z.Counter() == 14 {
		return &tree.Txn{Zxid: z, Level: s.level, Effects: []tree.Effect{{Kind: tree.SetFeatureLevel}}}
	}
	session, open := s.tree.Session(txn.Session)
	if !open {
		txn.Timeout, txn.Effects = time.Second, []tree.Effect{{Kind: tree.PutSession}}
		return txn
	}
	txn.Seq = session.Seq + 1
	if s.random.IntN(30) == 0 {
		for _, path := range s.tree.Ephemerals(txn.Session) {
			txn.Effects = append(txn.Effects, tree.Effect{Kind: tree.Delete, Path: path})
		}
		txn.Effects = append(txn.Effects, tree.Effect{Kind: tree.CloseSession})
		return txn
	}
	var path string
	for depth := 1 + s.random.IntN(3); depth > 0; depth-- {
		path += "/" + string(rune('a'+s.random.IntN(3)))
		if v := s.tree.Peek(path); !v.Exists() || v.Node().Kind == tree.Ephemeral {
			break
		}
	}
	txn.Effects = []tree.Effect{s.change(path)}
	return txn
}

func (s *script) change(path string) tree.Effect {
	e := tree.Effect{
		Path: path,
		Data: bytes.Repeat([]byte{byte('A' + s.random.IntN(26))}, s.random.IntN(20)),
		ACL:  wire.AppendACLs(nil, []wire.ACL{{Perms: wire.Perm(29 + s.random.IntN(3)), Scheme: "world", ID: "anyone"}}),
	}
	switch v, n := s.tree.Peek(path), s.random.IntN(4); {
	case !v.Exists():
		e.Kind, e.Mode, e.ParentCreated = tree.Create, wire.CreateMode(n/3), s.tree.Peek(tree.Parent(path)).Node().Created+1
	case n < 2 && v.NumChildren() == 0:
		e.Kind = tree.Delete
	case n == 2:
		e.Kind, e.Version = tree.SetACL, v.Node().Aversion+1
	default:
		e.Kind, e.Version = tree.SetData, v.Node().Version+1
	}
	return e
}

func createTxn(path string, data []byte) []byte {
	acl := wire.AppendACLs(nil, []wire.ACL{{Perms: 31, Scheme: "world", ID: "anyone"}})
	return tree.AppendTxn(nil, &tree.Txn{Op: wire.OpCreate, Effects: []tree.Effect{{Kind: tree.Create, Path: path, Data: data, ACL: acl}}})
}

// server drives a store as a replica does.
type server struct {
	*Store
	script    *script
	tree      *tree.Tree
	unapplied []txnlog.Batch
	committed wire.Zxid // the end of the last batch that has begun to apply
	acked     wire.Zxid
}

func start(o Options, script *script) (*server, error) {
	s, recovered, err := Open(o)
	if err != nil {
		return nil, err
	}
	srv := &server{Store: s, script: script}
	srv.reset(recovered)
	return srv, nil
}

func (s *server) reset(r *Recovered) {
	s.tree, s.unapplied, s.committed, s.acked = r.Tree, r.Tail, r.Tree.Applied(), s.Log().Last()
}

func (s *server) propose() error {
	b := s.script.after(s.Log().Last())
	if err := s.Log().Append(b, s.committed); err != nil {
		return err
	}
	s.unapplied = append(s.unapplied, b)
	return nil
}

func (s *server) sync() error {
	durable, err := s.Log().Sync()
	if err == nil {
		s.acked = durable
	}
	return err
}

// apply takes up to n transactions. As on a follower, they need not be durable
// here, and it may stop inside a batch.
func (s *server) apply(n int) {
	for ; n > 0 && len(s.unapplied) > 0; n-- {
		var txn tree.Txn
		b := &s.unapplied[0]
		b.Payload, s.committed = must(tree.DecodeTxn(b.Payload, b.First, &txn)), b.Last
		s.tree.Apply(&txn)
		if b.First++; b.First > b.Last {
			s.unapplied = s.unapplied[1:]
		}
	}
}

func (s *server) applyAll() { s.apply(1 << 30) }

func (s *server) commit(batches int) {
	for range batches {
		check(s.propose())
		check(s.sync())
		s.applyAll()
	}
}

// amidWrites takes steps until they are done, with random writes between them.
func (s *server) amidWrites(random *rand.Rand, step func() (bool, error)) error {
	for {
		if done, err := step(); done || err != nil {
			return err
		}
		if random.IntN(3) > 0 {
			if err := s.propose(); err != nil {
				return err
			}
		}
		s.apply(random.IntN(4))
	}
}

func (s *server) snapshot() { check(s.BeginSnapshot(s.tree).Run(context.Background())) }

func (s *server) stop() {
	check(s.Log().Mark(s.committed))
	check(s.Close())
}

// verify checks the tree against the script, before and after the log's tail.
func (s *server) verify(least wire.Zxid) error {
	for range 2 {
		if z := s.tree.Applied(); s.tree.Digest() != s.script.digests[z] {
			return fmt.Errorf("wrong tree at %v", z)
		}
		s.applyAll()
	}
	if z := s.tree.Applied(); z < least || z != s.Log().Last() {
		return fmt.Errorf("the tree is at %v and the log at %v, and %v was acknowledged", z, s.Log().Last(), least)
	}
	return nil
}

// populated returns the disk of a stopped server that took some fuzzy snapshots.
func populated(snapshots int, purge bool) (*vfs.Mem, *server) {
	disk, random := vfs.NewMem(1), rand.New(rand.NewPCG(1, 1))
	s := must(start(tiny(disk), newScript(1)))
	check(s.SetState(State{AcceptedEpoch: 4, CurrentEpoch: 3, Ensemble: 99, Replica: []byte("members"), Provenance: "origin"}))
	for range snapshots {
		s.commit(5)
		check(s.amidWrites(random, s.BeginSnapshot(s.tree).Step))
		if purge {
			check(s.Purge())
		}
	}
	s.commit(5)
	s.stop()
	return disk, s
}

func filesNamed(disk *vfs.Mem, prefix string) []string {
	return slices.DeleteFunc(disk.Files(), func(path string) bool { return !strings.Contains(path, "/"+prefix) })
}

func expectTree(t *testing.T, o Options, want *server) *server {
	t.Helper()
	s, err := start(o, want.script)
	if err != nil {
		t.Fatal(err)
	}
	if s.applyAll(); dump(s.tree) != dump(want.tree) {
		t.Fatalf("got\n%swant\n%s", dump(s.tree), dump(want.tree))
	}
	return s
}

// expectRefusal checks the kind of an error, and that its one line has the given parts.
func expectRefusal(t *testing.T, err error, damage bool, parts ...string) {
	t.Helper()
	if err == nil || IsCorruption(err) != damage || strings.Contains(err.Error(), "\n") ||
		slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Errorf("got %v, want one line with %q, damage=%v", err, parts, damage)
	}
}

func tryOpen(o Options) error {
	s, _, err := Open(o)
	if err == nil {
		err = s.Close()
	}
	return err
}
