package prepare

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

var seeds = flag.Uint64("seeds", 60, "runs of each property test")

// workload makes random writes, on the rig and on the model, and compares each as it is applied.
type workload struct {
	*rig
	random   *rand.Rand
	model    *model
	clients  [3]*client
	expected []result
	history  []tree.Txn // by zxid, from 1
	codes    map[wire.Code]int
}

func newWorkload(t *testing.T, seed uint64) *workload {
	w := &workload{
		rig:    newRig(t, Options{TTL: true, EnforceQuota: true}),
		random: rand.New(rand.NewPCG(seed, 0)), model: newModel(), codes: map[wire.Code]int{},
	}
	for i := range w.clients {
		w.reopen(i)
	}
	return w
}

func pick[T any](w *workload, from ...T) T { return from[w.random.IntN(len(from))] }

func (w *workload) predict(c *client, o op) { w.expected = append(w.expected, w.model.run(c, o)) }

func (w *workload) reopen(i int) {
	w.clients[i] = w.open([]auth.Identity{{Scheme: "digest", ID: fmt.Sprint("user:", i)}}[:min(i, 1)]...)
	w.predict(nil, op{op: wire.OpCreateSession})
}

func (w *workload) path() string {
	switch w.random.IntN(8) {
	case 0:
		return "/zookeeper/quota" + pick(w, "/a", "/a/b", "/b") + pick(w, "", "/zookeeper_stats")
	case 1, 2, 3:
		return pick(w, w.model.paths()...)
	}
	return pick(w, "", "", "/a", "/b", "/a/b") + pick(w, "/a", "/b", "/c", "/")
}

func (w *workload) acl() []wire.ACL {
	if w.random.IntN(5) > 0 {
		return world(wire.PermAll)
	}
	return pick(w, nil, world(31&^(1<<w.random.IntN(4))), []wire.ACL{{Perms: 31, Scheme: "auth"}})
}

func (w *workload) step() op {
	o := op{op: pick(w, wire.OpCreate, wire.OpCreate2, wire.OpDelete, wire.OpDelete, wire.OpSetData), path: w.path()}
	o.data, o.version = pick(w, nil, []byte{}, []byte("x"), []byte("longer")), pick[int32](w, -1, -1, -1, 0, 1)
	if isCreate(o.op) {
		switch o.acl, o.mode = w.acl(), pick[wire.CreateMode](w, 0, 0, 0, 0, 1, 1, 2, 3, 4, 4, 5, 6); {
		case o.mode == wire.ModeContainer:
			o.op = wire.OpCreateContainer
		case o.mode.HasTTL():
			o.op, o.ttl = wire.OpCreateTTL, 20
		}
	}
	return o
}

func (w *workload) write() op {
	switch w.random.IntN(13) {
	case 10:
		return w.keeperStep(false)
	case 11, 12:
		o := keeperMulti()
		for range 1 + w.random.IntN(4) {
			o.steps = append(o.steps, pick(w, w.step(), w.keeperStep(true), w.keeperStep(true)))
		}
		return o
	case 0:
		return setACL(w.path(), w.acl()).at(pick[int32](w, -1, -1, 0))
	case 1, 2, 3:
		o := multi()
		for range w.random.IntN(4) {
			o.steps = append(o.steps, pick(w, w.step(), w.step(), check(w.path()).at(pick[int32](w, -1, 0))))
		}
		return o
	}
	return w.step()
}

// act prepares at most a few transactions.
func (w *workload) act() {
	w.now += int64(w.random.IntN(3))
	w.model.now = w.now
	i := w.random.IntN(len(w.clients))
	switch c := w.clients[i]; w.random.IntN(50) {
	case 0:
		if pick(w, true, false) {
			w.send(c, closeSession)
		} else {
			w.took(w.Expire(nil, c.id, w.zxid+1, w.now))
		}
		w.predict(c, closeSession)
		w.reopen(i)
	case 1:
		w.clients[i] = w.resume(c, c.password())
		w.predict(nil, op{op: wire.OpCreateSession})
	case 2, 3:
		for _, path := range append(w.ReapCandidates(w.now), w.path()) {
			if due := w.model.due(path); w.reap(path) != due {
				w.Fatalf("reaping %s disagrees with the model, where due is %v", path, due)
			} else if due {
				w.predict(nil, op{op: wire.OpDeleteContainer, path: path})
			}
		}
	default:
		o := w.write()
		w.send(c, o)
		w.predict(c, o)
	}
}

func (w *workload) applyUntil(inFlight int) {
	for len(w.inFlight) > inFlight {
		got, want := w.applyOne(), w.expected[0]
		if !bytes.Equal(got.reply, want.reply) || !slices.Equal(got.events, want.events) {
			w.Fatalf("%+v\n got %x %q\nwant %x %q", got.txn, got.reply, got.events, want.reply, want.events)
		}
		w.codes[got.txn.Code]++
		w.expected, w.history = w.expected[1:], append(w.history, got.txn)
	}
}

