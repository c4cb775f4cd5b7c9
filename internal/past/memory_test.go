package past

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// grow creates children, and returns the moments before and after.
func (m *member) grow(parent string, children int) (before, after moment.Moment) {
	before.Zxid = m.tree.Applied()
	var effects []tree.Effect
	for i := range children {
		effects = append(effects, creation(fmt.Sprintf("%s/%06d", parent, i)))
	}
	m.commit(tree.Txn{Session: 7, Conn: 1, Seq: 1, Effects: effects})
	return before, moment.Moment{Zxid: m.tree.Applied()}
}

func (m *member) wantNothingHeld() {
	m.Helper()
	if all, asking, undoing := m.memory(), m.asking.memory.Load(), m.undoing.memory.Load(); all != 0 || asking != 0 || undoing != 0 {
		m.Fatalf("%d bytes stay counted: %d for questions, and %d for undos", all, asking, undoing)
	}
}

func TestQuestionsBeyondTheMemoryAreRefused(t *testing.T) {
	m := openMember(t, t.TempDir())
	m.write(creation("/small"))
	m.grow("/small", 3)
	m.write(creation("/large"))
	before, after := m.grow("/large", 10_000)
	m.snapshotAndPurge()
	m.write(creation("/later"))
	questions := map[string]func(context.Context, *Reader, string) error{
		"ls": func(ctx context.Context, r *Reader, path string) error {
			_, err := r.NodeAt(ctx, path, after, Names{Subtree: true}, anyACL)
			return err
		},
		"many changes": func(ctx context.Context, r *Reader, path string) error {
			_, err := r.Changes(ctx, Query{Path: path, Recursive: true, Limit: 1_000_000, May: anyACL})
			return err
		},
	}
	for when, at := range map[string]moment.Moment{"before": before, "after": after} {
		questions["diff "+when] = func(ctx context.Context, r *Reader, path string) error {
			_, err := r.Diff(ctx, path, at, false, anyACL)
			return err
		}
		questions["undo "+when] = func(ctx context.Context, r *Reader, path string) error {
			_, err := r.PlanUndo(ctx, Undo{Path: path, At: at, Force: true})
			return err
		}
	}
	for name, ask := range questions {
		for _, c := range []struct {
			path      string
			treeLimit int64
			want      error
		}{{"/large", m.tree.Footprint(), errMemory}, {"/small", m.tree.Footprint(), nil}, {"/large", 100 * m.tree.Footprint(), nil}, {"/large", 0, nil}} {
			r := m.NewReader(m.store, m.tree)
			m.options.TreeLimit = c.treeLimit
			if err := ask(t.Context(), r, c.path); !errors.Is(err, c.want) || err != nil && strings.Contains(err.Error(), "damaged") {
				t.Errorf("%s of %s under %d: %v", name, c.path, c.treeLimit, err)
			}
			r.Close()
			m.wantNothingHeld()
		}
	}
}

func TestChangesOfAFullTreeCanBeListed(t *testing.T) {
	m := openMember(t, t.TempDir())
	for i := range 100 {
		parent := fmt.Sprint("/", i)
		m.write(creation(parent))
		m.grow(parent, 200)
		for child := range 200 * (i % 2) {
			m.write(tree.Effect{Kind: tree.Delete, Path: fmt.Sprintf("%s/%06d", parent, child)})
		}
		if i%2 == 1 {
			m.write(tree.Effect{Kind: tree.Delete, Path: parent})
		}
	}
	m.options.TreeLimit = m.tree.Footprint()
	found, err := m.NewReader(m.store, m.tree).Changes(t.Context(), Query{Path: "/", Recursive: true, Limit: 10, May: anyACL})
	if check(t, err); found.Changes[len(found.Changes)-1].Nodes != 201 {
		t.Errorf("the changes are %+v", found.Changes)
	}
	onlyTheRoot := func(acl []wire.ACL) bool { return len(acl) > 0 }
	if _, err := m.NewReader(m.store, m.tree).Changes(t.Context(), Query{Path: "/", Recursive: true, Limit: 10, May: onlyTheRoot}); !errors.Is(err, errMemory) {
		t.Errorf("with every node closed: %v", err)
	}
}

