package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/txnlog"
	"github.com/zabra/zabra/wire"
)

// remains is what can still be read of a history.
type remains struct {
	txnlog.Remains
	history   *history
	files     []snapshotFile
	end       wire.Zxid // the last that it is known to have held
	committed wire.Zxid
}

// salvage needs the last epoch that the member promised while the history was current.
func (h *history) salvage(accepted wire.Epoch) (r *remains, err error) {
	r = &remains{history: h}
	if r.Remains, err = txnlog.Salvage(h.dirs.logOptions(h.id)); err != nil {
		return nil, err
	}
	if r.files, err = h.snapshots(); err != nil {
		return nil, err
	}
	w := h.insistOnWitness()
	r.committed = max(r.Committed, w.committed)
	if len(r.files) > 0 {
		r.committed = max(r.committed, r.files[0].end)
	}
	r.end = max(r.Last, r.committed, w.vouchesFor(State{AcceptedEpoch: accepted}))
	return r, nil
}

// insistOnWitness keeps a passing read error from shortening the history.
func (h *history) insistOnWitness() witness {
	if w := h.readWitness(); w != (witness{}) {
		return w
	}
	return h.readWitness()
}

// checkCurrent returns the last zxid of the current history, or what keeps a server from using it.
func (c holdings) checkCurrent() (wire.Zxid, error) {
	if c.record.history.number == 0 {
		return 0, nil
	}
	return twice(func() (wire.Zxid, error) {
		h, err := c.dirs.readHistory(c.record.history)
		if err != nil {
			return 0, err
		}
		defer h.log.Close()
		last := h.log.Last()
		if least := h.insistOnWitness().vouchesFor(c.record.State); last < least {
			return 0, &CorruptionError{File: c.dirs.logOptions(h.id).Dir, Reason: fmt.Sprintf("the log ends at zxid %v, but was durable through %v", last, least)}
		}
		_, err = h.recover(c.record.seeded, h.log.Committed(), everything)
		return last, err
	})
}

// Gap is a stretch of a history that cannot be read.
type Gap struct {
	// After is the zxid before it, and Through its last. If Through has the
	// counter 0, it ends where that epoch begins, and may be empty.
	After, Through wire.Zxid
}

func (g Gap) String() string {
	if g.Through.Counter() == 0 {
		return fmt.Sprintf("any zxids between %v and %v", g.After, g.Through+1)
	}
	return fmt.Sprintf("the zxids after %v through %v", g.After, g.Through)
}

// Salvaged is one history of a stopped server, locked and read without trusting it.
type Salvaged struct {
	Quarantine
	remains *remains
	seeded  bool
}

// OpenSalvaged opens the history with the given name. Without one it takes the
// current history if that is damaged, or else the only one in quarantine, or else
// the current one.
func OpenSalvaged(o Options, name string) (s *Salvaged, err error) {
	d := &directories{Options: o.withDefaults()}
	defer func() {
		if err != nil {
			d.unlock()
		}
	}()
	if err := cmp.Or(d.lockExisting(), d.checkPlaces()); err != nil {
		return nil, err
	}
	c, err := d.readHoldings()
	if err != nil {
		return nil, err
	}
	k, err := c.choose(name)
	if err != nil {
		return nil, err
	}
	r, err := k.salvage(k.accepted)
	if err != nil {
		return nil, err
	}
	r.end = max(r.end, k.last)
	k.last = r.end
	return &Salvaged{Quarantine: k.describe(), remains: r, seeded: k.seeded}, nil
}

func (c holdings) choose(name string) (kept, error) {
	all, err := c.quarantined()
	if err != nil {
		return kept{}, err
	}
	if id := c.record.history; id.number != 0 {
		useCurrent := name == id.String()
		if name == "" {
			_, damage := c.checkCurrent()
			useCurrent = damage != nil || len(all) == 0
		}
		if useCurrent {
			return c.dirs.markerOf(c.record, "")
		}
	}
	var names []string
	for _, k := range all {
		if k.id.String() == name || name == "" && len(all) == 1 {
			return k, nil
		}
		names = append(names, k.id.String())
	}
	if len(all) == 0 {
		return kept{}, fmt.Errorf("%s has no such history to salvage", c.dirs.root())
	}
	return kept{}, fmt.Errorf("choose with --history among those in quarantine: %s", strings.Join(names, ", "))
}

// Transactions visits in order each one that is intact, and each gap. A
// transaction is valid only during its visit. An error from visit ends the walk.
func (s *Salvaged) Transactions(visit func(*tree.Txn) error, gap func(Gap)) error {
	var group txnGroup
	reached := s.remains.base()
	for _, remnant := range s.remains.Batches {
		b, err := remnant.Read()
		if IsCorruption(err) {
			continue
		} else if err != nil {
			return err
		}
		if remnant.Previous != reached {
			gap(Gap{After: reached, Through: before(remnant)})
		}
		reached = before(remnant)
		err = group.each(b, nil, func(txn *tree.Txn) error {
			reached = txn.Zxid
			return visit(txn)
		})
		if err != nil && !errors.Is(err, errUnusable) {
			return err
		}
	}
	if reached < s.Last {
		gap(Gap{After: reached, Through: s.Last})
	}
	return nil
}

// before is the latest zxid that can precede a batch.
func before(b txnlog.Remnant) wire.Zxid {
	if b.Previous < 0 {
		return b.First - 1
	}
	return b.Previous
}

// base is where the log is known to have begun, at the latest.
func (r *remains) base() wire.Zxid {
	var base wire.Zxid
	if len(r.files) > 0 {
		base = r.files[len(r.files)-1].start
	}
	if len(r.Batches) > 0 {
		base = min(base, before(r.Batches[0]))
	}
	return base
}

// Tree returns the state at the first gap after the newest usable snapshot, or
// at until if that is earlier. An until of 0 sets no limit.
func (s *Salvaged) Tree(until wire.Zxid) (*tree.Tree, error) {
	until = cmp.Or(until, everything)
	h := s.remains.history
	var damage error
	for _, f := range s.remains.files {
		if f.end > until {
			continue
		}
		r := newReplay(h.dirs.Options)
		err := h.read(f, r.load)
		if err == nil {
			err = s.replay(r, until)
		}
		if err == nil {
			return r.Tree, nil
		}
		damage = cmp.Or(damage, err)
	}
	if !s.seeded {
		r := newReplay(h.dirs.Options)
		if err := s.replay(r, until); err != nil || r.reached > 0 || s.Last == 0 {
			return r.Tree, err
		}
	}
	return nil, fmt.Errorf("no tree can be built from %s: %w", h.dir,
		cmp.Or(damage, errors.New("no snapshot is old enough, and the log's beginning is gone")))
}

func (s *Salvaged) replay(r *replay, until wire.Zxid) error {
	batches := s.remains.Batches
	first, _ := slices.BinarySearchFunc(batches, r.start+1, func(b txnlog.Remnant, z wire.Zxid) int { return cmp.Compare(b.Last, z) })
	for _, remnant := range batches[first:] {
		joins := remnant.Previous == r.reached || remnant.First <= r.reached
		if !remnant.Intact || !joins || remnant.First > until {
			break
		}
		b, err := remnant.Read()
		if err == nil {
			err = r.addThrough(b, until)
		}
		if err != nil {
			return err
		}
	}
	return r.finish()
}

// Close unlocks the directories.
func (s *Salvaged) Close() { s.remains.history.dirs.unlock() }
