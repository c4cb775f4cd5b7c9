package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/auth/audit"
	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// This file carries an operator's changes of nodes to the leader.

// A slice is one transaction, and holds up other writes for about a millisecond.
const (
	sliceSteps = 500
	sliceBytes = 256 << 10
)

// amend commits steps in slices, and returns the verdicts on those that it got to.
func (m *Monitor) amend(c *call, op wire.Op, steps []prepare.Amendment) (verdicts []wire.Code, err error) {
	for len(steps) > 0 {
		slice := &prepare.Amendments{Op: op, Client: auth.Describe(c.identities), Steps: firstSlice(steps)}
		more, err := m.commitSlice(c, slice)
		if err != nil {
			return verdicts, err
		}
		verdicts, steps = append(verdicts, more...), steps[len(slice.Steps):]
	}
	return verdicts, nil
}

// firstSlice does not end with the creation of a container or TTL node, which could be reaped before its first child came.
func firstSlice(steps []prepare.Amendment) []prepare.Amendment {
	bytes := 0
	for i := range steps {
		step := &steps[i]
		bytes += len(step.Path) + len(step.Data)
		for _, entry := range step.ACL {
			bytes += len(entry.ID)
		}
		awaitsChild := step.Mode != wire.ModePersistent && i+1 < len(steps) && tree.Parent(steps[i+1].Path) == step.Path
		if (i+1 >= sliceSteps || bytes >= sliceBytes) && !awaitsChild {
			return steps[:i+1]
		}
	}
	return steps
}

func (m *Monitor) commitSlice(c *call, slice *prepare.Amendments) ([]wire.Code, error) {
	if !c.Serving {
		return nil, failure(http.StatusServiceUnavailable, "this server has no leader")
	}
	if c.Seat != nil {
		return nil, failure(http.StatusConflict, "this needs a Zabra leader, and this member still follows ZooKeeper")
	}
	if c.tree.FeatureLevel() < feature.Amendments {
		return nil, statusError{http.StatusConflict, prepare.ErrAmendmentsTooEarly}
	}
	ctx, cancel := withPatience(c.r.Context(), orderPatience)
	defer cancel()
	a, err := m.ask(ctx, c.view, c.Leader, question{Amend: slice})
	if err == nil && len(a.Verdicts) != len(slice.Steps) {
		err = errors.New("its answer is malformed")
	}
	if err == nil {
		err = m.server.Replica().AwaitApplied(ctx, a.Zxid)
	}
	if err != nil {
		return nil, failure(http.StatusServiceUnavailable, "the leader, server %d, may have done only a part: %w; it is safe to run this again", c.Leader, err)
	}
	return a.Verdicts, nil
}

// raiseCounters takes a JSON object that maps paths to the least next sequence number of each.
func (m *Monitor) raiseCounters(c *call, order *audit.Order) (fields, error) {
	const longest = 16 << 20
	var counters map[string]int32
	if err := json.NewDecoder(http.MaxBytesReader(c.w, c.r.Body, longest)).Decode(&counters); err != nil {
		return nil, failure(http.StatusBadRequest, `the body must be like {"/queue": 62}, and at most 16 MiB: %w`, err)
	}
	var steps []prepare.Amendment
	for _, path := range slices.Sorted(maps.Keys(counters)) {
		if !wire.ValidPath(path) || counters[path] < 0 {
			return nil, failure(http.StatusBadRequest, "%.200q is not a path, or its counter is negative", path)
		}
		steps = append(steps, prepare.Amendment{Kind: tree.SetCreated, Path: path, Counter: counters[path]})
	}
	if len(steps) > 0 {
		order.Target, order.Terms = steps[0].Path, fmt.Sprint(len(steps), " nodes")
	}
	verdicts, err := m.amend(c, prepare.OpRaiseCounters, steps)
	skipped := []string{}
	for i, verdict := range verdicts {
		if verdict != wire.OK {
			skipped = append(skipped, steps[i].Path)
		}
	}
	return fields{{"skipped", skipped}}, err
}
