package backup

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// The golden backup has two snapshots and five sequential children of /app. Then its server
// was restored, and there is a gap, a third snapshot, and two more children.
const (
	firstSnapshot, secondSnapshot, beforeGap wire.Zxid = 0x100000004, 0x100000010, 0x100000013
	thirdSnapshot, newest                    wire.Zxid = 0x1000200000003, 0x1000200000009
)

var goldenEnd = time.UnixMilli(1798532131240)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func golden(t *testing.T) Directory {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	return Directory(dir)
}

func (d Directory) glob(pattern string) []string {
	paths, _ := filepath.Glob(d.path(pattern))
	return paths
}

func stateAt(place Place, at moment.Moment) (t *tree.Tree, err error) {
	err = Read(context.Background(), place, func(b *Backup) (err error) { t, err = b.Tree(context.Background(), at); return err })
	return t, err
}

func verify(place Place) error {
	return Read(context.Background(), place, func(b *Backup) error {
		_, _, damage := b.Verify(context.Background())
		for _, s := range b.Spans[:len(b.Spans)-1] {
			_, err := b.GapAfter(context.Background(), s)
			damage = errors.Join(damage, err)
		}
		return damage
	})
}

func TestGoldenBackupAtEachKindOfMoment(t *testing.T) {
	place := Directory("testdata/v1")
	must(t, verify(place))
	for _, c := range []struct {
		at       moment.Moment
		zxid     wire.Zxid
		children int
		refusal  string
	}{
		{zxid: newest, children: 7},
		{at: moment.Moment{Time: goldenEnd.Add(time.Hour)}, zxid: newest, children: 7},
		{at: moment.Moment{Zxid: firstSnapshot}, zxid: firstSnapshot},
		{at: moment.Moment{Zxid: 0x100000009}, zxid: 0x100000009, children: 2},
		{at: moment.Moment{Zxid: beforeGap}, zxid: beforeGap, children: 5},
		{at: moment.Moment{Time: time.UnixMilli(1798532126000)}, zxid: firstSnapshot},
		{at: moment.Moment{Time: time.UnixMilli(1798532127104)}, zxid: 0x100000008, children: 1},
		{at: moment.Moment{Time: time.UnixMilli(1798532127105)}, zxid: 0x100000009, children: 2},
		{at: moment.Moment{Zxid: firstSnapshot - 1}, refusal: "begins at"},
		{at: moment.Moment{Zxid: beforeGap + 1}, refusal: "in a gap"},
		{at: moment.Moment{Time: time.UnixMilli(1798532129000)}, refusal: "in a gap"},
		{at: moment.Moment{Zxid: newest + 1}, refusal: "ends at"},
	} {
		state, err := stateAt(place, c.at)
		if c.refusal != "" {
			if err == nil || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("at %v: got %v, want %q", c.at, err, c.refusal)
			}
			continue
		}
		must(t, err)
		if children := state.Peek("/app").NumChildren(); state.Applied() != c.zxid || children != c.children {
			t.Errorf("at %v: %d children at %v, want %d at %v", c.at, children, state.Applied(), c.children, c.zxid)
		}
	}
}

func TestDamageIsFoundAndNeverRestored(t *testing.T) {
	t.Parallel()
	place := golden(t)
	sound, err := stateAt(place, moment.Moment{})
	must(t, err)
	for _, path := range place.glob("*") {
		content, err := os.ReadFile(path)
		must(t, err)
		flipped := []byte(string(content))
		flipped[len(flipped)/2] ^= 1
		for how, damaged := range map[string][]byte{"flipped": flipped, "cut": content[:len(content)-1], "empty": {}, "longer": []byte(string(content) + "x")} {
			must(t, os.WriteFile(path, damaged, 0o600))
			if err := verify(place); err == nil || !strings.Contains(err.Error(), filepath.Base(path)) {
				t.Errorf("%s, %s: got %v", path, how, err)
			}
			if state, err := stateAt(place, moment.Moment{}); err == nil && state.Digest() != sound.Digest() {
				t.Errorf("%s, %s: restored something else", path, how)
			}
		}
		must(t, os.Remove(path))
		if state, err := stateAt(place, moment.Moment{}); err == nil && state.Digest() != sound.Digest() {
			t.Errorf("without %s: restored something else", path)
		}
		if strings.HasPrefix(filepath.Base(path), "log.") && verify(place) == nil {
			t.Errorf("the loss of %s went unnoticed", path)
		}
		must(t, os.WriteFile(path, content, 0o600))
	}
}

