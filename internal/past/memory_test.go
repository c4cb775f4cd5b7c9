package past

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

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

func (m *member) awaitNothingHeld() {
	m.Helper()
	for began := time.Now(); m.memory.Load() != 0; runtime.Gosched() {
		if time.Since(began) > time.Minute {
			m.Fatalf("%d bytes stay counted", m.memory.Load())
		}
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
			_, err := r.NodeAt(ctx, path, after, true, anyACL)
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
			request, end := context.WithCancel(t.Context())
			m.options.TreeLimit = c.treeLimit
			if err := ask(request, m.NewReader(m.store, m.tree), c.path); !errors.Is(err, c.want) || err != nil && strings.Contains(err.Error(), "damaged") {
				t.Errorf("%s of %s under %d: %v", name, c.path, c.treeLimit, err)
			}
			end()
			m.awaitNothingHeld()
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

func TestUnreadAnswersCountAndLeaveRoomForAnUndo(t *testing.T) {
	m := openMember(t, t.TempDir())
	m.write(creation("/a"))
	m.write(tree.Effect{Kind: tree.SetData, Path: "/a", Data: make([]byte, 100_000)})
	now := moment.Moment{Zxid: m.tree.Applied()}
	m.options.TreeLimit = 8 << 20
	requests, end := context.WithCancel(t.Context())
	answered := 0
	for ; answered < 100; answered++ {
		if _, err := m.NewReader(m.store, m.tree).NodeAt(requests, "/a", now, false, anyACL); errors.Is(err, errMemory) {
			break
		}
	}
	if answered == 0 || answered == 100 {
		t.Errorf("%d answers are held", answered)
	}
	m.write(tree.Effect{Kind: tree.SetData, Path: "/a"})
	for range 10 {
		_, err := m.NewReader(m.store, m.tree).PlanUndo(requests, Undo{Path: "/a", At: now, Force: true})
		check(t, err)
	}
	end()
	m.awaitNothingHeld()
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
		request, end := context.WithCancel(t.Context())
		then, err := m.NewReader(m.store, m.tree).NodeAt(request, "/a", moment.Moment{Zxid: wire.NewZxid(1, counter)}, false, anyACL)
		if check(t, err); strings.TrimSpace(string(then.Data)) != fmt.Sprint(counter) {
			t.Fatalf("at %d: %.10q", counter, then.Data)
		}
		end()
		m.awaitNothingHeld()
	}
	check(t, os.Truncate(files[1].path, 2*siftedAhead))
	if _, err := m.at(files[1].start.Counter() + 1); err == nil || !strings.Contains(err.Error(), "damaged data") {
		t.Errorf("from the sound beginning of a damaged file: %v", err)
	}
}
