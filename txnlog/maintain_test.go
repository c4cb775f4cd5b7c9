package txnlog

import (
	"slices"
	"testing"

	"github.com/zabra/zabra/internal/vfs"
)

// cacheWatcher notes the files whose cache is dropped.
type cacheWatcher struct {
	vfs.FS
	dropped []string
}

type watchedFile struct {
	vfs.File
	drop func()
}

func (f watchedFile) DropCache() { f.drop() }

func (w *cacheWatcher) Open(path string) (vfs.File, error) {
	f, err := w.FS.Open(path)
	return watchedFile{f, func() { w.dropped = append(w.dropped, path) }}, err
}

func TestOldSegmentsLeaveTheCacheOnce(t *testing.T) {
	disk := &cacheWatcher{FS: vfs.NewMem(1)}
	l := must(Create(tiny(disk), 0))
	defer l.Close()
	batches := fill(l, 30, 1)
	check(l.Maintain())
	check(l.Maintain())

	var want []string
	for _, s := range slices.Backward(l.segments[:len(l.segments)-2]) {
		want = append(want, s.path)
	}
	if len(want) < 2 || !slices.Equal(disk.dropped, want) {
		t.Errorf("it dropped %q, want %q", disk.dropped, want)
	}
	expect(t, l, batches)
}