// dying takes so many changes, as if its process was then killed.
type dying struct {
	Directory
	left *atomic.Int32
}

var errDead = errors.New("killed")

func (d dying) Put(ctx context.Context, name string, content *io.SectionReader) error {
	if d.left.Add(-1) < 0 {
		return errDead
	}
	return d.Directory.Put(ctx, name, content)
}

func (d dying) Remove(ctx context.Context, name string) error {
	if d.left.Add(-1) < 0 {
		return errDead
	}
	return d.Directory.Remove(ctx, name)
}

func TestTidyingKeepsItsAgeWhereverItIsKilled(t *testing.T) {
	t.Parallel()
	now := goldenEnd.Add(time.Hour)
	for _, c := range []struct {
		keep            time.Duration
		oldest          wire.Zxid
		snapshots, logs int
	}{
		{2 * time.Hour, firstSnapshot, 3, 2},
		{now.Sub(time.UnixMilli(1798532128000)), secondSnapshot, 2, 2},
		{time.Second, thirdSnapshot, 1, 1},
	} {
		place := golden(t)
		tidy := func(changes int32) error {
			left := new(atomic.Int32)
			left.Store(changes)
			err := tidier{dying{place, left}, c.keep}.run(t.Context(), now)
			must(t, verify(place))
			for _, zxid := range []wire.Zxid{c.oldest, c.oldest + 2, newest} {
				want, err := stateAt(Directory("testdata/v1"), moment.Moment{Zxid: zxid})
				must(t, err)
				if got, err := stateAt(place, moment.Moment{Zxid: zxid}); err != nil || got.Digest() != want.Digest() {
					t.Fatalf("keeping %v lost zxid %v: %v", c.keep, zxid, err)
				}
			}
			return err
		}
		for range 2 { // One round merges, and the next removes the parts.
			for errors.Is(tidy(1), errDead) {
			}
		}
		if snapshots, logs := place.glob("snapshot.*"), place.glob("log.*"); len(snapshots) != c.snapshots || len(logs) != c.logs {
			t.Errorf("keeping %v left %v and %v", c.keep, snapshots, logs)
		}
	}
}

func TestTidyingReliesOnNothingDamaged(t *testing.T) {
	place := golden(t)
	must(t, os.Truncate(place.glob("snapshot.*")[2], 100))
	tidy := func() error { return tidier{place, time.Second}.run(t.Context(), goldenEnd.Add(time.Hour)) }
	if err := tidy(); !store.IsCorruption(err) {
		t.Errorf("got %v", err)
	}
	_, err := stateAt(place, moment.Moment{Zxid: beforeGap})
	must(t, err)

	merged := place.glob("log.0001000200000003-0001000200000009.*")[0]
	must(t, os.Truncate(merged, 100))
	if err := tidy(); !store.IsCorruption(err) || len(place.glob("log.00010002*")) != 4 {
		t.Errorf("got %v, and there are %v", err, place.glob("log.*"))
	}
}

