package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/zabra/zabra/internal/era"
	"github.com/zabra/zabra/wire"
)

// MendOutcome says what became of a member.
type MendOutcome string

// The outcomes. Only the two that begin with Mended change the member.
const (
	Sound             MendOutcome = "sound"
	Mended            MendOutcome = "mended"
	MendedWithoutVote MendOutcome = "mended without a vote" // its epochs are lost, so it is still Repairing
	LeftAlone         MendOutcome = "left alone"            // it is Repairing, with nothing to bring back
	NotMended         MendOutcome = "not mended"
)

// MendResult is what Mend did for one member.
type MendResult struct {
	Outcome MendOutcome
	// Last is the end of its history or, if it is NotMended, what that should be.
	Last wire.Zxid
	// Doubtful says that the history may have gone on after Last.
	Doubtful bool
	// Err is why it is NotMended: a [MissingError], or a failure.
	Err error
}

// Mend rebuilds the damaged or quarantined histories of an ensemble's stopped
// members from what all of them still hold, and returns a result for each member.
// It deletes nothing: the next start removes what has been replaced. With an
// error nothing has changed.
func Mend(ctx context.Context, members []Options) ([]MendResult, error) {
	patients := make([]*patient, len(members))
	for i, o := range members {
		d := &directories{Options: o.withDefaults()}
		defer d.unlock()
		var err error
		if patients[i], err = d.examine(); err != nil {
			return nil, err
		}
	}
	p, err := gather(patients)
	if err != nil {
		return nil, err
	}
	results := make([]MendResult, len(members))
	for i, member := range patients {
		results[i] = member.mend(ctx, p)
	}
	return results, nil
}

// patient is a member that Mend was given.
type patient struct {
	holdings
	last      wire.Zxid // of the current history, if that is sound
	damage    error     // of the current history
	histories []kept    // those in quarantine, oldest first, and then the current one
	remains   map[historyID]*remains
}

func (d *directories) examine() (m *patient, err error) {
	if err := cmp.Or(d.lockExisting(), d.checkPlaces()); err != nil {
		return nil, err
	}
	m = &patient{remains: map[historyID]*remains{}}
	if m.holdings, err = d.readHoldings(); err != nil {
		return nil, err
	}
	if m.histories, err = m.quarantined(); err != nil {
		return nil, err
	}
	m.last, m.damage = m.checkCurrent()
	if r := m.record; r.history.number != 0 {
		current := marker{accepted: r.AcceptedEpoch, current: r.CurrentEpoch, ensemble: r.Ensemble, seeded: r.seeded, doubtful: r.Doubtful, ranked: !r.Repairing}
		m.histories = append(m.histories, kept{d.history(r.history), current})
	}
	for _, k := range m.histories {
		r, err := k.salvage(k.accepted)
		if err != nil {
			return nil, err
		}
		r.end = max(r.end, k.last)
		m.remains[k.id] = r
	}
	return m, nil
}

func gather(members []*patient) (*pool, error) {
	var ensemble uint64
	var namedBy string
	for _, m := range members {
		if id := m.record.Ensemble; differentEnsembles(id, ensemble) {
			return nil, fmt.Errorf("%s belongs to ensemble %x, but %s to %x: give the members of one", namedBy, ensemble, m.dirs.DataDir, id)
		} else if id != 0 {
			ensemble, namedBy = id, m.dirs.DataDir
		}
	}
	p := &pool{}
	for _, m := range members {
		// These are from before a restore.
		m.histories = slices.DeleteFunc(m.histories, func(k kept) bool {
			return differentEnsembles(k.ensemble, ensemble) || k.ensemble == 0 && k.pinned && !m.record.Repairing
		})
		for _, k := range m.histories {
			r := m.remains[k.id]
			p.histories = append(p.histories, r)
			// The blank history of a repairing member proves nothing.
			p.beginsEmpty = p.beginsEmpty || !k.seeded && (k.ranked || r.end > 0)
		}
	}
	return p, p.index()
}

// toRebuild returns the history that the member last voted with or, if that is
// not known, the one that reaches furthest.
func (m *patient) toRebuild() (best kept, found bool) {
	mayBeRanked := true
	for _, k := range slices.Backward(m.histories) {
		mayBeRanked = mayBeRanked && !k.unreadable
		epoch := k.accepted
		if k.pinned {
			epoch = m.remains[k.id].end.Epoch()
		}
		ofAnotherEra := m.record.AcceptedEpoch != 0 && !era.Same(epoch, m.record.AcceptedEpoch)
		switch {
		case ofAnotherEra, k.id == m.record.history && m.damage == nil:
		case k.ranked && mayBeRanked:
			// A repair that has got further holds writes that this history lacks.
			return k, m.last <= m.remains[k.id].end
		case !found || m.remains[k.id].end >= m.remains[best.id].end:
			best, found = k, true
		}
	}
	best.ranked = false
	return best, found && m.remains[best.id].end > m.last
}

func (m *patient) mend(ctx context.Context, p *pool) MendResult {
	switch {
	case m.damage == nil && !m.record.Repairing:
		return MendResult{Outcome: Sound, Last: m.last}
	case m.damage != nil && !isDamageOrIOError(m.damage):
		return MendResult{Outcome: NotMended, Err: m.damage}
	}
	k, found := m.toRebuild()
	if !found {
		return MendResult{Outcome: LeftAlone, Last: m.last}
	}
	own := m.remains[k.id]
	b, err := p.plan(own)
	result := MendResult{Outcome: MendedWithoutVote, Doubtful: b.doubtful || k.doubtful}
	record := m.record
	record.history.number = m.found.newest(record.history) + 1
	record.seeded = b.source != nil
	if k.ranked {
		result.Outcome = Mended
		record.Repairing, record.Doubtful = false, result.Doubtful
		record.CurrentEpoch, record.AcceptedEpoch = k.current, max(record.AcceptedEpoch, k.accepted)
	}
	if err == nil {
		result.Last, err = m.replace(ctx, b, record)
	}
	if err != nil {
		return MendResult{Outcome: NotMended, Last: own.end, Err: err}
	}
	return result
}

// replace builds the history that record names, and switches to it once it verifies.
func (m *patient) replace(ctx context.Context, b blueprint, record stateRecord) (last wire.Zxid, err error) {
	h := m.dirs.history(record.history)
	var loaded *Recovered
	if err = h.build(ctx, b, record.State); err == nil {
		loaded, err = m.dirs.loadBuilt(record)
	}
	// Marked, the old files can still serve other members, until the next start.
	if damage := cmp.Or(m.lost, m.damage); err == nil && damage != nil {
		err = m.quarantine(damage.Error())
	}
	if err != nil {
		h.remove()
		return 0, err
	}
	record.level = max(record.level, loaded.Tree.FeatureLevel())
	return loaded.Tree.Applied(), m.dirs.writeState(record)
}
