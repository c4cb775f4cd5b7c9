package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// Exists reports whether the directories hold a store, sound or not. One whose
// creation was interrupted does not count. It changes and locks nothing.
func Exists(o Options) (bool, error) {
	d := &directories{Options: o.withDefaults()}
	r, _, err := d.identify()
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return false, fmt.Errorf("cannot use the data directory: %w", err)
	}
	if err != nil {
		return !errors.Is(err, ErrNotFound), nil
	}
	return r.history.number != 0 || r.Repairing, nil
}

// ReadState returns the state of a store that need not be open or sound. If
// there is none, the error is ErrNotFound.
func ReadState(o Options) (State, error) {
	d := &directories{Options: o.withDefaults()}
	r, err := d.readState()
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w in %s", ErrNotFound, d.DataDir)
	}
	return r.State, err
}

// Seed is the contents of a store that is made from a tree.
type Seed struct {
	// Tree must not change while it is stored.
	Tree *tree.Tree
	// Zxid is where the history goes on from, if that is later than the tree's own.
	Zxid wire.Zxid
	// State has its epochs raised to that of the zxid, if they are lower.
	State State
	// Replace allows an existing store to be replaced, and so deleted. What it
	// has in quarantine stays.
	Replace bool
}

// Create makes a closed store from a tree, for an import or a restore. A crash
// leaves the whole of it, or whatever was there before.
func Create(ctx context.Context, o Options, seed Seed) error {
	if err := (&directories{Options: o.withDefaults()}).checkPlaces(); err != nil {
		return err
	}
	dirs, err := claim(o)
	if err != nil {
		return err
	}
	s := &Store{dirs: dirs}
	defer s.Close()
	if exists, err := Exists(o); err != nil {
		return err
	} else if exists && !seed.Replace {
		return fmt.Errorf("%w in %s or %s", ErrExists, dirs.root(), dirs.logRoot())
	}
	if err := s.salvageRecord(); err != nil {
		return err
	}
	if err := dirs.pinQuarantined(s.record); err != nil {
		return err
	}
	h, err := s.newHistory()
	zxid := max(seed.Zxid, seed.Tree.Applied())
	if err == nil {
		err = h.fill(ctx, seed.Tree, zxid)
	}
	if err != nil {
		h.remove()
		return err
	}
	s.current.Store(h)
	seed.State.CurrentEpoch = max(seed.State.CurrentEpoch, zxid.Epoch())
	seed.State.AcceptedEpoch = max(seed.State.AcceptedEpoch, seed.State.CurrentEpoch)
	record := stateRecord{State: seed.State, history: h.id, seeded: true, level: seed.Tree.FeatureLevel()}
	if err := dirs.writeState(record); err != nil {
		return err
	}
	dirs.sweep(record, h.id.number)
	o.Handover.offer(h.id, seed)
	return nil
}

// salvageRecord is loadRecord for a store that is about to be replaced.
func (s *Store) salvageRecord() error {
	err := s.loadRecord()
	if _, unusable := errors.AsType[*fs.PathError](err); err == nil || unusable {
		return err
	}
	if s.record.history.store == 0 {
		found, err := s.dirs.takeInventory()
		if err != nil {
			return err
		}
		s.record = s.dirs.blankRecord(found)
		s.newest.Store(found.newest(s.record.history))
	}
	return nil
}

func (h *history) fill(ctx context.Context, t *tree.Tree, zxid wire.Zxid) error {
	if err := h.createLog(zxid); err != nil {
		return err
	}
	s := h.beginSnapshot(t)
	s.copy.info.Start = zxid
	if h.dirs.Loaders > 1 {
		ahead := copyAhead(s.copy.copier)
		defer ahead.copying.Wait()
		s.copy.copier = ahead
	}
	return s.Run(ctx)
}

// Discard puts a closed store's history in quarantine, and makes the store blank
// and Repairing. CurrentEpoch goes with the history that it ranks, and the rest
// of the state is kept if it is readable.
func Discard(o Options, cause string) error {
	dirs, err := claim(o)
	if err != nil {
		return err
	}
	defer dirs.unlock()
	if err := dirs.settleState(); err != nil && !errors.Is(err, fs.ErrNotExist) && !isDamageOrIOError(err) {
		return fmt.Errorf("cannot use the data directory: %w", err)
	}
	c, err := dirs.readHoldings()
	if errors.Is(err, ErrNotFound) {
		c.record, err = dirs.blankRecord(c.found), nil
	}
	if err != nil {
		return err
	}
	if err := c.quarantine(cause); err != nil {
		return err
	}
	r := c.record
	r.Repairing, r.Doubtful, r.CurrentEpoch = true, false, 0
	r.seeded, r.history.number = false, 0
	return dirs.writeState(r)
}
