package sockets

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
)

// ErrPlannedTwice reports two listeners that would get in each other's way.
var ErrPlannedTwice = errors.New("the settings have another use for this port")

// Plan is the addresses that one process is going to listen on.
type Plan []*net.TCPAddr

// Add refuses an address that could not be bound even if no other process held it. It binds nothing.
func (p *Plan) Add(addr string) error {
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return err
	}
	clashes := func(other *net.TCPAddr) bool {
		return other.Port == resolved.Port && (isWildcard(other.IP) || isWildcard(resolved.IP) || other.IP.Equal(resolved.IP))
	}
	if resolved.Port != 0 && slices.ContainsFunc(*p, clashes) {
		return fmt.Errorf("%s: %w", addr, ErrPlannedTwice)
	}
	if !mayBind(resolved.IP) {
		return fmt.Errorf("%s is not an address of this machine", addr)
	}
	*p = append(*p, resolved)
	return nil
}

func isWildcard(ip net.IP) bool { return ip == nil || ip.IsUnspecified() }

func mayBind(ip net.IP) bool {
	family := "ipv6"
	if ip.To4() != nil {
		family = "ipv4"
	}
	anyAddress, _ := os.ReadFile("/proc/sys/net/" + family + "/ip_nonlocal_bind")
	own, err := net.InterfaceAddrs()
	if err != nil || isWildcard(ip) || ip.IsLoopback() || strings.TrimSpace(string(anyAddress)) == "1" {
		return true
	}
	return slices.ContainsFunc(own, func(addr net.Addr) bool {
		network, ok := addr.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}
