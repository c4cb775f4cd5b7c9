package tlsconf

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
)

const lookupTimeout = 3 * time.Second

// resolver is the part of net.Resolver that the check of a caller needs.
type resolver interface {
	LookupAddr(ctx context.Context, addr string) ([]string, error)
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

func checkChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: poolOf(chain[1:])})
	return err
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

// checkNames passes a certificate that is for any of the names. As in ZooKeeper,
// the common name counts if there are no alternative names, which is how keytool
// makes a certificate unless told otherwise.
func checkNames(leaf *x509.Certificate, names []string) error {
	if len(leaf.DNSNames) == 0 && len(leaf.IPAddresses) == 0 {
		common := leaf.Subject.CommonName
		leaf = &x509.Certificate{Subject: leaf.Subject, DNSNames: []string{common}}
		if ip := net.ParseIP(common); ip != nil {
			leaf.IPAddresses = []net.IP{ip}
		}
	}
	for _, name := range names {
		if name != "" && leaf.VerifyHostname(name) == nil {
			return nil
		}
	}
	return fmt.Errorf("host name check: the certificate of %q is not for %s", leaf.Subject, strings.Join(slices.Compact(slices.Clone(names)), " or "))
}

// checkCaller passes a certificate for the caller's address, or for a name of
// that address which resolves back to it.
func (s *Source) checkCaller(ctx context.Context, leaf *x509.Certificate, caller net.Addr) error {
	endpoint, err := netip.ParseAddrPort(caller.String())
	if err != nil {
		return fmt.Errorf("host name check: %w", err)
	}
	addr := endpoint.Addr().Unmap().WithZone("")
	names := []string{addr.String()}
	if err := checkNames(leaf, names); err == nil || !s.settings.AllowReverseDNSLookup {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	claimed, _ := s.resolver.LookupAddr(ctx, addr.String()) // a failure leaves the address alone
	for _, name := range claimed {
		addrs, _ := s.resolver.LookupNetIP(ctx, "ip", name)
		if slices.ContainsFunc(addrs, func(a netip.Addr) bool { return a.Unmap() == addr }) {
			names = append(names, name)
		}
	}
	return checkNames(leaf, names)
}
