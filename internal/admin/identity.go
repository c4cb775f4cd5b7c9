package admin

import (
	"crypto/subtle"
	"net/http"
	"slices"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/wire"
)

// describeIdentity tells the console's viewer who the server takes it for.
func (w *treeWalker) describeIdentity(v *viewer, r *http.Request) (any, error) {
	names := []string{}
	for _, id := range v.identities {
		if id.Scheme != auth.SchemeSuper {
			names = append(names, id.Scheme+":"+id.Name())
		}
	}
	isOperator, unknownPassword := v.provesOperatorByPassword(), false
	if len(v.byPassword) > 0 && !isOperator {
		release, err := w.awaitTurn(r.Context())
		if err != nil {
			return nil, err
		}
		defer release()
		unknownPassword = !v.findsInAnACL(r, v.byPassword[0])
	}
	return fields{{"names", names}, {"operator", isOperator}, {"unknownPassword", unknownPassword}}, r.Context().Err()
}

// findsInAnACL is the only way to tell a wrong password, since digest takes any. It looks
// no further than the viewer could by listing, so it confirms no guess that a client could not.
func (v *viewer) findsInAnACL(r *http.Request, id auth.Identity) (found bool) {
	v.walk(r.Context(), "/", func(node readableNode) bool {
		found = slices.ContainsFunc(node.acl, func(entry wire.ACL) bool {
			return entry.Scheme == id.Scheme && subtle.ConstantTimeCompare([]byte(entry.ID), []byte(id.ID)) == 1
		})
		return !found
	})
	return found
}
