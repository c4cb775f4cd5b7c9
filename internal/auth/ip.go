package auth

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
)

// ipProvider matches a client's address against an address, a CIDR range, or an
// IPv4 address that ends in wildcards, such as 192.168.0.* or 10.*.*.*.
type ipProvider struct{}

func (ipProvider) Scheme() string { return SchemeIP }

func (ipProvider) Authenticate(peer Peer, _ []byte) (string, error) {
	if !peer.Addr.IsValid() {
		return "", errors.New("the connection has no IP address")
	}
	return peer.Addr.Unmap().WithZone("").String(), nil
}

func (ipProvider) ValidID(aclID string) bool { return parseRange(aclID).IsValid() }

func (ipProvider) Matches(id, aclID string) bool {
	addr, err := netip.ParseAddr(id)
	return err == nil && parseRange(aclID).Contains(addr)
}

// parseRange returns an invalid prefix if text is not a range.
func parseRange(text string) netip.Prefix {
	host, length, hasLength := strings.Cut(text, "/")
	addr, wildcards := parseHost(host)
	if !hasLength {
		return netip.PrefixFrom(addr, addr.BitLen()-8*wildcards)
	}
	bits, err := strconv.Atoi(length)
	if err != nil || wildcards > 0 {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(addr, bits)
}

func parseHost(host string) (addr netip.Addr, wildcards int) {
	if !strings.Contains(host, ":") {
		return parseIPv4(host)
	}
	if !strings.ContainsAny(host, ".%") { // ZooKeeper takes no dotted tail and no zone
		addr, _ = netip.ParseAddr(host)
	}
	return addr, 0
}

// parseIPv4 differs from netip in taking wildcards, and leading zeros, which
// ZooKeeper reads as decimal and so may have stored.
func parseIPv4(host string) (addr netip.Addr, wildcards int) {
	var octets [4]byte
	if strings.Count(host, ".") != len(octets)-1 {
		return netip.Addr{}, 0
	}
	for i := range octets {
		var part string
		if part, host, _ = strings.Cut(host, "."); part == "*" {
			wildcards++
			continue
		}
		value, err := strconv.Atoi(part)
		if err != nil || value < 0 || value > 255 || wildcards > 0 {
			return netip.Addr{}, 0
		}
		octets[i] = byte(value)
	}
	return netip.AddrFrom4(octets), wildcards
}
