package member

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zabra/zabra/wire"
)

const anyHost = "0.0.0.0"

var (
	peerPattern = regexp.MustCompile(`^(\[[^\]]*\]|[^:\[\]]*):([^:]*):([^:]*)(?::([^:]*))?$`)
	hostPattern = regexp.MustCompile(`^[\w.-]+$`)
)

// parseServer reads the value of a server line.
func parseServer(id wire.ServerID, value string) (Member, error) {
	m := Member{ID: id}
	peers, client, _ := strings.Cut(value, ";")
	var role string
	for text := range strings.SplitSeq(peers, "|") {
		peer, peerRole, err := parsePeer(strings.TrimSpace(text))
		if err != nil {
			return m, err
		}
		if role != "" && peerRole != "" && peerRole != role {
			return m, errors.New("its addresses disagree about the role")
		}
		role = cmp.Or(role, peerRole)
		m.Peers = append(m.Peers, peer)
	}
	slices.SortStableFunc(m.Peers, func(a, b Peer) int { return strings.Compare(a.Host, b.Host) })
	if m.Observer = role == "observer"; !m.Observer {
		m.Weight = 1
	}
	var err error
	if client = strings.TrimSpace(client); client != "" {
		m.ClientHost, m.ClientPort, err = parseClient(client)
	}
	return m, err
}

func parsePeer(text string) (peer Peer, role string, err error) {
	parts := peerPattern.FindStringSubmatch(text)
	if parts == nil {
		return peer, "", fmt.Errorf("%q is not host:quorumPort:electionPort[:role]", text)
	}
	if peer.Host, err = ParseHost(parts[1]); err != nil {
		return peer, "", err
	}
	if peer.QuorumPort, err = parsePort(parts[2]); err != nil {
		return peer, "", err
	}
	if peer.ElectionPort, err = parsePort(parts[3]); err != nil {
		return peer, "", err
	}
	if peer.QuorumPort == peer.ElectionPort {
		return peer, "", fmt.Errorf("the quorum port and the election port are both %d", peer.QuorumPort)
	}
	role = strings.ToLower(strings.TrimSpace(parts[4]))
	if role != "" && role != "participant" && role != "observer" {
		return peer, "", fmt.Errorf("the role %q is neither participant nor observer", parts[4])
	}
	return peer, role, nil
}

func parseClient(text string) (host string, port int, err error) {
	if strings.Contains(text, ";") {
		return "", 0, errors.New("a server line has at most one ';': set a TLS port with secureClientPort")
	}
	host, portText := anyHost, text
	if strings.Contains(text, ":") {
		if host, portText, err = net.SplitHostPort(text); err != nil {
			return "", 0, fmt.Errorf("the client address %q is not [host:]port", text)
		}
		if host, err = ParseHost(host); err != nil {
			return "", 0, err
		}
	}
	port, err = parsePort(portText)
	return host, port, err
}

// ParseHost checks a host name or IP address, and returns it without brackets.
func ParseHost(text string) (string, error) {
	host := strings.TrimSpace(text)
	if inner, ok := strings.CutPrefix(host, "["); ok {
		host = strings.TrimSuffix(inner, "]")
	}
	if addr, err := netip.ParseAddr(host); err == nil && (addr.Zone() == "" || hostPattern.MatchString(addr.Zone())) {
		return addr.Unmap().String(), nil
	}
	if !hostPattern.MatchString(host) {
		return "", fmt.Errorf("%q is not a host name or an IP address", text)
	}
	return host, nil
}

// IsWildcard reports whether host stands for all of a machine's addresses.
func IsWildcard(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "" || err == nil && addr.IsUnspecified()
}

func parsePort(text string) (int, error) {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%q is not a port from 1 to 65535", text)
	}
	return int(port), nil
}

// Role returns "participant" or "observer".
func (m Member) Role() string {
	if m.Observer {
		return "observer"
	}
	return "participant"
}

// String returns the member's server line as ZooKeeper spells it.
func (m Member) String() string {
	peers := make([]string, len(m.Peers))
	for i, p := range m.Peers {
		peers[i] = fmt.Sprintf("%s:%d:%d", spellHost(p.Host), p.QuorumPort, p.ElectionPort)
	}
	line := fmt.Sprintf("server.%d=%s:%s", m.ID, strings.Join(peers, "|"), m.Role())
	if m.ClientPort != 0 {
		line += fmt.Sprintf(";%s:%d", spellHost(cmp.Or(m.ClientHost, anyHost)), m.ClientPort)
	}
	return line
}

// spellHost writes IPv6 as Java does: all eight groups, without leading zeros.
func spellHost(host string) string {
	addr, err := netip.ParseAddr(host)
	if err != nil || addr.Is4() {
		return host
	}
	raw := addr.As16()
	groups := make([]string, 8)
	for i := range groups {
		groups[i] = strconv.FormatUint(uint64(raw[2*i])<<8|uint64(raw[2*i+1]), 16)
	}
	if zone := addr.Zone(); zone != "" {
		groups[7] += "%" + zone
	}
	return "[" + strings.Join(groups, ":") + "]"
}
