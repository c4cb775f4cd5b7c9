package control

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/wire"
)

const longestTarget = 512

// Target is whom or what a limit or a ban is for. Exactly one of these is set.
type Target struct {
	Network      netip.Prefix
	Scheme, Name string // an identity, as whoAmI gives it
	Subtree      string
}

var schemePattern = regexp.MustCompile(`^[A-Za-z][\w-]*$`)

// ParseTarget takes an address, a network, scheme:name, or a path. Its errors do not
// repeat the text, which may hold a password by mistake.
func ParseTarget(text string) (Target, error) {
	text = strings.TrimSpace(text)
	if len(text) > longestTarget || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return Target{}, fmt.Errorf("a target is printable text of at most %d bytes", longestTarget)
	}
	if strings.HasPrefix(text, "/") {
		if text != "/" {
			text = strings.TrimSuffix(text, "/")
		}
		if !wire.ValidPath(text) {
			return Target{}, errors.New("that is not a valid path")
		}
		return Target{Subtree: text}, nil
	}
	if network, err := ParseNetwork(strings.TrimPrefix(text, auth.SchemeIP+":")); err == nil {
		return Target{Network: network}, nil
	}
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return Target{}, fmt.Errorf("a client's port changes with each connection: give only %v", withPort.Addr())
	}
	scheme, name, _ := strings.Cut(text, ":")
	switch {
	case name == "" || scheme == auth.SchemeIP || !schemePattern.MatchString(scheme):
		return Target{}, errors.New("a target is an IP address, a network such as 10.0.0.0/24, an identity such as sasl:alice, or a path")
	case scheme == auth.SchemeWorld:
		return Target{}, errors.New("for every client, give the network 0.0.0.0/0 or ::/0")
	case scheme == auth.SchemeDigest && strings.Contains(name, ":"):
		return Target{}, errors.New("give a digest identity by its name alone, without a password or hash")
	}
	return Target{Scheme: scheme, Name: name}, nil
}

// ParseNetwork takes a network, or one address.
func ParseNetwork(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		addr = addr.Unmap()
		return addr.Prefix(addr.BitLen())
	}
	network, err := netip.ParsePrefix(text)
	if err != nil || network.Addr().Is4In6() {
		return netip.Prefix{}, errors.New("that is neither an IP address nor a network such as 10.0.0.0/24")
	}
	return network.Masked(), nil
}

func (t Target) String() string {
	switch {
	case t.Network.IsSingleIP():
		return t.Network.Addr().String()
	case t.Network.IsValid():
		return t.Network.String()
	case t.Scheme != "":
		return t.Scheme + ":" + t.Name
	}
	return t.Subtree
}

// Client is whom a connection is from.
type Client struct {
	Session    wire.SessionID
	Addr       netip.Addr
	Identities []auth.Identity
}

func (t *Target) names(c Client) bool {
	return t.Network.Contains(c.Addr) ||
		t.Scheme != "" && slices.ContainsFunc(c.Identities, func(id auth.Identity) bool { return id.Scheme == t.Scheme && id.Name() == t.Name })
}

func (t *Target) holds(path string) bool {
	below, ok := strings.CutPrefix(path, t.Subtree)
	return t.Subtree == "/" || ok && (below == "" || below[0] == '/')
}

// Covers reports whether the target takes in an address, an identity or a subtree, as a report names them.
func (t *Target) Covers(name string) bool {
	addr, _ := netip.ParseAddr(name)
	return t.Network.Contains(addr) || t.Scheme != "" && name == t.String() || t.Subtree != "" && strings.HasPrefix(name, "/") && t.holds(name)
}

// IdentityNames spells a client's identities as targets, with no secret. It leaves out
// the address, and those beyond the first few.
func IdentityNames(ids []auth.Identity) (names []string) {
	const most = 8
	for _, id := range ids {
		if id.Scheme != auth.SchemeIP && id.Scheme != auth.SchemeSuper && len(names) < most {
			name := id.Name()
			names = append(names, id.Scheme+":"+name[:min(len(name), longestTarget)])
		}
	}
	return names
}
