package store

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/zabra/zabra/internal/era"
	"github.com/zabra/zabra/wire"
)

const (
	leftByRepair   = "it was left behind by a repair"
	givenUpByForce = "it may hold writes that a forced or doubtful vote gave up"
)

// Quarantine describes a history that is out of use, and kept because it may
// hold the last copy of something.
type Quarantine struct {
	Name                string
	SnapshotDir, LogDir string
	// Last is the last zxid that it is known to have held.
	Last  wire.Zxid
	Cause string
}

// Quarantined lists the histories in quarantine, oldest first. If the state
// record is lost, all count. It changes and locks nothing.
func Quarantined(o Options) ([]Quarantine, error) {
	c, err := (&directories{Options: o.withDefaults()}).readHoldings()
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return c.describeQuarantined()
}

// Quarantined lists the histories in quarantine, oldest first.
func (s *Store) Quarantined() ([]Quarantine, error) {
	s.mu.Lock()
	record := s.record
	s.mu.Unlock()
	found, err := s.dirs.takeInventory()
	if err != nil {
		return nil, err
	}
	return holdings{dirs: s.dirs, record: record, found: found, open: true}.describeQuarantined()
}

// isDamageOrIOError is IsDamage for data that is being given up or mended: a failed open or flush counts too.
func isDamageOrIOError(err error) bool { return IsCorruption(err) || errors.Is(err, syscall.EIO) }

// twice keeps a passing read error from being taken for damage.
func twice[T any](read func() (T, error)) (T, error) {
	if value, err := read(); !errors.Is(err, syscall.EIO) {
		return value, err
	}
	return read()
}

// holdings are what a pair of directories holds, whether or not it is sound.
type holdings struct {
	dirs   *directories
	record stateRecord // blank and Repairing, if it is lost
	lost   error       // what is wrong with the state record
	found  inventory
	open   bool // as a Store, which has marked all that it keeps, and may be staging a history
}

func (d *directories) readHoldings() (c holdings, err error) {
	c.dirs = d
	if c.found, err = d.takeInventory(); err != nil {
		return c, err
	}
	c.record, err = twice(func() (stateRecord, error) {
		r, _, err := d.identify()
		return r, err
	})
	if isDamageOrIOError(err) {
		c.record, c.lost, err = d.blankRecord(c.found), err, nil
		c.record.Repairing = true
	}
	return c, err
}

// kept is a history and its marker, which need not be on disk.
type kept struct {
	*history
	marker
}

func (k kept) describe() Quarantine {
	return Quarantine{Name: k.id.String(), SnapshotDir: k.dir, LogDir: k.dirs.logOptions(k.id).Dir, Last: k.last, Cause: k.cause}
}

// quarantined includes what an earlier release left without a marker.
func (c holdings) quarantined() (all []kept, err error) {
	for _, id := range c.found.others(c.record.history) {
		h := c.dirs.history(id)
		m, found := h.readMarker()
		switch {
		case m.unreadable:
			var guess marker
			guess, _, err = h.guessMarker(State{}, "")
			m.last, m.seeded = guess.last, guess.seeded
		case !found && c.lost != nil:
			m, found, err = h.guessMarker(c.record.State, c.lost.Error())
		case !found && c.record.Repairing && !c.open:
			m, found, err = h.guessMarker(c.record.State, leftByRepair)
		}
		if err != nil {
			return nil, err
		}
		if c.lost != nil { // The member may have promised or acknowledged more since.
			m.ranked, m.pinned = false, m.pinned || !era.Same(m.accepted, 0)
		}
		if found {
			all = append(all, kept{h, m})
		}
	}
	return all, nil
}

func (c holdings) describeQuarantined() (described []Quarantine, err error) {
	all, err := c.quarantined()
	for _, k := range all {
		described = append(described, k.describe())
	}
	return described, err
}

// guessMarker describes a history by its files, and by the state of its member.
func (h *history) guessMarker(s State, cause string) (m marker, holdsData bool, err error) {
	r, err := h.salvage(s.AcceptedEpoch)
	if err != nil {
		return m, false, err
	}
	m = marker{accepted: s.AcceptedEpoch, ensemble: s.Ensemble, last: r.end, cause: cause}
	m.seeded = slices.Contains(r.files, snapshotFile{}) // Any other seed is not at zxid 0, so no log leads there.
	// The promise may be to a leader that has given up what the history holds.
	m.pinned = !era.Same(max(s.CurrentEpoch, r.end.Epoch()), s.AcceptedEpoch)
	return m, r.end > 0 || len(r.files) > 0 || !r.EndsCleanly, nil
}

// markerOf describes the history that a record names.
func (d *directories) markerOf(record stateRecord, cause string) (kept, error) {
	h := d.history(record.history)
	m, _, err := h.guessMarker(record.State, cause)
	m.current, m.seeded, m.doubtful = record.CurrentEpoch, record.seeded, record.Doubtful
	m.ranked = !record.Repairing && !m.pinned
	return kept{h, m}, err
}

// quarantine durably marks the history that a record names, before another takes its place.
func (d *directories) quarantine(record stateRecord, cause string) error {
	if record.history.number == 0 {
		return nil
	}
	k, err := d.markerOf(record, cause)
	if err == nil {
		err = k.writeMarker(k.marker)
	}
	if err != nil {
		return fmt.Errorf("cannot put %s in quarantine: %w", k.dir, err)
	}
	return nil
}

// quarantine marks the current history or, if the state record is lost, every one.
func (c holdings) quarantine(cause string) error {
	if c.lost == nil {
		return c.dirs.quarantine(c.record, cause)
	}
	return c.rewriteMarkers(func(*marker) {})
}

func (c holdings) rewriteMarkers(edit func(*marker)) error {
	all, err := c.quarantined()
	if err != nil {
		return err
	}
	for _, k := range all {
		edit(&k.marker)
		if err := k.writeMarker(k.marker); err != nil {
			return fmt.Errorf("cannot put %s in quarantine: %w", k.dir, err)
		}
	}
	return nil
}

// pinQuarantined precedes a restore, which is no repair, whatever epoch it chooses.
func (d *directories) pinQuarantined(record stateRecord) error {
	found, err := d.takeInventory()
	if err != nil {
		return err
	}
	return holdings{dirs: d, record: record, found: found}.rewriteMarkers(func(m *marker) { m.pinned, m.ranked = true, false })
}

// staysInQuarantine marks what a repairing member holds unmarked, while the
// state still tells its era.
func (d *directories) staysInQuarantine(id historyID, r stateRecord) bool {
	h := d.history(id)
	if m, found := h.readMarker(); found || !r.Repairing {
		return found && !m.replacedBy(r.State)
	}
	m, holdsData, err := h.guessMarker(r.State, leftByRepair)
	if holdsData {
		err = h.writeMarker(m)
	}
	if err != nil {
		d.Logger.Warn("cannot put old data in quarantine", "directory", h.dir, "error", err)
	}
	return holdsData
}

func (d *directories) reportOnce(id historyID) {
	if !slices.Contains(d.reported, id) {
		d.reported = append(d.reported, id)
		d.Logger.Warn("keeping data in quarantine, which zabractl inspect --salvage reads; unless a repair replaces it, it stays until you delete it",
			"snapshots", d.snapshotDir(id), "log", d.logOptions(id).Dir)
	}
}
