package scenario

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zabra/zabra/benchmarks/internal/load"
	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/benchmarks/internal/results"
	"github.com/zabra/zabra/wire"
)

// visitor is a child that joins a dataset's first parent and leaves it, in turn.
type visitor struct {
	data    *load.Dataset
	session *raw.Session
	present bool
}

// turn returns the request for the visitor's next move.
func (v *visitor) turn() raw.Request {
	request := raw.Request{Op: wire.OpCreate, Path: v.data.Parent(0) + "/" + load.TransientPrefix + "visitor-node", Mode: wire.ModeEphemeral}
	if v.present {
		request.Op = wire.OpDelete
	}
	v.present = !v.present
	return request
}

// list lists the parent, which must show the visitor's latest move.
func (v *visitor) list(s *raw.Session, watch bool) error {
	reply, err := s.Call(raw.Request{Op: wire.OpGetChildren2, Path: v.data.Parent(0), Watch: watch})
	if err != nil {
		return err
	}
	visitors, err := v.data.CheckListing(0, &reply.Body)
	if err == nil && (visitors > 1 || v.present != (visitors == 1)) {
		return fmt.Errorf("the listing of %s misses the latest change", v.data.Parent(0))
	}
	return err
}

// service is a parent whose members each own an ephemeral child, and watch the list.
type service struct {
	visitor
	members []*raw.Session
}

func (s *service) end() { raw.EndAll(append(s.members, s.session)) }

func (t *trial) register(c *contender, s *service) error {
	s.data = t.dataset(tree{nodes: 500, perParent: 500, nameSize: 13, valueSize: valueSize})
	sessions, err := c.servers.OpenMany(t.ctx, 1+s.data.Nodes)
	if err != nil {
		return err
	}
	s.session, s.members = sessions[0], sessions[1:]
	for _, path := range []string{s.data.Root(), s.data.Parent(0)} {
		if _, err := s.session.Call(raw.Request{Op: wire.OpCreate, Path: path}); err != nil {
			return err
		}
	}
	for i, member := range s.members {
		create := touch(s.data, i)
		create.Op, create.Mode = wire.OpCreate, wire.ModeEphemeral
		if _, err := member.Call(create); err != nil {
			return err
		}
	}
	for _, member := range s.members {
		if err := s.list(member, true); err != nil {
			return err
		}
	}
	return nil
}

// spread makes one change, and times it until every member has the new list.
func (s *service) spread() (time.Duration, error) {
	change, parent := s.turn(), s.data.Parent(0)
	var members errgroup.Group
	for _, member := range s.members {
		members.Go(func() error {
			if err := awaitEvent(member, wire.EventChildrenChanged, parent); err != nil {
				return err
			}
			return s.list(member, true)
		})
	}
	began := time.Now()
	_, err := s.session.Call(change)
	err = errors.Join(err, members.Wait())
	return time.Since(began), err
}

// medianSpread makes one change after another for the given time.
func (s *service) medianSpread(d time.Duration) (float64, error) {
	var times []float64
	for end := time.Now().Add(d); len(times) == 0 || time.Now().Before(end); {
		took, err := s.spread()
		if err != nil {
			return 0, err
		}
		times = append(times, micros(took))
	}
	return results.Median(times), nil
}

func herd(t *trial) {
	services := map[*contender]*service{}
	defer func() {
		for _, s := range services {
			s.end()
		}
	}()
	t.each(t.cast, func(c *contender) error {
		services[c] = &service{}
		if err := t.register(c, services[c]); err != nil {
			return err
		}
		_, err := services[c].medianSpread(t.warmUp(c, rehearsal))
		return err
	})
	t.alternate(t.cast, func(c *contender) error {
		took, err := services[c].medianSpread(t.Round / 2)
		if err == nil {
			t.record(c.Subject, lastListing, took)
		}
		return err
	})
}

func hugeListing(t *trial) {
	views := t.plantAll(t.cast, hugeParent)
	bystander := shape(1, 1, 10)
	bystander.Rate = 1000
	t.alternate(t.cast, func(c *contender) error {
		session, err := c.servers.Open(t.ctx, 0)
		if err != nil {
			return err
		}
		defer session.End()
		v := visitor{data: views[c].data, session: session}
		// After a change, no cache has the answer.
		if _, err := session.Call(v.turn()); err != nil {
			return err
		}
		result, err := t.beside(c, bystander, func() error {
			const calm = 20 * time.Millisecond // The bystander starts first and ends last.
			t.sleep(calm)
			defer t.sleep(calm)
			return t.timed(c.Subject, listTime, func() error { return v.list(session, false) })
		})
		if err == nil {
			t.recordTime(c.Subject, bystanderLongest, result.Percentile(100))
		}
		return err
	})
}
