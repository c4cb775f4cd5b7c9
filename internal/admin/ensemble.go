package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/prepare"
	"github.com/zabra/zabra/internal/replica"
	"github.com/zabra/zabra/wire"
)

// This file lets any member answer for all, by asking them over the peer links.

// memberPatience is how long a member has to answer. A frozen one loses its link sooner.
const memberPatience = 3 * time.Second

// question has one of its parts set. A peer is trusted, so what the caller may see is decided by the asker.
type question struct {
	// For has the leader pass it on, since observers have no links with each other.
	For *wire.ServerID `json:",omitempty"`

	TrafficDepth int                 `json:",omitempty"`
	Connections  *connectionQuery    `json:",omitempty"`
	Hits         bool                `json:",omitempty"`
	Kill         *kill               `json:",omitempty"`
	Change       *ruleChange         `json:",omitempty"`
	CountAhead   string              `json:",omitempty"`
	Standing     bool                `json:",omitempty"`
	RatesBelow   string              `json:",omitempty"`
	Amend        *prepare.Amendments `json:",omitempty"`
}

type answer struct {
	member wire.ServerID
	Error  string `json:",omitempty"`
	Status int    `json:",omitempty"` // of the error, for HTTP

	Role        string                                `json:",omitempty"`
	Presence    control.Presence                      `json:",omitzero"`
	Traffic     control.Traffic                       `json:",omitzero"`
	Connections map[wire.SessionID]control.Connection `json:",omitempty"`
	Hits        []control.ListedRule                  `json:",omitempty"`
	Standing    *standing                             `json:",omitempty"`
	Rates       map[string]float64                    `json:",omitempty"`
	Closed      bool                                  `json:",omitempty"`
	Verdicts    []wire.Code                           `json:",omitempty"`
	Zxid        wire.Zxid                             `json:",omitempty"`
}

// Answer is the replica's way to this member's part of a report or a command.
func (m *Monitor) Answer(ctx context.Context, text []byte) []byte {
	var q question
	var a answer
	err := json.Unmarshal(text, &q)
	switch to := q.For; {
	case err != nil:
	case !m.running.Load():
		err = errors.New("it is still starting")
	case to != nil:
		var cancel context.CancelFunc
		ctx, cancel = withPatience(ctx, memberPatience)
		defer cancel()
		q.For = nil
		a, err = m.askPeer(ctx, *to, q)
	default:
		a, err = m.answerHere(ctx, q)
	}
	if err != nil {
		status, _ := errors.AsType[statusError](err)
		a = answer{Error: err.Error(), Status: status.status}
	}
	text, _ = json.Marshal(a) // It holds nothing that JSON cannot.
	return text
}

func (m *Monitor) answerHere(ctx context.Context, q question) (a answer, err error) {
	hub := m.server.Hub
	switch {
	case q.TrafficDepth >= 1 && q.TrafficDepth <= control.MaxDepth:
		a.Traffic = hub.Survey().Traffic(q.TrafficDepth)
		a.Role = (&view{Status: m.server.Replica().Status(), readOnly: hub.ReadOnly()}).mode()
	case q.Connections != nil:
		a.Connections = m.findConnections(q.Connections)
	case q.Standing:
		a.Standing = m.standing()
	case q.RatesBelow != "":
		a.Rates = m.ratesBelow(q.RatesBelow)
	case q.Hits:
		for _, rule := range hub.Rules().All() {
			a.Hits = append(a.Hits, control.ListedRule{Rule: rule.Rule, Hits: rule.Hits.Load()})
		}
	case q.Kill != nil && q.Kill.OnlyConnection:
		a.Closed = hub.Disconnect(q.Kill.Session)
	case q.Kill != nil:
		hub.NoteKill(q.Kill.Session)
	case q.Change != nil:
		a.Zxid, err = m.commitChange(ctx, q.Change)
	case q.CountAhead != "":
		m.countHere(q.CountAhead)
	case q.Amend != nil:
		a.Verdicts, a.Zxid, err = m.server.Replica().Amend(ctx, q.Amend)
	default:
		err = errors.New("its release does not know the question")
	}
	a.Presence = control.Presence{Sessions: hub.Sessions(), Drained: hub.Drained()}
	return a, err
}

func withPatience(ctx context.Context, patience time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, patience, fmt.Errorf("it did not answer within %v", patience))
}

func (m *Monitor) askPeer(ctx context.Context, to wire.ServerID, q question) (a answer, err error) {
	text, err := json.Marshal(q)
	if err == nil {
		text, err = m.server.Replica().Ask(ctx, to, text)
	}
	if err == nil {
		err = json.Unmarshal(text, &a)
	}
	switch {
	case a.Status != 0:
		err = failure(a.Status, "%s", a.Error)
	case a.Error != "":
		err = errors.New(a.Error)
	}
	return a, err
}

func (m *Monitor) ask(ctx context.Context, v *view, to wire.ServerID, q question) (answer, error) {
	if to == v.ID {
		return m.answerHere(ctx, q)
	}
	a, err := m.askPeer(ctx, to, q)
	if errors.Is(err, replica.ErrNotLinked) && v.Serving && v.Leader != v.ID && v.Leader != to {
		q.For = &to
		return m.askPeer(ctx, v.Leader, q)
	}
	return a, err
}

func (m *Monitor) gather(c *call, q question) (answers []answer, missing []control.Missing) {
	return m.askAll(c.r.Context(), c.view, q)
}

// askAll asks every member, and every server that is joining, at once. Both results are in order of id.
func (m *Monitor) askAll(ctx context.Context, v *view, q question) (answers []answer, missing []control.Missing) {
	ids := append([]wire.ServerID{v.ID}, v.Linked...)
	for _, member := range v.Members.Members {
		ids = append(ids, member.ID)
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)

	ctx, cancel := withPatience(ctx, memberPatience)
	defer cancel()
	all, errs := make([]answer, len(ids)), make([]error, len(ids))
	var asking sync.WaitGroup
	for i, id := range ids {
		asking.Go(func() { all[i], errs[i] = m.ask(ctx, v, id, q) })
	}
	asking.Wait()
	missing = []control.Missing{}
	for i, id := range ids {
		if all[i].member = id; errs[i] == nil {
			answers = append(answers, all[i])
		} else {
			missing = append(missing, control.Missing{Member: id, Cause: errs[i].Error()})
		}
	}
	return answers, missing
}

// onlookersAtOnce keeps callers who are no operators from using up what the peers will answer at once.
const onlookersAtOnce = 4

func (m *Monitor) gatherFor(caller *onlooker, c *call, q question) (answers []answer, missing []control.Missing, err error) {
	if !caller.isOperator {
		select {
		case m.onlookers <- struct{}{}:
			defer func() { <-m.onlookers }()
		default:
			return nil, nil, failure(http.StatusTooManyRequests, "too many are asking at once; try again, or ask as an operator")
		}
	}
	answers, missing = m.gather(c, q)
	return answers, missing, nil
}

// asFields lets a command answer with a struct.
func asFields(report any) (result fields, err error) {
	var parts map[string]json.RawMessage
	text, err := json.Marshal(report)
	if err == nil {
		err = json.Unmarshal(text, &parts)
	}
	if err != nil {
		return nil, statusError{http.StatusInternalServerError, err}
	}
	for _, key := range slices.Sorted(maps.Keys(parts)) {
		result = append(result, field{key, parts[key]})
	}
	return result, nil
}
