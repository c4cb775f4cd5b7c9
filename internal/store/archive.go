package store

import (
	"errors"
	"fmt"

	"github.com/zabra/zabra/snapshot"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// ErrRepairing reports a store that is known to lack data.
var ErrRepairing = errors.New("incomplete: its server was repairing itself from the leader")

// Archive is a stopped server's store, locked and open for reading only.
// One goroutine at a time uses it.
type Archive struct {
	history *history
	record  stateRecord
}

// OpenArchive opens a store without changing it. If there is none, the error
// is ErrNotFound.
func OpenArchive(o Options) (*Archive, error) {
	d := &directories{Options: o.withDefaults()}
	a, err := d.openArchive()
	if err != nil {
		d.unlock()
	}
	return a, err
}

func (d *directories) openArchive() (*Archive, error) {
	if err := d.lockExisting(); err != nil {
		return nil, err
	}
	record, _, err := d.identify()
	switch {
	case err != nil:
		return nil, err
	case record.Repairing:
		return nil, fmt.Errorf("%s is %w", d.root(), ErrRepairing)
	case record.history.number == 0:
		return nil, fmt.Errorf("%w in %s", ErrNotFound, d.DataDir)
	}
	h, err := d.readHistory(record.history)
	if err != nil {
		return nil, err
	}
	return &Archive{history: h, record: record}, nil
}

// readHistory opens a history's log for reading only.
func (d *directories) readHistory(id historyID) (h *history, err error) {
	h, options := d.history(id), d.logOptions(id)
	options.ReadOnly = true
	h.log, err = txnlog.Open(options)
	return h, err
}

// State returns the stored state.
func (a *Archive) State() State { return a.record.State }

// Log returns the log, for its Base, Last and Committed.
func (a *Archive) Log() *txnlog.Log { return a.history.log }

// Latest returns the tree after every intact batch, also those past the recorded
// commit point: they may have been acknowledged.
func (a *Archive) Latest() (*Recovered, error) {
	return a.history.recover(a.record.seeded, everything, everything)
}

// At returns the tree after the last transaction at or before z. Later ones need
// not be usable.
func (a *Archive) At(z wire.Zxid) (*Recovered, error) {
	h := a.history
	if z >= h.log.Last() {
		return h.recover(a.record.seeded, everything, z)
	}
	files, err := h.snapshots()
	if err != nil {
		return nil, err
	}
	r, err := h.loadSnapshot(files, a.record.seeded, z)
	if err != nil {
		return nil, err
	}
	if err := eachBatch(h.log, r.start, z, func(b txnlog.Batch) error { return r.addThrough(b, z) }); err != nil {
		return nil, err
	}
	if err := r.finish(); err != nil {
		return nil, err
	}
	return r.result(), nil
}

// addThrough applies a batch as far as z, without decoding the rest.
func (r *replay) addThrough(b txnlog.Batch, z wire.Zxid) (err error) {
	r.committed = everything
	if b.First > z {
		return nil
	}
	if b.Last > z {
		rest := b.Payload
		for zxid := b.First; zxid <= z; zxid++ {
			if rest, err = tree.DecodeTxn(rest, zxid, &r.group[0]); err != nil {
				return fmt.Errorf("%w %v: %w", errUnusable, zxid, err)
			}
		}
		b.Last, b.Payload = z, b.Payload[:len(b.Payload)-len(rest)]
	}
	return r.add(b)
}

// Transactions visits in order those in the log that are later than after. Each
// is valid only during its visit. An error from visit ends the walk.
func (a *Archive) Transactions(after wire.Zxid, visit func(*tree.Txn) error) error {
	var group txnGroup
	return eachBatch(a.Log(), max(after, a.Log().Base()), everything, func(b txnlog.Batch) error {
		return group.each(b, nil, func(txn *tree.Txn) error {
			if txn.Zxid <= after {
				return nil
			}
			return visit(txn)
		})
	})
}

// SnapshotCheck is the result of verifying one snapshot.
type SnapshotCheck struct {
	Path       string
	Start, End wire.Zxid
	Err        error
}

// VerifySnapshots checks the checksums of every snapshot, newest first.
func (a *Archive) VerifySnapshots() ([]SnapshotCheck, error) {
	h := a.history
	files, err := h.snapshots()
	checks := make([]SnapshotCheck, len(files))
	for i, f := range files {
		checks[i] = SnapshotCheck{Path: h.path(f), Start: f.start, End: f.end, Err: h.read(f, snapshot.Verify)}
	}
	return checks, err
}

// Close unlocks the directories.
func (a *Archive) Close() error {
	defer a.history.dirs.unlock()
	return a.history.log.Close()
}
