package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/zabra/zabra/internal/vfs"
	"github.com/zabra/zabra/txnlog"
)

// historyID names a history's two directories. The store's random id keeps one
// server from using, or deleting, the files of another.
type historyID struct{ store, number uint64 }

func (id historyID) String() string { return fmt.Sprintf("%016x-%d", id.store, id.number) }

func parseHistoryID(name string) (id historyID, ok bool) {
	_, err := fmt.Sscanf(name, "%x-%d", &id.store, &id.number)
	return id, err == nil && id.String() == name
}

// directories is the layout on disk, and the locks on it.
type directories struct {
	Options
	locks    []io.Closer
	reported []historyID // quarantined, and logged as such; belongs to sweep
	// purgingDamage keeps the files that a scrub has condemned from the Heir.
	purgingDamage atomic.Bool
}

func (d *directories) root() string         { return filepath.Join(d.DataDir, "zabra") }
func (d *directories) statePath() string    { return filepath.Join(d.root(), "state") }
func (d *directories) snapshotRoot() string { return filepath.Join(d.root(), "snapshots") }
func (d *directories) logRoot() string      { return filepath.Join(d.LogDir, "zabra", "log") }

func (d *directories) snapshotDir(id historyID) string {
	return filepath.Join(d.snapshotRoot(), id.String())
}

func (d *directories) logOptions(id historyID) txnlog.Options {
	return txnlog.Options{
		FS: d.FS, Dir: filepath.Join(d.logRoot(), id.String()), ID: id.store + id.number,
		SegmentSize: d.SegmentSize, SmallBatch: d.SmallBatch, NoSync: d.NoSync, Logger: d.Logger, Heir: segmentHeir{d, id},
	}
}

// claim creates and locks the directories.
func claim(o Options) (*directories, error) {
	d := &directories{Options: o.withDefaults()}
	for _, dir := range []string{d.root(), d.logRoot()} {
		err := d.FS.MkdirAll(dir)
		if err == nil {
			err = d.lock(dir)
		}
		if err != nil {
			d.unlock()
			return nil, fmt.Errorf("cannot use the data directory: %w", err)
		}
	}
	return d, nil
}

// lockExisting locks the directories without creating them. If one is missing,
// identify has the better message.
func (d *directories) lockExisting() error {
	for _, dir := range []string{d.root(), d.logRoot()} {
		if err := d.lock(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot use the data directory: %w", err)
		}
	}
	return nil
}

func (d *directories) lock(dir string) error {
	lock, err := d.FS.Lock(dir)
	if err == nil {
		d.locks = append(d.locks, lock)
	}
	return err
}

func (d *directories) unlock() {
	for _, lock := range d.locks {
		lock.Close()
	}
	d.locks = nil
}

// list is FS.List, for a directory that may be missing.
func (d *directories) list(dir string) ([]string, error) {
	names, err := d.FS.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return names, err
}

// inventory is the histories that have a directory of each kind.
type inventory struct{ snapshots, logs []historyID }

func (d *directories) takeInventory() (found inventory, err error) {
	if found.snapshots, err = d.histories(d.snapshotRoot()); err == nil {
		found.logs, err = d.histories(d.logRoot())
	}
	return found, err
}

func (d *directories) histories(dir string) (ids []historyID, err error) {
	names, err := d.list(dir)
	for _, name := range names {
		if id, ok := parseHistoryID(name); ok {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// newest returns the greatest history number that a store has used.
func (v inventory) newest(current historyID) uint64 {
	for _, id := range slices.Concat(v.snapshots, v.logs) {
		if id.store == current.store {
			current.number = max(current.number, id.number)
		}
	}
	return current.number
}

// others returns the rest of a store's histories, oldest first.
func (v inventory) others(current historyID) []historyID {
	ids := slices.DeleteFunc(slices.Concat(v.snapshots, v.logs), func(id historyID) bool { return id.store != current.store || id == current })
	slices.SortFunc(ids, func(a, b historyID) int { return cmp.Compare(a.number, b.number) })
	return slices.Compact(ids)
}

// misplacedError says that dataDir and dataLogDir do not belong together.
type misplacedError struct{ error }

func (d *directories) missingLog(id historyID) error {
	return misplacedError{fmt.Errorf("the transaction log %s is missing: correct dataLogDir (--log-dir). Only if the log is lost for good, move %s away, and a server starts blank or a restore succeeds",
		d.logOptions(id).Dir, d.root())}
}

// checkPlaces refuses directories that do not belong together, even if no state
// record names a log.
func (d *directories) checkPlaces() error {
	r, found, err := d.identify()
	if _, misplaced := errors.AsType[misplacedError](err); misplaced {
		return err
	}
	if (r.Repairing || IsCorruption(err)) && len(found.snapshots) > 0 {
		if id := found.snapshots[0]; !slices.ContainsFunc(found.logs, func(log historyID) bool { return log.store == id.store }) {
			return d.missingLog(id)
		}
	}
	return nil
}

// identify reads the state record and checks it against what else is there.
// If there is nothing at all, the error is ErrNotFound.
func (d *directories) identify() (stateRecord, inventory, error) {
	found, err := d.takeInventory()
	if err != nil {
		return stateRecord{}, found, err
	}
	r, err := d.readState()
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case missing && len(found.snapshots) > 0:
		err = vfs.Corruptf(d.statePath(), 0, "the state record is missing")
	// The next two are not damage. One wrong line in a shared config must not
	// make every member discard its data.
	case missing && len(found.logs) > 0:
		err = misplacedError{fmt.Errorf("%s holds a transaction log, but %s is missing: correct dataDir (--data-dir). Only if that is lost for good, move the log away, and a server starts blank or a restore succeeds",
			d.logRoot(), d.statePath())}
	case err == nil && r.history.number != 0 && !slices.Contains(found.logs, r.history):
		err = d.missingLog(r.history)
	case missing:
		err = fmt.Errorf("%w in %s", ErrNotFound, d.DataDir)
	}
	return r, found, err
}

// blankRecord is the state record of a store that has none, or an unreadable one.
func (d *directories) blankRecord(found inventory) (r stateRecord) {
	switch {
	case len(found.snapshots) > 0:
		r.history.store = found.snapshots[0].store
	case d.ID != 0:
		r.history.store = d.ID
	default:
		var random [8]byte
		rand.Read(random[:])
		r.history.store = le.Uint64(random[:])
	}
	return r
}

// removeHistory deletes what is no longer named by the state record. A failure
// only wastes space, until the next start.
func (d *directories) removeHistory(id historyID) {
	for _, dir := range []string{d.logOptions(id).Dir, d.snapshotDir(id)} {
		if err := d.FS.Remove(dir); err != nil {
			d.Logger.Warn("cannot remove unused data", "error", err)
		}
	}
}

// sweep removes the store's other histories, up to a number, except those in
// quarantine. While a member is repairing all stay, since they may be all that is left.
func (d *directories) sweep(r stateRecord, through uint64) {
	found, err := d.takeInventory()
	if err != nil {
		d.Logger.Warn("cannot look for unused data", "error", err)
	}
	for _, id := range found.others(r.history) {
		switch {
		case id.number > through:
		case d.staysInQuarantine(id, r):
			d.reportOnce(id)
		case !r.Repairing:
			d.removeHistory(id)
		}
	}
}
