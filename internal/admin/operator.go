package admin

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/internal/auth/audit"
	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// reach is how much a guarded command gets at.
type reach int

const (
	noNodes reach = iota
	copiesTree
	replacesTree
	stopsClients
)

// forwardingHeaders are added by proxies, whose own address says nothing of the caller's.
var forwardingHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"}

func (m *Monitor) trustsAsLocal(r *http.Request) bool {
	forwarded := slices.ContainsFunc(forwardingHeaders, func(name string) bool { return r.Header[name] != nil })
	return m.server.Config.Admin.TrustLoopback && addressOf(r.RemoteAddr).IsLoopback() && !forwarded
}

// checkReach is for a caller who has every permission on the root. If everyone has,
// that proves nothing, and the caller must be able to do the same on the client port.
func (m *Monitor) checkReach(c *call, v *viewer, wanted reach) error {
	const remedy = "; run it on the server's own machine or as a superuser, or give / an ACL"
	anyone := &viewer{schemes: v.schemes, tree: v.tree}
	if wanted == stopsClients {
		if v.isSuper() || m.trustsAsLocal(c.r) || !anyone.ownsRoot() {
			return nil
		}
		return failure(http.StatusForbidden, "/ is open to all, so it does not show that you are an operator"+remedy)
	}
	if wanted == noNodes || m.reachesAll(c.r, v) {
		return nil
	}
	if status := m.server.Replica().Status(); !status.Serving && (status.Repairing || v.tree.Applied() == 0) {
		return failure(http.StatusForbidden, "this member has no data yet, so it cannot tell what you may do"+remedy)
	}
	if wanted == copiesTree {
		c.guard = m.copyGuards.add(c.r.Context(), v)
	}
	for node := range v.tree.Walk() {
		if !v.mayReach(node.Path, node.ACL, wanted) {
			return failure(http.StatusForbidden, "the tree holds nodes that are closed to you"+remedy)
		}
	}
	return nil
}

// reachesAll reports whether an owner of the root may get at nodes that are closed to it.
func (m *Monitor) reachesAll(r *http.Request, v *viewer) bool {
	anyone := &viewer{schemes: v.schemes, tree: v.tree}
	nobody := []wire.ACL{{Scheme: "world", ID: "anyone"}}
	return m.server.Config.Admin.OpenRootSuffices || m.trustsAsLocal(r) || !anyone.ownsRoot() || v.schemes.Allowed(nobody, wire.PermAdmin, v.identities)
}

func (v *viewer) isSuper() bool {
	return slices.ContainsFunc(v.identities, func(id auth.Identity) bool { return id.Scheme == auth.SchemeSuper })
}

func (v *viewer) mayReach(path string, acl []wire.ACL, wanted reach) bool {
	if path == tree.ConfigPath || path == control.NodePath {
		return true
	}
	may := func(perm wire.Perm) bool { return v.schemes.Allowed(acl, perm, v.identities) }
	if wanted == copiesTree { // A copy holds the password hashes that getACL hides.
		return may(wire.PermRead) && (may(wire.PermAdmin) || slices.Equal(v.schemes.Mask(acl), acl))
	}
	return may(wire.PermWrite) && may(wire.PermCreate) && may(wire.PermDelete) && may(wire.PermAdmin)
}

// logRefusal keeps to a bounded rate in the audit log too, where a backlog would hold up writes.
func (m *Monitor) logRefusal(c *call, name string, wanted reach, cause error) {
	m.refusals.Do(func() {
		m.server.Logger.Warn("refusing a command", "command", name, "client", c.r.RemoteAddr, "cause", cause)
		if wanted == stopsClients {
			m.audit(c, audit.Order{Operation: name}, cause)
		}
	})
}

// logAdmission leaves out an order, which is logged with its target when it is carried out, and a listing.
func (m *Monitor) logAdmission(c *call, command *command) {
	if command.reach != stopsClients {
		m.server.Logger.Info("an operator asks for a command", "command", command.names[0], "client", c.r.RemoteAddr, "user", fmt.Sprintf("%.512s", auth.Names(c.identities)))
	}
}
