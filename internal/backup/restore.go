package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

var errReached = errors.New("the moment is reached")

// Backup is a place, as it was listed for reading.
type Backup struct {
	*catalog
	// Spans are in order. There is at least one.
	Spans []*Span
	// Newest is the latest zxid that the backup is known to have held.
	Newest wire.Zxid
	// unwitnessed is why Newest may be too low.
	unwitnessed error
}

// Read lists a place and calls use. If a running backup removes an object meanwhile, it begins again.
func Read(ctx context.Context, place Place, use func(*Backup) error) (err error) {
	const attempts = 3
	for range attempts {
		var b *Backup
		if b, err = open(ctx, place); err != nil {
			return err
		}
		if err = use(b); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

func open(ctx context.Context, place Place) (b *Backup, err error) {
	b = &Backup{}
	b.Newest, b.unwitnessed = witnessed(ctx, place) // First, since a listing made after it reaches as far.
	if b.catalog, err = list(ctx, place); err != nil {
		return nil, err
	}
	if b.Spans = b.spans(); len(b.Spans) == 0 {
		return nil, fmt.Errorf("%v holds no snapshot of a continuous backup", place)
	}
	newest, _ := b.newest()
	b.Newest = max(b.Newest, newest.last)
	return b, nil
}

// checkEnd fails unless the last span reaches as far as the backup has.
func (b *Backup) checkEnd() error {
	end := b.Spans[len(b.Spans)-1].Through
	if b.unwitnessed != nil {
		return fmt.Errorf("cannot tell whether the backup is whole: %w; --at %v gives the newest state that is there", b.unwitnessed, end.Zxid)
	}
	if end.Zxid < b.Newest {
		return fmt.Errorf("%v has reached zxid %v, but lacks the log after %v; --at %v gives that state", b.place, b.Newest, end, end.Zxid)
	}
	return nil
}

func (b *Backup) spanOf(at moment.Moment) (*Span, error) {
	beginsLater := func(s *Span) bool { return s.From.Zxid > at.Zxid }
	endsEarlier := func(s *Span) bool { return s.Through.Zxid < at.Zxid }
	if at.Zxid == 0 {
		beginsLater = func(s *Span) bool { return !at.Time.IsZero() && s.From.Time.After(at.Time) }
		endsEarlier = func(s *Span) bool { return at.Time.IsZero() || s.Through.Time.Before(at.Time) }
	}
	for i, s := range slices.Backward(b.Spans) {
		switch {
		case beginsLater(s):
			continue
		case !endsEarlier(s):
			return s, nil
		case i < len(b.Spans)-1:
			return nil, fmt.Errorf("that moment lies in a gap of the backup, between %v and %v", s.Through, b.Spans[i+1].From)
		case at.Zxid != 0:
			return nil, fmt.Errorf("the backup ends at %v", s.Through)
		}
		return s, b.checkEnd()
	}
	return nil, fmt.Errorf("the backup begins at %v", b.Spans[0].From)
}

// Tree returns the state at a moment, or for the zero value the newest.
func (b *Backup) Tree(ctx context.Context, at moment.Moment) (*tree.Tree, error) {
	s, err := b.spanOf(at)
	if err != nil {
		return nil, err
	}
	until := at.Zxid
	if until == 0 {
		if until, err = b.zxidAt(ctx, s, at.Time); err != nil {
			return nil, err
		}
	}
	base := s.snapshots[0]
	for _, o := range s.snapshots {
		if o.last <= until {
			base = o
		}
	}
	t, err := readSnapshot(ctx, b.place, base)
	if err != nil {
		if base != s.snapshots[0] {
			err = fmt.Errorf("%w; move that object away, and the snapshot before it is used", err)
		}
		return nil, err
	}
	return t, b.transactions(ctx, s.logs, base.last, until, func(txn *tree.Txn) error {
		_, err := t.TryApply(txn)
		return err
	})
}

// zxidAt goes by the transactions' own times: a snapshot's is that of another clock.
func (b *Backup) zxidAt(ctx context.Context, s *Span, at time.Time) (wire.Zxid, error) {
	i := slices.IndexFunc(s.logs, func(o object) bool { return o.time().After(at) })
	if at.IsZero() || i < 0 {
		return s.Through.Zxid, nil
	}
	log := s.logs[i]
	reached := log.after
	err := b.transactions(ctx, s.logs[i:i+1], log.after, log.last, func(txn *tree.Txn) error {
		if txn.Time > at.UnixMilli() {
			return errReached
		}
		reached = txn.Zxid
		return nil
	})
	return max(reached, s.From.Zxid), err
}

// Transactions visits all that are stored, through a moment.
func (b *Backup) Transactions(ctx context.Context, at moment.Moment, visit func(*tree.Txn) error) error {
	until := at.Zxid
	if until == 0 {
		until = b.Newest
	}
	return b.transactions(ctx, b.logs, 0, until, func(txn *tree.Txn) error {
		if !at.Time.IsZero() && txn.Time > at.Time.UnixMilli() {
			return errReached
		}
		return visit(txn)
	})
}

// transactions reads only the logs that it needs, which may overlap.
func (b *Backup) transactions(ctx context.Context, logs []object, after, until wire.Zxid, visit func(*tree.Txn) error) error {
	logs = slices.DeleteFunc(slices.Clone(logs), func(o object) bool { return max(o.after, after) >= min(o.last, until) })
	err := eachLog(ctx, b.place, logs, func(e *store.Excerpt) error {
		return e.Transactions(func(txn *tree.Txn) error {
			if txn.Zxid <= after {
				return nil
			} else if txn.Zxid > until {
				return errReached
			}
			after = txn.Zxid
			return visit(txn)
		})
	})
	if errors.Is(err, errReached) {
		return nil
	}
	return err
}

func eachLog(ctx context.Context, place Place, logs []object, visit func(*store.Excerpt) error) error {
	for some := range slices.Chunk(logs, parallelCalls) {
		var group errgroup.Group
		excerpts := make([][]*store.Excerpt, len(some))
		for i, o := range some {
			group.Go(func() (err error) { excerpts[i], err = readLog(ctx, place, o); return err })
		}
		if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
			return err
		}
		for _, e := range slices.Concat(excerpts...) {
			if err := visit(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// GapAfter returns why the log breaks off after a span, or an error if no writer recorded that.
func (b *Backup) GapAfter(ctx context.Context, s *Span) (cause string, err error) {
	i := slices.IndexFunc(b.gaps, func(o object) bool { return o.after == s.Through.Zxid })
	if i < 0 {
		return "", fmt.Errorf("%v has lost the log after %v", b.place, s.Through)
	}
	pieces, _, err := readStream(ctx, b.place, b.gaps[i].name())
	return string(slices.Concat(pieces...)), err
}

// Verify reads every snapshot and log, and names each that is damaged.
func (b *Backup) Verify(ctx context.Context) (snapshots, transactions int, damage error) {
	for _, o := range b.snapshots {
		damage = errors.Join(damage, verifySnapshot(ctx, b.place, o))
	}
	err := b.Transactions(ctx, moment.Moment{}, func(*tree.Txn) error { transactions++; return nil })
	return len(b.snapshots), transactions, errors.Join(damage, err, b.checkEnd())
}
