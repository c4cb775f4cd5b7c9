package auth

import (
	"slices"
	"strings"

	"github.com/zabra/zabra/wire"
)

// MaxExpansion bounds the bytes that auth entries may grow to in one request.
// Each is multiplied by the caller's identities, so the frame limit does not.
const MaxExpansion = 16 << 20

// Allowed reports whether acl gives one of ids any of the permissions in want.
// An empty list, which only imported data can have, allows all, as in ZooKeeper.
func (r *Registry) Allowed(acl []wire.ACL, want wire.Perm, ids []Identity) bool {
	if r.skipACL || len(acl) == 0 {
		return true
	}
	for i := range acl {
		if entry := &acl[i]; entry.Perms&want != 0 && (isAnyone(entry) || r.matches(entry, ids)) {
			return true
		}
	}
	return slices.ContainsFunc(ids, func(id Identity) bool { return id.Scheme == SchemeSuper })
}

func isAnyone(entry *wire.ACL) bool { return entry.Scheme == SchemeWorld && entry.ID == anyone }

func (r *Registry) matches(entry *wire.ACL, ids []Identity) bool {
	for _, id := range ids {
		if id.Scheme != entry.Scheme {
			continue
		}
		if provider := r.providers[id.Scheme]; provider != nil && provider.Matches(id.ID, entry.ID) {
			return true
		}
	}
	return false
}

// Fix returns a client's list as it is to be stored: without exact duplicates,
// and with each auth entry replaced by the identities that the client has proved.
// The result does not borrow from ids.
func (r *Registry) Fix(acl []wire.ACL, ids []Identity) ([]wire.ACL, wire.Code) {
	if len(acl) == 0 {
		return nil, wire.ErrInvalidACL
	}
	fixed := make([]wire.ACL, 0, len(acl))
	seen := map[wire.ACL]bool{}
	room := MaxExpansion
	for _, entry := range acl {
		if seen[entry] {
			continue
		}
		seen[entry] = true
		before := len(fixed)
		if entry.Scheme == SchemeAuth {
			fixed, room = r.expand(fixed, entry.Perms, ids, room)
		} else if r.valid(&entry) {
			fixed = append(fixed, entry)
		}
		if len(fixed) == before || room < 0 {
			return nil, wire.ErrInvalidACL
		}
	}
	return fixed, wire.OK
}

func (r *Registry) valid(entry *wire.ACL) bool {
	provider := r.providers[entry.Scheme]
	return isAnyone(entry) || provider != nil && provider.ValidID(entry.ID)
}

// expand leaves out the address, which says where a client is and not who.
func (r *Registry) expand(acl []wire.ACL, perms wire.Perm, ids []Identity, room int) (_ []wire.ACL, left int) {
	const fixedFields = 12
	for _, id := range ids {
		if provider := r.providers[id.Scheme]; provider != nil && id.Scheme != SchemeIP {
			acl = append(acl, wire.ACL{Perms: perms, Scheme: provider.Scheme(), ID: strings.Clone(id.ID)})
			room -= fixedFields + len(id.Scheme) + len(id.ID)
		}
	}
	return acl, room
}

// Mask returns a copy of acl without its password hashes, for a reader who lacks ADMIN.
func (r *Registry) Mask(acl []wire.ACL) []wire.ACL {
	masked := slices.Clone(acl)
	for i, entry := range masked {
		if entry.Scheme == SchemeDigest {
			masked[i].ID = digestUser(entry.ID) + ":x"
		}
	}
	return masked
}
