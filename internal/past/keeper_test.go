package past

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

var addGolden = flag.Bool("add-golden", false, "write testdata/v1, which must not exist")

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func anyACL([]wire.ACL) bool { return true }

// member is a store with a keeper whose background work the test does.
type member struct {
	*testing.T
	*Keeper
	store *store.Store
	tree  *tree.Tree
}

func openMember(t *testing.T, dir string) *member { return openMemberWithSegmentsOf(t, dir, 4<<10) }

func openMemberWithSegmentsOf(t *testing.T, dir string, segmentSize int64) *member {
	k := NewKeeper(Options{DataDir: dir, MaxAge: time.Hour, MaxBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
	s, recovered, err := store.Open(store.Options{DataDir: dir, SegmentSize: segmentSize, KeepSnapshots: 1, NoSync: true, Heir: k, ID: 1})
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return &member{t, k, s, recovered.Tree}
}

func (m *member) commit(txn tree.Txn) {
	txn.Zxid = max(m.tree.Applied(), wire.NewZxid(1, 0)) + 1
	txn.Time = int64(txn.Zxid.Counter())
	check(m, m.store.Log().Append(txnlog.Batch{First: txn.Zxid, Last: txn.Zxid, Payload: tree.AppendTxn(nil, &txn)}, txn.Zxid))
	m.tree.Apply(&txn)
}

func (m *member) write(e tree.Effect) {
	m.commit(tree.Txn{Session: 7, Conn: 1, Seq: 1, Effects: []tree.Effect{e}})
}

// overwrite sets /a to the counter of the zxid that does it, padded.
func (m *member) overwrite(times int) {
	for range times {
		m.write(tree.Effect{Kind: tree.SetData, Path: "/a", Data: fmt.Appendf(nil, "%-200d", m.tree.Applied().Counter()+1)})
	}
}

func (m *member) snapshotAndPurge() {
	check(m, m.store.BeginSnapshot(m.tree).Run(m.Context()))
	check(m, m.store.Purge())
}

func (m *member) packAll() {
	p := newPacker(m.Keeper)
	p.rest = func(context.Context, time.Duration) {}
	check(m, p.packAll(m.Context()))
}

// fill leaves zxid 125 as the last, and files of every kind.
func (m *member) fill() *member {
	check(m, m.store.RaiseLevel(feature.Highest))
	m.commit(tree.Txn{Level: feature.Highest, Effects: []tree.Effect{{Kind: tree.SetFeatureLevel}}})
	m.commit(tree.Txn{Session: 7, Conn: 1, Timeout: time.Second, Effects: []tree.Effect{{Kind: tree.PutSession}}})
	open := wire.AppendACLs(nil, []wire.ACL{{Perms: wire.PermAll, Scheme: "world", ID: "anyone"}})
	client := auth.Describe([]auth.Identity{{Scheme: "ip", ID: "10.0.0.7"}, {Scheme: "digest", ID: "ann:HASH"}})
	m.commit(tree.Txn{Session: 7, Conn: 1, Seq: 1, Client: client, Effects: []tree.Effect{{Kind: tree.Create, Path: "/a", ACL: open, ParentCreated: 1}}})
	m.write(tree.Effect{Kind: tree.SetCreated, Path: "/a", ParentCreated: 62})
	m.overwrite(1)
	for round := range 4 {
		m.overwrite(30)
		if m.snapshotAndPurge(); round == 1 {
			m.packAll()
		}
	}
	return m
}

func (m *member) at(counter uint32) (*NodeThen, error) {
	return m.NewReader(m.store, m.tree).NodeAt(m.Context(), "/a", moment.Moment{Zxid: wire.NewZxid(1, counter)}, Names{}, anyACL)
}

func (m *member) changes() (*Changes, error) {
	return m.NewReader(m.store, m.tree).Changes(m.Context(), Query{Path: "/a", Limit: 1000, May: anyACL, WithIdentities: true})
}

func (m *member) wantEveryMomentFrom(first uint32) {
	m.Helper()
	for counter := first; counter <= m.tree.Applied().Counter(); counter++ {
		then, err := m.at(counter)
		if check(m, err); strings.TrimSpace(string(then.Data)) != fmt.Sprint(counter) || then.Stat.Cversion != 2*62 {
			m.Fatalf("at %d: %.10q, %+v", counter, then.Data, then.Stat)
		}
	}
	found, err := m.changes()
	check(m, err)
	if last := found.Changes[len(found.Changes)-1]; last.Address != "10.0.0.7" || !slices.Equal(last.Identities, []string{"digest:ann"}) {
		m.Fatalf("the last change is %+v", last)
	}
}

func (m *member) kept(kind fileKind) []file {
	current, _, _, err := m.store.Current()
	check(m, err)
	files, err := m.list(current)
	check(m, err)
	return slices.DeleteFunc(files, func(f file) bool { return kind != "" && f.kind != kind })
}

func TestPurgedFilesStillAnswer(t *testing.T) {
	m := openMember(t, t.TempDir()).fill()
	if len(m.kept(packedFile)) == 0 || len(m.kept(segmentFile)) == 0 || len(m.kept(snapshotFile)) != 3 {
		t.Fatalf("kept: %v", m.kept(""))
	}
	m.wantEveryMomentFrom(5)
	check(t, m.trim(time.Now()))
	if m.packAll(); len(m.kept(segmentFile)) > 0 || len(m.kept(snapshotFile)) > 1 {
		t.Errorf("after packing and thinning: %v", m.kept(""))
	}
	m.wantEveryMomentFrom(5)
}

// The golden directory has each kind of kept file, and the effects and the snapshot record that came with them.
func TestGoldenDirectoryAnswers(t *testing.T) {
	const golden = "testdata/v1"
	if *addGolden {
		m := openMember(t, t.TempDir()).fill()
		check(t, m.store.Close())
		check(t, os.CopyFS(golden, os.DirFS(m.options.DataDir)))
	}
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(golden)))
	openMember(t, dir).wantEveryMomentFrom(5)
}

