package past

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/wire"
)

// steps is about how many snapshots a full budget holds, and so how much of it is dropped at a time.
const steps = 8

// trimming is one pass over all that is kept.
type trimming struct {
	maxAge   time.Duration
	maxBytes int64
	bytes    int64
	err      error
}

// trim drops what is of no use, and then the oldest until the rest is within the limits.
func (k *Keeper) trim(now time.Time) error {
	o := &k.options
	names, err := o.histories()
	if err != nil || len(names) == 0 {
		return err
	}
	t, kept := trimming{maxAge: o.MaxAge}, make([][]file, len(names))
	for i, name := range names {
		if kept[i], err = k.list(name); err != nil {
			return err
		}
		for _, f := range kept[i] {
			t.bytes += f.size
		}
	}
	t.maxBytes = o.budget(t.bytes)
	for i := range kept {
		kept[i] = t.thin(kept[i])
	}
	for i, files := range kept {
		for len(files) > 0 {
			next := 1
			for next < len(files) && files[next].kind != snapshotFile {
				next++
			}
			if reachesUntil := files[min(next, len(files)-1)].written; t.bytes <= t.maxBytes && now.Sub(reachesUntil) <= t.maxAge {
				break
			}
			t.remove(files[:next]...)
			files = files[next:]
		}
		if len(files) == 0 && i < len(kept)-1 {
			for _, root := range o.roots() {
				t.err = errors.Join(t.err, os.RemoveAll(filepath.Join(root, names[i])))
			}
		}
	}
	return t.err
}

// budget shrinks well before the store would find its disk short.
func (o *Options) budget(used int64) int64 {
	budget := o.MaxBytes
	for _, root := range o.roots() {
		if space, err := vfs.SpaceOf(vfs.OS(), filepath.Dir(root)); err == nil {
			budget = min(budget, space.Total/10, used+space.Free-min(space.Total/4, 1<<30))
		}
	}
	return budget
}

// thin drops the log that no snapshot leads up to, and snapshots that lie close together.
func (t *trimming) thin(files []file) (kept []file) {
	var base *file        // the last that is kept
	var reached wire.Zxid // by the unbroken log from base
	var logBytes int64    // of that log
	for i := range files {
		f := &files[i]
		switch {
		case f.kind == snapshotFile:
			following := slices.IndexFunc(files[i:], func(g file) bool { return g.kind != snapshotFile })
			afterGap := following >= 0 && files[i+following].start > reached
			// Whether the last one follows a gap shows only when its log has come.
			if base != nil && !afterGap && i < len(files)-1 && !t.farApart(base, f, logBytes) {
				t.remove(*f)
				continue
			}
			base, reached, logBytes = f, max(reached, f.start), 0
		case base == nil && f.isBase():
			base, reached, logBytes = f, f.end, f.size
		case base != nil && f.start <= reached && f.end > reached:
			reached, logBytes = f.end, logBytes+f.size
		default:
			t.remove(*f)
			continue
		}
		kept = append(kept, *f)
	}
	return kept
}

func (t *trimming) farApart(earlier, snapshot *file, logBytes int64) bool {
	inBytes := logBytes >= max(t.maxBytes/steps, snapshot.size)
	inTime := snapshot.written.Sub(earlier.written) >= t.maxAge/steps && snapshot.size <= t.maxBytes/steps/2
	return inBytes || inTime
}

func (t *trimming) remove(files ...file) {
	for _, f := range files {
		t.bytes -= f.size
		t.err = errors.Join(t.err, os.RemoveAll(f.path))
	}
}
