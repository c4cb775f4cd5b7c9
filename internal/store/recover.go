package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// BadTxnRemedy is what to do about a transaction that cannot be used.
const BadTxnRemedy = "its checksum is right, so this is a bug and the data is kept: zabractl inspect with --at and --to copies it as of the zxid before"

const everything = wire.Zxid(math.MaxInt64)

// recover builds the tree from the newest usable snapshot and the log. It
// applies what is committed, but nothing past until.
func (h *history) recover(seeded bool, committed, until wire.Zxid) (*Recovered, error) {
	files, err := h.snapshots()
	if err != nil {
		return nil, err
	}
	if len(files) > 0 {
		newest := files[0]
		if last := h.log.Last(); last < newest.end {
			return nil, vfs.Corruptf(h.dirs.logOptions(h.id).Dir, 0, "the log ends at zxid %v, before %s does", last, h.path(newest))
		}
		committed = max(committed, newest.end)
	}
	r, err := h.loadSnapshot(files, seeded, until)
	if err != nil {
		return nil, err
	}
	r.committed, r.until = committed, until
	if err := eachBatch(h.log, r.start, until, r.add); err != nil {
		return nil, err
	}
	if err := r.finish(); errors.Is(err, errUnusable) {
		return nil, fmt.Errorf("%s: %w", r.Snapshot, err)
	} else if err != nil {
		return nil, vfs.Corruptf(cmp.Or(r.Snapshot, h.dir), 0, "%v", err)
	}
	return r.result(), nil
}

func (h *history) loadSnapshot(files []snapshotFile, seeded bool, until wire.Zxid) (*replay, error) {
	base := h.log.Base()
	var damage error // of the newest snapshot that has any
	for _, f := range files {
		if f.end > until {
			continue
		}
		if f.start < base {
			damage = cmp.Or(damage, vfs.Corruptf(h.dirs.logOptions(h.id).Dir, 0,
				"the log begins after zxid %v, but %s needs it from %v", base, h.path(f), f.start))
			continue
		}
		r, began := newReplay(h.dirs.Options), time.Now()
		err := h.readInto(r, f)
		if err == nil {
			h.verified[f], r.Snapshot, r.SnapshotTook = true, h.path(f), time.Since(began)
			return r, nil
		}
		if !IsDamage(err) {
			return nil, err
		}
		h.dirs.Logger.Warn("passing over a damaged snapshot", "error", err)
		damage = cmp.Or(damage, err)
	}
	switch {
	case base == 0 && !seeded:
		return newReplay(h.dirs.Options), nil
	case damage != nil:
		return nil, damage
	case len(files) > 0:
		return nil, fmt.Errorf("zxid %v is too old: the oldest snapshot ends at %v", until, files[len(files)-1].end)
	}
	return nil, vfs.Corruptf(h.dir, 0, "there is no snapshot, and the log alone, from zxid %v on, is not the whole history", base)
}

// eachBatch visits the batches with transactions in (after, through]. An
// errUnusable from visit is given the place of that batch.
func eachBatch(log *txnlog.Log, after, through wire.Zxid, visit func(txnlog.Batch) error) error {
	for reader := log.NewReader(after); after < through; {
		b, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(b)
		}
		if errors.Is(err, errUnusable) {
			file, offset := reader.Position()
			return fmt.Errorf("%s at offset %d: %w; %s", file, offset, err, BadTxnRemedy)
		}
		if err != nil {
			return err
		}
		after = b.Last
	}
	return nil
}