// run lets a few dozen transactions pile up, and applies a random part of them.
func (w *workload) run(actions int) {
	for range actions {
		if w.act(); w.random.IntN(20) == 0 {
			w.applyUntil(w.random.IntN(len(w.inFlight) + 1))
		}
	}
}

func (w *workload) compareWithModel() {
	counts := tree.Counts{Nodes: len(w.model.nodes), Sessions: len(w.clients)}
	acls := map[wire.ACL]bool{}
	for _, path := range w.model.paths() {
		v, want := w.tree.Peek(path), w.model.shown(path)
		if !v.Exists() || v.Stat() != want.stat || !reflect.DeepEqual(v.Data(), want.data) || !slices.Equal(v.ACL(), want.acl) {
			w.Fatalf("%s is not %+v", path, want)
		}
		acls[want.acl[0]] = true
		counts.Bytes += int64(len(path) + len(want.data))
		counts.Ephemerals += int(min(want.stat.EphemeralOwner, 1))
	}
	if counts.ACLs = len(acls); w.tree.Counts() != counts {
		w.Fatalf("counts %+v, want %+v", w.tree.Counts(), counts)
	}
	if want := slices.DeleteFunc(w.model.paths(), func(p string) bool { return !w.model.due(p) }); !slices.Equal(w.ReapCandidates(w.now), want) {
		w.Fatalf("candidates %v, want %v", w.ReapCandidates(w.now), want)
	}
}

func eachSeed(t *testing.T, test func(w *workload)) {
	for seed := range *seeds {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { test(newWorkload(t, seed)) }) {
			return
		}
	}
}

func TestWritesInFlightAgreeWithModel(t *testing.T) {
	codes := map[wire.Code]int{}
	eachSeed(t, func(w *workload) {
		for range 3 {
			w.run(200)
			w.applyUntil(0)
			w.compareWithModel()
			w.Applied(w.zxid)
			if w.nodes.pending.count+len(w.quotas.pending) > 0 || len(w.sessions) > len(w.clients) {
				w.Fatalf("left behind: %v %v %v", w.nodes.pending.count, w.quotas.pending, w.sessions)
			}
			w.Preparer = pick(w, w.Preparer, New(w.tree, w.options)) // perhaps a new leader
		}
		for code, count := range w.codes {
			codes[code] += count
		}
	})
	if len(codes) < 9 {
		t.Errorf("the workload reached only %v", codes)
	}
}

// everything lists what a tree holds and what it derives.
func everything(t *tree.Tree) []any {
	all := []any{t.Applied(), t.Digest(), t.Counts(), t.Sessions()}
	for n := range t.Walk() {
		all = append(all, n, t.Peek(n.Path).Stat())
	}
	for _, s := range t.Sessions() {
		all = append(all, t.Ephemerals(s.ID))
	}
	return all
}

func TestFuzzyCopyPlusReplayIsTheLiveTree(t *testing.T) {
	eachSeed(t, func(w *workload) {
		w.run(150)
		for range 3 {
			start := w.tree.Applied()
			var pieces [][]byte
			for copier, more := w.tree.NewCopier(), true; more; {
				w.run(w.random.IntN(8))
				w.applyUntil(w.random.IntN(3))
				var piece []byte
				piece, more = copier.Next(nil)
				pieces = append(pieces, piece)
			}
			w.random.Shuffle(len(pieces), reflect.Swapper(pieces))
			loaded := load(w, pieces, w.history[start:], w.tree.Applied())
			requireSame(w, loaded, w.tree)

			end := w.tree.Applied()
			w.run(50)
			for _, txn := range w.history[end:] {
				loaded.Apply(&txn)
			}
			requireSame(w, loaded, w.tree)
		}
	})
}

func requireSame(t testing.TB, got, want *tree.Tree) {
	t.Helper()
	if got, want := everything(got), everything(want); !reflect.DeepEqual(got, want) {
		t.Fatalf("the trees differ:\n got %+v\nwant %+v", got, want)
	}
}

func load(t testing.TB, pieces [][]byte, replay []tree.Txn, end wire.Zxid) *tree.Tree {
	loader := tree.NewLoader(tree.Options{Shards: 4, Seed: 2})
	for _, piece := range pieces {
		if err := loader.LoadPiece(piece); err != nil {
			t.Fatal(err)
		}
	}
	for _, txn := range replay {
		loader.Replay(&txn)
	}
	loaded, err := loader.Finish(end)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func copyOf(t *tree.Tree) (pieces [][]byte) {
	for copier, more := t.NewCopier(), true; more; {
		var piece []byte
		piece, more = copier.Next(nil)
		pieces = append(pieces, piece)
	}
	return pieces
}

func TestASeedReplaysToTheSameBytes(t *testing.T) {
	var runs [2][]any
	for i := range runs {
		w := newWorkload(t, 7)
		w.run(2000)
		runs[i] = []any{w.history, copyOf(w.tree)}
	}
	if !reflect.DeepEqual(runs[0], runs[1]) {
		t.Error("two runs of one seed differ")
	}
}
