package migrate

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/internal/zookeeper/apache"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// zooKeeperAt makes ZooKeeper's files in dir end at zxid.
func zooKeeperAt(t *testing.T, dir string, zxid wire.Zxid) {
	t.Helper()
	must(t, os.RemoveAll(filepath.Join(dir, apache.Subdirectory)))
	contents := tree.New(tree.Options{Shards: 1})
	contents.Apply(&tree.Txn{Zxid: zxid})
	_, err := Export(contents, dir, "", nil, nil)
	must(t, err)
}

func TestImportTellsRemovedFilesFromNewWrites(t *testing.T) {
	dir := t.TempDir()
	o := ImportOptions{Store: store.Options{DataDir: dir, SegmentSize: 1 << 20}, Logger: slog.New(slog.DiscardHandler)}
	zooKeeperAt(t, dir, 0x20)
	for _, want := range []bool{true, false} {
		if imported, err := Import(t.Context(), o); imported != want || err != nil {
			t.Fatalf("got %v, %v, want %v", imported, err, want)
		}
	}
	for zxid, want := range map[wire.Zxid]string{0x21: "both ZooKeeper and Zabra have written", 0x1f: "remove the rest"} {
		zooKeeperAt(t, dir, zxid)
		if _, err := Import(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("at %v: got %v, want %q", zxid, err, want)
		}
	}
}

func TestRestoreSaysWhoseDataIsInTheWay(t *testing.T) {
	dir := t.TempDir()
	zooKeeperAt(t, dir, 1)
	err := Restore(t.Context(), store.Options{DataDir: dir}, tree.New(tree.Options{Shards: 1}), wire.NewZxid(1, 0), false)
	if !errors.Is(err, ErrZooKeeperData) || strings.Contains(err.Error(), "Zabra data") {
		t.Errorf("got %v", err)
	}
}
