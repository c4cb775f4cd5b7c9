package admin

import (
	"net/http"
	"slices"

	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// reach is how much of the tree a guarded command gets at.
type reach int

const (
	noNodes reach = iota
	copiesTree
	replacesTree
)

// forwardingHeaders are added by proxies, whose own address says nothing of the caller's.
var forwardingHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"}

func (m *Monitor) trustsAsLocal(r *http.Request) bool {
	forwarded := slices.ContainsFunc(forwardingHeaders, func(name string) bool { return r.Header[name] != nil })
	return m.server.Config.Admin.TrustLoopback && addressOf(r.RemoteAddr).IsLoopback() && !forwarded
}

// checkReach is for a caller who has every permission on the root. If everyone has,
// that proves nothing, and the caller must be able to do the same on the client port.
func (m *Monitor) checkReach(r *http.Request, v *viewer, wanted reach) error {
	const remedy = "; run it on the server's own machine or as a superuser, or give / an ACL"
	anyone := &viewer{schemes: v.schemes, tree: v.tree}
	nobody := []wire.ACL{{Scheme: "world", ID: "anyone"}}
	if wanted == noNodes || m.server.Config.Admin.OpenRootSuffices || m.trustsAsLocal(r) ||
		!anyone.ownsRoot() || v.schemes.Allowed(nobody, wire.PermAdmin, v.identities) {
		return nil
	}
	if status := m.server.Replica().Status(); !status.Serving && (status.Repairing || v.tree.Applied() == 0) {
		return failure(http.StatusForbidden, "this member has no data yet, so it cannot tell what you may do"+remedy)
	}
	for node := range v.tree.Walk() {
		if node.Path != tree.ConfigPath && !v.mayReach(node.ACL, wanted) {
			return failure(http.StatusForbidden, "the tree holds nodes that are closed to you"+remedy)
		}
	}
	return nil
}

func (v *viewer) mayReach(acl []wire.ACL, wanted reach) bool {
	may := func(perm wire.Perm) bool { return v.schemes.Allowed(acl, perm, v.identities) }
	if wanted == copiesTree { // A copy holds the password hashes that getACL hides.
		return may(wire.PermRead) && (may(wire.PermAdmin) || slices.Equal(v.schemes.Mask(acl), acl))
	}
	return may(wire.PermWrite) && may(wire.PermCreate) && may(wire.PermDelete) && may(wire.PermAdmin)
}
