package conn

import (
	"math"
	"time"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/wire"
)

// This file turns clients away on an operator's word: by a ban, a drain or a kill.

// isBanned counts and logs the hit.
func (c *Conn) isBanned(rules *control.Set, ids []auth.Identity) bool {
	ban := rules.BanOf(control.Client{Addr: c.addr, Identities: ids})
	if ban != nil {
		ban.Hits.Add(1)
		c.log().Warn("turning away a banned client", "ban", ban.Target)
	}
	return ban != nil
}

// isTurnedAway decides on a handshake.
func (c *Conn) isTurnedAway() bool {
	rules := c.hub.Rules()
	if drain := rules.DrainOf(c.hub.options.Member); drain != nil {
		drain.Hits.Add(1)
		return true
	}
	return c.isBanned(rules, c.identities.Load().list)
}

// Drained reports whether a rule keeps clients off this member.
func (h *Hub) Drained() bool { return h.Rules().DrainOf(h.options.Member) != nil }

// vetted is what a connection was last found not to be banned under. It is the sweep's own.
type vetted struct {
	rules      *control.Set
	identities *identities
}

// expel is the sweep's part.
func (h *Hub) expel(conns []*Conn) {
	rules := h.Rules()
	h.moveClientsOff(rules.DrainOf(h.options.Member), conns)
	if rules == nil {
		return
	}
	for _, c := range conns {
		if current := (vetted{rules, c.identities.Load()}); current != c.vetted {
			if c.vetted = current; c.isBanned(rules, current.identities.list) {
				c.closeFor("its client is banned")
			}
		}
	}
}

// drain is how far this member has come with one.
type drain struct {
	rule     *control.Enforced
	began    time.Duration // on the hub's clock, so that no other member's clock matters
	sessions int           // at that time
}

// moveClientsOff closes connections at an even pace, so that the others are not stormed.
func (h *Hub) moveClientsOff(rule *control.Enforced, conns []*Conn) {
	d := &h.overseer.drain
	if rule == nil {
		d.rule = nil
		return
	}
	var listed []*Conn
	for _, c := range conns {
		if c.listed.Load() {
			listed = append(listed, c)
		}
	}
	if d.rule != rule {
		*d = drain{rule, h.now(), len(listed)}
	}
	done := float64((h.now()-d.began).Milliseconds()+1) / float64(max(1, rule.Until-rule.Since))
	mayStay := int(math.Floor(float64(d.sessions) * max(0, 1-done)))
	for _, c := range listed[min(mayStay, len(listed)):] {
		c.closeFor("its member is drained")
	}
}

// Disconnect closes a session's connection for an operator, and reports whether it had one here.
func (h *Hub) Disconnect(id wire.SessionID) bool {
	c := h.bySession(id)
	if c != nil {
		c.closeFor("an operator closed its connection")
	}
	return c != nil
}

func (c *Conn) closeFor(cause string) {
	if c.listed.Load() {
		c.hub.trails.update(c.session, func(t *trail) {
			if t.conn == c.id {
				t.closedFor = cause
			}
		})
	}
	c.close()
}
