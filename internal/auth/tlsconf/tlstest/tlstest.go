// Package tlstest issues certificates for tests.
package tlstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Identity is a key with its certificate.
type Identity struct {
	Key  *ecdsa.PrivateKey
	Cert *x509.Certificate
}

// NewAuthority makes a self-signed certificate authority.
func NewAuthority(name string) *Identity {
	return issue(nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// Issue certifies a new key for the host names and addresses.
func (ca *Identity) Issue(name string, hosts ...string) *Identity {
	return ca.IssueUntil(time.Now().Add(24*time.Hour), name, hosts...)
}

// IssueUntil is Issue with a chosen end of validity.
func (ca *Identity) IssueUntil(end time.Time, name string, hosts ...string) *Identity {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: end}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issue(ca, template)
}

func issue(ca *Identity, template *x509.Certificate) *Identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if ca == nil {
		ca = &Identity{key, template}
	}
	template.NotBefore = time.Now().Add(-48 * time.Hour)
	der := must(x509.CreateCertificate(rand.Reader, template, ca.Cert, key.Public(), ca.Key))
	return &Identity{key, must(x509.ParseCertificate(der))}
}

// TLS is the identity as a TLS configuration presents it.
func (id *Identity) TLS() []tls.Certificate {
	return []tls.Certificate{{Certificate: [][]byte{id.Cert.Raw}, PrivateKey: id.Key}}
}

// Pool trusts only this certificate.
func (id *Identity) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(id.Cert)
	return pool
}

// CertPEM is a PEM trust store.
func (id *Identity) CertPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.Cert.Raw})
}

// PEM is a PEM key store.
func (id *Identity) PEM() []byte {
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(id.Key))})
	return append(key, id.CertPEM()...)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
