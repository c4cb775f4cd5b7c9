// Package auth decides who a connection is and what an ACL allows it.
//
// Every scheme but three is a Provider. The three are part of the ACL language:
// world:anyone matches everybody, an auth entry stands for the caller's own
// identities when a list is stored, and the super identity passes every check.
//
// A Registry does not change once made, and is safe for concurrent use.
package auth

import (
	"crypto/tls"
	"net/netip"
	"strings"

	"github.com/zabra/zabra/wire"
)

// The built-in schemes.
const (
	SchemeWorld  = "world"
	SchemeAuth   = "auth"
	SchemeSuper  = "super"
	SchemeDigest = "digest"
	SchemeIP     = "ip"
	SchemeSASL   = "sasl"
	SchemeX509   = "x509"
)

const anyone = "anyone"

// Identity is something that a connection has proved about itself. A digest's ID
// is a password hash: show only what Name returns.
type Identity struct{ Scheme, ID string }

// Name returns the identity's user as whoAmI gives it, which holds no secret.
func (i Identity) Name() string {
	if i.Scheme == SchemeDigest {
		return digestUser(i.ID)
	}
	return i.ID
}

// Names lists the identities' users for a log, separated by commas.
func Names(ids []Identity) string {
	names := make([]string, 0, len(ids))
	for _, id := range ids {
		if name := id.Name(); name != "" {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// Describe encodes what may be stored of identities, for DecodeIdentities: the name
// of each in place of its id. It leaves out those that would take it past 1 KiB.
func Describe(ids []Identity) (described []byte) {
	const longest = 1 << 10
	for _, id := range ids {
		if longer := AppendIdentities(described, []Identity{{Scheme: id.Scheme, ID: id.Name()}}); len(longer) <= longest {
			described = longer
		}
	}
	return described
}

// Peer is what the transport knows of a client.
type Peer struct {
	Addr netip.Addr           // not valid if the transport has no IP addresses
	TLS  *tls.ConnectionState // nil without TLS
}

// Provider is an ACL scheme. Its methods are called concurrently and must not
// block. Every member of an ensemble needs the same providers.
type Provider interface {
	// Scheme returns the name that auth packets and ACL entries give.
	Scheme() string
	// Authenticate turns an auth packet into an id, or refuses it, which closes the
	// connection. It must not keep credentials, nor quote them in an error.
	Authenticate(peer Peer, credentials []byte) (id string, err error)
	// ValidID reports whether an ACL entry may be stored with this id.
	ValidID(aclID string) bool
	// Matches reports whether an id from Authenticate satisfies an ACL entry's.
	// It must not keep either string.
	Matches(id, aclID string) bool
}

// AppendIdentities encodes identities, for the leader to judge a write by.
func AppendIdentities(b []byte, ids []Identity) []byte {
	for _, id := range ids {
		b = wire.AppendString(wire.AppendString(b, id.Scheme), id.ID)
	}
	return b
}

// DecodeIdentities appends to ids the identities in b, which they borrow from.
// Malformed bytes give none.
func DecodeIdentities(ids []Identity, b []byte) []Identity {
	before := len(ids)
	for d := wire.NewDecoder(b); len(d.Rest()) > 0; {
		scheme, _ := d.BorrowText()
		id, _ := d.BorrowText()
		if d.Err() != nil {
			return ids[:before]
		}
		ids = append(ids, Identity{Scheme: scheme, ID: id})
	}
	return ids
}
