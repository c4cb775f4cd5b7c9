package auth

import (
	"errors"
	"fmt"
	"slices"
)

// Options choose the built-in schemes. The zero value is ZooKeeper's default: ip and digest.
type Options struct {
	SkipACL bool // allow everything; lists are still checked when they are stored

	DisableDigest bool
	DigestAlg     string // as Java names it; the default is SHA1
	SuperDigest   string // the digest id, user:hash, of the superuser

	SASL           bool
	SASLSuperUsers []string
	SASLSharedID   string // an ACL id that every SASL user matches

	X509          bool
	X509SuperUser string // a certificate subject in RFC 2253 form
}

// Registry holds a server's schemes.
type Registry struct {
	providers map[string]Provider
	supers    []Identity // those who also get the super identity
	skipACL   bool
}

// NewRegistry returns the built-in schemes that options choose, and the extra ones.
func NewRegistry(options Options, extra ...Provider) (*Registry, error) {
	providers := []Provider{ipProvider{}}
	if !options.DisableDigest {
		digest, err := newDigestProvider(options.DigestAlg)
		if err != nil {
			return nil, err
		}
		providers = append(providers, digest)
	}
	if options.SASL {
		providers = append(providers, saslProvider{options.SASLSharedID})
	}
	if options.X509 {
		providers = append(providers, x509Provider{})
	}
	r := &Registry{providers: map[string]Provider{}, supers: options.supers(), skipACL: options.SkipACL}
	for _, provider := range append(providers, extra...) {
		scheme := provider.Scheme()
		if scheme == "" || scheme == SchemeAuth || scheme == SchemeSuper || r.Knows(scheme) {
			return nil, fmt.Errorf("auth provider: the scheme name %q is empty or taken", scheme)
		}
		r.providers[scheme] = provider
	}
	return r, nil
}

func (o *Options) supers() []Identity {
	supers := []Identity{{SchemeDigest, o.SuperDigest}, {SchemeX509, o.X509SuperUser}}
	for _, name := range o.SASLSuperUsers {
		supers = append(supers, Identity{SchemeSASL, name})
	}
	return slices.DeleteFunc(supers, func(id Identity) bool { return id.ID == "" })
}

// Knows reports whether a stored ACL entry may have this scheme.
func (r *Registry) Knows(scheme string) bool {
	return scheme == SchemeWorld || r.providers[scheme] != nil
}

// Initial returns the identities that a connection has without asking: its
// address, and the subject of its verified certificate.
func (r *Registry) Initial(peer Peer) []Identity {
	var ids []Identity
	for _, scheme := range []string{SchemeIP, SchemeX509} {
		if proved, err := r.Authenticate(scheme, peer, nil); err == nil {
			ids = append(ids, proved...)
		}
	}
	return ids
}

var errUnknownScheme = errors.New("no provider for the scheme")

// Authenticate answers an auth packet with the identities that it proves, which
// the connection may have already. Nil credentials are null.
func (r *Registry) Authenticate(scheme string, peer Peer, credentials []byte) ([]Identity, error) {
	provider := r.providers[scheme]
	if provider == nil {
		return nil, errUnknownScheme
	}
	id, err := provider.Authenticate(peer, credentials)
	if err != nil {
		return nil, err
	}
	return r.withSuper(Identity{Scheme: provider.Scheme(), ID: id}), nil
}

// SASLIdentities returns the identities of a client that has completed a SASL exchange.
func (r *Registry) SASLIdentities(name string) []Identity {
	return r.withSuper(Identity{Scheme: SchemeSASL, ID: name})
}

func (r *Registry) withSuper(id Identity) []Identity {
	for _, super := range r.supers {
		if super.Scheme == id.Scheme && equalSecrets(super.ID, id.ID) {
			return []Identity{{Scheme: SchemeSuper}, id}
		}
	}
	return []Identity{id}
}
