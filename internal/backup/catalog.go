package backup

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/wire"
)

// catalog is one listing of a place. Each list is in order of zxid.
type catalog struct {
	place                 Place
	snapshots, logs, gaps []object
	// covered are the logs that lie within the one of logs that is their key.
	covered map[object][]object
}

func list(ctx context.Context, place Place) (*catalog, error) {
	sizes, err := place.List(ctx, "")
	if err != nil {
		return nil, err
	}
	var objects []object
	for name, size := range sizes {
		if o, ok := parseName(name); ok {
			o.size = size
			objects = append(objects, o)
		}
	}
	slices.SortFunc(objects, func(a, b object) int {
		return cmp.Or(cmp.Compare(a.after, b.after), cmp.Compare(b.last, a.last), cmp.Compare(a.millis, b.millis))
	})
	c := &catalog{place: place, covered: map[object][]object{}}
	for _, o := range objects {
		switch o.kind {
		case kindSnapshot:
			c.snapshots = append(c.snapshots, o)
		case kindGap:
			c.gaps = append(c.gaps, o)
		case kindLog:
			if wider, ok := lastOf(c.logs); ok && wider.ensemble == o.ensemble && o.last <= wider.last {
				c.covered[wider] = append(c.covered[wider], o)
			} else {
				c.logs = append(c.logs, o)
			}
		}
	}
	return c, nil
}

func lastOf[T any](items []T) (last T, ok bool) {
	if len(items) == 0 {
		return last, false
	}
	return items[len(items)-1], true
}

// newest returns the log or snapshot that reaches furthest.
func (c *catalog) newest() (object, bool) {
	log, hasLog := lastOf(c.logs)
	snapshot, hasSnapshot := lastOf(c.snapshots)
	if hasSnapshot && (!hasLog || snapshot.last > log.last) {
		return snapshot, true
	}
	return log, hasLog
}

// Point is a state that the backup holds.
type Point struct {
	Zxid wire.Zxid
	Time time.Time
}

func (p Point) String() string {
	return moment.Moment{Time: p.Time}.String() + " (zxid " + p.Zxid.String() + ")"
}

// Span is a snapshot and the unbroken log after it. Every state in it can be restored.
type Span struct {
	From, Through   Point
	snapshots, logs []object
}

func (s *Span) reach(o object) {
	s.Through.Zxid = max(s.Through.Zxid, o.last)
	if o.time().After(s.Through.Time) {
		s.Through.Time = o.time()
	}
}

func (c *catalog) spans() (spans []*Span) {
	for _, snapshot := range c.snapshots {
		if s, ok := lastOf(spans); ok && snapshot.last <= s.Through.Zxid && snapshot.ensemble == s.snapshots[0].ensemble {
			s.snapshots = append(s.snapshots, snapshot)
			s.reach(snapshot)
			continue
		}
		from := Point{snapshot.last, snapshot.time()}
		s := &Span{From: from, Through: from, snapshots: []object{snapshot}}
		for _, log := range c.logs {
			if log.ensemble == snapshot.ensemble && log.after <= s.Through.Zxid && s.Through.Zxid < log.last {
				s.logs = append(s.logs, log)
				s.reach(log)
			}
		}
		spans = append(spans, s)
	}
	return spans
}