func TestTheOldestGoesFirstAndItsSessionsStayKnown(t *testing.T) {
	m := openMember(t, t.TempDir()).fill()
	m.options.MaxBytes = 16 << 10
	check(t, m.trim(time.Now()))
	var bytes int64
	for _, f := range m.kept("") {
		bytes += f.size
	}
	if _, err := m.at(5); bytes > m.options.MaxBytes || err == nil || !strings.Contains(err.Error(), "out of reach: this member's history reaches back to 2") {
		t.Errorf("with %d bytes kept: %v", bytes, err)
	}
	m.wantEveryMomentFrom(95)

	check(t, m.trim(time.Now().Add(m.options.MaxAge+time.Minute)))
	if m.overwrite(1); len(m.kept("")) > 0 {
		t.Errorf("past their age: %v", m.kept(""))
	}
	m.wantEveryMomentFrom(125)
}

func TestYieldingFreesAllAndKeepsNoMore(t *testing.T) {
	m := openMember(t, t.TempDir()).fill()
	check(t, m.store.YieldInherited())
	m.overwrite(30)
	if m.snapshotAndPurge(); len(m.kept("")) > 0 {
		t.Errorf("kept: %v", m.kept(""))
	}
}

func TestPackingLetsGoOfASegmentThatHasYielded(t *testing.T) {
	m := openMember(t, t.TempDir())
	m.write(creation("/a"))
	m.write(tree.Effect{Kind: tree.SetData, Path: "/a", Data: make([]byte, pieceSize)})
	m.overwrite(30)
	m.snapshotAndPurge()
	p := newPacker(m.Keeper)
	p.rest = func(context.Context, time.Duration) { m.Yield() }
	if err := p.write(t.Context(), io.Discard, &m.kept(segmentFile)[0]); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("it has read on: %v", err)
	}
}

func TestAKeeperThatCannotKeepDoesNotStopAPurge(t *testing.T) {
	m := openMember(t, t.TempDir())
	check(t, os.WriteFile(m.options.logRoot(), nil, 0o600))
	m.write(tree.Effect{Kind: tree.Create, Path: "/a", ACL: wire.AppendACLs(nil, nil)})
	m.overwrite(30)
	if m.snapshotAndPurge(); m.store.Log().Base() == 0 {
		t.Error("nothing was purged")
	}
}

func TestAMissingFileIsAGap(t *testing.T) {
	m := openMember(t, t.TempDir()).fill()
	lost := m.kept(packedFile)[2]
	check(t, os.Remove(lost.path))
	check(t, m.trim(time.Now()))
	if _, err := m.at(lost.end.Counter()); err == nil || !strings.Contains(err.Error(), "with a gap from zxid "+lost.start.String()) {
		t.Errorf("within the gap: %v", err)
	}
	_, err := m.at(lost.start.Counter())
	check(t, err)
	m.wantEveryMomentFrom(65)
}

func TestDamageIsNamedAndNeverAnswers(t *testing.T) {
	m := openMember(t, t.TempDir()).fill()
	ask := func() (answers []any, err error) {
		changes, err := m.changes()
		if err == nil {
			var then *NodeThen
			then, err = m.at(36) // from the first snapshot
			answers = []any{changes.Changes, then}
		}
		return answers, err
	}
	want, err := ask()
	check(t, err)
	for _, kind := range []fileKind{packedFile, segmentFile, snapshotFile} {
		path := m.kept(kind)[0].path
		sound, err := os.ReadFile(path)
		check(t, err)
		noticed := 0
		for offset := 0; offset < len(sound); offset += 1 + len(sound)/30 {
			flipped := bytes.Clone(sound)
			flipped[offset] ^= 1
			for _, damaged := range [][]byte{flipped, sound[:offset]} {
				check(t, os.WriteFile(path, damaged, 0o600))
				if got, err := ask(); err != nil && strings.Contains(err.Error(), "damaged data in "+path) {
					noticed++
				} else if err != nil || !reflect.DeepEqual(got, want) { // A segment ends in zeros that nothing reads.
					t.Fatalf("%s at %d: %v", filepath.Base(path), offset, err)
				}
			}
		}
		if check(t, os.WriteFile(path, sound, 0o600)); noticed < 25 {
			t.Errorf("%s: only %d were noticed", kind, noticed)
		}
	}
	damaged := m.kept(segmentFile)[0].path
	check(t, os.Truncate(damaged, 100))
	if m.packAll(); len(m.kept(segmentFile)) != 1 {
		t.Errorf("a damaged segment must stay as it is, and the others be packed: %v", m.kept(segmentFile))
	}
}
