package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
)

// RequiresClientCertificate reports whether a client without one is turned away.
func (s *Source) RequiresClientCertificate() bool {
	return s.policy.clientAuth == tls.RequireAndVerifyClientCert
}

// TrustsClient reports whether the trust store vouches for a chain that was
// presented on another listener.
func (s *Source) TrustsClient(chain []*x509.Certificate) bool {
	if len(chain) == 0 {
		return false
	}
	_, err := chain[0].Verify(x509.VerifyOptions{
		Roots: s.current().roots, Intermediates: poolOf(chain[1:]), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return err == nil
}
