package admin

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/zabra/zabra/internal/auth/audit"
	"github.com/zabra/zabra/internal/moment"
	"github.com/zabra/zabra/internal/past"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/wire"
)

// This file has the commands that read the kept history, and undo.

const mostListed = 1_000_000

func parseMoment(text string) (*moment.Moment, error) {
	at, err := moment.Parse(text, time.Now())
	return &at, err
}

// pathOf takes the path as it is, since a name may end in a space.
func pathOf(a *arguments) string {
	path := a.values.Get("path")
	if !wire.ValidPath(path) && a.err == nil {
		a.err = failure(http.StatusBadRequest, "%.200q is not a path", path)
	}
	return path
}

func (m *Monitor) pastReader(c *call, a *arguments) (*past.Reader, error) {
	switch {
	case a.err != nil:
		return nil, a.err
	case m.server.Past == nil:
		return nil, failure(http.StatusConflict, "this member keeps no history: see zabra.history.retention and zabra.history.maxSize")
	}
	reader := m.server.Past.NewReader(m.server.Replica().Store(), c.tree)
	c.pastReaders = append(c.pastReaders, reader)
	return reader, nil
}

// end is called once the answer is written. The request's context would not do: a caller can end that and go on reading.
func (c *call) end() {
	for _, reader := range c.pastReaders {
		reader.Close()
	}
}

func pastFailure(err error) error {
	if errors.Is(err, past.ErrDenied) {
		return statusError{http.StatusForbidden, err}
	}
	return statusError{http.StatusConflict, err}
}

// askPast judges the caller as a client would be.
func (m *Monitor) askPast(c *call, a *arguments, ask func(*past.Reader, *onlooker) (any, error)) (fields, error) {
	caller, err := m.identifyOnlooker(c)
	if err != nil {
		return nil, err
	}
	reader, err := m.pastReader(c, a)
	if err != nil {
		return nil, err
	}
	result, err := ask(reader, caller)
	if err != nil {
		return nil, pastFailure(err)
	}
	return asFields(result)
}

func (v *viewer) mayReadBy(acl []wire.ACL) bool {
	return v.schemes.Allowed(acl, wire.PermRead, v.identities)
}

func (m *Monitor) history(c *call) (fields, error) {
	a := argumentsOf(c, "path", "recursive", "open", "since", "until", "limit")
	q := past.Query{
		Path: pathOf(a), Recursive: optional(a, "recursive", false, strconv.ParseBool), Open: optional(a, "open", false, strconv.ParseBool),
		Since: optional(a, "since", nil, parseMoment), Until: optional(a, "until", nil, parseMoment), Limit: optional(a, "limit", 100, countUpTo(mostListed)),
	}
	return m.askPast(c, a, func(r *past.Reader, caller *onlooker) (any, error) {
		q.May, q.WithIdentities = caller.mayReadBy, caller.isOperator
		return r.Changes(c.r.Context(), q)
	})
}

func (m *Monitor) nodeAt(c *call) (fields, error) {
	a := argumentsOf(c, "path", "at", "children", "recursive")
	path, at := pathOf(a), required(a, "at", parseMoment)
	names := past.Names{Children: optional(a, "children", true, strconv.ParseBool), Subtree: optional(a, "recursive", false, strconv.ParseBool)}
	return m.askPast(c, a, func(r *past.Reader, caller *onlooker) (any, error) {
		return r.NodeAt(c.r.Context(), path, *at, names, caller.mayReadBy)
	})
}

// describeChange shows the console a node on both sides of a change, and what went with it if it was deleted.
func (m *Monitor) describeChange(c *call) (fields, error) {
	a := argumentsOf(c, "path", "before", "after", "recursive")
	path, recursive := pathOf(a), optional(a, "recursive", false, strconv.ParseBool)
	var sides fields
	for _, side := range []string{"before", "after"} {
		at := required(a, side, parseMoment)
		node, err := m.askPast(c, a, func(r *past.Reader, caller *onlooker) (any, error) {
			then, err := r.NodeAt(c.r.Context(), path, *at, past.Names{Subtree: recursive}, caller.mayReadBy)
			if err != nil {
				return nil, err
			}
			paths := append([]string{}, then.Paths[:min(len(then.Paths), pageSize)]...)
			return fields{{"exists", then.Exists}, {"data", then.Data}, {"stat", describeStat(then.Stat)}, {"paths", paths}}, nil
		})
		if err != nil {
			return nil, err
		}
		sides = append(sides, field{side, node})
	}
	return sides, nil
}

func (m *Monitor) diffAt(c *call) (fields, error) {
	a := argumentsOf(c, "path", "at", "ignore_stat")
	path, at, ignoreStat := pathOf(a), required(a, "at", parseMoment), optional(a, "ignore_stat", false, strconv.ParseBool)
	return m.askPast(c, a, func(r *past.Reader, caller *onlooker) (any, error) {
		found, err := r.Diff(c.r.Context(), path, *at, ignoreStat, caller.mayReadBy)
		return map[string]any{"differences": found}, err
	})
}

func (m *Monitor) undo(c *call, order *audit.Order) (fields, error) {
	a := argumentsOf(c, "path", "at", "force", "dry_run", "reviewed", "limit")
	u := past.Undo{
		Path: pathOf(a), At: *required(a, "at", parseMoment), Force: optional(a, "force", false, strconv.ParseBool),
		Reviewed: optional(a, "reviewed", &moment.Moment{}, parseMoment).Zxid, Named: optional(a, "limit", 10, countUpTo(mostListed)),
	}
	dryRun := optional(a, "dry_run", false, strconv.ParseBool)
	reader, err := m.pastReader(c, a)
	if err != nil {
		return nil, err
	}
	order.Target, order.Terms = u.Path, fmt.Sprintf("to %v, force %t, dry run %t", u.At, u.Force, dryRun)
	plan, err := reader.PlanUndo(c.r.Context(), u)
	if err != nil {
		return nil, pastFailure(err)
	}
	var verdicts []wire.Code
	if !dryRun {
		if verdicts, err = m.amend(c, prepare.OpUndo, plan.Steps); err != nil {
			return nil, err
		}
	}
	return asFields(plan.Report(verdicts, u.Named))
}
