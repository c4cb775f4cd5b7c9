package admin

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/tree"
	"github.com/zabra/zabra/wire"
)

// viewer is the caller of an HTTP request, judged as a client would be.
type viewer struct {
	schemes    *auth.Registry
	identities []auth.Identity
	byPassword []auth.Identity // those of them that digest credentials gave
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
	v := &viewer{schemes: schemes, identities: schemes.Initial(peer), tree: m.server.Hub.Tree()}
	if header := r.Header.Get("Authorization"); header != "" {
		scheme, credentials, _ := strings.Cut(header, " ")
		proved, err := schemes.Authenticate(strings.ToLower(scheme), peer, []byte(credentials))
		if err != nil {
			return nil, failure(http.StatusUnauthorized, "the credentials are not accepted")
		}
		if strings.EqualFold(scheme, auth.SchemeDigest) {
			v.byPassword = proved
		}
		for _, id := range proved {
			if !slices.Contains(v.identities, id) {
				v.identities = append(v.identities, id)
			}
		}
	}
	if !m.server.Hub.HasRequiredScheme(v.identities) {
		return nil, failure(http.StatusUnauthorized, "this server requires authentication by %s", strings.Join(m.server.Config.Auth.RequiredSchemes, " or "))
	}
	return v, nil
}

// couldConnect keeps the HTTP port from being a way around the client ports' own rules.
func (m *Monitor) couldConnect(peer auth.Peer) bool {
	reaches := func(listener net.Addr) bool {
		if listener == nil {
			return false
		}
		bound := addressOf(listener.String())
		return peer.Addr.IsLoopback() || bound.IsValid() && !bound.IsLoopback()
	}
	plain, secure := m.server.ClientAddrs()
	return reaches(plain) || reaches(secure) && (peer.TLS != nil || !m.server.ClientTLS.RequiresClientCertificate())
}

// authorizeOperator asks for what ZooKeeper's snapshot command does: credentials
// that have every permission on the root. It notes who the caller is.
func (m *Monitor) authorizeOperator(c *call, wanted reach) error {
	if isFromBrowser(c.r) || isRebound(c.r) {
		return failure(http.StatusForbidden, "this command is not for browsers")
	}
	if c.r.Header.Get("Authorization") == "" {
		return failure(http.StatusUnauthorized, "this command needs an Authorization header: digest user:password, ip or x509")
	}
	v, err := m.identify(c.r)
	if err != nil {
		return err
	}
	if c.identities = v.identities; !v.ownsRoot() {
		return failure(http.StatusForbidden, "this command needs every permission on /")
	}
	return m.checkReach(c, v, wanted)
}

// onlooker is a caller who asks about the ensemble's clients.
type onlooker struct {
	*viewer
	// isOperator is for one who may stop clients, and so may see their identities and all their paths.
	isOperator bool
}

func (m *Monitor) identifyOnlooker(c *call) (*onlooker, error) {
	r := c.r
	if isRebound(r) || isFromAnotherSite(r) {
		return nil, errOtherSite
	}
	v, err := m.identify(r)
	if err != nil {
		return nil, err
	}
	if c.fromConsole {
		return &onlooker{v, v.provesOperatorByPassword()}, nil
	}
	return &onlooker{v, m.authorizeOperator(&call{r: r}, stopsClients) == nil}, nil
}

// provesOperatorByPassword leaves out the address and the certificate, which a browser
// lends to any page that reaches this port. Another site's page cannot know a password.
func (v *viewer) provesOperatorByPassword() bool {
	byPassword, anyone := &viewer{schemes: v.schemes, identities: v.byPassword, tree: v.tree}, &viewer{schemes: v.schemes, tree: v.tree}
	return byPassword.isSuper() || byPassword.ownsRoot() && !anyone.ownsRoot()
}

func (o *onlooker) sees(path string) bool { return o.isOperator || o.maySee(path) }

func (v *viewer) ownsRoot() bool {
	root := v.tree.View("/")
	defer root.Release()
	for perm := wire.PermRead; perm <= wire.PermAdmin; perm <<= 1 {
		if !v.may(perm, root) {
			return false
		}
	}
	return true
}

// isFromBrowser finds the page that has made its own name resolve to this server,
// and so may add an Authorization header without our consent. Its GET over plain
// HTTP carries neither of the first two marks, but browsers add the third to all.
func isFromBrowser(r *http.Request) bool {
	return r.Header["Origin"] != nil || r.Header["Sec-Fetch-Site"] != nil || r.Header["Accept-Language"] != nil
}

var errOtherSite = failure(http.StatusForbidden, "this is not for the pages of other sites")

// isFromAnotherSite finds a page that cannot read the answer, but can time it, and make the server work.
func isFromAnotherSite(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return site == "cross-site" || site == "same-site"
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
