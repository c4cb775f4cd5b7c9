package store

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

const (
	snapshotName     = "snapshot.%016x-%016x"
	unfinishedPrefix = "unfinished."
)

// history is a log and the snapshots that go with it.
type history struct {
	dirs       *directories
	id         historyID
	dir        string // of the snapshots
	log        *txnlog.Log
	unfinished atomic.Uint64 // numbers the snapshots being written
	retired    atomic.Bool

	witnessing sync.Mutex
	sizes      map[snapshotFile]int64 // belongs to Survey

	purging  sync.Mutex
	verified map[snapshotFile]bool // belongs to purging, once recovery is over
	// A scrub has found damage, so nothing is kept from before a snapshot after this zxid. Both belong to purging.
	condemned        bool
	condemnedThrough wire.Zxid

	mu    sync.Mutex
	holds map[*Sender]wire.Zxid // the log after these is still needed
}

func (d *directories) history(id historyID) *history {
	return &history{dirs: d, id: id, dir: d.snapshotDir(id), verified: map[snapshotFile]bool{}, holds: map[*Sender]wire.Zxid{}}
}

func (h *history) createLog(base wire.Zxid) (err error) {
	if h.log, err = txnlog.Create(h.dirs.logOptions(h.id), base); err == nil {
		h.fitLog()
	}
	return err
}

// remove deletes a history that the state record has never named.
func (h *history) remove() {
	if h.log != nil {
		h.log.Close()
	}
	h.dirs.removeHistory(h.id)
}

// snapshotFile is a finished snapshot, as its name describes it.
type snapshotFile struct{ start, end wire.Zxid }

func (f snapshotFile) name() string { return fmt.Sprintf(snapshotName, uint64(f.start), uint64(f.end)) }

func (h *history) path(f snapshotFile) string { return filepath.Join(h.dir, f.name()) }

// snapshots lists the finished snapshots, newest first.
func (h *history) snapshots() (files []snapshotFile, err error) {
	names, err := h.dirs.list(h.dir)
	for _, name := range names {
		var start, end uint64
		if _, err := fmt.Sscanf(name, snapshotName, &start, &end); err != nil {
			continue
		}
		if f := (snapshotFile{wire.Zxid(start), wire.Zxid(end)}); f.name() == name {
			files = append(files, f)
		}
	}
	slices.SortFunc(files, func(a, b snapshotFile) int {
		return cmp.Or(cmp.Compare(b.end, a.end), cmp.Compare(b.start, a.start))
	})
	return files, err
}

// dropSnapshotPages lets a new snapshot have the pages of the one that it outdates.
func (h *history) dropSnapshotPages() {
	if files, _ := h.snapshots(); len(files) > 0 {
		vfs.DropCache(h.dirs.FS, h.path(files[0]))
	}
}

// read runs a reader over a snapshot file, and checks the result against its name.
func (h *history) read(f snapshotFile, read func(in io.Reader, name string) (snapshot.Info, error)) error {
	path := h.path(f)
	file, err := h.dirs.FS.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := read(io.NewSectionReader(file, 0, math.MaxInt64), path)
	if err == nil && f != (snapshotFile{info.Start, info.End}) {
		return vfs.Corruptf(path, 0, "the snapshot covers zxids %v to %v, unlike its name", info.Start, info.End)
	}
	return err
}

func (h *history) removeUnfinished() error {
	if err := h.dirs.FS.MkdirAll(h.dir); err != nil {
		return err
	}
	names, err := h.dirs.FS.List(h.dir)
	for _, name := range names {
		if strings.HasPrefix(name, unfinishedPrefix) && err == nil {
			err = h.dirs.FS.Remove(filepath.Join(h.dir, name))
		}
	}
	return err
}