func TestQuestionsAndUndosLeaveEachOtherRoom(t *testing.T) {
	m := openMember(t, t.TempDir())
	m.write(creation("/a"))
	m.write(tree.Effect{Kind: tree.SetData, Path: "/a", Data: make([]byte, 100_000)})
	then := moment.Moment{Zxid: m.tree.Applied()}
	m.write(tree.Effect{Kind: tree.SetData, Path: "/a"})
	m.options.TreeLimit = 8 << 20
	var unread []*Reader
	reader := func() *Reader {
		unread = append(unread, m.NewReader(m.store, m.tree))
		return unread[len(unread)-1]
	}
	ask := func() error {
		_, err := reader().NodeAt(t.Context(), "/a", then, Names{}, anyACL)
		return err
	}
	undo := func(times int) {
		for range times {
			_, err := reader().PlanUndo(t.Context(), Undo{Path: "/a", At: then, Force: true})
			check(t, err)
		}
	}
	closeAll := func() {
		for _, r := range unread {
			r.Close()
		}
		m.wantNothingHeld()
	}

	var refusal error
	for i := 0; i < 100 && refusal == nil; i++ {
		refusal = ask()
	}
	if !errors.Is(refusal, errMemory) || !strings.Contains(refusal.Error(), "ask again later") {
		t.Errorf("after %d unread answers: %v", len(unread), refusal)
	}
	undo(20)
	closeAll()

	undo(30) // They take more than half.
	check(t, ask())
	closeAll()
}

func TestARefusedQuestionCountsNoMore(t *testing.T) {
	k := NewKeeper(Options{})
	a := account{keeper: k, turn: k.asking, spare: 1000}
	for range 100 {
		a.hold(7)
		a.holdAnswer(7)
	}
	if !errors.Is(a.err, errMemory) || k.memory() > 500 {
		t.Errorf("%d bytes are counted: %v", k.memory(), a.err)
	}
}

func TestNamesCountOnlyWhereTheyAreListed(t *testing.T) {
	const children = 10_000
	m := openMember(t, t.TempDir())
	m.write(creation("/a"))
	before, after := m.grow("/a", children)
	m.options.TreeLimit = m.tree.Footprint() + 1<<20
	r := m.NewReader(m.store, m.tree)
	then, err := r.NodeAt(t.Context(), "/a", after, Names{}, anyACL)
	if check(t, err); then.Stat.NumChildren != children {
		t.Errorf("it had %d children", then.Stat.NumChildren)
	}
	r.Close()
	if _, err := m.NewReader(m.store, m.tree).NodeAt(t.Context(), "/a", after, Names{Children: true}, anyACL); !errors.Is(err, errMemory) {
		t.Errorf("with their names: %v", err)
	}

	m.options.TreeLimit = m.tree.Footprint() + 3<<20
	for named, want := range map[int]error{10: nil, children: errMemory} {
		r := m.NewReader(m.store, m.tree)
		if _, err := r.PlanUndo(t.Context(), Undo{Path: "/a", At: before, Force: true, Named: named}); !errors.Is(err, want) {
			t.Errorf("an undo that names %d: %v", named, err)
		}
		r.Close()
	}
}

func TestAFileIsVisitedInPieces(t *testing.T) {
	const writes, size = 100, siftedAhead / 16
	m := openMemberWithSegmentsOf(t, t.TempDir(), 3*siftedAhead)
	m.write(creation("/a"))
	for i := range writes {
		m.write(tree.Effect{Kind: tree.SetData, Path: "/a", Data: fmt.Appendf(nil, "%-*d", size, i+2)})
	}
	m.snapshotAndPurge()
	files := m.kept(segmentFile)
	if len(files) < filesAtOnce {
		t.Fatalf("kept: %v", files)
	}
	m.options.TreeLimit = 32 * size // Values that are replaced must not count.
	for counter := uint32(2); counter <= writes; counter += 7 {
		r := m.NewReader(m.store, m.tree)
		then, err := r.NodeAt(t.Context(), "/a", moment.Moment{Zxid: wire.NewZxid(1, counter)}, Names{}, anyACL)
		if check(t, err); strings.TrimSpace(string(then.Data)) != fmt.Sprint(counter) {
			t.Fatalf("at %d: %.10q", counter, then.Data)
		}
		r.Close()
		m.wantNothingHeld()
	}
	check(t, os.Truncate(files[1].path, 2*siftedAhead))
	if _, err := m.at(files[1].start.Counter() + 1); err == nil || !strings.Contains(err.Error(), "damaged data") {
		t.Errorf("from the sound beginning of a damaged file: %v", err)
	}
}
