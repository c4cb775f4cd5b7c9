package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/auth/audit"
	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/zookeeper/member"
	"github.com/zabra/zabra/wire"
)

// This file has the commands that stop clients.

const (
	// orderPatience covers an election.
	orderPatience = 15 * time.Second
	// drainTime is how long a drain takes unless it says.
	drainTime = 30 * time.Second
)

func (m *Monitor) controlCommands() []command {
	order := func(name string, run func(*call, *audit.Order) (fields, error)) command {
		return command{names: []string{name}, guarded: true, reach: stopsClients, post: true, run: func(c *call) (fields, error) {
			order := audit.Order{Operation: name}
			result, err := run(c, &order)
			m.record(c, order, err)
			return result, err
		}}
	}
	return []command{
		{names: []string{"top"}, run: m.top},
		{names: []string{"sessions"}, run: m.sessions},
		{names: []string{"rules"}, guarded: true, reach: stopsClients, run: m.listRules},
		order("kill", m.kill), order("limit", m.limit), order("ban", m.ban), order("drain", m.drain),
		order("raise_counters", m.raiseCounters), order("undo", m.undo),
		{names: []string{"history"}, run: m.history},
		{names: []string{"node_at"}, run: m.nodeAt},
		{names: []string{"diff_at"}, run: m.diffAt},
	}
}

// record logs an order even without an audit log, since it changes how clients fare.
func (m *Monitor) record(c *call, order audit.Order, err error) {
	m.audit(c, order, err)
	if err == nil {
		m.server.Logger.Info("carried out an operator's order", "operation", order.Operation, "target", order.Target, "terms", order.Terms,
			"client", c.r.RemoteAddr, "user", fmt.Sprintf("%.512s", auth.Names(c.identities)))
	}
}

func (m *Monitor) audit(c *call, order audit.Order, err error) {
	if log := m.server.Audit; log != nil {
		log.Order(audit.Client{Addr: addressOf(c.r.RemoteAddr), Identities: c.identities}, order, err == nil)
	}
}

type kill struct {
	Session        wire.SessionID
	OnlyConnection bool
}

func (m *Monitor) kill(c *call, order *audit.Order) (fields, error) {
	a := argumentsOf(c, "session", "connection")
	k := kill{required(a, "session", parseSession), optional(a, "connection", false, strconv.ParseBool)}
	if a.err != nil {
		return nil, a.err
	}
	if order.Target = k.Session.String(); k.OnlyConnection {
		order.Terms = "only its connection"
	}
	if _, open := c.tree.Session(k.Session); !open {
		return nil, failure(http.StatusNotFound, "there is no session %v", k.Session)
	}
	answers, missing := m.gather(c, question{Kill: &k})
	result := fields{{"session", k.Session.String()}}
	if !k.OnlyConnection {
		ctx, cancel := withPatience(c.r.Context(), orderPatience)
		defer cancel()
		if err := m.server.Replica().ExpireSession(ctx, k.Session); err != nil {
			return nil, failure(http.StatusServiceUnavailable, "the leader may still end the session: %w", err)
		}
		return result, nil
	}
	for _, one := range answers {
		if one.Closed {
			return append(result, field{"member", one.member}), nil
		}
	}
	if len(missing) > 0 {
		return nil, failure(http.StatusServiceUnavailable, "no member that answered has its connection, and server %d is missing: %s", missing[0].Member, missing[0].Cause)
	}
	return nil, failure(http.StatusNotFound, "session %v has no connection", k.Session)
}

func (m *Monitor) limit(c *call, order *audit.Order) (fields, error) {
	a := argumentsOf(c, "target", "reads", "writes", "bytes", "remove")
	target := required(a, "target", control.ParseTarget)
	change := newChange(a, control.Limit, target.String())
	rule := &change.Rule
	rule.Reads, rule.Writes, rule.Bytes = optional(a, "reads", 0, parseRate), optional(a, "writes", 0, parseRate), optional(a, "bytes", 0, parseRate)
	if a.err != nil {
		return nil, a.err
	}
	if !change.Remove {
		if err := cmp.Or(rule.CheckRates(), m.checkScheme(target)); err != nil {
			return nil, statusError{http.StatusBadRequest, err}
		}
	}
	return m.changeRules(c, change, order)
}

func (m *Monitor) ban(c *call, order *audit.Order) (fields, error) {
	a := argumentsOf(c, "target", "for", "remove")
	target := required(a, "target", control.ParseTarget)
	change := newChange(a, control.Ban, target.String())
	if term := optional(a, "for", 0, durationFrom(time.Second)); term > 0 {
		change.Rule.Until = change.Rule.Since + term.Milliseconds()
	}
	switch err := m.checkScheme(target); {
	case a.err != nil:
		return nil, a.err
	case target.Subtree != "":
		return nil, failure(http.StatusBadRequest, "a ban is for an address, a network or an identity; an ACL closes a subtree")
	case err != nil && !change.Remove:
		return nil, statusError{http.StatusBadRequest, err}
	}
	return m.changeRules(c, change, order)
}

func (m *Monitor) drain(c *call, order *audit.Order) (fields, error) {
	a := argumentsOf(c, "member", "over", "remove")
	change := newChange(a, control.Drain, fmt.Sprint(required(a, "member", member.ParseID)))
	change.Rule.Until = change.Rule.Since + optional(a, "over", drainTime, durationFrom(0)).Milliseconds()
	if a.err != nil {
		return nil, a.err
	}
	return m.changeRules(c, change, order)
}

// checkScheme finds a rule that could never match, such as a host name with a port.
func (m *Monitor) checkScheme(target control.Target) error {
	if target.Scheme != "" && !m.server.Schemes.Knows(target.Scheme) {
		return fmt.Errorf("this server has no authentication scheme %.40q", target.Scheme)
	}
	return nil
}
