package disk

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
	"github.com/zabra/zabra/zab"
)

// owner is a Log and its Owner.
type owner struct {
	*testing.T
	log        *Log
	tree       *tree.Tree
	fetchError error
	behind     bool
}

func (m *owner) Flushed(wire.Zxid)                      {}
func (m *owner) RoomChanged()                           {}
func (m *owner) Unload()                                {}
func (m *owner) Replaced(r *store.Recovered)            { m.tree = r.Tree }
func (m *owner) FetchFailed(_ wire.ServerID, err error) { m.fetchError = err }
func (m *owner) Failed(doing string, err error)         { m.Fatalf("cannot %s: %v", doing, err) }
func (m *owner) AwaitDisk() func()                      { return func() {} }
func (m *owner) LearnerBehind(wire.Zxid) bool           { return m.behind }

func newOwner(t *testing.T, promised wire.Epoch) *owner {
	m := &owner{T: t}
	log, recovered, err := Open(Options{
		Store:     store.Options{FS: vfs.NewMem(1), DataDir: "/data", SegmentSize: 4096, Codec: snapshot.NewCodec(1)},
		SnapCount: 1000, Now: time.Now, Random: rand.New(rand.NewPCG(1, 1)), Logger: slog.New(slog.DiscardHandler),
	}, m)
	if err != nil {
		t.Fatal(err)
	}
	m.log, m.tree = log, recovered.Tree
	t.Cleanup(func() {
		if err := log.Stop(0, false)(); err != nil {
			t.Error(err)
		}
	})
	log.BeginSave(zab.State{AcceptedEpoch: promised}, func() {})
	m.write()
	return m
}

func (m *owner) write() {
	if _, due := m.log.WriteDue(false); due {
		m.log.BeginWrite().Run()
		m.log.EndWrite()
	}
}

// snapshotAt returns what a leader sends whose history is one transaction.
func snapshotAt(t *testing.T, z wire.Zxid) *bytes.Buffer {
	leader, txn := newOwner(t, z.Epoch()), &tree.Txn{Zxid: z, Op: wire.OpDelete, Code: wire.ErrNoNode}
	leader.log.Append(zab.Batch{First: z, Last: z, Payload: tree.AppendTxn(nil, txn)}, 0)
	leader.write()
	leader.tree.Apply(txn)
	var stream bytes.Buffer
	if err := store.RunSteps(t.Context(), leader.log.NewSender(2, leader.tree, &stream).Step); err != nil {
		t.Fatal(err)
	}
	return &stream
}

// With such a snapshot, a member would hold an epoch that it has never promised.
func TestSnapshotOfALaterEpochThanPromisedIsRefused(t *testing.T) {
	const promised = 2
	for epoch, wanted := range map[wire.Epoch]bool{promised - 1: true, promised: true, promised + 1: false} {
		m, last := newOwner(t, promised), wire.NewZxid(epoch, 1)
		m.log.Fetch(1, tree.Counts{})
		f := m.log.NextFetch()
		staged, err := f.Stage(snapshotAt(t, last))
		if err != nil {
			t.Fatal(err)
		}
		m.log.EndFetch(f, staged, nil)
		m.write()
		if adopted := m.log.Last() == last && m.tree.Applied() == last; adopted != wanted || (m.fetchError == nil) != wanted {
			t.Errorf("epoch %d: the log ends at %v, and the error is %v", epoch, m.log.Last(), m.fetchError)
		}
	}
}