// idleMember has nothing after the golden backup's end.
func idleMember(name string, lag *atomic.Int64) *Member {
	return &Member{Name: name, Call: func(ctx context.Context, _ string) (io.ReadCloser, error) {
		in, out := io.Pipe()
		go func() {
			w, err := snapshot.NewWriter(out, codec, newest)
			for ; err == nil; sleep(ctx, pollInterval) {
				e := store.Excerpt{Ensemble: 0xc84ee60457c626bd, After: newest, Last: newest, Lag: time.Duration(lag.Load())}
				err = w.WritePiece(e.Encode())
			}
		}()
		return in, nil
	}}
}

func TestFollowerLeavesAMemberThatLags(t *testing.T) {
	t.Parallel()
	lags := map[string]*atomic.Int64{"a": {}, "b": {}}
	f := &Follower{
		Place: golden(t), Members: []*Member{idleMember("a", lags["a"]), idleMember("b", lags["b"])},
		Keep: time.Hour, SnapshotEvery: 100 * 365 * 24 * time.Hour, Logger: slog.New(slog.DiscardHandler),
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- f.Run(ctx) }()
	var member string
	for range 2 {
		must(t, testbed.Await(t.Context(), func() error {
			if now := f.Status().Member; now != "" && now != member {
				member = now
				return nil
			}
			return errors.New("it still follows " + member)
		}))
		lags[member].Store(int64(time.Minute))
	}
	stop()
	must(t, <-ended)
}

func TestOnlyALaterHistoryIsFollowed(t *testing.T) {
	p := position{known: true, ensemble: 1, zxid: wire.NewZxid(5, 9)}
	for name, c := range map[string]struct {
		store.Excerpt
		want bool
	}{
		"purged":           {store.Excerpt{Ensemble: 1, After: wire.NewZxid(5, 900)}, true},
		"forced vote":      {store.Excerpt{Ensemble: 1, After: wire.NewZxid(1<<16, 1)}, true},
		"restored":         {store.Excerpt{Ensemble: 2, After: wire.NewZxid(1<<16+5, 1)}, true},
		"started empty":    {store.Excerpt{Ensemble: 2, After: wire.NewZxid(1, 1)}, false},
		"another ensemble": {store.Excerpt{Ensemble: 2, After: wire.NewZxid(9, 1)}, false},
		"an old copy":      {store.Excerpt{Ensemble: 1, After: wire.NewZxid(5, 1)}, false},
	} {
		if err := p.mayJumpTo(&c.Excerpt); (err == nil) != c.want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSnapshotOfWritesThatWereGivenUpIsNotKept(t *testing.T) {
	f := &Follower{unbroken: stretchFrom(position{ensemble: 7, zxid: wire.NewZxid(5, 1)})}
	var e store.Excerpt
	e.Add(txnlog.Batch{First: wire.NewZxid(5, 2), Last: wire.NewZxid(5, 9)})
	e.Add(txnlog.Batch{First: wire.NewZxid(1<<16, 1), Last: wire.NewZxid(1<<16, 3)})
	f.unbroken.extend([]*store.Excerpt{&e})
	f.status.Zxid = e.Last
	for zxid, want := range map[wire.Zxid]bool{
		wire.NewZxid(5, 0): false, wire.NewZxid(5, 1): true, wire.NewZxid(5, 9): true, wire.NewZxid(5, 10): false, wire.NewZxid(6, 1): false, e.Last: true,
	} {
		if _, err := f.awaitLog(t.Context(), zxid); (err == nil) != want {
			t.Errorf("a snapshot at %v: got %v", zxid, err)
		}
	}
}

func FuzzExcerpt(f *testing.F) {
	name := filepath.Base(Directory("testdata/v1").glob("log.*")[1])
	pieces, _, err := readStream(f.Context(), Directory("testdata/v1"), name)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(pieces[0])
	f.Fuzz(func(t *testing.T, piece []byte) {
		if e, err := store.DecodeExcerpt(piece); err == nil {
			_ = e.Transactions(func(*tree.Txn) error { return nil })
			if string(e.Encode()) != string(piece) {
				t.Error("it encodes to other bytes")
			}
		}
	})
}
