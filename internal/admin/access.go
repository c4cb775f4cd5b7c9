package admin

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// viewer is the caller of an HTTP request, judged as a client would be.
type viewer struct {
	schemes    *auth.Registry
	identities []auth.Identity
	tree       *tree.Tree
}

func addressOf(hostPort string) netip.Addr {
	addrPort, _ := netip.ParseAddrPort(hostPort)
	return addrPort.Addr().Unmap().WithZone("")
}

// peerOf counts a certificate only if the client ports would trust it too.
func (m *Monitor) peerOf(r *http.Request) auth.Peer {
	peer := auth.Peer{Addr: addressOf(r.RemoteAddr)}
	if source := m.server.ClientTLS; r.TLS != nil && source != nil && source.TrustsClient(r.TLS.PeerCertificates) {
		peer.TLS = r.TLS
	}
	return peer
}

// identify takes credentials from a header such as "Authorization: digest user:password".
func (m *Monitor) identify(r *http.Request) (*viewer, error) {
	peer, schemes := m.peerOf(r), m.server.Schemes
	if !m.couldConnect(peer) {
		return nil, failure(http.StatusForbidden, "no client port would take you: they need a certificate, or listen on loopback only")
	}
	v := &viewer{schemes, schemes.Initial(peer), m.server.Hub.Tree()}
	if header := r.Header.Get("Authorization"); header != "" {
		scheme, credentials, _ := strings.Cut(header, " ")
		proved, err := schemes.Authenticate(strings.ToLower(scheme), peer, []byte(credentials))
		if err != nil {
			return nil, failure(http.StatusUnauthorized, "the credentials are not accepted")
		}
		v.identities = append(v.identities, proved...)
	}
	if !m.server.Hub.HasRequiredScheme(v.identities) {
		return nil, failure(http.StatusUnauthorized, "this server requires authentication by %s", strings.Join(m.server.Config.Auth.RequiredSchemes, " or "))
	}
	return v, nil
}

// couldConnect keeps the HTTP port from being a way around the client ports' own rules.
func (m *Monitor) couldConnect(peer auth.Peer) bool {
	reaches := func(listener net.Addr) bool {
		return listener != nil && (peer.Addr.IsLoopback() || !addressOf(listener.String()).IsLoopback())
	}
	plain, secure := m.server.ClientAddrs()
	return reaches(plain) || reaches(secure) && (peer.TLS != nil || !m.server.ClientTLS.RequiresClientCertificate())
}

// authorizeOperator asks for what ZooKeeper's snapshot command does: credentials
// that have every permission on the root.
func (m *Monitor) authorizeOperator(c *call) error {
	// A page can add the header only with our consent, unless it has made its own
	// name resolve to this server. Even then a browser marks what it posts.
	if c.r.Header.Get("Origin") != "" || c.r.Header.Get("Sec-Fetch-Site") != "" || isRebound(c.r) {
		return failure(http.StatusForbidden, "this command is not for browsers")
	}
	if c.r.Header.Get("Authorization") == "" {
		return failure(http.StatusUnauthorized, "this command needs an Authorization header: digest user:password, ip or x509")
	}
	v, err := m.identify(c.r)
	if err != nil {
		return err
	}
	root := v.tree.View("/")
	defer root.Release()
	for perm := wire.PermRead; perm <= wire.PermAdmin; perm <<= 1 {
		if !v.schemes.Allowed(root.ACL(), perm, v.identities) {
			return failure(http.StatusForbidden, "this command needs every permission on /")
		}
	}
	return nil
}

// isRebound reports a request to a loopback address under a name that is not
// this machine's: another site's page has pointed its name here.
func isRebound(r *http.Request) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if local == nil || !addressOf(local.String()).IsLoopback() {
		return false
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	own, _ := os.Hostname()
	return net.ParseIP(host) == nil && !strings.EqualFold(host, "localhost") && !strings.EqualFold(host, own)
}

func (v *viewer) may(want wire.Perm, node tree.View) bool {
	return node.Exists() && v.schemes.Allowed(node.ACL(), want, v.identities)
}

func (v *viewer) mayRead(path string) bool {
	node := v.tree.View(path)
	defer node.Release()
	return v.may(wire.PermRead, node)
}

// maySee reports whether the viewer could find path by listing from the root,
// and read what is there. Names can be secrets too.
func (v *viewer) maySee(path string) bool {
	if !wire.ValidPath(path) {
		return false
	}
	for ancestor := path; ; ancestor = tree.Parent(ancestor) {
		node := v.tree.View(ancestor)
		hidden := node.Exists() && !v.may(wire.PermRead, node)
		node.Release()
		if hidden || ancestor == "/" {
			return !hidden
		}
	}
}
